package importer

import "slices"

// Refusal holds settings that a group cannot take, and the reason.
type Refusal[T any] struct {
	// Settings has one item, unless Sift has passed its limit.
	Settings []T
	Reason   error
}

// Sift finds the settings that take accepts, and returns the others. take must accept or refuse a batch as a
// whole, and Sift bisects each refused batch. If two settings conflict, the earlier one wins. After limit
// refusals, Sift stops bisecting and refuses whole batches.
func Sift[T any](settings []T, limit int, take func([]T) error) []Refusal[T] {
	var refused []Refusal[T]
	var offer func(batch []T)
	offer = func(batch []T) {
		switch err := take(batch); {
		case err == nil, len(batch) == 0:
		case len(batch) == 1 || len(refused) >= limit:
			refused = append(refused, Refusal[T]{batch, err})
		default:
			offer(batch[:len(batch)/2])
			offer(batch[len(batch)/2:])
		}
	}
	offer(settings)
	// A setting may depend on a later one, so retry the refused settings until no more are accepted.
	for before := 0; before != len(refused); {
		before = len(refused)
		for i := range refused {
			refused[i].Reason = take(refused[i].Settings)
		}
		refused = slices.DeleteFunc(refused, func(r Refusal[T]) bool { return r.Reason == nil })
	}
	return refused
}
