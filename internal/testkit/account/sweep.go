package account

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
)

const (
	// emptyLooks is how many consecutive listings must lack a resource before it counts as absent. A single listing can
	// miss a resource that was just created.
	emptyLooks = 3
	// looksPerNote is how many listings pass between progress notes: about a minute at the usual poll interval.
	looksPerNote = 12
)

// Sweep deletes all of the run's resources, whether or not they have drover's mark. It returns nil only once the cloud
// lists none. While it waits, it writes the remaining resources and the last error to notes.
func (a *Account) Sweep(ctx context.Context, notes io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var left []string
	var trouble error
	note := func(err error) {
		if err != nil && ctx.Err() == nil {
			trouble = err
		}
	}
	for look, empty := 1, 0; ctx.Err() == nil; look++ {
		// Even if the listing fails, delete what it did return, since those resources cost money.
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
			// Clouds refuse to delete a resource that is busy or already being deleted, so an error only means a retry in
			// the next round.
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
	return fmt.Errorf("the clean-up did not finish in %v; last seen: %v; last error: %w", a.Timeout, left, cmp.Or(trouble, ctx.Err()))
}
