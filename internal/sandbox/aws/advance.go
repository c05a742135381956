package aws

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// advance plays what is due in order, each event at its own time.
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

// advanceGroups has each group catch up alone. One may wake others by freeing quota.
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

// turn is one look that a group takes at itself. The region's now is the time of
// the turn, which lies before the present while the group catches up.
type turn struct {
	*region
	g       *group
	present time.Time
}

// reached reports whether a time has come, and otherwise books a turn for it.
func (t *turn) reached(at time.Time) bool {
	if at.After(t.now) {
		t.g.wake(at)
		return false
	}
	return true
}

// again books another turn at once, for whatever follows from a change.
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

// releaseMembers lets go of the members that have finished leaving, and books a
// turn for each that has yet to arrive or leave.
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
