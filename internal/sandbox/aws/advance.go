package aws

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// advance runs the events that are due, in order. Each event runs on a copy of the region whose clock shows the event's time.
func (r *region) advance() {
	for !r.NextReclaim.IsZero() && !r.NextReclaim.After(r.now) {
		then := *r
		then.now = r.NextReclaim
		then.advanceGroups()
		then.reclaimDue()
	}
	r.advanceGroups()
	r.forgetTerminated()
}

// advanceGroups brings each group to the present, one group at a time. It repeats because a group that frees quota can wake others.
func (r *region) advanceGroups() {
	for due := r.dueGroups(); len(due) > 0; due = r.dueGroups() {
		for _, g := range due {
			r.catchUp(g)
		}
	}
}

func (r *region) dueGroups() []*group {
	var due []*group
	for _, g := range r.Groups {
		if g.dueBy(r.now) {
			due = append(due, g)
		}
	}
	slices.SortFunc(due, func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
	return due
}

func (g *group) dueBy(now time.Time) bool { return !g.Due.IsZero() && !g.Due.After(now) }

func (r *region) catchUp(g *group) {
	for g.dueBy(r.now) {
		r.changes++
		then := *r
		then.now = g.Due
		g.Stepped, g.Due = g.Due, time.Time{}
		(&turn{region: &then, g: g, present: r.now}).play()
	}
}

// turn is one reconciliation pass over a group. The embedded region's now is the simulated time of the pass. While the
// group catches up, that time is earlier than present.
type turn struct {
	*region
	g       *group
	present time.Time
}

// reached reports whether the time at has come. If it has not, reached schedules a turn for that time.
func (t *turn) reached(at time.Time) bool {
	if at.After(t.now) {
		t.g.wake(at)
		return false
	}
	return true
}

// again schedules another turn at the same instant, so that the group can react to a change that this turn made.
func (t *turn) again() { t.g.wake(t.now) }

func (t *turn) play() {
	t.releaseMembers()
	if t.g.deleting() {
		t.windDown()
		return
	}
	t.runSchedules()
	t.abandonLaunches()
	t.scaleIn()
	t.scaleOut()
	t.refillWarmPool()
	t.stepRefresh()
	t.stepNodegroup()
	t.rebalance()
}

// releaseMembers moves the members that have finished terminating or detaching to Loose. It schedules a turn for each
// member that is still starting or leaving.
func (t *turn) releaseMembers() {
	t.g.Members = slices.DeleteFunc(t.g.Members, func(i *instance) bool {
		leaves := earlier(i.GoneAt, i.DetachedAt)
		if leaves.IsZero() {
			t.reached(i.ReadyAt)
			return false
		}
		if !t.reached(leaves) {
			return false
		}
		if !i.DetachedAt.IsZero() {
			delete(i.Tags, groupNameTag)
		}
		t.Loose = append(t.Loose, i)
		t.forgetLater(i)
		return true
	})
}

func (t *turn) dismiss(i *instance, by sim.Cause, cause string) {
	t.terminate(t.g, i, by, cause)
	t.again()
}

// windDown terminates the members of a group that is being deleted, and removes the group once it is empty.
func (t *turn) windDown() {
	for _, i := range t.g.active() {
		t.dismiss(i, sim.Ordered, "a user request deleted the group")
	}
	if t.reached(t.g.DeleteAt) && len(t.g.Members) == 0 {
		delete(t.Groups, t.g.Name)
		t.forgetAlarms(t.g.Policies)
		t.g.Due = time.Time{}
		if t.g.Owner != nil {
			t.backingGroupGone(*t.g.Owner)
		}
	}
}
