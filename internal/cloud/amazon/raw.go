package amazon

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// RawPatch returns a group's raw patch in the API's own form. r may be nil once
// the fleet has been validated.
func RawPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	return doc.Conform[types.RequestLaunchTemplateData](SettingsOf(g).Raw, blockOf(g).At("raw"), r)
}

// ownFields are the template fields that raw may not set, because drover must know their values. Each comes with the key to use instead.
var ownFields = []struct{ api, file string }{
	{"ImageId", "image"}, {"InstanceType", "machineTypes"}, {"InstanceRequirements", "machineTypes"},
	{"UserData", "userData"}, {"SecurityGroups", "securityGroups"},
}

func checkRaw(g *fleet.Group, r *fleet.Report) {
	patch := RawPatch(g, r)
	for _, field := range ownFields {
		if patch.Get(field.api) != nil {
			r.Errorf(RawSource(g, field.api), "raw: use %s instead of %s", field.file, field.api)
		}
	}
	for _, list := range [][2]string{{disks, "DeviceName"}, {tagSpecs, "ResourceType"}} {
		for i, item := range patch.Get(list[0]).Elements() {
			if item.Get(list[1]).String() == "" {
				r.Errorf(RawSource(g, list[0]).Index(i), "raw: each of %s needs a %s", list[0], list[1])
			}
		}
	}
	for i, nic := range patch.Get(nics).Elements() {
		if nic.Get("SubnetId").String() != "" {
			r.Errorf(RawSource(g, nics).Index(i), "raw: the subnet comes from the group's subnet set, not from the template")
		}
		if ptr.Deref(SettingsOf(g).PublicIP) && nic.Get("DeviceIndex").Number()+nic.Get("NetworkCardIndex").Number() > 0 {
			r.Errorf(RawSource(g, nics).Index(i), "raw: EC2 gives no public address to a machine with a second interface; leave publicIP out")
		}
	}
}

// RawSource returns the position of a field in a group's raw patch. The file may start the name with a capital or a small letter.
func RawSource(g *fleet.Group, field string) fleet.Source {
	at := blockOf(g).At("raw")
	if !at.Has(field) {
		field = strings.ToLower(field[:1]) + field[1:]
	}
	return at.At(field)
}
