package gce

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

const defaultCooldown = time.Minute

// policy is the part of an autoscaler that drover models, normalised.
type policy struct {
	bounds   fleet.Size
	cpu      float64
	cooldown time.Duration
	mode     fleet.ScalerMode
}

var modeNames = map[fleet.ScalerMode]string{fleet.ScalerOn: "ON", fleet.ScalerOutOnly: "ONLY_SCALE_OUT", fleet.ScalerOff: "OFF"}

func policyOf(scaler *compute.Autoscaler) policy {
	live := ptr.Deref(scaler.AutoscalingPolicy)
	p := policy{
		bounds:   fleet.Size{Min: int(live.MinNumReplicas), Max: int(live.MaxNumReplicas)},
		cpu:      ptr.Deref(live.CpuUtilization).UtilizationTarget,
		cooldown: time.Duration(live.CoolDownPeriodSec) * time.Second,
		mode:     fleet.ScalerOn,
	}
	switch live.Mode {
	case "OFF":
		p.mode = fleet.ScalerOff
	case "ONLY_SCALE_OUT", "ONLY_UP":
		p.mode = fleet.ScalerOutOnly
	}
	return p
}

func (p policy) sizing() cloud.Sizing {
	switch p.mode {
	case fleet.ScalerOff:
		return cloud.ByResize
	case fleet.ScalerOutOnly:
		return cloud.GrowsByBounds
	}
	return cloud.ByBounds
}

// scalerPlan holds the changes to a unit's autoscaler.
type scalerPlan struct {
	at    cloud.Resource
	edits []cloud.Edit
	// body is what the first edit sends. For an update it holds only the fields that change.
	body    *compute.Autoscaler
	sizing  cloud.Sizing
	stays   bool
	warning string
	// floor is the size that the edits raise the MIG to, even if its minimum is lower.
	floor int
}

// active reports whether an autoscaler sets the size once the edits are done.
func (plan scalerPlan) active() bool { return plan.sizing != cloud.ByResize }

// planScaler decides whether to create, update, delete or leave alone a unit's autoscaler.
// One that drover made follows the file entirely. An adopted or inherited one keeps the settings that the file leaves out.
// Anyone else's is not brought in line with the file.
func (p *Provider) planScaler(want *layout.Unit, have *cloud.Unit, unit cloud.Resource, predecessors []*cloud.Unit, originals *doc.Originals) (scalerPlan, error) {
	live, spec := recordOf(have).scaler, want.Group.Autoscaler
	plan := scalerPlan{at: withKind(unit, kindAutoscaler)}
	model := p.scalerToInherit(want, predecessors)
	if live != nil {
		plan.at = p.resource(kindAutoscaler, live.SelfLink)
	} else if spec != nil || model != nil {
		p.mu.Lock()
		live = p.scalers[plan.at]
		p.mu.Unlock()
		// An autoscaler can outlive its MIG, and then applies to a new MIG of the same name.
		// drover reuses it only if it is the fleet's own.
		if live != nil && (!p.marks(live) || p.resource(kindMIG, live.Target) != unit) {
			return plan, fmt.Errorf("the name of %s is taken by one that drover did not make for it; delete that one, or rename the group", plan.at)
		}
	}
	source := cmp.Or(live, model)
	ours := source == nil || p.followsFile(source, want.Group)
	switch {
	case ours && spec == nil:
		if live != nil {
			plan.edits = []cloud.Edit{{Action: cloud.Delete, Resource: plan.at}}
		}
		return plan, nil
	case want.Evacuated:
		signals.KeepAll(originals)
		plan.park(live)
		return plan, nil
	case live != nil && !ours && !p.mayChange(live, have):
		if spec != nil {
			return plan, foreignScalerError(plan.at, unit)
		}
		if plan.update(live, restingPolicy(live)); restingPolicy(live).mode != fleet.ScalerOff {
			plan.sizing = cloud.Foreign
			plan.warning = fmt.Sprintf("%s sets the size of %s and is not in the file; drover leaves both alone", plan.at, unit.Name)
		}
		return plan, nil
	}

	to := policy{cooldown: defaultCooldown, mode: fleet.ScalerOn}
	if ours {
		to.cpu, to.cooldown, to.mode = want.Group.CPUTarget(), spec.Cooldown.Or(to.cooldown), cmp.Or(spec.Mode, to.mode)
	} else {
		to = restingPolicy(source).overridden(originals, want)
	}
	to.bounds = want.Size
	plan.sizing, plan.stays = to.sizing(), true
	if live != nil {
		plan.update(live, to)
	} else {
		plan.create(model, to, markText(want, plan.at.Name, !ours))
	}
	layer := planSignals(want, source, originals)
	plan.addSignals(layer, live == nil, to.cpu > 0)
	// A signal that is measured on machines, such as CPU, needs at least one machine to measure.
	measuresMachines := to.cpu > 0 || doc.Patch(liveSignals(source), layer.Patch).Get("loadBalancingUtilization", "utilizationTarget") != nil
	if plan.active() && (have == nil || len(plan.edits) > 0) {
		plan.floor = either(measuresMachines, min(1, to.bounds.Max), 0)
		if scheduled := want.BoundsAt(time.Now()).Min; scheduled > want.Size.Min {
			plan.floor = scheduled
		}
	}
	// A successor's bounds may be raised to hold its predecessors' size, so this edit waits until the predecessors have gone.
	if live != nil && len(plan.edits) > 0 && len(predecessors) > 0 && to.mode != fleet.ScalerOff {
		plan.edits[0].StartsScaler = true
	}
	if takesOver := source == nil || restingPolicy(source).mode != fleet.ScalerOn; takesOver && to.mode == fleet.ScalerOn && have.Machines() > to.bounds.Min {
		plan.warning = "once its autoscaler is on, it removes machines down to the min if their load is low"
	}
	return plan, nil
}

