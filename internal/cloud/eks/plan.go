package eks

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// unitPlan is everything that should become of one node group. Diff words it,
// and Write works it out again to send it.
type unitPlan struct {
	*record
	amazon.Lineage
	unit cloud.Resource

	config            configPlan
	tags, backingTags tagPlan
	from, to          identity
	release           release
	// previous, if set, is to be noted in previousTag.
	previous string
	template amazon.TemplatePlan
	bequest  amazon.Bequest
	// balancers are those that its Auto Scaling group has yet to get. joinsSiblings means that it has amazon.JoinsTag, or is made with it.
	balancers     []amazon.Balancer
	joinsSiblings bool
	// fixed are the changes that EKS makes to no existing node group.
	fixed    cloud.Changes
	warnings []string
}

// tagPlan is what is to become of one resource's tags, which also hold its ledger.
type tagPlan struct {
	live   fleet.Labels
	ledger *amazon.Ledger
	edit   amazon.MapEdit
}

func planTags(ledger *amazon.Ledger, live, wanted fleet.Labels) tagPlan {
	return tagPlan{live: live, ledger: ledger, edit: ledger.Map("tags", live, wanted)}
}

func (t tagPlan) changes() cloud.Changes { return t.edit.Changes("tags", t.live) }

func (t tagPlan) opening() amazon.MapEdit { return t.ledger.Opening(t.edit) }

func (t tagPlan) checkRoom(resource cloud.Resource) error {
	if t.edit.Empty() {
		return nil
	}
	return amazon.CheckRoom(resource, t.live, t.opening())
}

// planOffline plans what needs no subnet id, image or release.
func planOffline(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) *unitPlan {
	lineage := amazon.LineageOf(want, have, predecessors, tagsOf)
	want = lineage.Want
	plan := &unitPlan{record: recordOf(have), Lineage: lineage, unit: cloud.Resource{Kind: kindNodegroup, Name: want.Name}}
	if have != nil {
		plan.unit = have.Resource
	}
	origin := ptr.Deref(recordOf(lineage.Origin).nodegroup)
	ledger := lineage.Ledger(ptr.Deref(cmp.Or(plan.nodegroup, &origin)).Tags,
		map[string]fleet.Labels{"tags": origin.Tags, "labels": origin.Labels, "taints": taintSlots(amazon.TaintsOf(origin))})
	plan.tags = planTags(ledger, tagsOf(have), want.Group.Tags)
	plan.config = planConfig(want, plan.nodegroup, cmp.Or(plan.nodegroup, &origin), ledger)
	ledger.ClaimBounds(boundsFor(want))
	// Tags on the Auto Scaling group are a default, which a unit gets only if drover made it.
	var onBacking fleet.Labels
	backing := amazon.LedgerOf(want.Group.Name, plan.backing.TagValues())
	if !want.Adopted || lineage.Inherits || have != nil && have.Mark.Fleet == want.Group.Fleet.Name && !have.WasAdopted {
		onBacking, plan.warnings = backing.GroupTags(want)
	}
	plan.backingTags = planTags(backing, plan.backing.TagValues(), onBacking)
	plan.inherit()
	return plan
}

