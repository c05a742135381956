package amazon

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// ImagesRoot is a placeholder for the boot disk's device name, when only a look-up of the image could tell it.
const ImagesRoot = "(the image's root device)"

// rootNames are the device names that EC2 reserves for boot disks.
var rootNames = []string{"/dev/xvda", "/dev/sda1"}

// TemplateBlueprint is a new unit's launch template, as far as it is known offline.
type TemplateBlueprint struct {
	// Data has the form of RequestLaunchTemplateData, without the image and the user data.
	Data *doc.Node
	// RootDevice is the name of the boot disk in Data.
	RootDevice string
	// RootAssumed means that RootDevice was guessed from the disks in raw. The image may boot from another device.
	RootAssumed bool
	// Alias is the SSM parameter that the file names as the image, or "".
	Alias string
}

// Blueprint returns the template that Compare and Write would create for a spec that has no base version.
func (s TemplateSpec) Blueprint() (TemplateBlueprint, error) {
	g := s.Unit.Group
	b, patch := TemplateBlueprint{RootDevice: cmp.Or(dataDeviceOf(s.Unit, osimage.Of(g)), s.RootDevice), Alias: aliasOf(g.Image)}, RawPatch(g, nil)
	for _, disk := range patch.Get(disks).Elements() {
		if name := disk.Get("DeviceName").String(); b.RootDevice == "" && slices.Contains(rootNames, name) {
			b.RootDevice, b.RootAssumed = name, true
		}
	}
	b.RootDevice = cmp.Or(b.RootDevice, ImagesRoot)
	wanted := wantedData(s.Unit, "")
	wanted.Remove("UserData")
	maps.Copy(wanted.Fields, doc.Obj(s.Extra).Fields)
	merged := doc.Overlay(nil, s.withNewDefaults(doc.Patch(wanted, canonical(patch, b.RootDevice))), nil, doc.Rules{}).Merged
	request, err := requestOf(merged, b.RootDevice)
	if err != nil {
		return b, err
	}
	data, _ := doc.From(request) // the SDK's types always encode
	b.Data = withoutBlanks(data)
	return b, nil
}

// SplitGroupTags divides GroupTags into the tags that propagate to new machines and the rest.
func SplitGroupTags(u *layout.Unit) (propagated, rest fleet.Labels) {
	propagated, rest = fleet.Labels{}, fleet.Labels{}
	for _, tag := range new(Group).TagList(GroupTags(u)) {
		if aws.ToBool(tag.PropagateAtLaunch) {
			propagated[*tag.Key] = *tag.Value
		} else {
			rest[*tag.Key] = *tag.Value
		}
	}
	return propagated, rest
}
