package amazon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	parametersPerCall = 10
	valuesPerFilter   = 200
)

// images caches the look-ups of images and SSM parameters.
// Each is made once in a run, so that an image published meanwhile cannot change a plan that has been approved.
type images struct {
	// parameters holds "" for a parameter that does not exist.
	parameters fleet.Labels
	// byID holds the zero value for an image that does not exist.
	byID map[string]image
	// pinned holds, by group, a template version whose image was resolved from the group's alias. The group's other units use that image.
	pinned map[string]*Version
	// scripted holds the groups that have a unit with adopted settings and user data.
	scripted map[string]bool
}

type image struct {
	exists                   bool
	rootDevice, architecture string
	// diskGB holds the size of each of the image's disks, by device name.
	diskGB map[string]int
	// os is nil unless the image's name or platform identifies the operating system.
	os *osimage.OS
	// created is a timestamp whose text sorts in time order.
	created string
}

// imageID returns the AMI id that an alias stands for, or else the image as it is.
func (t *Templates) imageID(image string) string {
	if alias := aliasOf(image); alias != "" {
		return t.Parameter(alias)
	}
	return image
}

// lookUpImages reads the images that the file names and those that the units run.
// descents holds the descents of each group's units, in the order of the units' names.
func (t *Templates) lookUpImages(ctx context.Context, descents map[string][]Descent) error {
	var named []string
	pinned, scripted := map[string]*Version{}, map[string]bool{}
	for _, g := range t.fleet.Groups {
		named = append(named, g.Image)
		for _, d := range descents[g.Name] {
			v := d.Base
			named = append(named, v.image(), d.Live.image(), d.origin.image(), v.previousImage())
			scripted[g.Name] = scripted[g.Name] || d.from != "" && aws.ToString(ptr.Deref(v).data.UserData) != ""
			if pinned[g.Name] == nil && aliasOf(v.image()) == "" && v.pinnedTo(aliasOf(g.Image)) {
				pinned[g.Name] = v
			}
		}
	}
	t.mu.Lock()
	t.images.pinned, t.images.scripted = pinned, scripted
	t.mu.Unlock()
	return t.lookUpNamed(ctx, named)
}

// lookUpNamed reads those of the images, given by id or alias, that have not been read yet.
func (t *Templates) lookUpNamed(ctx context.Context, named []string) error {
	if err := t.LookUpParameters(ctx, slicesx.Map(named, aliasOf)); err != nil {
		return err
	}
	ids := slicesx.Map(named, t.imageID)
	t.mu.Lock()
	ids = slices.DeleteFunc(slicesx.SortedSet(ids), func(id string) bool {
		_, known := t.images.byID[id]
		return known || !isID(id, "ami")
	})
	t.mu.Unlock()
	return Each(ctx, slices.Collect(slices.Chunk(ids, valuesPerFilter)), t.describeImages)
}

// describeImages uses a filter, because naming an image that has been
// deregistered would fail the whole call.
func (t *Templates) describeImages(ctx context.Context, ids []string) error {
	in := &ec2.DescribeImagesInput{Filters: []types.Filter{{Name: aws.String("image-id"), Values: ids}}, IncludeDeprecated: aws.Bool(true), MaxResults: Int32(1000)}
	found, err := List(ctx, t.api.Pace, "list images", t.api.ec2.DescribeImages, in, &in.NextToken,
		func(out *ec2.DescribeImagesOutput) ([]types.Image, *string) { return out.Images, out.NextToken })
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		t.images.byID[id] = image{}
	}
	for _, ami := range found {
		facts := image{exists: true, created: aws.ToString(ami.CreationDate), rootDevice: aws.ToString(ami.RootDeviceName), architecture: strings.TrimSuffix(string(ami.Architecture), "_mac")}
		facts.diskGB, facts.os = map[string]int{}, cloud.Unless(osimage.Named(string(ami.Platform)+" "+aws.ToString(ami.Name)), osimage.Unknown)
		for _, device := range ami.BlockDeviceMappings {
			facts.diskGB[aws.ToString(device.DeviceName)] = Int(ptr.Deref(device.Ebs).VolumeSize)
		}
		t.images.byID[aws.ToString(ami.ImageId)] = facts
	}
	return nil
}

func (t *Templates) imageFacts(name string) image {
	id := t.imageID(name)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.images.byID[id]
}

// lacksUserData reports whether a group's new unit would boot without the user data that its adopted ones have.
func (t *Templates) lacksUserData(g *fleet.Group) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return g.UserData == nil && g.Bootstrap() == "" && t.images.scripted[g.Name]
}

// rootOf returns the device name of the disk that the file's `disk` key configures in a version.
// If neither drover's note nor the image tells, it takes the version's only disk.
func (t *Templates) rootOf(v *Version) string {
	only := ""
	if devices := ptr.Deref(v).data.BlockDeviceMappings; len(devices) == 1 {
		only = aws.ToString(devices[0].DeviceName)
	}
	return cmp.Or(ptr.Deref(ptr.Deref(v).note).root, t.imageFacts(v.image()).rootDevice, only)
}

// check finds what would keep the group's machines from booting the image.
func (i image) check(u *layout.Unit, id, device string) error {
	g := u.Group
	for _, name := range g.MachineTypes {
		if t, _ := ParseMachineType(name); i.architecture != "" && t.Architecture != i.architecture {
			return fmt.Errorf("%s: image %s is for %s, and %s is %s", g.Source.At("machineTypes"), id, i.architecture, name, t.Architecture)
		}
	}
	if least := i.diskGB[device]; g.Disk.SizeGB != 0 && g.Disk.SizeGB < least {
		return fmt.Errorf("%s: image %s needs a disk of at least %d GB", g.Source.At("disk", "sizeGB"), id, least)
	}
	if i.os == nil || u.Adopted {
		return nil
	}
	if err := i.os.CheckBootData(u.UserData(), g.Fleet.Platform()); err != nil {
		return fmt.Errorf("%s: image %s: %w", g.UserDataSource(), id, err)
	}
	return nil
}
