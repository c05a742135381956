package gce

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// unitPlan holds all the changes to one MIG. Diff turns it into edits, and Write computes it again to send them.
type unitPlan struct {
	unit     cloud.Resource
	template templatePlan
	// retemplate means that an existing MIG is to move to the template.
	retemplate bool
	from, to   migSettings
	raw        doc.Layer
	scaler     scalerPlan
	joins      joinPlan
	originals  *doc.Originals
	// inherits means that this is a new MIG that descends from an adopted one. Like that one, it gets none of drover's defaults.
	inherits bool
}

// partLeavePools is the update that takes a MIG out of target pools, once its machines serve in the new ones.
const partLeavePools = "leave pools"

// inAllPools returns the wanted settings, but with the target pools that the MIG is to leave still among them.
func (plan unitPlan) inAllPools() migSettings {
	s := plan.to
	s.targetPools = slices.Concat(s.targetPools, lacking(s.targetPools, plan.from.targetPools))
	return s
}

func (p *Provider) planUnit(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (plan unitPlan, err error) {
	r := recordOf(have)
	plan.unit = cloud.Resource{Kind: kindMIG, Name: want.Name}
	if have != nil {
		plan.unit = have.Resource
	} else if want.Zonal() {
		plan.unit.Zone = want.Zones[0]
	}
	if plan.template, err = p.planTemplate(want, have, predecessors); err != nil {
		return plan, err
	}
	plan.retemplate = have != nil && (plan.template.Name != r.template.Name || plan.template.stranger != nil)
	plan.from = settingsOf(r.mig)
	plan.originals = originalsOf(want, have, predecessors)
	kept, inherits := keptSettings(want, have, predecessors, plan.originals)
	plan.to, plan.inherits = wantedSettings(want, kept, plan.unit.Zone == ""), inherits
	if kept != nil {
		kept.keepOverwritten(plan.originals, plan.to)
	}
	base := r.mig
	if have == nil && len(predecessors) > 0 {
		base = recordOf(predecessors[0]).mig
	}
	plan.raw = planGroupRaw(want.Group, base, plan.originals)
	if plan.scaler, err = p.planScaler(want, have, plan.unit, predecessors, plan.originals); err != nil {
		return plan, err
	}
	if plan.joins, err = p.balancers.plan(want, have, predecessors, plan); err != nil {
		return plan, err
	}
	if have == nil {
		err = checkStateless(predecessors)
	} else {
		err = checkStateful(r, plan)
	}
	if err == nil && kept != nil {
		err = checkAdopted(want, r, plan)
	}
	return plan, err
}

// checkAdopted returns an error if the file asks for something that the settings kept by the MIG rule out.
func checkAdopted(want *layout.Unit, r *record, plan unitPlan) error {
	name, options := plan.unit.Name, want.Group.GCE
	switch flexible := len(plan.to.machineTypes) > 0; {
	case outgrowsZonal(want, plan):
		return nil // its successor is regional
	case flexible && plan.to.shape == fleet.ShapeEven:
		return fmt.Errorf("%s has shape EVEN, which takes one machine type; set gce.shape to BALANCED", name)
	case flexible && len(plan.from.machineTypes) == 0 && rollsItself(r):
		return fmt.Errorf("%s has a PROACTIVE update policy, which takes one machine type", name)
	case ptr.Deref(options.RepairChangesZone) && !plan.to.repairChangesZone, ptr.Deref(options.Redistribute) && !plan.to.redistribute:
		return fmt.Errorf("the shape of %s rules out gce.repairChangesZone or gce.redistribute; set gce.shape too", name)
	}
	return nil
}

// outgrowsZonal reports whether the MIG is zonal and the file asks for a feature that only regional MIGs have.
func outgrowsZonal(want *layout.Unit, plan unitPlan) bool {
	options := want.Group.GCE
	return plan.unit.Zone != "" && !want.Zonal() &&
		(len(plan.to.machineTypes) > 0 || options.Shape != "" || ptr.Deref(options.RepairChangesZone) || ptr.Deref(options.Redistribute))
}

// Diff returns the edits in the order that Compute needs: template, MIG, named ports, backend services, autoscaler.
// For a deletion the order is autoscaler, backend services, MIG.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return p.diffDelete(have)
	}
	plan, err := p.planUnit(want, have, predecessors)
	if err != nil {
		return cloud.Delta{}, err
	}
	delta := cloud.Delta{Unit: plan.unit, Sizing: plan.scaler.sizing, Floor: plan.scaler.floor, Uses: []cloud.Resource{plan.template.resource()}}
	if origin := plan.template.origin; origin != nil {
		delta.Uses = append(delta.Uses, origin.resource()) // keep it: keys that leave the file get its values back
	}
	if have == nil {
		delta.Edits = createEdits(want, plan)
	} else if err := updateEdits(&delta, want, have, plan); err != nil {
		return delta, err
	}
	var ports cloud.Changes
	if ports.Add("namedPorts", plan.from.describePorts(), plan.to.describePorts()) {
		delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Update, Resource: withKind(plan.unit, kindInstanceGroup), Changes: ports})
	}
	delta.Edits = append(delta.Edits, plan.joins.edits(plan.unit)...)
	for _, edit := range plan.scaler.edits {
		// An autoscaler that outlived its MIG is updated first, so that it does not apply its old bounds to the new MIG.
		if have == nil && plan.scaler.edits[0].Action == cloud.Update {
			delta.Edits = slices.Insert(delta.Edits, 0, edit)
		} else {
			delta.Edits = append(delta.Edits, edit)
		}
	}
	if plan.scaler.stays {
		delta.Uses = append(delta.Uses, plan.scaler.at)
	}
	delta.Warnings = warnings(want, plan)
	delta.Senders = p.balancers.Senders(plan.joins.own, plan.joins.joins, plan.to.targetPools)
	if have != nil || p.balancers.hasUnits(want.Group.Name) {
		delta.Unchecked = p.balancers.Unchecked()
	}
	if have != nil {
		delta.Edits = google.WithOriginals(delta.Edits, have.Resource, google.OriginalsNote.In(recordOf(have).mig.NamedPorts), plan.originals)
		delta.Edits = append(delta.Edits, p.markEdits(want, have)...)
		delta.Replacement, delta.RollWarnings = p.replacement(want, have, plan)
		if delta.Replacement == cloud.ByUpdater {
			delta.RollPace = updaterPace(want, have)
		}
		if have.Balanced && delta.Replacement == cloud.ByUpdater && delta.Outdated > 0 {
			delta.Unchecked = "Google's updater replaces the machines of " + have.Name + ", and asks no load balancer"
		}
	}
	return delta, nil
}

