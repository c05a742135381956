package amazon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// KindTemplate is the kind of a launch template.
const KindTemplate = "launch-template"

// MaxTemplateName is the longest name of a launch template.
const MaxTemplateName = 128

const (
	latestVersion  = "$Latest"
	defaultVersion = "$Default"
	templatePage   = 200
)

// TemplateRef points at a version of a launch template. Version is a number,
// $Latest or $Default.
type TemplateRef struct{ ID, Name, Version string }

// Latest points at the newest version of a template.
func Latest(name string) TemplateRef { return TemplateRef{Name: name, Version: latestVersion} }

// IsZero reports whether the reference names no template.
func (r TemplateRef) IsZero() bool { return r.ID == "" && r.Name == "" }

// Same reports whether two references name the same template and version. It does not resolve $Latest or $Default.
func (r TemplateRef) Same(other TemplateRef) bool {
	if r.ID != "" && other.ID != "" {
		return r.ID == other.ID && r.Version == other.Version
	}
	return r.Name == other.Name && r.Version == other.Version
}

// Resource returns the template as a cloud.Resource.
func (r TemplateRef) Resource() cloud.Resource {
	return cloud.Resource{Kind: KindTemplate, Name: cmp.Or(r.Name, r.ID)}
}

func (r TemplateRef) String() string {
	if r.IsZero() {
		return ""
	}
	return cmp.Or(r.Name, r.ID) + " version " + r.Version
}

// Templates reads and writes one fleet's launch templates, and remembers what it saw.
type Templates struct {
	api      *API
	fleet    *fleet.Fleet
	move     cloud.ImageMove
	resolved *cloud.Resolved

	mu     sync.Mutex
	byName map[string]template
	// versions caches the versions that have been read. A version never changes, so it stays until a Watch finds it unused.
	versions map[TemplateRef]*Version
	images   images
}

// template is a launch template without its versions.
type template struct {
	id, name         string
	tags             fleet.Labels
	latest, standard string
}

// NewTemplates returns the launch templates of a fleet. It makes no request.
func NewTemplates(api *API, f *fleet.Fleet, o cloud.Options) *Templates {
	return &Templates{
		api: api, fleet: f, move: o.Images, resolved: o.Resolved, byName: map[string]template{}, versions: map[TemplateRef]*Version{},
		images: images{parameters: fleet.Labels{}, byID: map[string]image{}},
	}
}

func templateOf(lt types.LaunchTemplate) template {
	return template{
		id: aws.ToString(lt.LaunchTemplateId), name: aws.ToString(lt.LaunchTemplateName), tags: labelsOf(lt.Tags),
		latest: number(lt.LatestVersionNumber), standard: number(lt.DefaultVersionNumber),
	}
}

func labelsOf(tags []types.Tag) fleet.Labels {
	labels := fleet.Labels{}
	for _, tag := range tags {
		labels[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return labels
}

func number(n *int64) string { return strconv.FormatInt(aws.ToInt64(n), 10) }

func (t *Templates) describe(ctx context.Context, in *ec2.DescribeLaunchTemplatesInput) (map[string]template, error) {
	list, err := List(ctx, t.api.Pace, "list launch templates", t.api.ec2.DescribeLaunchTemplates, in, &in.NextToken,
		func(out *ec2.DescribeLaunchTemplatesOutput) ([]types.LaunchTemplate, *string) {
			return out.LaunchTemplates, out.NextToken
		})
	found := make(map[string]template, len(list))
	for _, lt := range list {
		found[aws.ToString(lt.LaunchTemplateName)] = templateOf(lt)
	}
	return found, err
}

// List reads the region's templates, and returns those that the fleet has marked.
func (t *Templates) List(ctx context.Context) ([]cloud.Dependency, error) {
	found, err := cloud.Share(ctx, "list launch templates", func() (map[string]template, error) {
		return t.describe(ctx, &ec2.DescribeLaunchTemplatesInput{MaxResults: Int32(templatePage)})
	})
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName = maps.Clone(found)
	return t.Dependencies(), nil
}

func (t *Templates) keepVersions(used map[TemplateRef]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.versions, func(ref TemplateRef, _ *Version) bool { return !used[ref] })
}

// Refresh reads the named template and its newest version again. Unless user.Ref is zero, it also fills in the user's descent.
func (t *Templates) Refresh(ctx context.Context, user TemplateUser, name string) error {
	if !user.Ref.IsZero() && user.Ref.Name != name {
		if err := t.reload(ctx, user.Ref); err != nil {
			return err
		}
	}
	if err := t.reload(ctx, Latest(name)); err != nil {
		return err
	}
	if err := t.prefetch(ctx, slicesx.Filter(user.Earlier, t.Exists), []string{name}); err != nil || user.Ref.IsZero() {
		return err
	}
	return t.descend(ctx, user, name)
}

// reload reads one template again. It sets no page size, because EC2 refuses one together with a list of ids.
func (t *Templates) reload(ctx context.Context, ref TemplateRef) error {
	in := &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{ref.Name}}
	if ref.Name == "" {
		in = &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{ref.ID}}
	}
	found, err := t.describe(ctx, in)
	if err != nil && cloud.KindOf(err) != cloud.NotFound {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byName, ref.Name)
	maps.Copy(t.byName, found)
	return nil
}

// markTags returns the tags that make a template the fleet's.
func (t *Templates) markTags(mark cloud.Mark) fleet.Labels {
	tags := MarkTags(mark)
	if t.fleet.Platform() == fleet.EKS {
		tags[clusterTag] = t.fleet.Cluster()
	}
	return tags
}

func (t *Templates) owns(found template) bool {
	mark := MarkIn(found.tags)
	return mark.Fleet == t.fleet.Name && found.tags[clusterTag] == t.markTags(mark)[clusterTag]
}

// Owns reports whether the template exists and the fleet has marked it.
func (t *Templates) Owns(ref TemplateRef) bool {
	found, _ := t.find(ref)
	return t.owns(found)
}

// Exists reports whether the template has been listed.
func (t *Templates) Exists(ref TemplateRef) bool {
	_, exists := t.find(ref)
	return exists
}

func (t *Templates) find(ref TemplateRef) (template, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ref.Name != "" {
		// A template that was deleted and created again has the same name but a new id, and does not match.
		if found, ok := t.byName[ref.Name]; ok && (ref.ID == "" || ref.ID == found.id) {
			return found, true
		}
	} else if ref.ID != "" {
		for _, found := range t.byName {
			if found.id == ref.ID {
				return found, true
			}
		}
	}
	return template{}, false
}

// Resolve returns the reference with its id, name and version number, or as it
// is if the template is not known.
func (t *Templates) Resolve(ref TemplateRef) TemplateRef {
	found, ok := t.find(ref)
	if !ok {
		return ref
	}
	ref.ID, ref.Name = found.id, found.name
	switch ref.Version {
	case latestVersion:
		ref.Version = found.latest
	case defaultVersion, "":
		ref.Version = found.standard
	}
	return ref
}

// SetFleet switches to another fleet in the same region, and keeps what has been read.
func (t *Templates) SetFleet(f *fleet.Fleet) { t.fleet = f }

// Dependencies returns the fleet's templates among those that have been listed. It takes no lock, so no read may be under way.
func (t *Templates) Dependencies() (supports []cloud.Dependency) {
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		if found := t.byName[name]; t.owns(found) {
			supports = append(supports, cloud.Dependency{Resource: Latest(name).Resource(), Group: found.tags[groupTag]})
		}
	}
	return supports
}
