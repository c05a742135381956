// Package asg runs groups as AWS Auto Scaling groups, with their launch
// templates and target tracking policies.
package asg

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// The kinds of resource, besides launch templates.
const (
	kindGroup  = "asg"
	kindPolicy = "scaling-policy"
	// kindStrays is a unit of the machines that a roll detached from a group that has gone.
	kindStrays = "detached-machines"
)

// Provider is a cloud.Provider for one AWS fleet.
type Provider struct {
	*amazon.Attachments
	*amazon.Schedules
	*amazon.Guard
	amazon.Members
	traffic   *amazon.Traffic
	notices   *amazon.Notices
	lookUps   *amazon.LookUps
	stacks    *amazon.Stacks
	api       *amazon.API
	templates *amazon.Templates
	fleet     *fleet.Fleet
	owner     cloud.Owner
	// specs holds the file's groups by name.
	specs map[string]*fleet.Group
	// tracked holds the groups that have an autoscaler in the file. refreshed holds the groups that roll by instance refresh.
	tracked, refreshed map[string]bool
	// rolled holds the names of the units to which this run has sent a change that makes AWS replace machines.
	// refreshing holds those on which it has seen or started an instance refresh, and started those on which it has asked for one.
	rolled, refreshing, started sync.Map
	// wereAdopted holds the names of the adopted units that drover has marked.
	wereAdopted  sync.Map
	marksAdopted bool

	mayListInstances, mayListRefreshes, mayListPolicies, mayListActions, mayListWarmPools amazon.Permission
	// subnetZones is read only for an import.
	subnetZones amazon.SubnetZones
	// imported holds what an import has read, in place of the look-ups that its files would need.
	imported fleet.Found
}

// record holds the AWS resources that a cloud.Unit was made from. It is zero for a unit that does not exist.
type record struct {
	// group has the desired capacity and the max that it would have without surge.
	group *amazon.Group
	surge amazon.Surge
	// descent has no Live version if the group has no template, or the template has been deleted.
	descent amazon.Descent
	// policy is the group's target tracking policy on CPU, whoever made it.
	policy *types.ScalingPolicy
	// policies are all of the group's target tracking policies.
	policies   []types.ScalingPolicy
	predictive []types.ScalingPolicy
	// hooks and actions are read only for an import, or if the file declares some or did earlier.
	hooks   []types.LifecycleHook
	actions []types.ScheduledUpdateGroupAction
	// warm holds the machines of the warm pool. They are read only for a group that has no other machines.
	warm []types.Instance
	// refresh is the group's newest instance refresh, if that has been read.
	refresh *types.InstanceRefresh
	// detachedFrom holds the template versions of the group's detached machines.
	detachedFrom []amazon.TemplateRef
}

var (
	_ cloud.Roller           = (*Provider)(nil)
	_ cloud.Restorer         = (*Provider)(nil)
	_ cloud.Describer        = (*Provider)(nil)
	_ cloud.ScaleInBlocker   = (*Provider)(nil)
	_ cloud.Holder           = (*Provider)(nil)
	_ cloud.Emptier          = (*Provider)(nil)
	_ cloud.AttachmentReader = (*Provider)(nil)
)

func (*record) Platform() fleet.Platform { return fleet.AWS }

// Settings implements cloud.Native.
func (r *record) Settings() []byte {
	return r.group.Settings()
}

func recordOf(u *cloud.Unit) *record { return cloud.NativeOf[record](u) }

func groupOf(u *cloud.Unit) *amazon.Group { return recordOf(u).group }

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
		api: api, templates: amazon.NewTemplates(api, f, options), fleet: f, owner: cloud.NewOwner(f),
		specs: map[string]*fleet.Group{}, tracked: map[string]bool{}, refreshed: map[string]bool{},
	}
	p.Attachments = &amazon.Attachments{API: api, GroupOf: groupOf}
	p.Members = amazon.Members{API: api, GroupOf: groupOf}
	p.Guard, p.Schedules, p.marksAdopted = &amazon.Guard{API: api, Fleet: f}, &amazon.Schedules{API: api}, options.MarkAdopted
	p.lookUps, p.imported.RequestLabels, p.stacks = &amazon.LookUps{API: api, Fleet: f}, map[string]string{}, &amazon.Stacks{API: api, All: options.Importing}
	p.notices = amazon.NewNotices(api, f)
	p.traffic = &amazon.Traffic{API: api, GroupOf: groupOf, Ignore: options.IgnoreBalancers}
	for _, g := range f.Groups {
		p.tracked[g.Name] = g.Autoscaler != nil
		p.specs[g.Name] = g
		p.refreshed[g.Name] = replacementFor(g, nil) == cloud.ByUpdater
	}
	return p, nil
}

// Check implements cloud.Checker.
func (p *Provider) Check(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	return p.api.CheckIntents(ctx, intents, found)
}

// Capabilities implements cloud.Provider.
func (*Provider) Capabilities() cloud.Capabilities {
	return cloud.Capabilities{RollReplacesOnlyChanged: true}
}

var notInTemplateName = regexp.MustCompile(`[^-\w()./]`)

// templateName returns the name of drover's template for a unit.
// For an adopted unit it has a suffix, because the template that the unit came with often has the unit's name.
func (p *Provider) templateName(unit string) string {
	if _, wasAdopted := p.wereAdopted.Load(unit); !wasAdopted && !p.owner.Adopts(cloud.Resource{Name: unit}) {
		return unit
	}
	name := notInTemplateName.ReplaceAllString(unit, "-")
	if name != unit {
		sum := sha256.Sum256([]byte(unit))
		name += "-" + hex.EncodeToString(sum[:4])
	}
	return layout.Fit(name+".drover", amazon.MaxTemplateName)
}