func (p *Provider) planUnit(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (plan *unitPlan, err error) {
	plan = planOffline(want, have, predecessors...)
	want = plan.Want
	p.planBacking(plan, have, predecessors)
	bounds, warnings := p.Bounds(plan.backing, boundsOf(plan.nodegroup), boundsFor(want), plan.tags.ledger, nil)
	plan.config.bounds, plan.warnings = bounds, append(plan.warnings, warnings...)
	if have == nil {
		plan.to, err = p.newIdentity(plan, predecessors)
	} else {
		// Without an Auto Scaling group, only the file tells the zones of subnets.
		if plan.from = identityOf(have); plan.backing == nil && len(plan.from.zones) < len(plan.from.subnets) && want.Adopted {
			plan.from.zones = want.Zones
		}
		if plan.to, err = wantedIdentity(want, plan.from, plan.tags.ledger); !slices.Equal(plan.from.zones, plan.to.zones) && plan.to.subnets == nil {
			plan.to.subnets, err = plan.from.subnets, nil // the successor may inherit some
		}
		plan.fixed = plan.from.changes(plan.to)
	}
	if err != nil || len(plan.fixed) > 0 {
		return plan, err
	}
	var warning string
	if plan.release, warning, err = p.wantedRelease(plan); err != nil {
		return nil, err
	}
	if from := releaseOf(plan.nodegroup); plan.release.precedes(from) {
		plan.fixed = from.changes(plan.release)
		return plan, nil
	}
	if err := p.planTemplate(plan, want); err != nil {
		return nil, err
	}
	if plan.warnings = append(plan.warnings, plan.template.Warnings...); warning != "" {
		plan.warnings = append(plan.warnings, warning)
	}
	return plan, errors.Join(plan.tags.checkRoom(plan.unit), plan.backingTags.checkRoom(plan.backingResource()))
}

// planTemplate gives every new unit a template: the defaults need one, and none can be added later.
func (p *Provider) planTemplate(plan *unitPlan, want *layout.Unit) (err error) {
	spec := amazon.TemplateSpec{Unit: want, Descent: p.launches(plan.record), RootDevice: dataDevice(plan.to.amiType), Inherits: plan.Inherits}
	n, name := plan.nodegroup, p.templateName(plan.unit.Name)
	spec.Existing = aws.ToString(ptr.Deref(n).NodegroupName)
	if origin := recordOf(plan.Origin); n == nil && p.launches(origin).Base != nil {
		spec.Descent, spec.Copy, spec.BaseRoot = p.launches(origin), true, dataDevice(origin.nodegroup.AmiType)
	}
	switch {
	case plan.to.typeIsInTemplate() && len(plan.to.machineTypes) > 0:
		spec.Extra = doc.Fields{"InstanceType": doc.Text(plan.to.machineTypes[0])}
	case spec.NamesMachineType() && (n == nil || len(n.InstanceTypes) > 0):
		spec.Extra = doc.Fields{"InstanceType": doc.Absent()} // it goes in the request
	}
	// Without one EKS tries the VPC's default group, which an account that shares the VPC may not use.
	p.mu.Lock()
	spec.SecurityGroups = p.securityGroups
	p.mu.Unlock()
	if plan.template, err = p.templates.Compare(spec); err != nil {
		return err
	}
	// EKS cannot be moved off a template, but for another version of it.
	live := p.templates.Resolve(templateOf(n))
	undoesHandEdit := plan.template.ReturnsToOrigin() && spec.IsHandEdited()
	if n != nil && (live.Name != name || !p.templates.Owns(live)) && !undoesHandEdit {
		plan.fixed = plan.template.Changes
		return nil
	}
	return p.templates.Place(&plan.template, name)
}

// launches returns the descent of the version that a node group runs, or of what stands for one.
func (p *Provider) launches(r *record) amazon.Descent {
	n := r.nodegroup
	if n == nil || n.LaunchTemplate != nil {
		return r.descent
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return amazon.Implied(dataDevice(n.AmiType), n.DiskSize, ptr.Deref(n.RemoteAccess).Ec2SshKey, p.backingVersions[ptr.Deref(n.NodegroupName)])
}

func (p *unitPlan) backingResource() cloud.Resource {
	return cloud.Resource{Kind: kindBacking, Name: p.unit.Name}
}

// firstTags returns the tags of a new node group.
func (p *unitPlan) firstTags() fleet.Labels {
	p.tags.ledger.Anew()
	tags := p.tags.opening().Put
	maps.Copy(tags, p.MarkTags())
	if p.previous != "" {
		tags[previousTag] = p.previous
	}
	if p.joinsSiblings {
		tags[amazon.JoinsTag] = "siblings"
	}
	return tags
}
