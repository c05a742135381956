// Package fallback keeps a fleet's spot groups at their size. After each read of the fleet, it uses package drive to run the
// strategies of package spot on the groups that need them.
package fallback

import (
	"context"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/rollout/spot"
)

// Controller carries out spot fallback for one fleet. Its state only saves requests, so a new Controller can continue
// wherever another stopped.
type Controller struct {
	Driver *drive.Driver
	// NoDrain is as in spot.Return.
	NoDrain bool
	// Observe is called for every write and failure, from many goroutines. It may be nil.
	Observe func(Event)

	mu      sync.Mutex
	workers map[string]*groupWorker
}

// Action is what an Event reports.
type Action string

// The actions.
const (
	// Covered means that on-demand machines were requested. Withdrawn means that unfilled requests for them were cancelled.
	Covered   Action = "covered"
	Withdrawn Action = "withdrawn"
	Drained   Action = "drained"
	Removed   Action = "removed"
	// Unpinned spot machines are requested anew, in whichever zone has stock.
	Unpinned Action = "unpinned"
	// Replaced machines have an interruption notice, and spot ones are requested beside them.
	Replaced Action = "replaced"
	// Held machines stay on fallback though spot is back. Err says why.
	Held   Action = "held"
	Failed Action = "failed"
)

// Event is something that a Controller has done to a group, or has failed to.
type Event struct {
	Action Action
	Group  string
	// Unit and Machines are zero for Held and Failed.
	Unit     cloud.Resource
	Machines int
	// Why is set for Covered, and Err for Held and Failed.
	Why *cloud.Problem
	Err error
}

// Step starts the work that a read of the groups calls for, in all groups concurrently, and does not wait
// for it. The read may be old, because each write follows a fresh one. Failed work is tried again at a
// later Step. Drains go on between Steps until ctx ends.
func (c *Controller) Step(ctx context.Context, groups []spot.Group) {
	for _, g := range groups {
		c.workerOf(g.Spec.Name).step(ctx, g)
	}
}

// Refused reports whether requests for a group's on-demand machines have failed for more than a moment.
func (c *Controller) Refused(group string) bool {
	since := c.workerOf(group).uncoveredSince.Load()
	return since != nil && time.Since(*since) > c.Driver.Pace.Retry/6
}

// Pause keeps the controller from writing to a group until resume is called. It is for callers that make several writes, and
// whose intermediate states the controller must not act on.
func (c *Controller) Pause(ctx context.Context, group string) (resume func(), err error) {
	return c.workerOf(group).lock.acquire(ctx, 1)
}

// workerOf returns the group's worker, and creates it on first use. Workers are never removed, because a controller lasts
// only until the fleet file is read again.
func (c *Controller) workerOf(group string) *groupWorker {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.workers == nil {
		c.workers = map[string]*groupWorker{}
	}
	if c.workers[group] == nil {
		c.workers[group] = &groupWorker{driver: c.Driver, observe: c.Observe, noDrain: c.NoDrain, name: group, lock: newWriteLock()}
	}
	return c.workers[group]
}
