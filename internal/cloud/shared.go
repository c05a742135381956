package cloud

import (
	"context"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// SharedReads lets the fleets of one command share the answers to identical requests, as long as nothing has been written.
// Without it, each fleet would list its whole region. The zero value is ready to use.
type SharedReads struct {
	answers sync.Map
}

// sharer is one fleet's part in SharedReads.
type sharer struct {
	*SharedReads
	// place is the fleet's project, region and role. Only fleets with the same place share answers.
	place string
	// asked holds the requests that this fleet has already made.
	asked sync.Map
}

type sharerKey struct{}

// For returns the context for one fleet's reads. It must not be used once anything has been written.
func (s *SharedReads) For(ctx context.Context, f *fleet.Fleet) context.Context {
	place := []string{ptr.Deref(f.GCE).Project, ptr.Deref(f.GKE).Project, f.Region(), f.Access().AssumeRole}
	return context.WithValue(ctx, sharerKey{}, &sharer{SharedReads: s, place: strings.Join(place, " ")})
}

// IsShared reports whether the context comes from SharedReads.For.
func IsShared(ctx context.Context) bool { return ctx.Value(sharerKey{}) != nil }

// Share acts as ShareAlways the first time that a fleet makes a request.
// A fleet that repeats a request wants a newer answer, so Share then asks the cloud.
func Share[T any](ctx context.Context, request string, ask func() (T, error)) (T, error) {
	if s, isShared := ctx.Value(sharerKey{}).(*sharer); isShared {
		if _, again := s.asked.LoadOrStore(request, true); again {
			return ask()
		}
	}
	return ShareAlways(ctx, request, ask)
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

// IsAnothers reports whether this fleet can safely ignore a resource. That is so if another fleet has marked it, this
// fleet does not adopt it, and its name cannot collide with one that this fleet generates.
func (o Owner) IsAnothers(r Resource, markedBy string) bool {
	const keptOfALongName = 30
	return markedBy != "" && markedBy != o.fleet && !strings.HasPrefix(r.Name, o.fleet[:min(len(o.fleet), keptOfALongName)]) && !o.Adopts(r)
}
