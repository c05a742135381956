package kops

import (
	"path"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

// gceKeys are the keys of a group's gce block that are carried over to the spec.
var gceKeys = []string{"nics", "gpus", "preemptible"}

func (b builder) gce(spec *doc.Node) {
	g, options, at := b.Group, b.Group.GCE, b.Group.Source.At("gce")
	var nic fleet.NIC
	if len(options.NICs) > 0 {
		nic = options.NICs[0]
	}
	// GCE subnets are regional, and kops names the one that it creates after the region.
	subnet := g.Fleet.Region()
	if nic.Subnetwork != "" {
		subnet = path.Base(nic.Subnetwork)
	}
	spec.Set(b.subnets(func(string) string { return subnet }), "subnets")
	spec.Set(list(b.Zones), "zones")
	spec.Set(b.flagOr(nic.PublicIP, false), "associatePublicIp")
	spec.Set(doc.Map(g.Tags), "cloudLabels")
	spec.Set(doc.Text(b.gceImage()), "image")
	if gpus := options.GPUs; gpus != nil {
		spec.Set(doc.Of(doc.Obj(doc.Fields{"acceleratorType": doc.Text(gpus.Type), "acceleratorCount": doc.Int(gpus.Count)})), "guestAccelerators")
	}
	preemptible := options.Preemptible != nil && *options.Preemptible
	if b.Spot || preemptible {
		spec.Set(doc.Text("SPOT"), "gcpProvisioningModel")
	}
	if preemptible {
		b.report.Warnf(at.At("preemptible"), "kops has no preemptible machines, so these are spot")
	}
	if len(options.NICs) > 1 || nic.Network != "" {
		b.report.Warnf(at.At("nics"), "of gce.nics only the first one's subnetwork and publicIP are carried over: kops gives a machine one NIC, in the Cluster's network")
	}
	if len(g.MachineTypes) > 1 {
		b.report.Warnf(g.Source.At("machineTypes"), "on GCE kops takes one machine type, so these are left out: %s", strings.Join(g.MachineTypes[1:], ", "))
	}
}

// gceImage returns the image as NAME or PROJECT/NAME, the only forms that kops reads.
func (b builder) gceImage() string {
	image := b.Group.Image
	link, isLink := google.ParseLink(image)
	switch {
	case strings.HasPrefix(image, "family/") || link.Kind == "images/family":
		b.report.Warnf(b.Group.Source.At("image"), "the image is left out, so kops picks its default: it takes one image, not a family")
		return ""
	case isLink:
		return path.Join(link.Project, link.Name)
	}
	return image
}
