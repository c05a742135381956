package apply

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// lookUp fails a plan that the cloud would refuse, or that is for another account. It makes no request for a plan without steps.
func lookUp(ctx context.Context, provider cloud.Provider, p *plan.Plan) error {
	if len(p.Steps()) == 0 {
		return nil
	}
	var found cloud.Findings
	if guard, can := provider.(cloud.AccountGuard); can {
		if err := guard.CheckAccount(ctx, &found); err != nil {
			return err
		}
	}
	if checker, can := provider.(cloud.Checker); can && !p.ByHand {
		if err := checker.Check(ctx, intentsOf(p), &found); err != nil {
			return err
		}
	}
	p.Warnings = append(p.Warnings, found.Warnings...)
	return found.Err()
}

func intentsOf(p *plan.Plan) (intents []cloud.Intent) {
	for _, g := range p.Groups {
		for _, u := range g.Units {
			if u.Want == nil || len(u.Writes()) == 0 {
				continue
			}
			intent := cloud.Intent{Want: u.Want, Edits: slicesx.Map(u.Writes(), func(s plan.Step) cloud.Edit { return s.Edit })}
			if u.Have != nil && !u.Have.Deleting {
				intent.Have = u.Have
			}
			if u.Handover != nil {
				intent.Predecessors = slicesx.Map(u.Handover.From, func(old *plan.Unit) *cloud.Unit { return old.Have })
			}
			intents = append(intents, intent)
		}
	}
	return intents
}
