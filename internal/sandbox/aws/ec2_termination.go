package aws

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// terminatedRetention is how long EC2 goes on listing a terminated instance.
const terminatedRetention = time.Hour

// terminate ends a member gracefully: its load balancers drain it, its termination hooks run, and then it shuts down.
func (r *region) terminate(g *group, i *instance, by sim.Cause, cause string) *activity {
	if i.alive() {
		drained := r.now
		if len(g.balancers()) > 0 && i.running(r.now) {
			drained = r.now.Add(r.deregistrationDelay())
		}
		r.depart(i, by, drained, g.holdsFrom(onTermination, drained))
	}
	return r.recordTermination(g, i, cause)
}

func (r *region) recordTermination(g *group, i *instance, cause string) *activity {
	return r.record(g, activity{Description: "Terminating EC2 instance: " + i.ID, Cause: cause, Zone: i.Zone, End: r.operationEnd()})
}

// shutDown ends an instance at once, without waiting for draining or hooks. It reports each step that it skips as a sim.Harm.
func (r *region) shutDown(i *instance) {
	if !i.alive() && !r.now.Before(i.released()) {
		return
	}
	if g := r.Groups[i.Group]; g != nil && i.running(r.now) {
		harm := sim.Harm{Group: g.unitName(), Machine: i.ID}
		if r.hasConnections(g, i) {
			harm.Kind = sim.Dropped
			r.world.ReportHarm(harm)
		}
		if len(g.holdsFrom(onTermination, r.now)) > 0 {
			harm.Kind = sim.SkippedHooks
			r.world.ReportHarm(harm)
		}
	}
	r.depart(i, sim.Ordered, r.now, nil)
}

// depart starts an instance's termination. Since that frees quota, it also wakes the groups that have failed to launch.
func (r *region) depart(i *instance, by sim.Cause, drained time.Time, holds []hold) {
	if i.alive() {
		r.reportDeparture(i, by)
	}
	i.HeldFrom, i.Holds = drained, holds
	i.GoneAt = i.released().Add(r.world.OperationTime)
	if _, capped := r.world.Quotas[r.name]; !capped {
		return
	}
	for _, g := range r.Groups {
		if g.Shortage.Message != "" {
			g.wake(later(g.Stepped, r.now))
		}
	}
}

func (r *region) forgetLater(i *instance) {
	if !i.alive() {
		r.ForgetAt = earlier(r.ForgetAt, i.GoneAt.Add(terminatedRetention))
	}
}

func (r *region) forgetTerminated() {
	if r.ForgetAt.IsZero() || r.now.Before(r.ForgetAt) {
		return
	}
	r.Loose = slices.DeleteFunc(r.Loose, func(i *instance) bool { return i.gone(r.now.Add(-terminatedRetention)) })
	r.ForgetAt = time.Time{}
	r.changes++
	for _, i := range r.Loose {
		r.forgetLater(i)
	}
}

type terminateInstancesInput struct {
	InstanceIDs []string `query:"InstanceId"`
}

type stateChange struct {
	InstanceID                  string
	PreviousState, CurrentState instanceState
}

type terminateInstancesOutput struct{ InstancesSet []stateChange }

func (r *region) terminateInstances(in terminateInstancesInput) (*terminateInstancesOutput, error) {
	if len(in.InstanceIDs) == 0 {
		return nil, badRequest("InvalidParameterCombination", "No instances specified")
	}
	instances, err := r.findInstances(in.InstanceIDs)
	if err != nil {
		return nil, err
	}
	out := &terminateInstancesOutput{}
	for _, i := range instances {
		previous := i.state(r.now)
		g, wasAlive := r.Groups[i.Group], i.alive()
		r.shutDown(i)
		if g != nil && g.member(i.ID) != nil {
			g.wake(r.now)
		}
		if g != nil && wasAlive && i.DetachedAt.IsZero() {
			r.recordTermination(g, i, "an instance was taken out of service in response to an EC2 health check indicating it has been terminated or stopped")
		} else {
			r.forgetLater(i)
		}
		out.InstancesSet = append(out.InstancesSet, stateChange{i.ID, previous, i.state(r.now)})
	}
	return out, nil
}
