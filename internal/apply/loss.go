package apply

import (
	"fmt"

	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// LossLimit says how many machines a run may lose. The zero value allows none.
type LossLimit struct {
	// AsPlanned accepts what the plans show.
	AsPlanned bool
	// Max, if set, overrides AsPlanned. Whatever the plans do not use of it is a budget for units that
	// grow between the plan and the step.
	Max *int
}

// Accepted is a plan whose loss has been accepted. Only Accept makes one, and only such a plan can be run.
type Accepted struct {
	plan      *plan.Plan
	extraLoss *drive.LossBudget
	// stages are shared by the plans that were accepted together, which must all be run.
	stages *stages
}

// Accept returns the plans, in order, if they lose no more between them than the limit allows.
func Accept(limit LossLimit, plans ...*plan.Plan) ([]Accepted, error) {
	lost := 0
	for _, p := range plans {
		lost += p.MachineCounts().Lost
	}
	allowed := ptr.Deref(limit.Max)
	if limit.AsPlanned && limit.Max == nil {
		allowed = lost
	}
	if lost > allowed {
		return nil, &RefusedError{Lost: lost, Max: limit.Max}
	}
	extra, shared := drive.NewLossBudget(allowed-lost), newStages(plans)
	return slicesx.Map(plans, func(p *plan.Plan) Accepted { return Accepted{plan: p, extraLoss: extra, stages: shared} }), nil
}

// RefusedError says that plans lose more machines than were accepted.
type RefusedError struct {
	Lost int
	Max  *int
}

func (e *RefusedError) Error() string {
	machines := plural.Machines(e.Lost)
	if e.Max != nil {
		return fmt.Sprintf("refused: this would lose %s, more than --max-loss %d. Nothing was changed", machines, *e.Max)
	}
	return fmt.Sprintf("refused: this would lose %s. Nothing was changed; to go ahead, pass --allow-loss or --max-loss %d", machines, e.Lost)
}
