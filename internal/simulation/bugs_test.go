package simulation

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// bug is a mistake that tools of this kind make, and the verdict that it must earn.
type bug struct {
	name, verdict string
	plant         func(*apply.Executor)
}

var bugs = []bug{
	{"write the size on update", "promise 1: a request carries the size", inDecision(writeSizeOnUpdate)},
	{"start the successor at min", "promise 3", inStrategy(startSuccessorAtMin)},
	{"delete before Ready", "serving machines; it is owed", inView(takeRunningForReady)},
	{"skip the drain", "its node was not drained", inView(takeDrainsForEnded)},
	{"delete a unit that is not empty", "promise 4: by run", inStrategy(takeMachinesForGone)},
	{"not look at the successor again", "promise 3", rememberSuccessors},
	{"start every replacement at once", "its surge may be", inDecision(surgeAll)},
	{"trust a partial list", "promise 9", trustPartialLists},
}

// TestPlantedBugsAreCaught proves that the referee can fail a history.
func TestPlantedBugsAreCaught(t *testing.T) {
	const mostHistories = 500
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(mostHistories) {
				var h *history
				synctest.Test(t, func(t *testing.T) { h = play(t, seed, &b) })
				if h.failed() && strings.Contains(h.faults[0], b.verdict) {
					t.Logf("seed %d: %.200s", seed, h.faults[0])
					return
				}
			}
			t.Errorf("none of %d histories ends in %q", mostHistories, b.verdict)
		})
	}
}

func inStrategy(change func(rollout.Strategy, rollout.View) (rollout.Strategy, rollout.View)) func(*apply.Executor) {
	return func(e *apply.Executor) {
		e.Decide = func(s rollout.Strategy, v rollout.View, m *rollout.Memory) rollout.Decision {
			s, v = change(s, v)
			return rollout.Decide(s, v, m)
		}
	}
}

func inView(distort func(rollout.View) rollout.View) func(*apply.Executor) {
	return inStrategy(func(s rollout.Strategy, v rollout.View) (rollout.Strategy, rollout.View) { return s, distort(v) })
}

func inDecision(distort func(rollout.Action) []rollout.Action) func(*apply.Executor) {
	return func(e *apply.Executor) {
		e.Decide = func(s rollout.Strategy, v rollout.View, m *rollout.Memory) rollout.Decision {
			d := rollout.Decide(s, v, m)
			d.Do = slices.Concat(slicesx.Map(d.Do, distort)...)
			return d
		}
	}
}

func writeSizeOnUpdate(a rollout.Action) []rollout.Action {
	if a.Verb != rollout.WriteStep || a.Step.Action != cloud.Update || a.Step.Resource != a.Unit {
		return []rollout.Action{a}
	}
	resize := a
	resize.Step.Edit, resize.Size = cloud.Edit{Action: cloud.Resize, Resource: a.Unit}, a.Have.Target
	return []rollout.Action{a, resize}
}

func surgeAll(a rollout.Action) []rollout.Action {
	if a.Verb == rollout.Surge {
		a.Machines = slicesx.Filter(a.Have.Members, func(m cloud.Machine) bool { return m.Outdated && m.Exists() })
	}
	return []rollout.Action{a}
}

// startSuccessorAtMin hides from a handover how large its predecessors are.
func startSuccessorAtMin(s rollout.Strategy, v rollout.View) (rollout.Strategy, rollout.View) {
	h, handsOver := s.(rollout.Handover)
	if !handsOver {
		return s, v
	}
	v.Units = maps.Clone(v.Units)
	for _, old := range h.From {
		if have := v.Units[old.Resource]; have != nil {
			empty := *have
			empty.Target, empty.Members = 0, []cloud.Machine{{State: cloud.Leaving}}
			v.Units[old.Resource] = &empty
		}
	}
	return s, v
}

func takeRunningForReady(v rollout.View) rollout.View {
	v.Units = maps.Clone(v.Units)
	for resource, have := range v.Units {
		u := ptr.Deref(have)
		u.Members = slicesx.Map(u.Members, func(m cloud.Machine) cloud.Machine {
			if m.State == cloud.NotReady {
				m.State, u.Running = cloud.Healthy, u.Running+m.Size()
			}
			return m
		})
		if have != nil {
			v.Units[resource] = &u
		}
	}
	return v
}

// takeMachinesForGone hides from a handover the machines that load balancers still drain, and hooks still hold.
func takeMachinesForGone(s rollout.Strategy, v rollout.View) (rollout.Strategy, rollout.View) {
	h, _ := s.(rollout.Handover)
	v.Units = maps.Clone(v.Units)
	for _, old := range h.From {
		if have := v.Units[old.Resource]; have != nil {
			u := *have
			u.Members = slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.State != cloud.Leaving })
			v.Units[old.Resource] = &u
		}
	}
	return s, v
}

func takeDrainsForEnded(v rollout.View) rollout.View {
	v.Drains, v.Nodes = map[string]rollout.Drain{}, maps.Clone(v.Nodes)
	for id, node := range v.Nodes {
		node.Marks.Cordoned = true
		v.Nodes[id], v.Drains[id] = node, rollout.Drain{Ended: true}
	}
	return v
}

// rememberSuccessors has a handover go by its successors' first read in which they ran their machines.
func rememberSuccessors(e *apply.Executor) {
	var mu sync.Mutex
	remembered := map[cloud.Resource]*cloud.Unit{}
	e.Decide = func(s rollout.Strategy, v rollout.View, m *rollout.Memory) rollout.Decision {
		mu.Lock()
		defer mu.Unlock()
		h, _ := s.(rollout.Handover)
		v.Units = maps.Clone(v.Units)
		for _, u := range h.To {
			if have := remembered[u.Resource]; have != nil {
				v.Units[u.Resource] = have
			} else if have := ptr.Deref(v.Units[u.Resource]); have.Running > 0 && have.Running >= have.Target {
				remembered[u.Resource] = &have
			}
		}
		return rollout.Decide(s, v, m)
	}
}

func trustPartialLists(e *apply.Executor) { e.Provider = trusting{e.Provider} }

// trusting takes a list that lacks some zones for one that has no unit there.
type trusting struct{ cloud.Provider }

func (p trusting) Read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	snapshot, err := p.Provider.Read(ctx, purpose)
	if cloud.KindOf(err) == cloud.Partial {
		return &cloud.Snapshot{}, nil
	} else if err == nil {
		snapshot.Unread = nil
	}
	return snapshot, err
}
