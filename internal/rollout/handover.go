package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Handover moves a group's machines from predecessors to their successors. Next repeats all its checks on every View. So if
// the successors stop serving during a drain or a retry, no further machine is removed.
type Handover struct {
	Plan     *plan.Handover
	From, To []Unit
}

type handoverMemory struct {
	sizes plan.Sizes
	// lost is the highest sizes.Lost that was in force when an old machine was removed.
	lost int
	// added is the highest sizes.Added that was in force when a note was written. A read that was too old to write from does not count.
	added int
	// owed is the highest number of healthy successor machines that any View has called for.
	owed int
	// filled is the highest number of healthy machines that the successors have had. mostHealthy is the same, but is updated
	// only while awaitSuccessors waits, to detect progress.
	filled, mostHealthy int
	notes               noteMemory
	soak                soak
}

// HandoverLoss counts the machines that a handover has removed and that its successors have no room for. own goes by this
// run's reads, and planned by the plan. planned is higher if another run removed some machines first.
func (m *Memory) HandoverLoss(h Handover) (own, planned int) {
	removed := 0
	for _, u := range h.From {
		removed, planned = removed+m.Unit(u.Resource).requested(Replaced, removalUnknown), planned+u.Lost
	}
	return min(m.handover.lost, removed), min(planned, removed)
}

// Reads implements Strategy.
func (h Handover) Reads(m *Memory) Reads {
	r := ReadsOf(slices.Concat(h.To, h.From)...)
	h.To[0].Peers.addTo(&r, h.loses())
	if slices.ContainsFunc(h.To, func(u Unit) bool { return u.isNew(m.Unit(u.Resource)) }) {
		r.Group = h.To[0].Group
	}
	return r
}

func (h Handover) loses() bool {
	return slices.ContainsFunc(h.From, func(u Unit) bool { return u.Lost > 0 })
}

// Next implements Strategy.
func (h Handover) Next(v View, m *Memory) Decision {
	left := slicesx.Filter(h.From, func(u Unit) bool { return v.Staying(u.Resource) != nil && !m.Unit(u.Resource).HasDeleted(u.Resource) })
	if err := h.checkUnits(v, m, left); err != nil {
		return fail(err)
	}
	if len(left) == 0 {
		h.end(m)
		return done
	}
	if v.ClusterErr != nil {
		return fail(v.ClusterErr)
	}
	h.size(v, m)
	d := h.decide(v, m, left)
	if d.Err != nil {
		return d
	}
	d.Losses = append(d.Losses, Loss{Units: resourcesOf(h.From), Machines: m.handover.sizes.Lost})
	status := Status{Unit: h.To[0].Resource, Stage: Replacing, Goal: m.handover.sizes.Needed, Healthy: h.healthy(v), Draining: ptr.Deref(d.Status).Draining}
	for _, u := range left {
		status.Old += len(Existing(v.Units[u.Resource]))
	}
	if d.Wait != nil || d.Status != nil {
		d.Status = &status
	}
	return d
}

func (h Handover) decide(v View, m *Memory, left []Unit) Decision {
	if d := (notes{h, v, m}).next(left); !d.Done {
		return d
	}
	// Block scale-in on the predecessors. As traffic moves away, their autoscalers would shrink them, which would also lower
	// the size that the successors take over.
	if scaling := slicesx.Filter(left, func(u Unit) bool {
		return v.Units[u.Resource].Scaler == cloud.Scaling || v.Units[u.Resource].Scaler == cloud.Paused
	}); len(scaling) > 0 {
		return do(slicesx.Map(scaling, func(u Unit) Action { return u.action(v, BlockScaleIn) })...)
	}
	if d := h.growSuccessors(v, m, left); !d.Done {
		return d
	}
	d := h.awaitSuccessors(v, m)
	if d.Done {
		d = predecessor{Unit: left[0], v: v, m: m}.retire()
	} else if undo := undoRetirement(v, m, left); len(undo) > 0 && len(d.Do) == 0 && d.Wait != nil {
		// The old machines are needed after all, so they get their autoscaler back.
		d = do(undo...)
	}
	d.Marks = h.marks(v, left, d)
	return d
}

