package output

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// weights lists the actions from the least to the most important to a reader.
var weights = []string{string(cloud.Update), string(cloud.Resize), string(cloud.Roll), string(cloud.Create), string(cloud.Delete), string(cloud.Handover)}

// stepsOf returns one step for each resource of a group that changes. If a resource needs several calls, their steps are merged
// under the most important action.
func stepsOf(g *plan.Group) []plan.Step {
	var steps []plan.Step
	for _, step := range g.Steps() {
		i := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Resource == step.Resource })
		if i < 0 {
			steps = append(steps, step)
			continue
		}
		merged := &steps[i]
		merged.Changes = slices.Concat(merged.Changes, step.Changes)
		if slices.Index(weights, actionOf(step)) > slices.Index(weights, actionOf(*merged)) {
			merged.Action, merged.Effect = step.Action, step.Effect
		}
		if merged.Cause == plan.CauseDiffers || strings.Contains(step.Why, merged.Why) {
			merged.Reason = step.Reason
		} else if step.Cause != plan.CauseDiffers && !strings.Contains(merged.Why, step.Why) {
			merged.Why += "; " + step.Why
		}
	}
	// Moves go first, because they explain the other steps.
	isMove := func(s plan.Step) bool { return s.Action == cloud.Move }
	steps = slices.Concat(slicesx.Filter(steps, isMove), slices.DeleteFunc(steps, isMove))
	return steps
}

// allSteps returns one step for each resource of a fleet that changes.
func allSteps(p *plan.Plan) []plan.Step {
	var steps []plan.Step
	for _, g := range p.Groups {
		steps = append(steps, stepsOf(g)...)
	}
	return append(steps, p.Sweep...)
}

// actionOf returns the action to show for a step. An update that makes the platform replace machines is shown as a roll.
func actionOf(step plan.Step) string {
	if step.Action == cloud.Update && step.Effect == cloud.Rolls {
		return string(cloud.Roll)
	}
	return string(step.Action)
}
