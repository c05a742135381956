package asg

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// unitPlan holds all the changes to one Auto Scaling group. Diff turns it into edits, and Write computes it again to send them.
type unitPlan struct {
	amazon.Lineage
	unit cloud.Resource
	// have and live are nil until the group exists.
	have *cloud.Unit
	live *amazon.Group
	// base is the record that the file's settings are applied to: the unit's own, or its origin's until the unit exists.
	base   *record
	ledger *amazon.Ledger

	from, to shape
	template amazon.TemplatePlan
	// templateRef is how requests refer to template.Target. For an adopted group its version may be $Latest or $Default.
	templateRef                            amazon.TemplateRef
	tags                                   amazon.MapEdit
	loadBalancers, targetGroups, suspended amazon.SetEdit
	policy                                 policyPlan
	declared                               declaredPlan
	bequest                                amazon.Bequest
	// joinsSiblings means that the unit has amazon.JoinsTag, or will be created with it.
	joinsSiblings bool
	// copies are the origin's policies that the unit has yet to get.
	copies []types.ScalingPolicy
	// afterCopy holds the changes that the file makes to the CPU policy once that has been copied.
	afterCopy cloud.Changes
	// rebalances means that AZRebalance is to be resumed on a group whose machines AWS may then replace.
	// The resumption belongs to the roll edit, so it is left out of suspended.
	rebalances bool
	warnings   []string
}

// shape is what UpdateAutoScalingGroup can change.
type shape struct {
	settings  settings
	launch    launch
	placement placement
}

// planOffline plans what needs neither subnet ids nor an image.
func planOffline(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) *unitPlan {
	r, lineage := recordOf(have), amazon.LineageOf(want, have, predecessors, tagsOf)
	want = lineage.Want
	plan := &unitPlan{Lineage: lineage, unit: cloud.Resource{Kind: kindGroup, Name: want.Name}, have: have, live: r.group, base: recordOf(lineage.Origin)}
	if have != nil {
		plan.unit, plan.base = have.Resource, r
	}
	plan.ledger = lineage.Ledger(plan.base.group.TagValues(), settingsByPath(recordOf(lineage.Origin).group))
	plan.from = shape{settingsOf(r.group), launchOf(r), placementOf(r.group)}
	plan.to.settings = wantedSettings(want, settingsOf(plan.base.group), plan.ledger)
	plan.to.launch = wantedLaunch(want, launchOf(plan.base), plan.ledger)
	if want.Adopted && !lineage.Inherits && (plan.retypes() || plan.ledger.Claimed(retypedClaim)) {
		plan.ledger.Claim(retypedClaim)
	}
	options := want.Group.AWS
	tags, warnings := plan.ledger.GroupTags(want)
	plan.tags, plan.warnings = plan.ledger.Map("tags", r.group.TagValues(), tags), warnings
	plan.loadBalancers = plan.ledger.Set("loadBalancers", ptr.Deref(r.group).LoadBalancerNames, options.LoadBalancers)
	plan.targetGroups = plan.ledger.Set("targetGroups", ptr.Deref(r.group).TargetGroupARNs, want.Group.TargetGroups())
	plan.suspended = plan.ledger.Set("suspendProcesses", r.group.Suspended(), wantedSuspensions(lineage))
	spread := len(plan.from.placement.zones) > 1 && len(want.Zones) > 1
	if i := slices.Index(plan.suspended.Remove, string(fleet.AZRebalance)); i >= 0 && (spread || runsOutside(r.group, want.Zones)) {
		plan.rebalances = true
		plan.suspended.Remove = slices.Delete(plan.suspended.Remove, i, i+1)
		plan.suspended.To = append(plan.suspended.To, string(fleet.AZRebalance))
	}
	plan.policy = planPolicy(want, plan.unit.Name, r, plan.ledger, lineage.Inherits && recordOf(lineage.Origin).policy != nil)
	plan.declared = planDeclared(plan, r)
	plan.inherit(r)
	if plan.ledger.ClaimBounds(want.Size); have == nil {
		plan.ledger.Anew()
	}
	return plan
}