// checkUnits stops a handover whose units are no longer those of its plan.
func (h Handover) checkUnits(v View, m *Memory, left []Unit) error {
	for _, u := range left {
		if v.Units[u.Resource].Mark != u.Have.Mark {
			return fmt.Errorf("%s is no longer the unit that was planned; plan again", u.Resource)
		}
	}
	for _, u := range h.To {
		um := m.Unit(u.Resource)
		if !u.isNew(um) {
			if v.Staying(u.Resource) == nil && (um.existed || !um.mayTrail(v)) {
				return fmt.Errorf("someone else has deleted %s; plan again", u.Name())
			}
			continue
		}
		// A successor starts as a copy of its predecessors, which must be as the plan saw them.
		for _, old := range h.From {
			switch have := v.Staying(old.Resource); {
			case old.Have.Deleting:
			case have == nil:
				return errors.New(old.Name() + " has gone since the plan, so there is nothing to take over; plan again")
			case have.Revision != old.Have.Revision && !old.Have.Busy:
				return ErrTemplateChanged
			}
		}
		if err := u.checkNoStranger(v); err != nil {
			return err
		}
	}
	return nil
}

// size works out what the successors must run before an old machine goes.
func (h Handover) size(v View, memory *Memory) {
	m := &memory.handover
	now := plan.HandoverState{Added: m.added}
	unfilled := 0
	for _, u := range h.From {
		have := v.Units[u.Resource]
		if memory.Unit(u.Resource).HasDeleted(u.Resource) {
			have = nil
		}
		now.From, now.Removed = append(now.From, have), append(now.Removed, memory.Unit(u.Resource).removed(Replaced))
		// Once an earlier run has removed machines, an empty place may stand where one of them served.
		if plan.NoteOn(u.Have).Size == 0 {
			unfilled += ptr.Deref(have).Target - have.Machines()
		}
	}
	for _, u := range h.To {
		now.To = append(now.To, v.Units[u.Resource])
	}
	m.sizes = h.Plan.Size(now)
	if h.To[0].IsControlPlane() {
		// Two machines must never run as the same member, so the successor stays empty until its predecessor has gone.
		m.sizes.Targets[0], m.sizes.Needed = 0, 0
		return
	}
	// If the plan saw this handover's note, an earlier run may already have removed old machines. The
	// successors must make up for those too.
	targets := 0
	for _, target := range m.sizes.Targets {
		targets += target
	}
	if slices.ContainsFunc(h.From, func(u Unit) bool { return plan.NoteOn(u.Have).Successors == h.Plan.Note().Successors }) {
		m.owed = targets - unfilled
	}
	// Needed does not fall as old machines go. It also covers a place that was empty before the handover,
	// once a successor has filled it.
	m.owed, m.filled = max(m.owed, m.sizes.Needed), max(m.filled, h.healthy(v))
	m.sizes.Needed = min(max(m.owed, m.filled), targets)
}

// growSuccessors creates the successors, and raises their size whenever the predecessors have outgrown them.
func (h Handover) growSuccessors(v View, m *Memory, left []Unit) Decision {
	var decisions []Decision
	for i, u := range h.To {
		um, have := m.Unit(u.Resource), v.Units[u.Resource]
		takeover := m.handover.sizes.Takeover(i, unitsIn(v, left))
		if !um.stepsEnded.IsZero() && have != nil && have.Target < takeover.Size {
			um.reopenSteps()
			um.forgetResizes()
		}
		d := Change{Unit: u, takeover: takeover}.Next(v, m)
		if d.Done {
			if ok, stop := u.checkStillOurs(v, um, takeover); !ok {
				d = stop
			} else {
				// Plan the successor again. Someone may have undone a setting that it needs in order to
				// serve, such as a load balancer.
				d = edit{u, takeover, v, um}.next()
			}
		}
		if len(d.Do) > 0 && d.Do[0].Step.Action == cloud.Resize && slices.ContainsFunc(um.Written, func(s plan.Step) bool { return s.Action == cloud.Resize }) {
			// The successor has been resized before. If its autoscaler keeps giving up on failed machines, this wait lets
			// the repeated resizes time out.
			d.Wait = waitForLaunches("the successor does not keep its size", have.Problem).Wait
		}
		decisions = append(decisions, d)
	}
	d := Merge(decisions...)
	if d.Err != nil {
		return fail(d.Err)
	}
	return d
}

