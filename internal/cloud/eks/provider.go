// Package eks runs groups as EKS managed node groups, with their launch
// templates and the tags of the Auto Scaling groups behind them.
package eks

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// The kinds of resource, besides launch templates.
const (
	kindNodegroup = "nodegroup"
	// kindBacking is the Auto Scaling group behind a node group.
	// Edits call it by the node group's name, because EKS picks its real name only after the plan.
	kindBacking = "backing-asg"
)

// Provider is a cloud.Provider for one EKS fleet.
type Provider struct {
	*amazon.Attachments
	*amazon.Schedules
	*amazon.Guard
	amazon.Members
	traffic      *amazon.Traffic
	notices      *amazon.Notices
	lookUps      *amazon.LookUps
	stacks       *amazon.Stacks
	api          *amazon.API
	templates    *amazon.Templates
	fleet        *fleet.Fleet
	owner        cloud.Owner
	cluster      string
	move         cloud.ImageMove
	marksAdopted bool
	// subnetZones is read only for an import.
	subnetZones amazon.SubnetZones
	// importedCluster is what an import has found in boot data.
	importedCluster fleet.Cluster

	mu sync.Mutex
	// version is the cluster's Kubernetes version. securityGroups holds the cluster's own security group.
	version        string
	securityGroups []string
	// backingVersions holds the template version that EKS generated for each node group that has no template, by node group name.
	backingVersions map[string]*amazon.Version
	// releases holds, for each group, the release that its new units start on.
	releases map[string]release
	// lagging holds, by node group, when a write began to wait for desiredSize to catch up with the live size.
	lagging map[string]time.Time
	// deadOnArrival holds the names of the node groups that are to get a successor because EKS failed to make them.
	deadOnArrival map[string]bool
}

var (
	_ cloud.AttachmentReader = (*Provider)(nil)
	_ cloud.Roller           = (*Provider)(nil)
	_ cloud.Holder           = (*Provider)(nil)
	_ cloud.Describer        = (*Provider)(nil)
)

// record holds the AWS resources that a cloud.Unit was made from. It is zero for a unit that does not exist.
type record struct {
	nodegroup *types.Nodegroup
	// backing is the node group's Auto Scaling group. It is nil until EKS has created that.
	backing *amazon.Group
	// surge is what drover has added to the Auto Scaling group to replace single nodes. The sizes in backing do not include it.
	surge amazon.Surge
	// descent has no Live version if the node group has no template, or the template has been deleted.
	descent amazon.Descent
}

func (*record) Platform() fleet.Platform { return fleet.EKS }

// Settings implements cloud.Native.
func (r *record) Settings() []byte {
	n := ptr.Deref(r.nodegroup)
	n.ScalingConfig, n.ModifiedAt, n.Status, n.Health, n.Tags = nil, nil, "", nil, maps.Clone(n.Tags)
	maps.DeleteFunc(n.Tags, func(key, _ string) bool { return strings.HasPrefix(key, amazon.OwnPrefix) })
	return append(doc.Unordered(n), r.backing.Settings()...)
}

func recordOf(u *cloud.Unit) *record { return cloud.NativeOf[record](u) }

func groupOf(u *cloud.Unit) *amazon.Group { return recordOf(u).backing }

// Open returns the provider of a validated fleet. It makes no request beyond those of amazon.Connect.
func Open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Provider, error) {
	p, err := open(ctx, f, options)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (*Provider, error) {
	api, err := amazon.Connect(ctx, f, options)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		api: api, Guard: &amazon.Guard{API: api, Fleet: f}, Schedules: &amazon.Schedules{API: api}, fleet: f, owner: cloud.NewOwner(f),
		cluster: f.Cluster(), move: options.Images, marksAdopted: options.MarkAdopted,
		lagging: map[string]time.Time{}, backingVersions: map[string]*amazon.Version{},
	}
	p.Attachments = &amazon.Attachments{API: p.api, GroupOf: groupOf}
	p.Members = amazon.Members{API: p.api, GroupOf: groupOf}
	p.lookUps, p.stacks = &amazon.LookUps{API: api, Fleet: f}, &amazon.Stacks{API: api, All: options.Importing}
	p.notices = amazon.NewNotices(api, f)
	p.traffic = &amazon.Traffic{API: p.api, GroupOf: groupOf, Ignore: options.IgnoreBalancers}
	p.templates = amazon.NewTemplates(p.api, f, options)
	return p, nil
}

// templateName returns the name of drover's template for a unit.
// It includes the cluster's name, because template names must be unique in the whole region.
func (p *Provider) templateName(unit string) string {
	return layout.Fit(p.cluster+"."+unit, amazon.MaxTemplateName)
}

// Check implements cloud.Checker.
func (p *Provider) Check(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	return p.api.CheckIntents(ctx, intents, found)
}

// Capabilities implements cloud.Provider.
func (*Provider) Capabilities() cloud.Capabilities {
	return cloud.Capabilities{DrainsNodes: true, ShrinkIgnoresBudgets: ignoresBudgets, RollMayReduceCapacity: true}
}
