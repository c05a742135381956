package amazon

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/ptr"
)

// Descent holds the launch template versions from which a unit's next version is derived.
type Descent struct {
	// Live is the version that the unit runs, or nil if that is gone.
	Live *Version
	// Base is the version that the file's settings are applied to. It is normally Live.
	// If someone has moved a unit of drover's to a version of their own, Base is the last version that drover gave the unit.
	Base *Version
	// from names the version that the unit, or the unit that it descends from, had when it was adopted.
	// origin is that version, or nil if it has been deleted.
	from   string
	origin *Version
	// lostOwn means that drover's own version has been deleted, so Base is the version that someone else put in its place.
	lostOwn bool
}

// IsHandEdited reports whether the unit runs a version that drover did not write.
func (d Descent) IsHandEdited() bool { return d.Live != d.Base }

// Implied returns the descent of a node group that has no launch template, with a version built from the node group's own settings.
// backing is the version that EKS generated for the node group, or nil if it has not been read.
func Implied(rootDevice string, diskGB *int32, keyPair *string, backing *Version) Descent {
	metadata := ptr.Deref(ptr.Deref(backing).data.MetadataOptions)
	from := strings.Join([]string{
		impliedPrefix, strconv.Itoa(Int(diskGB)), url.QueryEscape(aws.ToString(keyPair)), strconv.Itoa(Int(metadata.HttpPutResponseHopLimit)), string(metadata.HttpTokens),
	}, ":")
	v := parseImplied(from, rootDevice)
	return Descent{Live: v, Base: v, from: from, origin: v}
}

// WasSpot reports whether the base or the origin asks for spot machines itself.
func (d Descent) WasSpot() bool { return d.Base.Spot() || d.origin.Spot() }

// NamesMachineType reports whether the base or the origin sets an instance type.
func (d Descent) NamesMachineType() bool {
	return d.Base.MachineType() != "" || d.origin.MachineType() != ""
}

// impliedPrefix starts the from field of a note if the unit was adopted without a launch template.
// The rest of the field holds the node group's own settings; see Implied.
const impliedPrefix = "none"

// TemplateUser is a unit whose template version is to be read.
type TemplateUser struct {
	Unit, Group string
	// Marked means that the unit has its group's mark.
	Marked bool
	// Inherits means that the unit's settings descend from an adopted unit's.
	// AdoptedWith names the version that an adopted unit ran when drover marked it, and is "" for other units.
	Inherits    bool
	AdoptedWith string
	Ref         TemplateRef
	// Earlier are the other versions that its machines run.
	Earlier []TemplateRef
	// Descent is where to put the result.
	Descent *Descent
}

func (r TemplateRef) asFrom() string { return r.ID + ":" + r.Version }

func refFrom(from string) TemplateRef {
	id, version, _ := strings.Cut(from, ":")
	if id == impliedPrefix {
		return TemplateRef{}
	}
	return TemplateRef{ID: id, Version: version}
}

// descend reads a unit's versions and fills in user.Descent. name is the name of drover's own template for the unit.
func (t *Templates) descend(ctx context.Context, user TemplateUser, name string) (err error) {
	d := user.Descent
	if d.Live, err = t.Load(ctx, user.Ref); err != nil {
		return err
	}
	d.Base = d.Live
	if user.Marked && d.Live != nil && !t.isOwn(d.Live, user.Group) && d.Live.Ref.asFrom() != user.AdoptedWith {
		if d.Base, err = t.lastOwnVersion(ctx, user, name); err != nil {
			return err
		}
		// The file alone does not describe a unit with adopted settings. If drover's version is gone, the live one has to be the base.
		if d.lostOwn = d.Base == nil && (user.Inherits || user.AdoptedWith != ""); d.lostOwn {
			d.Base = d.Live
		}
	}
	switch {
	case d.Base == nil:
	case d.Base.note == nil:
		d.from, d.origin = d.Base.Ref.asFrom(), d.Base
	case strings.HasPrefix(d.Base.note.from, impliedPrefix+":"):
		d.from, d.origin = d.Base.note.from, parseImplied(d.Base.note.from, d.Base.note.root)
	case d.Base.note.from != "":
		d.from = d.Base.note.from
		d.origin, err = t.loadOrigin(ctx, refFrom(d.from))
	}
	return err
}

