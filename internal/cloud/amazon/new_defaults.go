package amazon

import (
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// A default that a newer drover adds must not cause a roll.
// So Compare gives the defaults in this file to an existing unit only together with a change that replaces its machines anyway.

// withNewDefaults returns wanted with the new defaults filled in. wanted is in canonical form, with raw applied.
func (s TemplateSpec) withNewDefaults(wanted *doc.Node) *doc.Node {
	out := wanted
	setDefault := func(value *doc.Node, path ...string) {
		if parent := out.Get(path[0]); out.Get(path...) == nil && (parent == nil || parent.Kind != doc.Null) {
			out = out.With(value, path...)
		}
	}
	if !s.Unit.Adopted {
		// An account-wide default may expose tags in the instance metadata, and EC2 then refuses tag keys that contain a slash.
		setDefault(doc.Text("disabled"), "MetadataOptions", metadataTags)
		setDefault(doc.Set(s.SecurityGroups), securityGroups)
	}
	// Without security groups of its own, a secondary interface gets the VPC's default group, which would block EFA traffic.
	for _, name := range out.Get(nics).Names() {
		if name != primaryNIC && out.Get(securityGroups).Elements() != nil && (!s.Unit.Adopted || len(SettingsOf(s.Unit.Group).SecurityGroups) > 0) {
			setDefault(out.Get(securityGroups).Clone(), nics, name, "Groups")
		}
	}
	return out
}

const metadataTags = "InstanceMetadataTags"

// dataDeviceOf returns the device that the file's `disk` key configures, if the operating system keeps containers on a second disk.
// It returns "" if the key means the boot disk. That is also so for an adopted unit, and when raw configures the second disk.
func dataDeviceOf(u *layout.Unit, os *osimage.OS) string {
	for _, disk := range RawPatch(u.Group, nil).Get(disks).Elements() {
		if disk.Get("DeviceName").String() == os.DataDevice {
			return ""
		}
	}
	if u.Adopted {
		return ""
	}
	return os.DataDevice
}