// awaitSuccessors is Done if the View shows that an old machine may go.
func (h Handover) awaitSuccessors(v View, memory *Memory) Decision {
	m := &memory.handover
	var machines []cloud.Machine
	for _, have := range unitsIn(v, h.To) {
		machines = append(machines, Existing(have)...)
	}
	if err := m.soak.check(machines); err != nil {
		return fail(err)
	}
	if healthy := h.healthy(v); healthy < m.sizes.Needed {
		var problem *cloud.Problem
		detail := ""
		for _, have := range unitsIn(v, h.To) {
			if have.Running < have.Target {
				problem, detail = cmp.Or(problem, have.Problem), cmp.Or(detail, whyNotReady(have))
			}
		}
		d := waitForLaunches(fmt.Sprintf("it has %d of %s%s", healthy, plural.Of(m.sizes.Needed, "healthy new machine"), detail), problem)
		d.Progress, m.mostHealthy = healthy > m.mostHealthy, max(m.mostHealthy, healthy)
		return d
	}
	if i := slices.IndexFunc(unitsIn(v, h.To), isEveningOut); i >= 0 {
		return waitFor("the cloud is evening out the zones of " + h.To[i].Name())
	}
	goesBack := h.To[0].Have != nil && h.To[0].Have.TakesBackFrom(unitsIn(v, h.From))
	if wait := m.soak.wait(h.To[0].Soak, v.Now, machines); wait != nil && !goesBack {
		return Decision{Wait: wait}
	}
	if ok, stop := h.To[0].Peers.check(v, h.loses()); !ok {
		return stop
	}
	return done
}

// isEveningOut reports whether the cloud is moving a machine of the unit to another zone. It ends the old machine before a load
// balancer passes the new one, so the predecessors' machines are still needed.
func isEveningOut(u *cloud.Unit) bool {
	return u != nil && u.MovesItself && u.Balanced && Excess(u) > 0 && slices.ContainsFunc(Existing(u), isUnhealthy)
}

func (h Handover) healthy(v View) (machines int) {
	for _, u := range h.To {
		machines += ptr.Deref(v.Units[u.Resource]).Running
	}
	return machines
}

// marks shields the new nodes from cluster-autoscaler, and steers pods away from the old nodes. While the handover waits
// with no node to drain, the old nodes are uncordoned.
func (h Handover) marks(v View, left []Unit, d Decision) (marks []NodeMarks) {
	for _, have := range unitsIn(v, h.To) {
		marks = append(marks, MarkNodes(v, Existing(have), func(cloud.Machine, nodes.Marks) nodes.Marks { return nodes.Marks{Shielded: true} })...)
	}
	draining := map[string]bool{}
	for _, e := range d.Drain {
		draining[e.Node.ProviderID] = true
	}
	needed := d.Wait != nil && len(d.Drain) == 0
	for _, have := range unitsIn(v, left) {
		marks = append(marks, MarkNodes(v, Existing(have), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
			return nodes.Marks{Old: true, Cordoned: draining[m.ProviderID] || marks.Cordoned && !needed}
		})...)
	}
	return marks
}

// end reopens the successors' steps, so that Change then sends the deferred ones, such as starting their autoscalers.
func (h Handover) end(m *Memory) {
	for _, u := range h.To {
		m.Unit(u.Resource).reopenSteps()
	}
	for _, u := range h.From {
		m.Unit(u.Resource).Pending = nil
	}
}

func resourcesOf(units []Unit) []cloud.Resource {
	return slicesx.Map(units, func(u Unit) cloud.Resource { return u.Resource })
}

func unitsIn(v View, units []Unit) []*cloud.Unit {
	return slicesx.Map(units, func(u Unit) *cloud.Unit { return v.Units[u.Resource] })
}
