package cloud

import (
	"context"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// SharedReads lets the fleets of one command share the answers to like requests, while nothing is written.
// Without it each fleet would list its whole region. The zero value is ready to use.
type SharedReads struct {
	answers sync.Map
}

// sharer is one fleet's part in SharedReads.
type sharer struct {
	*SharedReads
	// place tells apart the fleets whose like requests have different answers.
	place string
	// asked holds what this fleet has asked already.
	asked sync.Map
}

type sharerKey struct{}

// For returns the context for one fleet's reads. It must not be used once anything has been written.
func (s *SharedReads) For(ctx context.Context, f *fleet.Fleet) context.Context {
	place := []string{ptr.Deref(f.GCE).Project, ptr.Deref(f.GKE).Project, f.Region(), f.Access().AssumeRole}
	return context.WithValue(ctx, sharerKey{}, &sharer{SharedReads: s, place: strings.Join(place, " ")})
}

// IsShared reports whether a read is one of several fleets'.
func IsShared(ctx context.Context) bool { return ctx.Value(sharerKey{}) != nil }

// Share is ShareAlways the first time that a fleet asks. When it asks again it wants a newer answer.
func Share[T any](ctx context.Context, request string, ask func() (T, error)) (T, error) {
	if s, isShared := ctx.Value(sharerKey{}).(*sharer); isShared {
		if _, again := s.asked.LoadOrStore(request, true); again {
			return ask()
		}
	}
	return ShareAlways(ctx, request, ask)
}

// ShareAlways returns the answer that another fleet has had to the request, or else asks. The caller must not change the answer.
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
		return ask() // the failure may be the other fleet's own, such as the end of its context
	}
	return answer, err
}

// IsAnothers reports whether a resource is plainly another fleet's affair: that fleet has marked it, and this one neither adopts it nor could want its name.
func (o Owner) IsAnothers(r Resource, markedBy string) bool {
	const keptOfALongName = 30
	return markedBy != "" && markedBy != o.fleet && !strings.HasPrefix(r.Name, o.fleet[:min(len(o.fleet), keptOfALongName)]) && !o.Adopts(r)
}
