package gce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// unitPlan is everything that should become of one MIG. Diff words it, and
// Write works it out again to send it.
type unitPlan struct {
	unit     cloud.Resource
	template templatePlan
	// retemplate means that an existing MIG is to move to the template.
	retemplate bool
	from, to   migSettings
	scaler     scalerPlan
}

func (p *Provider) planUnit(want *layout.Unit, have *cloud.Unit) (plan unitPlan, err error) {
	r := recordOf(have)
	plan.unit = cloud.Resource{Kind: kindMIG, Name: want.Name}
	if have != nil {
		plan.unit = have.Resource
	} else if want.Zonal() {
		plan.unit.Zone = want.Zones[0]
	}
	if plan.template, err = p.planTemplate(want, have); err != nil {
		return plan, err
	}
	plan.retemplate = have != nil && plan.template.Name != r.template.Name
	plan.from = settingsOf(r.mig)
	plan.to = wantedSettings(want, plan.from, plan.unit.Zone == "")
	if plan.scaler, err = p.planScaler(want, have, plan.unit); err != nil {
		return plan, err
	}
	if want.Adopted {
		return plan, checkAdopted(want, r, plan)
	}
	return plan, nil
}

// checkAdopted finds what the file asks and the MIG's own settings rule out.
func checkAdopted(want *layout.Unit, r *record, plan unitPlan) error {
	name, options := plan.unit.Name, want.Group.GCE
	switch flexible := len(plan.to.machineTypes) > 0; {
	case plan.unit.Zone != "" && (flexible || options.Shape != ""):
		return fmt.Errorf("%s is a zonal MIG, which takes one machine type and no gce.shape", name)
	case flexible && plan.to.shape == fleet.ShapeEven:
		return fmt.Errorf("%s has shape EVEN, which takes one machine type; set gce.shape to BALANCED", name)
	case flexible && len(plan.from.machineTypes) == 0 && proactive(r):
		return fmt.Errorf("%s has a PROACTIVE update policy, which takes one machine type", name)
	case cloud.Value(options.RepairChangesZone) && !plan.to.repairChangesZone, cloud.Value(options.Redistribute) && !plan.to.redistribute:
		return fmt.Errorf("the shape of %s rules out gce.repairChangesZone or gce.redistribute; set gce.shape too", name)
	}
	return nil
}

func proactive(r *record) bool { return cloud.Value(r.mig.UpdatePolicy).Type == "PROACTIVE" }

// Diff returns the edits in the order that Compute needs: template, MIG, named
// ports, autoscaler; and for a deletion, autoscaler before MIG.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return p.diffDelete(have)
	}
	plan, err := p.planUnit(want, have)
	if err != nil {
		return cloud.Delta{}, err
	}
	delta := cloud.Delta{Unit: plan.unit, Sizing: plan.scaler.sizing, Uses: []cloud.Resource{plan.template.resource()}}
	if have == nil {
		delta.Edits = createEdits(want, plan)
	} else if err := updateEdits(&delta, want, have, plan); err != nil {
		return delta, err
	}
	var ports cloud.Changes
	if ports.Add("namedPorts", plan.from.describePorts(), plan.to.describePorts()) {
		delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Update, Resource: withKind(plan.unit, kindInstanceGroup), Changes: ports})
	}
	if edit := plan.scaler.edit; edit.Action != "" {
		// An autoscaler that outlived its MIG must not act on the new one with its old bounds.
		if have == nil && edit.Action == cloud.Update {
			delta.Edits = slices.Insert(delta.Edits, 0, edit)
		} else {
			delta.Edits = append(delta.Edits, edit)
		}
	}
	if plan.scaler.stays {
		delta.Uses = append(delta.Uses, plan.scaler.edit.Resource)
	}
	delta.Warnings = warnings(want, plan)
	return delta, nil
}

