package gce

import (
	"context"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/slicesx"
)

var _ cloud.Checker = (*Provider)(nil)

// Check implements cloud.Checker.
func (p *Provider) Check(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	for _, intent := range intents {
		if g := intent.Want.Group.GCE; g.GPUs != nil || g.LocalSSDs > 0 || intent.Changes("machineType", "machineTypes", "image", "disk.type", "disk.sizeGB") {
			if err := p.checkFit(ctx, intent, found); err != nil {
				return err
			}
		}
	}
	return p.migs().CheckOffers(ctx, slicesx.Filter(intents, func(i cloud.Intent) bool { return i.Changes("machineType", "machineTypes") }), found)
}

// checkFit checks that a unit's machine types, boot disk and image are compatible.
func (p *Provider) checkFit(ctx context.Context, intent cloud.Intent, found *cloud.Findings) error {
	plan, err := p.planUnit(intent.Want, intent.Have, intent.Predecessors)
	if err != nil {
		return err
	}
	g, boot := intent.Want.Group, plan.template.properties().Get("disks", "0", "initializeParams")
	machineTypes := recipeOf(plan.template.template, plan.to, nil).machineTypes
	disk := boot.Get("diskType").String()
	google.CheckDisk(g, machineTypes, disk[strings.LastIndex(disk, "/")+1:], found)
	link := google.Resolve(plan.template.image(), google.Link{Project: p.project})
	if link.Kind == "" {
		return nil // it boots from a snapshot or a disk
	}
	image, err := p.describeImage(ctx, link)
	if found.Denied(err, "compute.images.get", "that the image fits") || image == nil {
		return cloud.UnlessDenied(err)
	}
	for _, machineType := range machineTypes {
		if isARM := image.Architecture == "ARM64"; (isARM || image.Architecture == "X86_64") && isARM != google.IsARM(machineType) {
			found.Errorf(g.Source.At("image"), "image %s is for %s, and %s is %s", image.Name, either(isARM, "Arm", "x86"), machineType, either(isARM, "x86", "Arm"))
		}
	}
	if size := int64(boot.Get("diskSizeGb").Number()); size > 0 && size < image.DiskSizeGb {
		found.Errorf(g.Source.At("disk", "sizeGB"), "image %s needs a disk of at least %d GB", image.Name, image.DiskSizeGb)
	}
	return nil
}
