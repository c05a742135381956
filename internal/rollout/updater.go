package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/slicesx"
)

// updater has the cloud's own updater do a roll: one machine at a time until a new
// one is healthy, and then within the group's limits.
type updater struct {
	Unit
	v View
	m *rollMemory
}

type updaterMemory struct {
	// limits are the ones last sent to the updater. idleSince is when a read first showed the updater inactive.
	limits    cloud.UpdaterLimits
	idleSince time.Time
	// due counts the outdated machines at the last read. healthy counts the healthy current machines before the updater was started.
	due, healthy int
	// served names the current machines that any read has shown healthy.
	served map[string]bool
	// replacedOne means that an old machine has gone, which the updater allows only after the new one's warm-up.
	replacedOne bool
	// unhealthySince holds when each outdated machine was first seen unhealthy.
	unhealthySince map[string]time.Time
}

func (u updater) next(have *cloud.Unit, now roster) Decision {
	m, due, healthy := &u.m.updater, len(now.due), slicesx.Count(now.current, IsHealthy)
	if m.limits == (cloud.UpdaterLimits{}) {
		m.due, m.healthy, m.served = due, healthy, map[string]bool{}
	}
	progress := due < m.due
	if m.due, m.replacedOne = due, m.replacedOne || progress; due == 0 {
		return stopUpdater(u.v, u.Unit)
	}
	start := u.action(u.v, StartUpdater)
	start.Limits = cloud.UpdaterLimits{Surge: 1}
	if u.m.canaryPassed = u.m.canaryPassed || m.replacedOne && healthy > m.healthy; u.m.canaryPassed {
		start.Limits = cloud.UpdaterLimits{Surge: u.InGroup.Spec.MaxSurge(u.Now), Unavailable: u.InGroup.Spec.MaxUnavailable(u.Now)}
	}
	start.Limits.Warmup = u.InGroup.Spec.Rollout.Warmup
	switch {
	case start.Limits != m.limits:
		return do(start)
	case have.CloudUpdaterActive:
		m.idleSince = time.Time{}
	case m.idleSince.IsZero():
		// Do not fail yet. The updater may have finished just after this read listed the machines.
		m.idleSince = u.v.Now
	case u.v.Now.Sub(m.idleSince) > u.v.ReadLag:
		return fail(fmt.Errorf("the cloud's updater has stopped with %s left: %s", plural.Machines(due), cmp.Or(have.Problem.String(), "someone may have cancelled it")))
	}
	starting := slicesx.Filter(now.current, isUnhealthy)
	if stuck := u.stuck(now.due); len(stuck) > 0 && len(starting) == 0 {
		batch := slicesx.First(stuck, max(start.Limits.Surge, 1))
		return Retire(u.v, u.Resource, batch, u.Drained).Decide(u.v, u.actionOn(u.v, Recreate, Replaced, nil))
	}
	d := waitForLaunches(fmt.Sprintf("the cloud's updater has yet to replace %d of its machines", due), have.Problem)
	if len(starting) > 0 {
		d.Wait.For += "; " + whyUnhealthy(starting[0])
	}
	servedBefore := len(m.served)
	for _, machine := range slicesx.Filter(now.current, IsHealthy) {
		m.served[machine.Name] = true
	}
	// An earlier run's updater may also replace current machines, so each new one that serves is progress. The limit
	// lets a unit whose machines keep being replaced time out all the same.
	progress = progress || len(m.served) > servedBefore && len(m.served) <= 2*have.Target
	d.Progress, d.Wait.NewMachines, d.Wait.Warmup = progress, true, have.UpdaterWarmup
	return d
}

// stuck returns the outdated machines that have stayed unhealthy for longer than a read can lag. The updater may wait for ever
// for such a machine, such as the canary of a bad release. It serves nothing, so drover recreates it, once.
func (u updater) stuck(due []cloud.Machine) (stuck []cloud.Machine) {
	m, since := &u.m.updater, map[string]time.Time{}
	for _, machine := range due {
		if isUnhealthy(machine) && machine.Exists() && !machine.WarmingUp && u.m.orders[machine.Name] == 0 {
			since[machine.Name] = cmp.Or(m.unhealthySince[machine.Name], u.v.Now)
			if u.v.Now.Sub(since[machine.Name]) > u.v.ReadLag {
				stuck = append(stuck, machine)
			}
		}
	}
	m.unhealthySince = since
	return stuck
}

// stopUpdater switches off an updater that this run or an earlier one switched on. It may take a while to stop.
func stopUpdater(v View, u Unit) Decision {
	d := waitFor("the cloud still shows the roll as under way")
	d.Do = []Action{u.action(v, StopUpdater)}
	return d
}
