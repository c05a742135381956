package cloud

import (
	"context"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// SharedReads lets the fleets of one command share the answers to identical requests.
// Without it, each fleet would list its whole region. The zero value is ready to use.
type SharedReads struct {
	// answers serves the contexts from For, and queues those from WhileWriting. Both are keyed by place and request.
	answers, queues sync.Map
}

// sharer is one fleet's part in SharedReads.
type sharer struct {
	*SharedReads
	// place is the fleet's project, region and role. Only fleets with the same place share answers.
	place string
	// asked holds the requests that this fleet has already made.
	asked sync.Map
	// wantsFresh rules out an answer to a request that was sent before this fleet asked.
	wantsFresh bool
}

type sharerKey struct{}

// For returns the context for one fleet's reads. It must not be used once anything has been written.
func (s *SharedReads) For(ctx context.Context, f *fleet.Fleet) context.Context {
	return context.WithValue(ctx, sharerKey{}, &sharer{SharedReads: s, place: placeOf(f)})
}

// WhileWriting is For for a command that has begun to write. Only fleets that ask at about the same time share an answer, and
// it is as fresh as the answer to a request of their own.
func (s *SharedReads) WhileWriting(ctx context.Context, f *fleet.Fleet) context.Context {
	return context.WithValue(ctx, sharerKey{}, &sharer{SharedReads: s, place: placeOf(f), wantsFresh: true})
}

func placeOf(f *fleet.Fleet) string {
	return strings.Join([]string{ptr.Deref(f.GCE).Project, ptr.Deref(f.GKE).Project, f.Region(), f.Access().AssumeRole}, " ")
}

// IsShared reports whether the context comes from SharedReads.
func IsShared(ctx context.Context) bool { return ctx.Value(sharerKey{}) != nil }

// Share acts as ShareAlways the first time that a fleet makes a request.
// A fleet that repeats a request wants a newer answer, so Share then asks the cloud.
func Share[T any](ctx context.Context, request string, ask func() (T, error)) (T, error) {
	if s, isShared := ctx.Value(sharerKey{}).(*sharer); isShared {
		if s.wantsFresh {
			stored, _ := s.queues.LoadOrStore(s.place+" "+request, &queue[T]{turn: make(chan struct{}, 1)})
			return stored.(*queue[T]).join(ctx, ask)
		}
		if _, again := s.asked.LoadOrStore(request, true); again {
			return ask()
		}
	}
	return ShareAlways(ctx, request, ask)
}

// ShareAhead calls read, whose requests the fleet is to make again later. It then gets the answers that read got, not newer ones.
// ShareAhead does nothing if the context stores no answers.
func ShareAhead(ctx context.Context, read func(context.Context)) {
	if s, isShared := ctx.Value(sharerKey{}).(*sharer); isShared && !s.wantsFresh {
		read(context.WithValue(ctx, sharerKey{}, &sharer{SharedReads: s.SharedReads, place: s.place}))
	}
}

// ShareAlways returns the answer that any fleet has already had to the request, and otherwise calls ask.
// The caller must not change the answer.
func ShareAlways[T any](ctx context.Context, request string, ask func() (T, error)) (T, error) {
	s, isShared := ctx.Value(sharerKey{}).(*sharer)
	if !isShared {
		return ask()
	}
	own := new(sync.OnceValues(ask))
	stored, _ := s.answers.LoadOrStore(s.place+" "+request, own)
	first := stored.(*func() (T, error))
	answer, err := (*first)()
	if err != nil && first != own {
		return ask() // the error may concern only the other fleet, such as its context ending
	}
	return answer, err
}

// queue sends one request at a time. All callers that arrive while it is in flight share the next one.
type queue[T any] struct {
	// turn is full while a request is in flight.
	turn chan struct{}
	mu   sync.Mutex
	// next is the request that has yet to be sent, or nil.
	next *sharedAnswer[T]
}

type sharedAnswer[T any] struct {
	done    chan struct{}
	value   T
	isValid bool
}

func (q *queue[T]) join(ctx context.Context, ask func() (T, error)) (T, error) {
	q.mu.Lock()
	isFirst := q.next == nil
	if isFirst {
		q.next = &sharedAnswer[T]{done: make(chan struct{})}
	}
	answer := q.next
	q.mu.Unlock()
	if isFirst {
		return q.send(ctx, answer, ask)
	}
	select {
	case <-ctx.Done():
	case <-answer.done:
		if answer.isValid {
			return answer.value, nil
		}
	}
	return ask() // each caller reports its own error
}

func (q *queue[T]) send(ctx context.Context, answer *sharedAnswer[T], ask func() (T, error)) (T, error) {
	defer close(answer.done)
	select {
	case <-ctx.Done():
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	}
	q.mu.Lock()
	q.next = nil
	q.mu.Unlock()
	value, err := ask()
	answer.value, answer.isValid = value, err == nil
	return value, err
}

// IsAnothers reports whether this fleet can safely ignore a resource. That is so if another fleet has marked it, this
// fleet does not adopt it, and its name cannot collide with one that this fleet generates.
func (o Owner) IsAnothers(r Resource, markedBy string) bool {
	const keptOfALongName = 30
	return markedBy != "" && markedBy != o.fleet && !strings.HasPrefix(r.Name, o.fleet[:min(len(o.fleet), keptOfALongName)]) && !o.Adopts(r)
}
