package drive

import (
	"errors"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
)

var web = cloud.Resource{Kind: "unit", Name: "web"}

func action(verb rollout.Verb, why rollout.RemovalReason, machines ...string) rollout.Action {
	a := rollout.Action{Verb: verb, Unit: web, Have: &cloud.Unit{Target: 4}, Why: why}
	for _, name := range machines {
		a.Machines = append(a.Machines, cloud.Machine{Name: name, State: cloud.Healthy})
	}
	return a
}

func write(what cloud.Action, size int, changes ...cloud.Change) rollout.Action {
	a := action(rollout.WriteStep, "")
	a.Step.Edit, a.Size = cloud.Edit{Action: what, Resource: web, Changes: changes}, size
	return a
}

func TestOnlyWhatWasApprovedPassesTheGate(t *testing.T) {
	lowerMax := plan.UnitApproval{Changes: []plan.ApprovedChange{{Field: "max", From: "8"}}}
	for name, c := range map[string]struct {
		action           rollout.Action
		allowed, refused plan.UnitApproval
	}{
		"a change from the value shown": {
			write(cloud.Update, 0, cloud.Change{Field: "max", From: "8", To: "6"}),
			lowerMax, plan.UnitApproval{Changes: []plan.ApprovedChange{{Field: "max", From: "7"}}},
		},
		"a deletion":         {write(cloud.Delete, 0), plan.UnitApproval{Steps: []plan.Key{{Action: cloud.Delete, Resource: web}}}, lowerMax},
		"a creation":         {write(cloud.Create, 0), plan.UnitApproval{Steps: []plan.Key{{Action: cloud.Create, Resource: web}}}, lowerMax},
		"a larger size":      {write(cloud.Resize, 6), plan.UnitApproval{MaxSize: 6}, plan.UnitApproval{MaxSize: 5}},
		"a loss by name":     {action(rollout.Remove, rollout.Lost, "a1", "a2"), plan.UnitApproval{Loss: 2}, plan.UnitApproval{Loss: 1, Replaces: true}},
		"a replaced machine": {action(rollout.Remove, rollout.Replaced, "a1"), plan.UnitApproval{Replaces: true}, plan.UnitApproval{Loss: 1}},
		"a surge":            {action(rollout.Surge, "", "a1"), plan.UnitApproval{Replaces: true}, plan.UnitApproval{HandsOver: true}},
		"emptying":           {action(rollout.Empty, ""), plan.UnitApproval{Steps: []plan.Key{{Action: cloud.Delete, Resource: web}}}, plan.UnitApproval{Replaces: true}},
		"going back":         {action(rollout.Revert, ""), plan.UnitApproval{Replaces: true}, plan.UnitApproval{HandsOver: true}},
	} {
		check := func(approval plan.UnitApproval, unit cloud.Resource) error {
			approval.Unit = unit
			g := gate{approval: plan.Approval{Units: []plan.UnitApproval{approval}}}
			return g.check(rollout.Decision{Do: []rollout.Action{c.action}})
		}
		if err := check(c.allowed, web); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if check(c.refused, web) == nil {
			t.Errorf("%s passes with the approval %+v", name, c.refused)
		}
		if check(c.allowed, cloud.Resource{Kind: "unit", Name: "jobs"}) == nil {
			t.Errorf("%s passes with another unit's approval", name)
		}
	}
}

func TestALossThatHasGrownDrawsOnTheBudgetOnce(t *testing.T) {
	g := gate{approval: plan.Approval{Units: []plan.UnitApproval{{Unit: web, Loss: 1}}}, budget: NewLossBudget(2)}
	lose := func(machines int) error {
		return g.check(rollout.Decision{Losses: []rollout.Loss{{Units: []cloud.Resource{web}, Machines: machines}}})
	}
	if err := errors.Join(lose(2), lose(2), lose(3)); err != nil {
		t.Fatal(err)
	}
	if refusal, _ := errors.AsType[*LossError](lose(4)); refusal == nil || *refusal != (LossError{Now: 4, Approved: 3}) {
		t.Errorf("got %v", refusal)
	}
}