func createEdits(want *layout.Unit, plan unitPlan) []cloud.Edit {
	changes := cloud.Changes{}
	changes.Add("zones", "", strings.Join(want.Zones, ", "))
	changes.Add("size", "", fmt.Sprint(want.Size.Min))
	changes.Add("template", "", plan.template.Name)
	create := cloud.Edit{Action: cloud.Create, Resource: plan.unit, Changes: append(changes, patchTo(nil, plan.from, plan.to).changes...)}
	if !plan.template.missing {
		return []cloud.Edit{create}
	}
	return []cloud.Edit{templateEdit(want, plan, cloud.Outdates), create}
}

func templateEdit(want *layout.Unit, plan unitPlan, effect cloud.Effect) cloud.Edit {
	changes := changesOf(plan.template.differences, userDataKey(want.Group))
	return cloud.Edit{Action: cloud.Create, Resource: plan.template.resource(), Changes: changes, Effect: effect}
}

func updateEdits(delta *cloud.Delta, want *layout.Unit, have *cloud.Unit, plan unitPlan) error {
	r := recordOf(have)
	var fixed cloud.Changes
	fixed.Add("zones", strings.Join(have.Zones, ", "), strings.Join(want.Zones, ", "))
	nics := slices.DeleteFunc(slices.Clone(plan.template.differences), func(d doc.Difference) bool { return !nicIdentity.MatchString(d.Path) })
	if fixed = append(fixed, changesOf(nics, "")...); len(fixed) > 0 {
		delta.Edits = []cloud.Edit{{Action: cloud.Update, Resource: plan.unit, Changes: fixed, Effect: cloud.NeedsSuccessor}}
		return nil
	}

	update := cloud.Edit{Action: cloud.Update, Resource: plan.unit, Changes: patchTo(r.mig, plan.from, plan.to).changes}
	if delta.Outdated = have.Outdated; !plan.retemplate {
		delta.Uses = append(delta.Uses, slices.DeleteFunc(slices.Clone(have.Uses), func(r cloud.Resource) bool { return r.Kind != kindTemplate })...)
	} else {
		if len(r.mig.Versions) > 1 {
			return fmt.Errorf("%s is in a canary update with two templates; finish that before changing its template", have.Name)
		}
		// Under a PROACTIVE policy the PATCH itself starts replacing machines.
		if update.Effect = cloud.Outdates; proactive(r) {
			update.Effect = cloud.Rolls
		}
		update.Changes = append(update.Changes, cloud.Change{Field: "template", From: r.template.Name, To: plan.template.Name})
		if edit := templateEdit(want, plan, update.Effect); plan.template.missing {
			delta.Edits = append(delta.Edits, edit)
		} else {
			update.Changes = append(update.Changes, edit.Changes...)
		}
		delta.Outdated = max(have.Machines()-r.madeFrom[plan.template.Name], 0)
	}
	if len(update.Changes) > 0 {
		delta.Edits = append(delta.Edits, update)
	}
	return nil
}

func warnings(want *layout.Unit, plan unitPlan) []string {
	list := []string{plan.template.warning, plan.scaler.warning}
	if want.Group.Elastic() && !plan.scaler.stays && plan.scaler.sizing != cloud.Foreign {
		list = append(list, "a MIG without an autoscaler has nowhere to keep its bounds; give them to whatever scales it "+
			"(`drover render autoscaler` prints cluster-autoscaler's flags)")
	}
	if plan.to.redistribute && !plan.from.redistribute {
		list = append(list, "with gce.redistribute Google deletes running machines to even out the zones")
	}
	return slices.DeleteFunc(list, func(warning string) bool { return warning == "" })
}

func (p *Provider) diffDelete(have *cloud.Unit) (cloud.Delta, error) {
	delta := cloud.Delta{Unit: have.Resource}
	if scaler := recordOf(have).scaler; scaler != nil {
		at := p.resource(kindAutoscaler, scaler.SelfLink)
		if !p.marks(scaler) && !p.owner.Adopts(have.Name) {
			return delta, foreignScalerError(at, have.Resource)
		}
		delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Delete, Resource: at})
	}
	delta.Edits = append(delta.Edits, cloud.Edit{Action: cloud.Delete, Resource: have.Resource})
	return delta, nil
}
