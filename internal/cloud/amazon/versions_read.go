package amazon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// TemplateUser is a unit whose template version is to be read.
type TemplateUser struct {
	Unit, Group string
	Ref         TemplateRef
	// Version is where to put it.
	Version **Version
}

// Prepare reads what Compare and Place need: the users' versions, the newest
// version of the template of each unit, and the images. nameOf names a unit's template.
func (t *Templates) Prepare(ctx context.Context, users []TemplateUser, nameOf func(unit string) string) error {
	var (
		refs  []TemplateRef
		names []string
	)
	for _, user := range users {
		refs, names = append(refs, user.Ref), append(names, nameOf(user.Unit))
	}
	for _, u := range layout.WithTwins(layout.Units(t.fleet, nil)) {
		names = append(names, nameOf(u.Name))
	}
	// A run that was cut short may have left a successor's template.
	t.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(t.byName))
	t.mu.Unlock()
	if err := t.prefetch(ctx, refs, names); err != nil {
		return err
	}
	running := map[string][]*Version{}
	for _, user := range users {
		v, err := t.load(ctx, user.Ref)
		if err != nil {
			return err
		}
		*user.Version, running[user.Group] = v, append(running[user.Group], v)
	}
	return t.lookUpImages(ctx, running)
}

// prefetch reads the versions that units run, and the newest of each named
// template that the fleet owns. Many come in one listing of the whole account.
func (t *Templates) prefetch(ctx context.Context, running []TemplateRef, names []string) error {
	refs := slices.Clone(running)
	for _, name := range names {
		if t.Owns(Latest(name)) {
			refs = append(refs, Latest(name))
		}
	}
	unread, listable := map[TemplateRef]bool{}, map[string]int{}
	var resolved []TemplateRef
	for _, ref := range refs {
		if ref = t.Resolve(ref); ref.IsZero() || unread[ref] || t.cached(ref) != nil {
			continue
		}
		unread[ref], resolved = true, append(resolved, ref)
		switch found, _ := t.find(ref); ref.Version {
		case found.latest:
			listable[latestVersion]++
		case found.standard:
			listable[defaultVersion]++
		}
	}
	aliases := slices.DeleteFunc([]string{latestVersion, defaultVersion}, func(alias string) bool { return listable[alias] <= fewVersions })
	if len(aliases) > 0 {
		if _, err := t.fetch(ctx, &ec2.DescribeLaunchTemplateVersionsInput{Versions: aliases}); err != nil {
			return err
		}
	}
	return Each(ctx, resolved, func(ctx context.Context, ref TemplateRef) error {
		_, err := t.load(ctx, ref)
		return err
	})
}

// Load reads versions that Place may go back to.
func (t *Templates) Load(ctx context.Context, refs []TemplateRef) error {
	return t.prefetch(ctx, refs, nil)
}

// load returns a version, or nil if it does not exist.
func (t *Templates) load(ctx context.Context, ref TemplateRef) (*Version, error) {
	if ref = t.Resolve(ref); ref.IsZero() {
		return nil, nil
	}
	v := t.cached(ref)
	if v == nil {
		found, err := t.fetchOf(ctx, ref, cmp.Or(ref.Version, defaultVersion))
		if len(found) == 0 {
			return nil, err
		}
		v = found[0]
	}
	if v.note != nil || !t.Owns(v.Ref) {
		return v, nil
	}
	// Someone added this version to drover's template. It descends from one of
	// drover's, whose pin and claims still hold.
	all, err := t.fetchOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	noted := Version{Ref: v.Ref, data: v.data, note: &note{}}
	for _, earlier := range slices.SortedFunc(slices.Values(all), compareNumbers) {
		if earlier.note != nil && compareNumbers(earlier, v) < 0 {
			noted.note = earlier.note
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.versions[noted.Ref] = &noted
	return &noted, nil
}

func compareNumbers(a, b *Version) int {
	return cmp.Or(len(a.Ref.Version)-len(b.Ref.Version), strings.Compare(a.Ref.Version, b.Ref.Version))
}

func (t *Templates) cached(ref TemplateRef) *Version {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.versions[ref]
}

// fetchOf reads some versions of one template, or all. What does not exist is left out.
func (t *Templates) fetchOf(ctx context.Context, ref TemplateRef, versions ...string) ([]*Version, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: Given(ref.ID), Versions: versions}
	if ref.ID == "" {
		in.LaunchTemplateName = &ref.Name
	}
	found, err := t.fetch(ctx, in)
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	}
	return found, err
}

func (t *Templates) fetch(ctx context.Context, in *ec2.DescribeLaunchTemplateVersionsInput) ([]*Version, error) {
	in.MaxResults = Int32(templatePage)
	return List(ctx, t.api.Pace, "list launch template versions", t.api.ec2.DescribeLaunchTemplateVersions, in, &in.NextToken,
		func(out *ec2.DescribeLaunchTemplateVersionsOutput) (versions []*Version, next *string) {
			for _, v := range out.LaunchTemplateVersions {
				versions = append(versions, t.remember(v))
			}
			return versions, out.NextToken
		})
}

func (t *Templates) remember(v types.LaunchTemplateVersion) *Version {
	ref := TemplateRef{ID: aws.ToString(v.LaunchTemplateId), Name: aws.ToString(v.LaunchTemplateName), Version: number(v.VersionNumber)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.versions[ref] == nil {
		t.versions[ref] = &Version{Ref: ref, data: ptr.Deref(v.LaunchTemplateData), note: parseNote(aws.ToString(v.VersionDescription))}
	}
	return t.versions[ref]
}