func (p *Provider) planUnit(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (*unitPlan, error) {
	// Nothing can be copied from a launch configuration, or from a template that has gone.
	origins := slices.DeleteFunc(slices.Clone(predecessors), func(u *cloud.Unit) bool { return recordOf(u).descent.Live == nil })
	plan := planOffline(want, have, origins...)
	p.inheritAttachments(plan, predecessors)
	bounds, warnings := p.Bounds(plan.live, plan.from.settings.bounds, boundsNow(want, plan.live, recordOf(have).actions), plan.ledger, plan.declared.covers)
	plan.to.settings.bounds, plan.warnings = bounds, append(plan.warnings, warnings...)
	subnets, subnetErr := amazon.Subnets(plan.Want, plan.from.placement.zones, plan.from.placement.subnets, plan.ledger)
	if have == nil {
		subnets, subnetErr = p.api.SuccessorSubnets(plan.Lineage, origins, network, plan.ledger)
	}
	plan.to.placement = placement{zones: want.Zones, subnets: subnets}
	if err := errors.Join(subnetErr, p.planTemplate(plan, origins)); err != nil {
		return nil, err
	}
	if plan.base.group == nil && len(plan.to.launch.machineTypes) == 0 {
		return nil, fmt.Errorf("%s: it needs machineTypes to make %s", want.Group.Source, want.Name)
	}
	for _, name := range plan.to.launch.machineTypes {
		if base := plan.base.group; weighted(base) && !slices.Contains(base.MachineTypes(), name) {
			return nil, fmt.Errorf("the machine types of %s have weights, which drover does not set; add %s with its weight in AWS first", base.Name(), name)
		}
	}
	for _, o := range plan.base.group.Overrides() {
		if o.ImageId != nil && slices.Contains(plan.to.launch.machineTypes, aws.ToString(o.InstanceType)) && plan.template.ChangesImage() {
			return nil, fmt.Errorf("%s: %s gives %s an image of its own, %s, which would win over this one; remove that from its mixed instances policy first",
				want.Group.Source.At("image"), plan.base.group.Name(), aws.ToString(o.InstanceType), *o.ImageId)
		}
	}
	if plan.tags.Empty() {
		return plan, nil
	}
	tags := plan.ledger.Opening(plan.tags)
	if have == nil {
		maps.Copy(tags.Put, plan.MarkTags())
	}
	return plan, amazon.CheckRoom(plan.unit, plan.live.TagValues(), tags)
}

func (p *Provider) planTemplate(plan *unitPlan, predecessors []*cloud.Unit) (err error) {
	descent := plan.base.descent
	spec := amazon.TemplateSpec{
		Unit: plan.Want, Descent: descent, Extra: plan.to.launch.templateFields(descent), Copy: plan.live == nil && descent.Base != nil, Inherits: plan.Inherits,
	}
	if spec.Existing, spec.Others = ptr.Deref(plan.have).Name, map[string]*amazon.Version{}; spec.Copy {
		for _, other := range predecessors[1:] {
			spec.Others[other.Name] = recordOf(other).descent.Base
		}
	}
	// Record that drover undoes a hand edit.
	// Otherwise a later run could not tell that it must replace this adopted group's outdated machines.
	if plan.Want.Adopted && (descent.IsHandEdited() || plan.ledger.Claimed(undoneClaim)) {
		plan.ledger.Claim(undoneClaim)
	}
	spec.Retyped = !slices.Equal(plan.from.launch.machineTypes, plan.to.launch.machineTypes)
	if ptr.Deref(plan.live).LaunchConfigurationName != nil && plan.live.Template().IsZero() {
		if spec.Empty() && !plan.to.launch.mixed {
			return nil
		}
		return fmt.Errorf("%s starts machines from a launch configuration, which drover does not read; "+
			"move it to a launch template, or give the group only its size, tags and load balancers", plan.unit.Name)
	}
	if plan.template, err = p.templates.Compare(spec); err != nil {
		return err
	}
	if err := p.templates.Place(&plan.template, p.templateName(plan.unit.Name), p.earlierTemplates(plan.live)...); err != nil {
		return err
	}
	if plan.templateRef = plan.template.Target; plan.live != nil && plan.Want.Adopted {
		p.keepFollowing(plan)
	}
	return nil
}

// keepFollowing handles an adopted group that followed $Latest or $Default. It records that when the group moves to drover's template.
// When the group returns to its own template, it follows the alias again, provided that the alias still means the target version.
func (p *Provider) keepFollowing(plan *unitPlan) {
	const path = "templateVersion"
	followed := plan.template.Target
	if followed.Version = doc.Original(plan.ledger.Originals, path, plan.live.Template().Version); !strings.HasPrefix(followed.Version, "$") {
		return
	}
	switch {
	case plan.template.Target.Name == p.templateName(plan.unit.Name):
		doc.Keep(plan.ledger.Originals, path, followed.Version)
	case p.templates.Resolve(followed) == plan.template.Target:
		plan.templateRef = followed
	}
}

// rezoningRolls reports whether the new zones make Auto Scaling move machines.
func (p *unitPlan) rezoningRolls() bool {
	from, to := p.from.placement.zones, p.to.placement.zones
	evensOut := len(to) > 1 && !slices.Contains(p.suspended.To, string(fleet.AZRebalance))
	return !p.rezones() && !slices.Equal(from, to) && (evensOut || runsOutside(p.live, to))
}

// rezones reports whether drover itself moves the machines to the new zones. It does not with weights, because one machine
// does not replace exactly one other. Nor does it with a warm pool, which would supply machines from the old zones.
func (p *unitPlan) rezones() bool {
	return p.Want.Rezones && p.live != nil && !weighted(p.live) && p.live.WarmPoolConfiguration == nil
}

func runsOutside(g *amazon.Group, zones []string) bool {
	return g != nil && slices.ContainsFunc(g.Machines(), func(i types.Instance) bool { return !slices.Contains(zones, aws.ToString(i.AvailabilityZone)) })
}

// strands reports whether machines are left in a dropped zone while AZRebalance
// stays suspended. AWS promises to move them only once the process is resumed.
func (p *unitPlan) strands() bool {
	return p.rezoningRolls() && !p.rebalances && slices.Contains(p.suspended.To, string(fleet.AZRebalance))
}

// gentle returns the shape with only those changes that replace or remove no machine.
func (p *unitPlan) gentle() shape {
	s := p.to
	if p.live != nil && s.settings.bounds.Max < amazon.Int(p.live.DesiredCapacity) {
		s.settings.bounds = p.from.settings.bounds
	}
	// With no machine to replace, the spot share changes together with the rest. Otherwise empty places could be filled in between.
	if s.launch.mixed && len(p.live.Machines()) > 0 {
		s.launch.split = p.from.launch.split
	}
	if s.launch.split != allOnDemand && p.to.launch.split == allOnDemand {
		s.launch.maxPrice = p.from.launch.maxPrice // keep the price cap while there are spot machines
	}
	if p.rezoningRolls() {
		s.placement = p.from.placement
	}
	return s
}

// firstTags splits a new group's tags into those that fit in the create call and the rest. drover's own tags come first.
func (p *unitPlan) firstTags() (first, rest fleet.Labels) {
	all := p.ledger.Opening(p.tags).Put
	if maps.Copy(all, p.MarkTags()); p.joinsSiblings {
		all[amazon.JoinsTag] = "siblings"
	}
	first, rest = fleet.Labels{}, fleet.Labels{}
	for i, tag := range p.named().TagList(all) {
		if i < amazon.TagsPerCall {
			first[*tag.Key] = *tag.Value
		} else {
			rest[*tag.Key] = *tag.Value
		}
	}
	return first, rest
}

// named returns a stand-in for the group with only its name and tags, which is all that tagging needs.
// It includes the origin's tags, so that an inherited tag propagates to machines if it did on the origin.
func (p *unitPlan) named() *amazon.Group {
	tags := slices.Concat(ptr.Deref(p.live).Tags, ptr.Deref(recordOf(p.Origin).group).Tags)
	return &amazon.Group{AutoScalingGroup: types.AutoScalingGroup{AutoScalingGroupName: &p.unit.Name, Tags: tags}}
}
