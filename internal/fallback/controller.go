package fallback

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/slicesx"
)

// Controller carries out spot fallback for one fleet. What it remembers only
// spares requests: a new one takes up the work wherever another left it.
type Controller struct {
	Provider cloud.Provider
	// Cluster is nil without access to one.
	Cluster nodes.Cluster
	// Glance, if set, is a leaner Provider.Refresh, which need not tell of health.
	Glance func(context.Context, cloud.Resource) (*cloud.Unit, error)
	Pace   cloud.Pace
	// Observe hears of every write and failure, from many goroutines. It may be nil.
	Observe func(Event)

	mu      sync.Mutex
	tenders map[string]*tender
}

// Action is what an Event reports.
type Action string

// The actions.
const (
	// Covered places are requested on demand, and Withdrawn ones given up unfilled.
	Covered   Action = "covered"
	Withdrawn Action = "withdrawn"
	Drained   Action = "drained"
	Removed   Action = "removed"
	// Unpinned spot machines are requested anew, in whichever zone has stock.
	Unpinned Action = "unpinned"
	Failed   Action = "failed"
)

// Event is something that a Controller has done to a group, or has failed to.
type Event struct {
	Action Action
	Group  string
	// Unit and Machines are zero for Failed.
	Unit     cloud.Resource
	Machines int
	// Why is set for Covered, and Err for Failed.
	Why *cloud.Problem
	Err error
}

// tender works on one group. Covering and returning go on side by side, so
// that no slow drain or cluster holds up a machine that is needed.
type tender struct {
	*Controller
	name string

	covering, returning atomic.Bool
	// uncovered is since when each try to cover has failed, or nil.
	uncovered atomic.Pointer[time.Time]
	// writing is held from a fresh read to the write that follows from it.
	writing *semaphore.Weighted
	// ordered holds the sizes that the cloud has confirmed and no read has shown yet.
	ordered map[cloud.Resource]order

	homecoming
}

type order struct {
	size int
	at   time.Time
}

// Step starts what a read calls for, in all groups side by side, and does not
// wait for it. The read may be old: each write follows a fresh one. What fails
// is tried again at a later Step. Drains go on between Steps until ctx ends.
func (c *Controller) Step(ctx context.Context, groups []Group) {
	for _, g := range groups {
		t := c.tenderOf(g.Spec.Name)
		if len(g.Cover(time.Now())) > 0 {
			t.start(ctx, &t.covering, func() error { return t.noteCover(t.cover(ctx, g)) })
		} else {
			t.uncovered.Store(nil)
		}
		t.start(ctx, &t.returning, func() error { return t.bringBack(ctx, g) })
	}
}

func (t *tender) noteCover(err error) error {
	if err == nil {
		t.uncovered.Store(nil)
	} else {
		t.uncovered.CompareAndSwap(nil, new(time.Now()))
	}
	return err
}

// Refused reports whether requests for a group's on-demand machines have failed for more than a moment.
func (c *Controller) Refused(group string) bool {
	since := c.tenderOf(group).uncovered.Load()
	return since != nil && time.Since(*since) > c.Pace.Retry/6
}

// Hold keeps the controller from writing to a group until release is called, for
// callers whose own writes pass through a state that is not to be acted on.
func (c *Controller) Hold(ctx context.Context, group string) (release func(), err error) {
	return c.tenderOf(group).hold(ctx, 1)
}

// alone is the weight that leaves no room for another holder.
const alone = 1 << 30

func (t *tender) hold(ctx context.Context, weight int64) (release func(), err error) {
	return func() { t.writing.Release(weight) }, t.writing.Acquire(ctx, weight)
}

func (c *Controller) tenderOf(group string) *tender {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tenders == nil {
		c.tenders = map[string]*tender{}
	}
	if c.tenders[group] == nil {
		c.tenders[group] = &tender{Controller: c, name: group, writing: semaphore.NewWeighted(alone), ordered: map[cloud.Resource]order{}}
	}
	return c.tenders[group]
}

// start runs a job unless the last of its kind is still at work.
func (t *tender) start(ctx context.Context, busy *atomic.Bool, job func() error) {
	if !busy.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer busy.Store(false)
		if err := job(); err != nil && ctx.Err() == nil {
			t.emit(Event{Action: Failed, Err: err})
		}
	}()
}

func (t *tender) emit(event Event) {
	if event.Group = t.name; t.Observe != nil {
		t.Observe(event)
	}
}

func (t *tender) cover(ctx context.Context, g Group) error {
	release, err := t.hold(ctx, alone)
	if err != nil {
		return err
	}
	defer release()
	read := t.Glance
	if read == nil {
		read = t.Provider.Refresh
	}
	if g, err = g.reread(ctx, read); err != nil {
		return err
	}
	for i, u := range g.Units {
		// A read may trail a write, and the allowance would then be spent twice.
		if last := t.ordered[u.Resource]; u.Target < last.size && time.Since(last.at) < t.Pace.Retry/10 {
			raised := *u
			raised.Target, g.Units[i] = last.size, &raised
		} else {
			delete(t.ordered, u.Resource)
		}
	}
	resizes := g.Cover(time.Now())
	errs := each(resizes, func(r Resize) error { return t.resize(ctx, r.Twin, r.To) })
	for i, r := range resizes {
		switch delete(t.ordered, r.Twin.Resource); {
		case errs[i] != nil:
		case r.To > r.Twin.Target:
			t.ordered[r.Twin.Resource] = order{r.To, time.Now()}
			t.emit(Event{Action: Covered, Unit: r.Twin.Resource, Machines: r.To - r.Twin.Target, Why: r.Why})
		default:
			t.emit(Event{Action: Withdrawn, Unit: r.Twin.Resource, Machines: r.Twin.Target - r.To})
		}
	}
	return errors.Join(errs...)
}

// resize gives a unit a higher target, or a lower one at the cost of unfilled places
// alone. Those go by name where they have one, so that the cloud picks no others.
func (t *tender) resize(ctx context.Context, u *cloud.Unit, size int) error {
	if failed := first(slicesx.Filter(u.Members, isFailed), u.Target-size); len(failed) > 0 {
		return t.Provider.Remove(ctx, cloud.Order{Have: u, Machines: failed, Token: uuid.NewString()})
	}
	return t.Provider.Write(ctx, cloud.Job{Edit: cloud.Edit{Action: cloud.Resize, Resource: u.Resource}, Have: u, Size: size, Token: uuid.NewString()})
}

// reread returns the group's units as they are now, with their members.
func (g Group) reread(ctx context.Context, read func(context.Context, cloud.Resource) (*cloud.Unit, error)) (Group, error) {
	fresh := make([]*cloud.Unit, len(g.Units))
	errs := each(g.Units, func(u *cloud.Unit) (err error) {
		fresh[slices.Index(g.Units, u)], err = read(ctx, u.Resource)
		return err
	})
	for i, u := range fresh {
		if u != nil && (u.Deleting || u.Mark != g.Units[i].Mark) {
			fresh[i] = nil
		}
	}
	return Group{Spec: g.Spec, Units: slicesx.Filter(fresh, func(u *cloud.Unit) bool { return u != nil })}, errors.Join(errs...)
}

// each runs do on all items at once, and returns their errors in order.
func each[T any](items []T, do func(T) error) []error {
	errs := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { errs[i] = do(item) })
	}
	wg.Wait()
	return errs
}
