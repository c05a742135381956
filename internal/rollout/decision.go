package rollout

import (
	"cmp"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
)

// Decision is what to do on one View. The driver checks it against the approval,
// sets the marks, starts the drains and sends the actions, in that order. With
// nothing to do and nothing to wait for, it reads again at once.
type Decision struct {
	// Pending and Losses announce the steps and losses that are still to come. The driver checks them against the approval,
	// so that a run does not begin work that it may not finish.
	Pending []PendingStep
	Losses  []Loss

	Marks []NodeMarks
	// Drain holds all the nodes that are to be drained or kept empty. The driver stops every other drain,
	// unless KeepDraining is set.
	Drain        []Eviction
	KeepDraining bool
	// Do holds actions that do not depend on each other.
	Do []Action

	// Wait is ignored if one of the actions makes progress.
	Wait *Wait
	// Progress means that the View shows progress that needed no action. It restarts the timeout.
	Progress bool
	Status   *Status

	// Done and Err end the strategy, once the marks are set and the actions have worked.
	Done bool
	Err  error
}

// PendingStep is a step that a fresh plan of the unit calls for.
type PendingStep struct {
	Unit cloud.Resource
	Step plan.Step
}

// Loss is how many machines some units lose in total, including those that have already gone.
type Loss struct {
	Units    []cloud.Resource
	Machines int
}

// NodeMarks are the marks that a node is to have.
type NodeMarks struct {
	Node  nodes.Node
	Marks nodes.Marks
}

// Eviction is a node that is to be drained.
type Eviction struct {
	Unit cloud.Resource
	Node nodes.Node
}

// Wait is what stands in the way. It becomes the run's error if the timeout passes with no progress.
type Wait struct {
	// For describes the wait, in words for the user.
	For string
	// Problem is the failure that the cloud reports, if any. It may explain why the wait does not end.
	Problem *cloud.Problem
	// LaunchesFail means that the wait is for machines that the cloud keeps failing to start. The driver gives up on such a
	// wait sooner, unless the user has set a timeout.
	LaunchesFail bool
	// NewMachines means that the wait is for machines from the new template. A timeout is then blamed on that template.
	NewMachines bool
	// Leaving means that the wait is for machines that a load balancer drains or a hook holds, which may take hours.
	Leaving bool
	// Warmup is how long the cloud's updater waits for each new machine. The driver adds it to the timeout.
	Warmup time.Duration
	// Peer names the other unit that is waited for, if one is.
	Peer string
	// Until, if set, is the earliest time at which the wait can end with no other change. The wait does not time out before then.
	Until time.Time
}

// Stage is what a unit is going through.
type Stage int

// The stages.
const (
	// Awaiting is the wait for a unit's machines once its steps are done.
	Awaiting Stage = iota
	Replacing
	Shrinking
)

// Status is a progress report for the user.
type Status struct {
	Unit  cloud.Resource
	Stage Stage
	// Healthy counts the machines that serve, and Goal those that should. While machines are replaced, Healthy counts only new ones.
	Healthy, Goal int
	// Old counts the machines that are left to replace, and Draining the nodes that are being emptied.
	Old, Draining int
}

var done = Decision{Done: true}

func fail(err error) Decision { return Decision{Err: err} }

func do(actions ...Action) Decision { return Decision{Do: actions} }

func waitFor(what string) Decision { return Decision{Wait: &Wait{For: what}} }

// waitForLaunches waits for machines that the cloud may be failing to start.
func waitForLaunches(what string, problem *cloud.Problem) Decision {
	return Decision{Wait: &Wait{For: what, Problem: problem, LaunchesFail: problem != nil}}
}

// Merge joins decisions about different units. It is Done if all are.
func Merge(decisions ...Decision) Decision {
	all := done
	for _, d := range decisions {
		all.Pending, all.Losses = append(all.Pending, d.Pending...), append(all.Losses, d.Losses...)
		all.Marks, all.Drain, all.Do = append(all.Marks, d.Marks...), append(all.Drain, d.Drain...), append(all.Do, d.Do...)
		all.Wait, all.Status, all.Err = cmp.Or(all.Wait, d.Wait), cmp.Or(all.Status, d.Status), cmp.Or(all.Err, d.Err)
		all.Progress, all.KeepDraining, all.Done = all.Progress || d.Progress, all.KeepDraining || d.KeepDraining, all.Done && d.Done
	}
	return all
}