func createEdits(want *layout.Unit, plan unitPlan) []cloud.Edit {
	changes := cloud.Changes{}
	changes.Add("zones", "", strings.Join(want.Zones, ", "))
	changes.Add("size", "", fmt.Sprint(max(want.Size.Min, plan.scaler.floor)))
	changes.Add("template", "", plan.template.Name)
	create := cloud.Edit{Action: cloud.Create, Resource: plan.unit, Changes: slices.Concat(changes, patchTo(nil, plan.from, plan.to).changes, groupRawChanges(plan.raw))}
	if !plan.template.missing {
		return []cloud.Edit{create}
	}
	return []cloud.Edit{templateEdit(want, plan, cloud.Outdates), create}
}

func templateEdit(want *layout.Unit, plan unitPlan, effect cloud.Effect) cloud.Edit {
	changes := changesOf(plan.template.differences, userDataKey(want.Group))
	return cloud.Edit{Action: cloud.Create, Resource: plan.template.resource(), Changes: changes, Effect: effect}
}

// updateEdits adds to delta the edits of an existing MIG and its template.
// A change that cannot be made in place gives a single edit that needs a successor.
func updateEdits(delta *cloud.Delta, want *layout.Unit, have *cloud.Unit, plan unitPlan) error {
	r := recordOf(have)
	var fixed cloud.Changes
	fixed.Add("zones", strings.Join(have.Zones, ", "), strings.Join(want.Zones, ", "))
	if outgrowsZonal(want, plan) {
		fixed.Add("kind of MIG", "zonal", "regional")
	}
	nics := slices.DeleteFunc(slices.Clone(plan.template.differences), func(d doc.Difference) bool { return !nicIdentity.MatchString(d.Path) })
	if fixed = append(fixed, changesOf(nics, "")...); len(fixed) > 0 {
		delta.Edits = []cloud.Edit{{Action: cloud.Update, Resource: plan.unit, Changes: fixed, Effect: cloud.NeedsSuccessor}}
		return nil
	}

	update := cloud.Edit{
		Action: cloud.Update, Resource: plan.unit, JoinsBalancer: len(lacking(plan.from.targetPools, plan.to.targetPools)) > 0,
		Changes: append(patchTo(r.mig, plan.from, plan.inAllPools()).changes, groupRawChanges(plan.raw)...),
	}
	if delta.Outdated, delta.Stuck = outdatedBy(have, plan); !plan.retemplate {
		delta.Uses = append(delta.Uses, slices.DeleteFunc(slices.Clone(have.Uses), func(r cloud.Resource) bool { return r.Kind != kindTemplate })...)
	} else {
		if len(r.mig.Versions) > 1 && plan.template.stranger == nil {
			return fmt.Errorf("%s is in a canary update with two templates; finish that before changing its template", have.Name)
		}
		// Under a PROACTIVE policy the PATCH itself starts replacing machines.
		if update.Effect = cloud.Outdates; rollsItself(r) {
			update.Effect = cloud.Rolls
		}
		update.Changes = append(update.Changes, cloud.Change{Field: "template", From: cmp.Or(plan.template.stranger, r.template).Name, To: plan.template.Name})
		if edit := templateEdit(want, plan, update.Effect); plan.template.missing {
			delta.Edits = append(delta.Edits, edit)
		} else {
			update.Changes = append(update.Changes, edit.Changes...)
		}
	}
	if len(update.Changes) > 0 {
		delta.Edits = append(delta.Edits, update)
	}
	if left := lacking(plan.to.targetPools, plan.from.targetPools); len(left) > 0 {
		delta.Edits = append(delta.Edits, cloud.Edit{
			Action: cloud.Update, Resource: plan.unit, Part: partLeavePools, LeavesBalancer: true, Changes: patchTo(r.mig, plan.inAllPools(), plan.to).changes,
			CutsConnections: fmt.Sprintf("Google does not drain the connections of %s when it leaves target pool %s", have.Name, describeLinks(left)),
		})
	}
	return nil
}

