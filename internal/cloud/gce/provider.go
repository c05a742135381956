// Package gce runs groups as Compute Engine managed instance groups, with
// their instance templates and autoscalers.
package gce

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// The kinds of resource.
const (
	kindMIG           = "mig"
	kindTemplate      = "template"
	kindAutoscaler    = "autoscaler"
	kindInstanceGroup = "instance-group"
)

// concurrency bounds the requests that one Read has in flight.
const concurrency = 16

// Provider is a cloud.Provider for one GCE fleet.
type Provider struct {
	api             *compute.Service
	fleet           *fleet.Fleet
	owner           cloud.Owner
	options         cloud.Options
	project, region string
	balancers       *balancers
	outage          google.Outage
	batches         batches
	// maxima holds each unit's max, by group and slot.
	maxima map[string]map[string]int

	// inserts lets the units of a group share one request to create their template.
	inserts singleflight.Group

	// mu guards what has been read. Templates never change, so they can be kept.
	mu        sync.RWMutex
	templates map[google.Link]*template
	// byGroup lists each group's marked templates.
	byGroup map[string][]*template
	// siblings holds each group's units as of the last complete read, for new units to start from.
	siblings map[string][]*cloud.Unit
	// scalers holds autoscalers by location, to find names that are taken.
	scalers map[cloud.Resource]*compute.Autoscaler
	// deletedScalers holds the autoscalers that were deleted to make way for their MIG's deletion.
	deletedScalers map[cloud.Resource]*compute.Autoscaler
	images         images
}

// record is what a cloud.Unit was made from.
type record struct {
	// live is the MIG as it was read, and mig the same without drover's hold.
	mig, live *compute.InstanceGroupManager
	scaler    *compute.Autoscaler
	// template may be nil if the list lacked it and the fleet does not own the MIG.
	template *template
	// services are the backend services that have the MIG as a backend.
	services []*google.Service
	// machines is nil unless they were listed. Those on standby are left out.
	machines []*compute.ManagedInstance
	// configs are the MIG's per-instance configurations. They are read only if nothing else explains why it is flagged as stateful.
	configs []*compute.PerInstanceConfig
}

func (*record) Platform() fleet.Platform { return fleet.GCE }

// Settings implements cloud.Native.
func (r *record) Settings() []byte {
	mig, policy := ptr.Deref(r.mig), ptr.Deref(ptr.Deref(r.scaler).AutoscalingPolicy)
	mig.TargetSize, mig.CurrentActions, mig.Status, mig.Fingerprint = 0, nil, nil, ""
	mig.NamedPorts = slices.DeleteFunc(slices.Clone(mig.NamedPorts), google.IsNote)
	policy.MinNumReplicas, policy.MaxNumReplicas = 0, 0
	// Compute adds a "calculated" field to each fixed-or-percent value, and it changes with the size.
	return append(doc.Unordered(mig, "calculated"), doc.Unordered(policy, "calculated")...)
}

func recordOf(u *cloud.Unit) *record { return cloud.NativeOf[record](u) }

// Open returns the provider of a validated fleet. It makes no request.
func Open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Provider, error) {
	api, err := google.NewCompute(ctx, options)
	if err != nil {
		return nil, err
	}
	maxima := map[string]map[string]int{}
	for _, u := range layout.WithTwins(layout.Units(f, nil)) {
		if maxima[u.Group.Name] == nil {
			maxima[u.Group.Name] = map[string]int{}
		}
		maxima[u.Group.Name][u.Slot] = u.Size.Max
	}
	p := &Provider{
		maxima: maxima,
		api:    api, fleet: f, owner: cloud.NewOwner(f), options: options,
		project: f.GCE.Project, region: f.GCE.Region,
		templates:      map[google.Link]*template{},
		byGroup:        map[string][]*template{},
		batches:        batchesFor(f),
		scalers:        map[cloud.Resource]*compute.Autoscaler{},
		deletedScalers: map[cloud.Resource]*compute.Autoscaler{},
		images:         images{newest: map[string]string{}, familyOf: map[string]string{}, described: map[string]*compute.Image{}},
	}
	// If the file names backend services, even a preview must list them.
	options.Preview = options.Preview && !slices.ContainsFunc(f.Groups, func(g *fleet.Group) bool { return len(g.GCE.BackendServices) > 0 })
	services, err := google.NewServices(ctx, options, p.migs())
	p.balancers = &balancers{Services: services, verdicts: google.Verdicts{Services: services, Ignore: options.IgnoreBalancers}}
	return p, err
}

// Capabilities implements cloud.Provider. None applies, as a MIG knows nothing of Kubernetes nodes.
func (*Provider) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

// link parses a link and sets its project to the fleet's, because replies may give the project by number.
func (p *Provider) link(text string) google.Link {
	link, _ := google.ParseLink(text) // an empty link names nothing, and matches nothing
	link.Project = p.project
	return link
}

// resource returns the resource that a link points to.
func (p *Provider) resource(kind, text string) cloud.Resource {
	link := p.link(text)
	return cloud.Resource{Kind: kind, Name: link.Name, Zone: link.Zone()}
}

// scope returns the scope of a zonal or regional resource.
func (p *Provider) scope(r cloud.Resource) string {
	if r.Zone != "" {
		return "zones/" + r.Zone
	}
	return "regions/" + p.region
}

func withKind(r cloud.Resource, kind string) cloud.Resource {
	r.Kind = kind
	return r
}
