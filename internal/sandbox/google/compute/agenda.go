package compute

import (
	"container/heap"
	"time"
)

// agenda is the queue of future events, in time order. It is not saved: each resource stores its own due times, and Load
// rebuilds the queue from them.
type agenda struct {
	events eventHeap
	added  uint64
}

type event struct {
	at    time.Time
	order uint64 // events of one instant run in the order they were added
	run   func()
}

func (a *agenda) add(at time.Time, run func()) {
	a.added++
	heap.Push(&a.events, event{at: at, order: a.added, run: run})
}

func (a *agenda) popDue(now time.Time) (event, bool) {
	if len(a.events) == 0 || a.events[0].at.After(now) {
		return event{}, false
	}
	return heap.Pop(&a.events).(event), true
}

type eventHeap []event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(event)) }

func (h eventHeap) Less(i, j int) bool {
	if h[i].at.Equal(h[j].at) {
		return h[i].order < h[j].order
	}
	return h[i].at.Before(h[j].at)
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = event{}
	*h = (*h)[:last]
	return e
}