func warnings(want *layout.Unit, plan unitPlan) []string {
	list := append([]string{plan.scaler.warning}, plan.template.warnings...)
	if want.Group.Elastic() && !want.Fallback && !want.Evacuated && !plan.scaler.stays && plan.scaler.sizing != cloud.Foreign {
		list = append(list, "a MIG without an autoscaler has nowhere to keep its bounds; give them to whatever scales it "+
			"(`drover render autoscaler` prints cluster-autoscaler's flags)")
	}
	for _, join := range plan.joins.joins {
		list = append(list, join.Warning)
	}
	if plan.to.redistribute && !plan.from.redistribute {
		list = append(list, "with gce.redistribute Google deletes running machines to even out the zones")
	}
	return slices.DeleteFunc(list, func(warning string) bool { return warning == "" })
}

func (p *Provider) diffDelete(have *cloud.Unit) (cloud.Delta, error) {
	delta := cloud.Delta{Unit: have.Resource, Unchecked: p.balancers.Unchecked(), Senders: have.Senders}
	if scaler := recordOf(have).scaler; scaler != nil {
		at := p.resource(kindAutoscaler, scaler.SelfLink)
		if !p.mayChange(scaler, have) {
			return delta, foreignScalerError(at, have.Resource)
		}
		delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Delete, Resource: at})
	}
	delta.Edits = append(delta.Edits, google.LeaveEdits(have.Name, backendsOf(have))...)
	delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Delete, Resource: have.Resource})
	return delta, nil
}
