// Package accept lets a test accept a plan's losses, as a user does with --allow-loss.
package accept

import (
	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/plan"
)

// AsPlanned accepts whatever loss the plan shows.
func AsPlanned(p *plan.Plan) apply.Accepted {
	accepted, err := apply.Accept(apply.LossLimit{AsPlanned: true}, p)
	if err != nil {
		panic(err) // such a limit refuses nothing
	}
	return accepted[0]
}
