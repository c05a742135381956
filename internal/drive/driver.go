// Package drive is the only loop that changes machines. It reads, asks a strategy of
// package rollout, checks the answer against what was approved, sends it, and reads
// again. No write follows a wait, a drain or a retry without a new read between them.
package drive

import (
	"context"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
)

const (
	// mostReads bounds the units that are read at once.
	mostReads = 40
	// mostWrites bounds how many of one Decision's actions, or of its node marks, are in flight at once.
	mostWrites = 20
)

// Driver holds what the tasks on one fleet share.
type Driver struct {
	Provider cloud.Provider
	// Cluster is nil without access to one.
	Cluster nodes.Cluster
	Owner   cloud.Owner
	Pace    cloud.Pace
	// ExtraLoss is how many machines may be lost beyond what is approved.
	ExtraLoss *LossBudget
	// ReadSizes, if set, is a cheaper Provider.Refresh that may leave out the machines' health.
	ReadSizes func(context.Context, cloud.Resource) (*cloud.Unit, error)
	// Share, if set, returns the context for a list of all units, which other fleets may then share.
	Share func(context.Context) context.Context
	// Decide, if set, stands in for rollout.Decide. Tests plant bugs through it.
	Decide func(rollout.Strategy, rollout.View, *rollout.Memory) rollout.Decision

	once         sync.Once
	reads, slots *semaphore.Weighted
	listing      listing
	// progressAt is when any task last made progress. If the cloud is busy with one task's operation, other tasks that queue
	// behind it do not time out while some task is making progress.
	progressAt atomic.Pointer[time.Time]
}

// Timeout bounds each wait and each drain, not the whole of a task.
type Timeout struct {
	Limit time.Duration
	// Explicit means that the user has set the limit. The driver then waits for all of it, even while launches fail.
	Explicit bool
}

// Hooks report what a task does. Each may be nil, and may be called from any goroutine.
type Hooks struct {
	Read    func(rollout.Reads, rollout.View)
	Status  func(rollout.Status, *rollout.Wait)
	Sending func(rollout.Action)
	// Sent is called for an action that has worked.
	Sent    func(rollout.Action)
	Drained func(rollout.Eviction)
	// Lock is held while actions are sent. It fails as Stale if another holder has written since the read began.
	Lock func(ctx context.Context, readAt time.Time) (unlock func(), err error)
}

// NewTask returns a task that does nothing but what is approved.
func (d *Driver) NewTask(approval plan.Approval, timeout Timeout, hooks Hooks) *Task {
	d.once.Do(func() {
		d.reads, d.slots = semaphore.NewWeighted(mostReads), semaphore.NewWeighted(rollout.Slots)
	})
	wake := make(chan struct{}, 1)
	return &Task{
		driver: d, timeout: timeout, hooks: hooks, wake: wake, freshFor: d.Pace.FreshFor,
		gate:   gate{approval: approval, budget: d.ExtraLoss},
		sender: sender{provider: d.Provider, cluster: d.Cluster, hooks: hooks, limit: max(timeout.Limit, d.Pace.Retry), wake: wake},
		drains: drains{cluster: d.Cluster, limit: timeout.Limit, onDrained: hooks.Drained, wake: wake},
	}
}

func (d *Driver) readAll(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	if d.Share != nil {
		ctx = d.Share(ctx)
	}
	return d.Provider.Read(ctx, purpose)
}

// notify ends a task's pause.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// labelled adds a pprof label that names the unit which the requests under ctx are for. Tasks send similar requests
// concurrently, and a replay of a run needs the label to tell them apart.
func labelled(ctx context.Context, key string, unit cloud.Resource) context.Context {
	return pprof.WithLabels(ctx, pprof.Labels(key, unit.Name))
}
