package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plural"
)

// planRoll adds the step that replaces an existing unit's outdated machines, or that finishes an earlier run's roll.
func (p *Planner) planRoll(u *Unit, delta cloud.Delta) error {
	g, have := u.Want.Group, u.Have
	how, due := replacementFor(g, delta.Replacement), max(min(delta.Outdated-delta.Spared, u.Now-u.Lost), 0)
	switch {
	case p.LeavesMachines(g):
		u.Deferred = u.Deferred || due > 0 && how != cloud.NotByDrover || have.RollSurplus() > 0
		if u.Deferred && !p.NoRoll {
			u.warn("rollout.paused leaves its outdated machines, but any that an autoscaler adds get the new template; to stop that too, undo the change in the file")
		}
		return u.leaveMachines(p.leftBy())
	case how == cloud.NotByDrover:
		due = 0
	case due == 0:
	case how == cloud.BySuccessor:
		return &outgrownError{unit: u.Name(), changes: u.outdatingChanges(due)}
	case how == cloud.ByRecreation && g.Role != fleet.ControlPlane && g.MaxUnavailable(u.Now) == 0:
		u.warn("the outdated machines of %s stay: each must stop before it is made anew, so set rollout.maxUnavailable to allow that", u.Name())
		due = 0
	}
	if delta.Spared > 0 && how != cloud.NotByDrover {
		u.warn("%s keeps %s under scale-in protection; lift that and apply again", u.Name(), plural.Of(delta.Spared, "outdated machine"))
	}
	if due == 0 {
		if have.RollSurplus() > 0 || have.CloudUpdaterActive {
			u.addRoll("an earlier roll is not finished")
		} else if u.RestartsFailed = delta.Stuck > 0 && how != cloud.NotByDrover; u.RestartsFailed {
			u.addRoll("requests " + plural.Machines(delta.Stuck) + " again, which the cloud keeps failing to start from the earlier template")
		}
		// The run may put a detached machine back, and must then replace it.
		if how == cloud.BySurge && slices.ContainsFunc(have.Members, func(m cloud.Machine) bool { return m.Detached && !m.Noticed }) {
			u.Roll = how
		}
		return nil
	}
	u.Roll, u.Replaced, u.Outdated = how, max(u.Replaced, due), max(u.Outdated-due, 0)
	for i, step := range u.Steps {
		if step.Cause == CauseNewMachinesOnly {
			u.Steps[i].Reason = reasonDiffers
		}
	}
	if u.AtMost {
		_, order := paceOf(g, how, u.Now)
		u.addRoll("drover then replaces any that are still outdated, " + order)
		u.warn("the platform replaces machines of %s first, new before old and with no canary; apply the template's change by itself to have one", u.Name())
	} else {
		why := describeRoll(g, how, due, u.Now)
		if how == delta.Replacement && delta.RollPace != "" {
			why = fmt.Sprintf("replaces %s, new before old goes; %s", plural.Machines(due), delta.RollPace)
		}
		u.addRoll(why + describeSoak(g))
	}
	if g.Role == fleet.ControlPlane && !p.HasCluster {
		u.warn("without kubernetes.context drover cannot see a member rejoin, so it waits out rollout.warmup before the next stops")
	}
	if how == delta.Replacement {
		u.Warnings = append(u.Warnings, delta.RollWarnings...)
	}
	return nil
}

// replacementFor returns how the group's machines are replaced. It overrules the adapter's offer if the group must not have
// extra machines, or needs a soak that the offer cannot give.
func replacementFor(g *fleet.Group, offered cloud.Replacement) cloud.Replacement {
	if offered != cloud.NotByDrover && !g.Fleet.Platform().InCluster() && (g.Role == fleet.ControlPlane || !g.Surges()) {
		return cloud.ByRecreation
	}
	// A cloud's updater does not stop after a canary.
	if offered == cloud.ByUpdater && g.Soaks() {
		return cloud.BySuccessor
	}
	return offered
}

// leaveMachines halts a unit whose roll may have begun. by names the flag or the key that asks for that.
func (u *Unit) leaveMachines(by string) error {
	if u.Have.CloudUpdaterActive {
		u.addRoll("the updater that an earlier run started is stopped")
	}
	if u.Have.RollSurplus() > 0 {
		if u.Lost > 0 {
			return fmt.Errorf("%s is in the middle of a roll, which must be finished before it shrinks; leave out %s", u.Name(), by)
		}
		u.warn("%s keeps the extra machines of an unfinished roll (%d) until an apply without %s", u.Name(), u.Have.Surplus, by)
	}
	return nil
}

func (u *Unit) addRoll(why string) {
	u.addStep(cloud.Edit{Action: cloud.Roll, Resource: u.Resource}, Reason{CauseRoll, why})
}

// outdatingChanges returns the changes that explain why a unit's machines are to be replaced.
func (u *Unit) outdatingChanges(due int) []cloud.Change {
	if i := slices.IndexFunc(u.Steps, func(s Step) bool { return s.Effect == cloud.Outdates }); i >= 0 {
		return u.Steps[i].Changes
	}
	return []cloud.Change{{Field: "outdated machines", From: strconv.Itoa(due), To: "0"}}
}

func paceOf(g *fleet.Group, how cloud.Replacement, size int) (batch int, order string) {
	if how == cloud.ByRecreation {
		return g.MaxUnavailable(size), "each stops before its new one starts"
	}
	return g.MaxSurge(size), "new before old goes"
}

func describeRoll(g *fleet.Group, how cloud.Replacement, due, size int) string {
	batch, order := paceOf(g, how, size)
	switch {
	case how == cloud.ByUpdater:
		return fmt.Sprintf("the cloud's updater replaces %d outdated, slowly until a new one is healthy and then up to %d at a time, %s", due, batch, order)
	case due == 1 && how == cloud.ByRecreation:
		return "replaces 1 machine, which stops before its new one starts"
	case due == 1:
		return "replaces 1 machine, " + order
	case batch <= 1:
		return fmt.Sprintf("replaces %d machines one at a time, %s", due, order)
	}
	return fmt.Sprintf("replaces %d machines, one first and then up to %d at a time, %s", due, batch, order)
}

// describeSoak returns the clause about the soak that ends a replacing step's reason, or "".
func describeSoak(g *fleet.Group) string {
	if !g.Soaks() {
		return ""
	}
	return fmt.Sprintf(", after a soak of %s", g.Rollout.Soak.Duration)
}
