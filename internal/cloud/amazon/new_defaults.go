package amazon

import (
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// These defaults must replace no machine by themselves. So an existing unit that lacks
// one gets it only with a change that replaces its machines anyway.

// withNewDefaults returns wanted, which is in canonical form and has raw applied, with those defaults.
func (s TemplateSpec) withNewDefaults(wanted *doc.Node) *doc.Node {
	out := wanted.Clone()
	setDefault := func(value *doc.Node, path ...string) {
		if parent := out.Get(path[0]); out.Get(path...) == nil && (parent == nil || parent.Kind != doc.Null) {
			out.Set(value, path...)
		}
	}
	if !s.Unit.Adopted {
		// An account's default may switch these on, and then no tag key may hold a slash.
		setDefault(doc.Text("disabled"), "MetadataOptions", metadataTags)
		setDefault(doc.Set(s.SecurityGroups), securityGroups)
	}
	// A further interface would get the VPC's default group, and EFA traffic would not pass.
	for _, name := range out.Get(nics).Names() {
		if name != primaryNIC && out.Get(securityGroups).Elements() != nil && (!s.Unit.Adopted || len(SettingsOf(s.Unit.Group).SecurityGroups) > 0) {
			setDefault(out.Get(securityGroups).Clone(), nics, name, "Groups")
		}
	}
	return out
}

const metadataTags = "InstanceMetadataTags"

// dataDeviceOf returns the disk that `disk` stands for, if that is not the one which the image
// boots from. A file that names that disk in raw, or an adopted unit's, means the boot disk.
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
