package account

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
)

const (
	// emptyLooks is how many listings in a row must lack a resource, since one may
	// not yet show what was just made.
	emptyLooks = 3
	// looksPerNote makes a note a minute, at the usual pace.
	looksPerNote = 12
)

// Sweep deletes all that the run holds, marked or not, and returns nil only
// once the cloud lists none of it. While that takes long, it notes why.
func (a *Account) Sweep(ctx context.Context, notes io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, a.LaunchFailureTimeout)
	defer cancel()
	var left []string
	var trouble error
	note := func(err error) {
		if err != nil && ctx.Err() == nil {
			trouble = err
		}
	}
	for look, empty := 1, 0; ctx.Err() == nil; look++ {
		// What a failed listing does show is deleted all the same: it costs money.
		held, err := a.vendor.holdings(ctx)
		if note(err); err == nil || len(held) > 0 {
			left = names(held)
		}
		if err != nil || len(held) > 0 {
			empty = 0
		} else if empty++; empty == emptyLooks {
			return nil
		}
		inUse := err != nil || slices.ContainsFunc(held, func(h holding) bool { return !h.template })
		for _, h := range held {
			// Clouds refuse to delete what is busy or already going, so an error only means "again".
			if h.remove != nil && (!h.template || !inUse) {
				note(h.remove())
			}
		}
		if look%looksPerNote == 0 && empty == 0 {
			line := fmt.Sprint("Still cleaning up ", left)
			if trouble != nil {
				line += "; last error: " + trouble.Error()
			}
			_, _ = fmt.Fprintln(notes, line) // a closed terminal must not stop it
		}
		a.pause(ctx)
	}
	return fmt.Errorf("the clean-up did not finish in %v; last seen: %v; last error: %w", a.LaunchFailureTimeout, left, cmp.Or(trouble, ctx.Err()))
}