// seenBy returns the descent from one group's point of view.
// If drover wrote the base for another group, then this group has adopted it, and the base is also its origin.
func (t *Templates) seenBy(group string, d Descent) Descent {
	if d.Base != nil && d.Base.note != nil && !t.isOwn(d.Base, group) {
		d.from, d.origin = d.Base.Ref.asFrom(), d.Base
	}
	return d
}

// isOwn reports whether drover wrote the version for the group.
// A version that someone copied from drover's has the same note, but the version number in that note gives it away.
func (t *Templates) isOwn(v *Version, group string) bool {
	return v.note != nil && v.note.by == digest(group, shortDigest) && cmp.Or(v.note.number, v.Ref.Version) == v.Ref.Version && t.Owns(v.Ref)
}

// lastOwnVersion finds the version that a unit had before a hand edit.
// It prefers one that the unit's machines still run, then drover's newest for the group, and then the one that the unit was adopted with.
func (t *Templates) lastOwnVersion(ctx context.Context, user TemplateUser, name string) (*Version, error) {
	for _, ref := range user.Earlier {
		v, err := t.Load(ctx, ref)
		if err != nil || v != nil && (t.isOwn(v, user.Group) || v.Ref.asFrom() == user.AdoptedWith) {
			return v, err
		}
	}
	if t.Owns(Latest(name)) {
		all, err := t.fetchOf(ctx, t.Resolve(Latest(name)))
		own := slices.DeleteFunc(all, func(v *Version) bool { return !t.isOwn(v, user.Group) })
		if err != nil || len(own) > 0 {
			return slices.MaxFunc(append(own, &Version{}), compareNumbers), err
		}
	}
	return t.loadOrigin(ctx, refFrom(user.AdoptedWith))
}

// loadOrigin returns nil without a request if the template is not among those that were listed.
func (t *Templates) loadOrigin(ctx context.Context, ref TemplateRef) (*Version, error) {
	if !t.Exists(ref) {
		return nil, nil
	}
	return t.Load(ctx, ref)
}

// parseImplied builds a version from the text that Implied encodes. 0 and "" stand for unset settings.
func parseImplied(from, rootDevice string) *Version {
	parts := append(strings.Split(from, ":"), "", "", "", "")
	number := func(text string) *int32 {
		n, _ := strconv.ParseInt(text, 10, 32)
		return ptr.NonZero(int32(n))
	}
	keyPair, _ := url.QueryUnescape(parts[2])
	return &Version{data: types.ResponseLaunchTemplateData{
		KeyName:             ptr.NonZero(keyPair),
		BlockDeviceMappings: []types.LaunchTemplateBlockDeviceMapping{{DeviceName: &rootDevice, Ebs: &types.LaunchTemplateEbsBlockDevice{VolumeSize: number(parts[1])}}},
		MetadataOptions:     &types.LaunchTemplateInstanceMetadataOptions{HttpPutResponseHopLimit: number(parts[3]), HttpTokens: types.LaunchTemplateHttpTokensState(parts[4])},
	}}
}

func (d Descent) describeOrigin() string {
	ref := refFrom(d.from)
	if ref.IsZero() {
		return "the record of its first template"
	}
	return fmt.Sprintf("version %s of launch template %s", ref.Version, ref.ID)
}

func compareNumbers(a, b *Version) int {
	return cmp.Or(len(a.Ref.Version)-len(b.Ref.Version), strings.Compare(a.Ref.Version, b.Ref.Version))
}
