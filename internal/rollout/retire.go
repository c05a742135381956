package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/slicesx"
)

// Retirement is the state of some machines that are to be removed. Every strategy removes a machine in two stages. First it
// drains the node. A later Decision then removes the machine, if its View shows the node empty and still allows the removal.
type Retirement struct {
	// Drain has the nodes of all the machines.
	Drain []Eviction
	// Empty are the machines that can be removed now.
	Empty []cloud.Machine
	// Draining counts the nodes that are being emptied.
	Draining int

	refused *nodes.Pod
	errs    []error
}

// Retire sorts a unit's machines by the state of their drains. A machine counts as Empty at once if drains
// is false or it has no Node.
func Retire(v View, unit cloud.Resource, machines []cloud.Machine, drains bool) Retirement {
	var r Retirement
	for _, m := range machines {
		node, joined := v.Nodes[m.ProviderID]
		if !drains || !joined {
			r.Empty = append(r.Empty, m)
			continue
		}
		r.Drain = append(r.Drain, Eviction{Unit: unit, Node: node})
		switch drain := v.Drains[m.ProviderID]; {
		case drain.Err != nil:
			r.errs = append(r.errs, drain.Err)
		case drain.Ended && v.Cordoned(m):
			r.Empty = append(r.Empty, m)
		default:
			// The drain is still running, or someone has uncordoned the node since it ended. The driver then drains the node again.
			r.Draining, r.refused = r.Draining+1, cmp.Or(r.refused, drain.Refused)
		}
	}
	return r
}

// Err says why drains have failed, if any has.
func (r Retirement) Err() error {
	if len(r.errs) == 0 {
		return nil
	}
	err := errors.Join(slicesx.First(r.errs, 3)...)
	if _, blocked := errors.AsType[*nodes.BlockedError](r.errs[0]); blocked {
		return fmt.Errorf("the drain is blocked: %w", err)
	}
	return &ClusterError{Cause: err}
}

// Decide sends the action for the machines that are empty, or else waits for the drains. A failed drain ends the run, but
// only after the other drains have ended.
func (r Retirement) Decide(v View, action Action) Decision {
	d := Decision{Drain: r.Drain}
	if r.Draining > 0 {
		d.Status = &Status{Unit: action.Unit, Stage: Shrinking, Draining: r.Draining}
	}
	switch {
	case len(r.Empty) > 0 && action.Verb == Remove && Excess(action.Have) > 0 && action.Have.Protected == 0:
		// The unit has more machines than its size. A removal would lower the size further, and the cloud would at once end
		// another machine of its own choice.
		d.Wait = &Wait{For: "the cloud is replacing or removing machines of " + action.Unit.Name + " itself"}
	case len(r.Empty) > 0:
		action.Machines = r.Empty
		for _, m := range r.Empty {
			if node, joined := v.Nodes[m.ProviderID]; joined {
				action.Nodes = append(action.Nodes, node)
			}
		}
		d.Do = []Action{action}
	case r.refused != nil:
		d.Wait = &Wait{For: "the eviction of " + r.refused.String() + " is refused"}
	case r.Draining > 0:
		d.Wait = &Wait{For: "nodes are being drained"}
	default:
		d.Err = r.Err()
	}
	return d
}

// onceEmpty sends a step, but first empties the unit if the step has NeedsEmptyUnit. Such a step would cut short the
// machines' connections or termination hooks. Ending the machines beforehand makes the cloud wait for both.
func onceEmpty(write Action) Decision {
	have := write.Have
	switch {
	case !write.Step.NeedsEmptyUnit:
	case have.Target > 0 || slices.ContainsFunc(have.Members, isStaying):
		empty := write
		empty.Verb, empty.Machines = Empty, Existing(have)
		return do(empty)
	case len(have.Members) > 0:
		what := fmt.Sprintf("machine %s is still being drained by a load balancer, or held by a hook", have.Members[0].Name)
		return Decision{Wait: &Wait{For: what, Leaving: true}, Status: &Status{Unit: write.Unit, Stage: Shrinking}}
	}
	return do(write)
}

// ClusterError is a failure of the Kubernetes cluster, not of the cloud.
type ClusterError struct{ Cause error }

func (e *ClusterError) Error() string { return e.Cause.Error() }
func (e *ClusterError) Unwrap() error { return e.Cause }