// create plans a new autoscaler. If model is set, the new one is a copy of that predecessor's autoscaler.
// The copy is created at once but switched off, because the model will be gone by the time that the copy may start.
func (plan *scalerPlan) create(model *compute.Autoscaler, to policy, mark string) {
	if model == nil {
		changes, body := diffPolicy(nil, to, &compute.AutoscalingPolicy{})
		plan.body = &compute.Autoscaler{Description: mark, AutoscalingPolicy: body}
		plan.edits = []cloud.Edit{{Action: cloud.Create, Resource: plan.at, Changes: changes, SetsBounds: true, StartsScaler: to.mode != fleet.ScalerOff}}
		return
	}
	off := to
	off.mode = fleet.ScalerOff
	changes, body := diffPolicy(nil, off, new(ptr.Deref(model.AutoscalingPolicy)))
	plan.body = &compute.Autoscaler{Description: mark, AutoscalingPolicy: body}
	plan.edits = []cloud.Edit{{Action: cloud.Create, Resource: plan.at, Changes: changes}}
	if to != off {
		plan.body.Description = withResumeNote(mark, to.mode)
		plan.edits[0].Changes = slices.DeleteFunc(changes, func(c cloud.Change) bool { return c.Field == "mode" })
		start := []cloud.Change{{Field: "mode", To: string(to.mode), Gradual: true}}
		plan.edits = append(plan.edits, cloud.Edit{Action: cloud.Update, Resource: plan.at, Changes: start, SetsBounds: true, StartsScaler: true})
	}
}

// update plans the edit that gives an autoscaler the policy. The edit also removes the resume note, if there is one.
func (plan *scalerPlan) update(live *compute.Autoscaler, to policy) {
	from := policyOf(live)
	changes, body := diffPolicy(&from, to, &compute.AutoscalingPolicy{})
	plan.body = &compute.Autoscaler{AutoscalingPolicy: body}
	description, resume := cutResumeNote(live.Description)
	if resume != "" {
		plan.body.Description, plan.body.ForceSendFields = description, []string{"Description"}
		if from.mode == to.mode {
			changes.Add("held", "true", "false")
		}
		// If a roll finishes before this edit, it switches the autoscaler off and on, so the edit may find another mode.
		for i, c := range changes {
			changes[i].Gradual = c.Field == "mode"
		}
	}
	if len(changes) > 0 {
		plan.edits = []cloud.Edit{{
			Action: cloud.Update, Resource: plan.at, Changes: changes,
			SetsBounds:   from.bounds != to.bounds || from.mode != to.mode,
			StartsScaler: (from.mode != to.mode || resume != "") && to.mode != fleet.ScalerOff,
		}}
	}
}

// diffPolicy sets in body the fields that differ. live is nil for a new autoscaler.
func diffPolicy(live *policy, to policy, body *compute.AutoscalingPolicy) (cloud.Changes, *compute.AutoscalingPolicy) {
	from := ptr.Deref(live)
	var changes cloud.Changes
	differs := func(field, goField, from, to string) bool {
		if live == nil {
			from = ""
		}
		if from != to && goField != "" {
			body.ForceSendFields = append(body.ForceSendFields, goField)
		}
		return changes.Add(field, from, to)
	}
	if differs("min", "MinNumReplicas", strconv.Itoa(from.bounds.Min), strconv.Itoa(to.bounds.Min)) {
		body.MinNumReplicas = int64(to.bounds.Min)
	}
	if differs("max", "MaxNumReplicas", strconv.Itoa(from.bounds.Max), strconv.Itoa(to.bounds.Max)) {
		body.MaxNumReplicas = int64(to.bounds.Max)
	}
	if differs("mode", "", string(from.mode), string(to.mode)) {
		body.Mode = modeNames[to.mode]
	}
	if to.cpu > 0 && differs("cpu", "", fmt.Sprint(from.cpu), fmt.Sprint(to.cpu)) {
		body.CpuUtilization = &compute.AutoscalingPolicyCpuUtilization{UtilizationTarget: to.cpu, PredictiveMethod: ptr.Deref(body.CpuUtilization).PredictiveMethod}
	}
	if to.cpu == 0 && from.cpu > 0 && differs("cpu", "", fmt.Sprint(from.cpu), "") {
		body.NullFields = append(body.NullFields, "CpuUtilization")
	}
	if differs("cooldown", "CoolDownPeriodSec", from.cooldown.String(), to.cooldown.String()) {
		body.CoolDownPeriodSec = int64(to.cooldown.Seconds())
	}
	return changes, body
}

// park plans to switch off the autoscaler of an evacuated MIG, with a note of the mode to resume. live may be nil.
func (plan *scalerPlan) park(live *compute.Autoscaler) {
	if plan.stays = live != nil; live == nil || policyOf(live).mode == fleet.ScalerOff {
		return
	}
	plan.body = &compute.Autoscaler{
		Description:       withResumeNote(live.Description, restingPolicy(live).mode),
		AutoscalingPolicy: &compute.AutoscalingPolicy{Mode: modeNames[fleet.ScalerOff]},
	}
	change := cloud.Change{Field: "mode", From: string(policyOf(live).mode), To: string(fleet.ScalerOff)}
	plan.edits = []cloud.Edit{{Action: cloud.Update, Resource: plan.at, Changes: []cloud.Change{change}}}
}
