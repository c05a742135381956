package google

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
)

// fewReads is how many single reads of one kind of resource may be in flight. Further reads are batched.
const fewReads = 2

// Batches combines concurrent reads of single resources into one filtered list.
// The list is sent only after every read in it was asked for, so its answers are as fresh as those of single reads.
type Batches[T any] struct {
	mu     sync.Mutex
	single int
	// gathering holds, by scope, the batch that has yet to be sent.
	gathering map[string]*batch[T]
	// denied means that the caller may get these resources, but not list them.
	denied bool
}

type batch[T any] struct {
	names []string
	done  chan struct{}
	found map[string]*T
	err   error
}

// Lister lists the resources of one scope that match a filter, and returns them keyed by name.
type Lister[T any] func(ctx context.Context, filter string) (map[string]*T, error)

// Get reads one resource, either with alone or as part of a list. It returns nil for a resource that the list lacks.
// If the list fails, each read falls back to alone and reports its own error. b may be nil.
func (b *Batches[T]) Get(ctx context.Context, pace cloud.Pace, scope, name string, alone func() (*T, error), list Lister[T]) (*T, error) {
	if b == nil {
		return alone()
	}
	b.mu.Lock()
	next := b.gathering[scope]
	if b.denied || b.single < fewReads && next == nil {
		b.single++
		b.mu.Unlock()
		defer b.change(func() { b.single-- })
		return alone()
	}
	if next == nil || len(next.names) == namesPerFilter {
		next = b.open(ctx, pace, scope, list)
	}
	next.names = append(next.names, name)
	b.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-next.done:
	}
	if next.err != nil {
		return alone()
	}
	return next.found[name], nil
}

func (b *Batches[T]) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// open starts a batch, which gathers names for a moment and then sends its list. The caller holds b.mu.
func (b *Batches[T]) open(ctx context.Context, pace cloud.Pace, scope string, list Lister[T]) *batch[T] {
	next := &batch[T]{done: make(chan struct{})}
	if b.gathering == nil {
		b.gathering = map[string]*batch[T]{}
	}
	b.gathering[scope] = next
	crash.Go(func() {
		defer close(next.done)
		time.Sleep(pace.FreshFor / 40)
		b.change(func() {
			if b.gathering[scope] == next {
				delete(b.gathering, scope)
			}
		})
		// Compute's names contain no character that is special in a regular expression.
		filter, what := `name eq "(`+strings.Join(next.names, "|")+`)"`, "list some of "+scope
		next.found, next.err = cloud.Once(ctx, what, func(ctx context.Context) (map[string]*T, error) {
			found, err := list(ctx, filter)
			return found, Wrap(what, err)
		})
		b.change(func() { b.denied = b.denied || cloud.KindOf(next.err) == cloud.Denied })
	})
	return next
}

// Paged is a list call of the Go client.
type Paged[Page any] interface {
	Pages(context.Context, func(*Page) error) error
}

// ByName reads every page of a list and returns the items keyed by name. items returns the items of one page.
func ByName[Page, T any](ctx context.Context, call Paged[Page], items func(*Page) []*T, nameOf func(*T) string) (map[string]*T, error) {
	found := map[string]*T{}
	return found, call.Pages(ctx, func(page *Page) error {
		for _, item := range items(page) {
			found[nameOf(item)] = item
		}
		return nil
	})
}
