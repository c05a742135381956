package drive

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/rollout"
)

// drains runs a drain for each node of the last Decision, and for no other. The drains run in the background while the task
// keeps reading, so a drain is stopped as soon as a read shows that its node is needed.
type drains struct {
	cluster   nodes.Cluster
	limit     time.Duration
	onDrained func(rollout.Eviction)
	wake      chan<- struct{}

	// mu guards byNode, the state of each drain, and progress. Only the task's goroutine adds or deletes entries, so it may
	// read byNode without the lock.
	mu       sync.Mutex
	byNode   map[string]*drain
	progress bool
}

type drain struct {
	uid      string
	deadline time.Time
	cancel   context.CancelFunc
	ended    chan struct{}
	state    rollout.Drain
}

// keepOnly stops and forgets every other drain.
func (d *drains) keepOnly(wanted []rollout.Eviction) {
	keep := map[string]string{}
	for _, e := range wanted {
		keep[e.Node.ProviderID] = e.Node.UID
	}
	d.drop(func(id string, dr *drain) bool {
		uid, kept := keep[id]
		return !kept || uid != dr.uid
	})
}

// dropFailed lets the drains that have failed be tried anew.
func (d *drains) dropFailed() {
	d.drop(func(_ string, dr *drain) bool { return dr.state.Err != nil })
}

func (d *drains) drop(unwanted func(id string, dr *drain) bool) {
	var dropped []*drain
	d.mu.Lock()
	maps.DeleteFunc(d.byNode, func(id string, dr *drain) bool {
		if !unwanted(id, dr) {
			return false
		}
		dropped = append(dropped, dr)
		dr.cancel()
		return true
	})
	d.mu.Unlock()
	for _, dr := range dropped {
		<-dr.ended
	}
}

// start begins the wanted drains that have not begun. It restarts a finished drain if someone has since uncordoned its node.
func (d *drains) start(ctx context.Context, wanted []rollout.Eviction, v rollout.View) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range wanted {
		id, deadline := e.Node.ProviderID, time.Now().Add(d.limit)
		earlier := d.byNode[id]
		if earlier != nil {
			reopened := v.Drains[id].Ended && v.Drains[id].Err == nil && !e.Node.Marks.Cordoned && !e.Node.CordonedByOthers
			if !reopened {
				continue
			}
			// Keep the first deadline, so that repeated uncordoning cannot keep the run going for ever.
			deadline = earlier.deadline
		}
		ctx, cancel := context.WithCancel(ctx)
		dr := &drain{uid: e.Node.UID, deadline: deadline, cancel: cancel, ended: make(chan struct{})}
		if d.byNode == nil {
			d.byNode = map[string]*drain{}
		}
		d.byNode[id] = dr
		crash.Go(func() { d.run(ctx, e, dr, earlier == nil) })
	}
}

func (d *drains) run(ctx context.Context, e rollout.Eviction, dr *drain, first bool) {
	defer close(dr.ended)
	defer dr.cancel()
	err := d.evict(ctx, e.Node, dr, dr.deadline)
	if err == nil {
		err = d.cluster.Settle(ctx, e.Node)
	}
	if err == nil {
		// Evict again, because someone may have uncordoned the node during Settle.
		err = d.evict(ctx, e.Node, dr, time.Now().Add(d.limit))
	}
	if err == nil && d.onDrained != nil {
		d.onDrained(e)
	}
	d.mu.Lock()
	dr.state = rollout.Drain{Ended: true, Err: err}
	d.progress = d.progress || err == nil && first
	wanted := d.byNode[e.Node.ProviderID] == dr
	d.mu.Unlock()
	// Wake the task only after the last drain, so that one read serves the whole batch.
	if wanted && !d.running() {
		notify(d.wake)
	}
}

func (d *drains) evict(ctx context.Context, node nodes.Node, dr *drain, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return d.cluster.Drain(ctx, node, func(left []nodes.Pod) {
		d.mu.Lock()
		defer d.mu.Unlock()
		dr.state.Refused = nil
		if i := slices.IndexFunc(left, func(p nodes.Pod) bool { return len(p.Budgets) > 0 || p.Reason != "" }); i >= 0 {
			dr.state.Refused = &left[i]
		}
	})
}

func (d *drains) running() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, dr := range d.byNode {
		if !dr.state.Ended {
			return true
		}
	}
	return false
}

// progressed reports whether a node has been emptied since the last call.
func (d *drains) progressed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	progress := d.progress
	d.progress = false
	return progress
}

func (d *drains) states() map[string]rollout.Drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	states := make(map[string]rollout.Drain, len(d.byNode))
	for id, dr := range d.byNode {
		states[id] = dr.state
	}
	return states
}

// ofSameNodes drops the states of drains whose Node is not in the View with the same UID. A machine that was recreated under
// its old name must not count as drained.
func (d *drains) ofSameNodes(states map[string]rollout.Drain, v rollout.View) map[string]rollout.Drain {
	maps.DeleteFunc(states, func(id string, _ rollout.Drain) bool { return v.Nodes[id].UID != d.byNode[id].uid })
	return states
}
