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
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

const (
	parametersPerCall = 10
	valuesPerFilter   = 200
)

// images is what has been looked up. Each thing is asked for once a run, so
// that an image published meanwhile cannot change a plan that has been approved.
type images struct {
	// parameters holds "" for a parameter that does not exist.
	parameters fleet.Labels
	// byID holds the zero image for one that does not exist.
	byID map[string]image
	// pinned holds the image that some unit of each group has for the group's alias.
	pinned map[string]string
	// scripted holds the groups of which some unit has user data.
	scripted map[string]bool
}

type image struct {
	exists                   bool
	rootDevice, architecture string
	rootGB                   int
}

// aliasOf returns the SSM parameter that an image names, or "".
func aliasOf(image string) string {
	if strings.HasPrefix(image, "/") {
		return image
	}
	if name, ok := strings.CutPrefix(strings.TrimPrefix(image, "resolve:"), "ssm:"); ok {
		return name
	}
	return ""
}

// LookUpParameters reads the SSM parameters that have not been read yet.
func (t *Templates) LookUpParameters(ctx context.Context, names []string) error {
	t.mu.Lock()
	names = slices.DeleteFunc(Sorted(names), func(name string) bool {
		_, known := t.images.parameters[name]
		return known || name == ""
	})
	t.mu.Unlock()
	return Each(ctx, slices.Collect(slices.Chunk(names, parametersPerCall)), func(ctx context.Context, batch []string) error {
		out, err := Get(ctx, t.api.Pace, "read SSM parameters", t.api.ssm.GetParameters, &ssm.GetParametersInput{Names: batch})
		if err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, name := range batch {
			t.images.parameters[name] = ""
		}
		for _, p := range out.Parameters {
			t.images.parameters[aws.ToString(p.Name)+aws.ToString(p.Selector)] = aws.ToString(p.Value)
		}
		return nil
	})
}

// Parameter returns the value of a parameter that has been looked up, or "".
func (t *Templates) Parameter(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.images.parameters[name]
}

// imageID follows an alias, if the image is one.
func (t *Templates) imageID(image string) string {
	if alias := aliasOf(image); alias != "" {
		return t.Parameter(alias)
	}
	return image
}

// lookUpImages reads the images that the file names and that the units of each
// group run, given in the units' name order.
func (t *Templates) lookUpImages(ctx context.Context, running map[string][]*Version) error {
	var named, aliases, ids []string
	pinned, scripted := map[string]string{}, map[string]bool{}
	for _, g := range t.fleet.Groups {
		named = append(named, g.Image)
		for _, v := range running[g.Name] {
			named = append(named, v.image())
			scripted[g.Name] = scripted[g.Name] || aws.ToString(cloud.Value(v).data.UserData) != ""
			if pinned[g.Name] == "" && aliasOf(v.image()) == "" && v.pinnedTo(aliasOf(g.Image)) {
				pinned[g.Name] = v.image()
			}
		}
	}
	for _, image := range named {
		aliases = append(aliases, aliasOf(image))
	}
	if err := t.LookUpParameters(ctx, aliases); err != nil {
		return err
	}
	for _, image := range named {
		ids = append(ids, t.imageID(image))
	}
	t.mu.Lock()
	t.images.pinned, t.images.scripted = pinned, scripted
	ids = slices.DeleteFunc(Sorted(ids), func(id string) bool {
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
		facts := image{exists: true, rootDevice: aws.ToString(ami.RootDeviceName), architecture: strings.TrimSuffix(string(ami.Architecture), "_mac")}
		for _, device := range ami.BlockDeviceMappings {
			if aws.ToString(device.DeviceName) == facts.rootDevice {
				facts.rootGB = Int(cloud.Value(device.Ebs).VolumeSize)
			}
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
	return len(g.Adopt) > 0 && g.UserData == nil && t.images.scripted[g.Name]
}

// rootOf returns the device name of a version's boot disk, even if its image has gone.
func (t *Templates) rootOf(v *Version) string {
	only := ""
	if devices := cloud.Value(v).data.BlockDeviceMappings; len(devices) == 1 {
		only = aws.ToString(devices[0].DeviceName)
	}
	return cmp.Or(t.imageFacts(v.image()).rootDevice, cloud.Value(cloud.Value(v).note).root, only)
}

// pinnedTo reports whether the version's image stands for the alias. Nothing
// says where someone else's image came from, so it is taken to.
func (v *Version) pinnedTo(alias string) bool {
	switch {
	case alias == "" || v.image() == "":
		return false
	case aliasOf(v.image()) != "":
		return aliasOf(v.image()) == alias
	}
	return v.note == nil || v.note.alias == digest(alias, shortDigest)
}

// pin is the image that a template is to boot.
type pin struct {
	image string
	// alias is the digest of the parameter that it came from, if any.
	alias   string
	warning string
}

// pinImage keeps the image that the unit or else its group has pinned, unless
// the file has moved to another alias or an upgrade was asked for.
func (t *Templates) pinImage(g *fleet.Group, base *Version) (pin, error) {
	alias := aliasOf(g.Image)
	if alias == "" {
		return pin{image: cmp.Or(g.Image, base.image())}, nil
	}
	newest := t.Parameter(alias)
	t.mu.Lock()
	kept := pin{image: t.images.pinned[g.Name], alias: digest(alias, shortDigest)}
	t.mu.Unlock()
	if base.pinnedTo(alias) {
		kept.image = base.image()
	}
	switch {
	case aliasOf(kept.image) != "":
		// An adopted template that has EC2 follow the alias is left to do so.
	case !strings.HasPrefix(newest, "ami-"):
		if kept.image == "" {
			return pin{}, fmt.Errorf("%s: there is no SSM parameter %s that holds an image id", g.Source.At("image"), alias)
		}
		kept.warning = fmt.Sprintf("SSM parameter %s no longer holds an image id; the pinned %s stays", alias, kept.image)
	case kept.image == "" || t.upgrade:
		kept.image = newest
	case kept.image != newest:
		kept.warning = NewerImage(newest, kept.image)
	}
	return kept, nil
}

// NewerImage words the warning about a pin that has fallen behind.
func NewerImage(newest, pinned string) string {
	return fmt.Sprintf("image %s is newer than the pinned %s; --upgrade-images moves to it", newest, pinned)
}

// check finds what would keep the group's machines from booting the image.
func (i image) check(g *fleet.Group, id string) error {
	for _, name := range g.MachineTypes {
		if t, _ := ParseMachineType(name); i.architecture != "" && t.Architecture != i.architecture {
			return fmt.Errorf("%s: image %s is for %s, and %s is %s", g.Source.At("machineTypes"), id, i.architecture, name, t.Architecture)
		}
	}
	if g.Disk.SizeGB != 0 && g.Disk.SizeGB < i.rootGB {
		return fmt.Errorf("%s: image %s needs a disk of at least %d GB", g.Source.At("disk", "sizeGB"), id, i.rootGB)
	}
	return nil
}
