package google

import (
	"context"

	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud"
)

// Call is a request of the Go client that is ready to send.
type Call[T any] interface {
	Do(...googleapi.CallOption) (T, error)
}

// Request is a Call of type R that lacks only its context.
type Request[R, T any] interface {
	Call[T]
	Context(context.Context) R
}

// Sender returns a request in the form that Read, Find, Send and Mutate take.
func Sender[T any, R Request[R, T]](request R) func(context.Context) Call[T] {
	return func(ctx context.Context) Call[T] { return request.Context(ctx) }
}

// InScope is Sender for a resource that has both a zonal and a regional API. It picks the zonal request if at has a zone.
func InScope[T any, Z Request[Z, T], R Request[R, T]](at cloud.Resource, zonal Z, regional R) func(context.Context) Call[T] {
	if at.Zone != "" {
		return Sender(zonal)
	}
	return Sender(regional)
}

// Read sends a request that changes nothing, and retries after transient errors.
func Read[T any](ctx context.Context, pace cloud.Pace, what string, call func(context.Context) Call[T]) (T, error) {
	return cloud.Ask(ctx, pace, what, classified(what, call))
}

// Find reads one resource, and returns nil if it does not exist.
func Find[T any](ctx context.Context, pace cloud.Pace, what string, call func(context.Context) Call[*T]) (*T, error) {
	found, err := Read(ctx, pace, "get "+what, call)
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	}
	return found, err
}

// Send sends a request once.
func Send[T any](ctx context.Context, what string, call func(context.Context) Call[T]) (T, error) {
	if err := cloud.CheckFresh(ctx, what); err != nil {
		var none T
		return none, err
	}
	return cloud.Once(ctx, what, classified(what, call))
}

// classified returns a function that sends the request and classifies its error.
func classified[T any](what string, call func(context.Context) Call[T]) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		result, err := call(ctx).Do()
		return result, Wrap(what, err)
	}
}
