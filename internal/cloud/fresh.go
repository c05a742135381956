package cloud

import (
	"context"
	"errors"
	"time"
)

type freshUntilKey struct{}

// FreshUntil sets the time until which the read that a write is based on may be trusted.
// One adapter call can send several writes, and CheckFresh refuses each as Stale after that time. The zero time sets no limit.
func FreshUntil(ctx context.Context, limit time.Time) context.Context {
	return context.WithValue(ctx, freshUntilKey{}, limit)
}

// CheckFresh returns a Stale error if the context's FreshUntil time has passed. Adapters call it just before they send a write.
func CheckFresh(ctx context.Context, call string) error {
	limit, _ := ctx.Value(freshUntilKey{}).(time.Time)
	if limit.IsZero() || !time.Now().After(limit) {
		return nil
	}
	return &Error{Kind: Stale, Call: call, Cause: errors.New("the read that allowed it is too old")}
}
