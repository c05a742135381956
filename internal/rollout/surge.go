package rollout

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// surge is the usual roll: it starts a new machine first, and removes the old one afterwards.
type surge struct{ batch }

func (s surge) next() Decision {
	if d, putsBack := s.restoreDetached(); putsBack {
		return d
	}
	going, toStart := s.going(), s.toStart()
	if s.blocker == nil && len(toStart) > 0 && s.keepsZonesEven() {
		// Where the cloud rebalances, even an unhealthy machine stays: its zone would otherwise get a second new machine.
		going = slicesx.Filter(going, func(m cloud.Machine) bool { return isUnhealthy(m) && !s.have.Placement.Rebalances })
	}
	d := s.retire(going, Remove)
	switch {
	case len(going) > 0, s.blocker != nil:
	case len(toStart) > 0:
		d = do(s.actionOn(s.v, Surge, "", toStart))
	case s.Roll == cloud.BySurge && s.now.owed() == 0:
		// The surplus cannot be removed while other old machines are unhealthy, and maxSurge leaves no room to start more.
		// The unhealthy machines serve nothing, so recreate them in place.
		going = slicesx.First(slicesx.Filter(s.now.due, isUnhealthy), s.m.batchSize(s.maxSurge()))
		d = s.retire(going, Recreate)
	}
	d.Marks = s.marks(going)
	return d
}

// going returns the old machines that can be taken away now.
func (s surge) going() []cloud.Machine {
	switch {
	case s.blocker == nil:
		return s.now.removable(s.maxUnavailable())
	case s.blocker.Problem != nil && s.blocker.Problem.Kind == cloud.Quota:
		// The quota is used up. The rest of the batch can start only after machines that are already replaced have been removed.
		return s.now.removable(0)
	}
	return slicesx.Filter(s.now.removable(0), isUnhealthy)
}

// toStart returns the old machines to start replacements for.
func (s surge) toStart() []cloud.Machine {
	if s.Roll != cloud.BySurge {
		return nil
	}
	if s.ReplacesAtOnce() {
		return s.now.due
	}
	size := s.m.batchSize(s.maxSurge())
	// A replacement that an earlier run started is as good a canary as this run's own.
	hasCanary := s.m.canaryPassed || slices.ContainsFunc(s.now.current, func(m cloud.Machine) bool { return m.Replaces != "" && IsHealthy(m) })
	switch {
	case hasCanary && s.have.Placement.Rebalances:
		round := evenRound(len(s.now.due)+len(s.now.surplus), len(s.have.Zones), s.maxSurge())
		return slicesx.First(s.now.due, round-len(s.now.surplus))
	case hasCanary && s.keepsZonesEven():
		return s.now.due
	}
	return slicesx.First(s.now.due, sparingLastRound(s.have, s.now.due, size-len(s.now.surplus)))
}

// keepsZonesEven reports whether all the new machines of this round must be started before a healthy old one is removed.
// That holds in the last round (see zones.go), and in every round if the cloud rebalances uneven zones by itself.
func (s surge) keepsZonesEven() bool {
	return s.have.Placement.Rebalances || isLastRound(s.have, slices.Concat(s.now.surplus, s.now.due))
}

// restoreDetached puts detached machines back if their replacements failed to launch and an autoscaler
// lowered the target in response. The detached machines then look spare, but nothing has replaced them. If
// putsBack is true, d is the roll's Decision for this View.
func (s surge) restoreDetached() (d Decision, putsBack bool) {
	detached := slicesx.Filter(s.now.surplus, func(m cloud.Machine) bool { return m.Detached && IsHealthy(m) })
	if s.m.hasOrdered() {
		detached = slicesx.First(detached, s.m.lastTarget-s.have.Target)
	}
	if bounds := s.have.Bounds; bounds != nil {
		detached = slicesx.First(detached, bounds.Max-s.have.Target)
	}
	if len(detached) == 0 || s.have.Problem == nil || s.now.owed() > 0 {
		// Only a run whose own orders failed gives up. An earlier run's failure may have passed, so a run that has ordered
		// nothing goes on to try for itself.
		if s.m.gaveUpFor != nil {
			return fail(&cloud.NewMachinesError{Cause: fmt.Errorf("new machines did not start, and its autoscaler gave up on them, so the old ones were put back: %s", s.m.gaveUpFor)}), true
		}
		return Decision{}, false
	}
	// The reported failure may be older than a launch that is still under way, so wait for that machine even if it is outdated.
	if slices.ContainsFunc(s.have.Members, func(m cloud.Machine) bool { return m.Outdated && m.State == cloud.Starting }) {
		return waitForLaunches("a machine is still starting", s.have.Problem), true
	}
	if s.m.hasOrdered() {
		s.m.gaveUpFor = s.have.Problem
	}
	return do(s.actionOn(s.v, Restore, "", detached)), true
}

// restrainScaler blocks scale-in before a Surge, so that the unit's own autoscaler does not remove the extra machines. If
// the cloud needs the autoscaler off for a Surge, it is paused just before, and resumed before any other action.
func (b batch) restrainScaler(d Decision) Decision {
	surges := len(d.Do) > 0 && d.Do[0].Verb == Surge
	switch scaler := b.have.Scaler; {
	case surges && b.have.SurgeNeedsPause:
		d.Do = []Action{b.action(b.v, PauseScaler)}
	case surges && scaler == cloud.Scaling, !surges && scaler == cloud.Paused:
		d.Do, d.Wait, d.Err = []Action{b.action(b.v, BlockScaleIn)}, nil, nil
	}
	return d
}

// restrained reports whether drover has paused the unit's autoscaler or blocked its scale-in.
func restrained(u *cloud.Unit) bool {
	return u != nil && (u.Scaler == cloud.ScaleInBlocked || u.Scaler == cloud.Paused)
}
