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

// Retirement is how far some machines are on their way out. Every strategy takes a
// machine out like this: its node is drained, and it is removed only by a later
// Decision, whose View shows the node empty and still allows the removal.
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

// Retire sorts a unit's machines by their drains. Without drains, or without a Node, a machine is Empty.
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
			// If it had ended, someone has let pods back on, and the driver drains it again.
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

// Decide sends the action for the machines that are empty, or else waits for the
// drains. A drain that has failed ends the run once the others are through.
func (r Retirement) Decide(v View, action Action) Decision {
	d := Decision{Drain: r.Drain}
	if r.Draining > 0 {
		d.Status = &Status{Unit: action.Unit, Stage: Shrinking, Draining: r.Draining}
	}
	switch {
	case len(r.Empty) > 0 && action.Verb == Remove && Excess(action.Have) > 0 && action.Have.Protected == 0:
		// A removal lowers the size, and the cloud would then end a machine of its own choice at once.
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

// onceEmpty sends a step, unless that would cut short the connections or the hooks of the
// unit's machines. Those are then ended first, which has the cloud wait for both.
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
		return Decision{Wait: &Wait{For: what, Leaving: true}}
	}
	return do(write)
}

// ClusterError is a failure of the cluster, as against the cloud.
type ClusterError struct{ Cause error }

func (e *ClusterError) Error() string { return e.Cause.Error() }
func (e *ClusterError) Unwrap() error { return e.Cause }
