package amazon

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// ReadAhead reads what Prepare is sure to need, so that a plan can do so while it lists the groups. That is the file's images and,
// for a large fleet, the newest version of every template. Prepare repeats a read that fails here, and reports its error.
func (t *Templates) ReadAhead(ctx context.Context) {
	var reads crash.WaitGroup
	reads.Go(func() {
		_ = t.lookUpNamed(ctx, slicesx.Map(t.fleet.Groups, func(g *fleet.Group) string { return g.Image }))
	})
	t.mu.Lock()
	isFirstRead := len(t.versions) == 0
	t.mu.Unlock()
	newest := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{latestVersion}}
	switch {
	case !isFirstRead || len(t.fleet.Groups) <= fewVersions:
	case cloud.IsShared(ctx):
		// This only stores the shared answer. Prepare then picks the fleet's own versions from it.
		cloud.ShareAhead(ctx, func(ctx context.Context) { _, _ = t.fetchSome(ctx, newest, func(TemplateRef) bool { return false }) })
	default:
		_, _ = t.fetch(ctx, newest)
	}
	reads.Wait()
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
		refs = append(refs, user.Earlier...)
	}
	for _, u := range layout.WithTwins(layout.Units(t.fleet, nil)) {
		names = append(names, nameOf(u.Name))
	}
	// Include every listed template, because an interrupted run may have left one for a successor that does not exist yet.
	t.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(t.byName))
	t.mu.Unlock()
	if err := t.prefetch(ctx, refs, names); err != nil {
		return err
	}
	var origins []TemplateRef
	for _, user := range users {
		if v := t.cached(t.Resolve(user.Ref)); v != nil && v.note != nil && t.Exists(refFrom(v.note.from)) {
			origins = append(origins, refFrom(v.note.from))
		}
	}
	if err := t.prefetch(ctx, origins, nil); err != nil {
		return err
	}
	descents := map[string][]Descent{}
	for _, user := range users {
		if err := t.descend(ctx, user, nameOf(user.Unit)); err != nil {
			return err
		}
		descents[user.Group] = append(descents[user.Group], *user.Descent)
	}
	return t.lookUpImages(ctx, descents)
}

// prefetch caches the versions that units run, and the newest version of each named template that the fleet owns.
// If it needs more than a few latest or default versions, it gets them from one listing of the whole account.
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
		// When several fleets share the listing, each caches only the versions that it needs.
		isNeeded := func(ref TemplateRef) bool { return unread[ref] || !cloud.IsShared(ctx) }
		if _, err := t.fetchSome(ctx, &ec2.DescribeLaunchTemplateVersionsInput{Versions: aliases}, isNeeded); err != nil {
			return err
		}
	}
	return Each(ctx, resolved, func(ctx context.Context, ref TemplateRef) error {
		_, err := t.Load(ctx, ref)
		return err
	})
}

// Load returns a version, or nil if it does not exist.
func (t *Templates) Load(ctx context.Context, ref TemplateRef) (*Version, error) {
	if ref = t.Resolve(ref); ref.IsZero() {
		return nil, nil
	}
	if v := t.cached(ref); v != nil {
		return v, nil
	}
	found, err := t.fetchOf(ctx, ref, cmp.Or(ref.Version, defaultVersion))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func (t *Templates) cached(ref TemplateRef) *Version {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.versions[ref]
}

// fetchOf reads some versions of one template, or all. What does not exist is left out.
func (t *Templates) fetchOf(ctx context.Context, ref TemplateRef, versions ...string) ([]*Version, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: ptr.NonZero(ref.ID), Versions: versions}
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
	return t.fetchSome(ctx, in, func(TemplateRef) bool { return true })
}

func (t *Templates) fetchSome(ctx context.Context, in *ec2.DescribeLaunchTemplateVersionsInput, isNeeded func(TemplateRef) bool) ([]*Version, error) {
	// Named versions of one template need no page size. It is left out for them, because other EC2 calls refuse one together with a list.
	if in.LaunchTemplateId == nil && in.LaunchTemplateName == nil || len(in.Versions) == 0 {
		in.MaxResults = Int32(templatePage)
	}
	return List(ctx, t.api.Pace, "list launch template versions", t.api.ec2.DescribeLaunchTemplateVersions, in, &in.NextToken,
		func(out *ec2.DescribeLaunchTemplateVersionsOutput) (versions []*Version, next *string) {
			for _, v := range out.LaunchTemplateVersions {
				if isNeeded(refOfVersion(&v)) {
					versions = append(versions, t.remember(v))
				}
			}
			return versions, out.NextToken
		})
}

func refOfVersion(v *types.LaunchTemplateVersion) TemplateRef {
	return TemplateRef{ID: aws.ToString(v.LaunchTemplateId), Name: aws.ToString(v.LaunchTemplateName), Version: number(v.VersionNumber)}
}

func (t *Templates) remember(v types.LaunchTemplateVersion) *Version {
	ref := refOfVersion(&v)
	if known := t.cached(ref); known != nil {
		return known
	}
	read := &Version{Ref: ref, data: ptr.Deref(v.LaunchTemplateData), note: parseNote(aws.ToString(v.VersionDescription))}
	if read.note != nil {
		// Decode it now, while a plan still waits for its list of groups.
		read.decoded = read.document(read.note.root)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.versions[ref] == nil {
		t.versions[ref] = read
	}
	return t.versions[ref]
}
