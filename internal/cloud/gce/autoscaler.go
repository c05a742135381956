package gce

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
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
	live := cloud.Value(scaler.AutoscalingPolicy)
	p := policy{
		bounds:   fleet.Size{Min: int(live.MinNumReplicas), Max: int(live.MaxNumReplicas)},
		cpu:      cloud.Value(live.CpuUtilization).UtilizationTarget,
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

// scalerPlan is what should become of a unit's autoscaler.
type scalerPlan struct {
	// edit has no Action if there is nothing to do.
	edit cloud.Edit
	// body holds only the fields that change.
	body    *compute.AutoscalingPolicy
	sizing  cloud.Sizing
	stays   bool
	warning string
}

func (p *Provider) planScaler(want *layout.Unit, have *cloud.Unit, unit cloud.Resource) (scalerPlan, error) {
	live, spec := recordOf(have).scaler, want.Group.Autoscaler
	at := withKind(unit, kindAutoscaler)
	if live != nil {
		at = p.resource(kindAutoscaler, live.SelfLink)
	} else if spec != nil {
		p.mu.Lock()
		live = p.scalers[at]
		p.mu.Unlock()
		// One that outlived its MIG takes up the new one again.
		if live != nil && (!p.marks(live) || p.resource(kindMIG, live.Target) != unit) {
			return scalerPlan{}, fmt.Errorf("the name of %s is taken by one that drover did not make for it; delete that one, or rename the group", at)
		}
	}
	plan := scalerPlan{edit: cloud.Edit{Resource: at}}
	// One that another group made, before a rename, is adopted like anyone's.
	ours := live != nil && p.marks(live) && markOf(live.Name, live.Description).Group == want.Group.Name
	switch {
	case live == nil && spec == nil:
		return plan, nil
	case ours && spec == nil:
		plan.edit.Action = cloud.Delete
		return plan, nil
	case live != nil && !ours && !p.owner.Adopts(unit.Name):
		if spec != nil {
			return plan, foreignScalerError(at, unit)
		}
		if policyOf(live).mode != fleet.ScalerOff {
			plan.sizing = cloud.Foreign
			plan.warning = fmt.Sprintf("%s sets the size of %s and is not in the file; drover leaves both alone", at, unit.Name)
		}
		return plan, nil
	}

	to := policy{cpu: fleet.DefaultCPU, cooldown: defaultCooldown, mode: fleet.ScalerOn}
	if live != nil && !ours {
		to = policyOf(live)
	}
	if to.bounds = want.Size; spec != nil {
		to.cpu, to.cooldown, to.mode = cmp.Or(spec.CPU, to.cpu), spec.Cooldown.Or(to.cooldown), cmp.Or(spec.Mode, to.mode)
	}
	plan.sizing, plan.stays = to.sizing(), true
	plan.diff(live, to)
	if takesOver := live == nil || policyOf(live).mode != fleet.ScalerOn; takesOver && to.mode == fleet.ScalerOn && have.Machines() > to.bounds.Min {
		plan.warning = "once its autoscaler is on, it removes machines down to the min if their CPU use is low"
	}
	return plan, nil
}

// diff fills in the edit that gives the autoscaler the policy.
func (plan *scalerPlan) diff(live *compute.Autoscaler, to policy) {
	from, action := policy{}, cloud.Create
	if live != nil {
		from, action = policyOf(live), cloud.Update
	}
	var changes cloud.Changes
	body := &compute.AutoscalingPolicy{}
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
	plan.edit.SetsBounds = len(changes) > 0
	if differs("cpu", "", fmt.Sprint(from.cpu), fmt.Sprint(to.cpu)) {
		body.CpuUtilization = &compute.AutoscalingPolicyCpuUtilization{UtilizationTarget: to.cpu}
	}
	if differs("cooldown", "CoolDownPeriodSec", from.cooldown.String(), to.cooldown.String()) {
		body.CoolDownPeriodSec = int64(to.cooldown.Seconds())
	}
	if len(changes) > 0 {
		plan.edit.Action, plan.edit.Changes, plan.body = action, changes, body
	}
}

// marks reports whether the autoscaler bears the fleet's mark.
func (p *Provider) marks(scaler *compute.Autoscaler) bool {
	return markOf(scaler.Name, scaler.Description).Fleet == p.fleet.Name
}

func foreignScalerError(scaler, unit cloud.Resource) error {
	return fmt.Errorf("%s has %s, which drover did not make; to take it over add `adopt: [%s]` to the group, or else delete it", unit.Name, scaler, unit.Name)
}
