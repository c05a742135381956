package cloud

import (
	"context"
	"errors"
	"time"
)

type freshUntilKey struct{}

// FreshUntil says until when the read behind a write may be trusted. An adapter
// call can take several requests, and each write among them is refused as Stale
// once that time has passed. The zero time sets no limit.
func FreshUntil(ctx context.Context, limit time.Time) context.Context {
	return context.WithValue(ctx, freshUntilKey{}, limit)
}

// CheckFresh is called just before a write is sent.
func CheckFresh(ctx context.Context, call string) error {
	limit, _ := ctx.Value(freshUntilKey{}).(time.Time)
	if limit.IsZero() || !time.Now().After(limit) {
		return nil
	}
	return &Error{Kind: Stale, Call: call, Cause: errors.New("the read that allowed it is too old")}
}
