package sim

import "context"

// Trouble holds the injected faults that a service applies itself, while it serves a request.
type Trouble struct {
	// Unreachable are the scopes, such as "zones/us-west1-b", that an
	// aggregated list leaves out.
	Unreachable []string
	// FailOperation makes a write change nothing and end its operation in error.
	FailOperation bool
}

type troubleKey struct{}

// WithTrouble attaches trouble to a request's context.
func WithTrouble(ctx context.Context, t Trouble) context.Context {
	return context.WithValue(ctx, troubleKey{}, t)
}

// TroubleIn returns what WithTrouble attached, or no trouble.
func TroubleIn(ctx context.Context) Trouble {
	t, _ := ctx.Value(troubleKey{}).(Trouble)
	return t
}
