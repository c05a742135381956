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

// unitPlan holds all the changes to one node group. Diff turns it into edits, and Write computes it again to send them.
type unitPlan struct {
	*record
	amazon.Lineage
	unit cloud.Resource

	config            configPlan
	tags, backingTags tagPlan
	from, to          identity
	release           release
	// previous, if set, is the build to record in previousTag.
	previous string
	template amazon.TemplatePlan
	bequest  amazon.Bequest
	// balancers are those that the Auto Scaling group has yet to join.
	// joinsSiblings means that the node group has amazon.JoinsTag, or will be created with it.
	balancers     []amazon.Balancer
	joinsSiblings bool
	// fixed holds the changes that EKS cannot make to an existing node group. They need a successor.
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
	// drover tags the Auto Scaling group only if it created the node group. An adopted node group gets no defaults.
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
		// Without an Auto Scaling group, the zones come from the file's subnet sets, which may not list an adopted unit's subnets.
		// In that case, assume that the unit is in the wanted zones.
		if plan.from = identityOf(have); plan.backing == nil && len(plan.from.zones) < len(plan.from.subnets) && want.Adopted {
			plan.from.zones = want.Zones
		}
		if plan.to, err = wantedIdentity(want, plan.from, plan.tags.ledger); !slices.Equal(plan.from.zones, plan.to.zones) && plan.to.subnets == nil {
			plan.to.subnets, err = plan.from.subnets, nil // missing subnets are no error yet: the successor may inherit them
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

// planTemplate plans a unit's launch template.
// Every new unit gets one, because drover's defaults need a template and EKS cannot add one later.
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
		spec.Extra = doc.Fields{"InstanceType": doc.Absent()} // the node group holds the types instead
	}
	// New templates default to the cluster's security group.
	// Without one, EKS tries the VPC's default group, which an account that shares another's VPC may not use.
	p.mu.Lock()
	spec.SecurityGroups = p.securityGroups
	p.mu.Unlock()
	if plan.template, err = p.templates.Compare(spec); err != nil {
		return err
	}
	// EKS can move a node group only to another version of the same template. A change to any template but drover's needs a successor.
	live := p.templates.Resolve(templateOf(n))
	undoesHandEdit := plan.template.ReturnsToOrigin() && spec.IsHandEdited()
	if n != nil && (live.Name != name || !p.templates.Owns(live)) && !undoesHandEdit {
		plan.fixed = plan.template.Changes
		return nil
	}
	return p.templates.Place(&plan.template, name)
}

// launches returns the descent of the template version that a node group runs.
// For a node group without a template, it builds one from the node group's own settings.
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
