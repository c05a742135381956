package importer

import "slices"

// Refusal is settings that a group cannot hold, and why.
type Refusal[T any] struct {
	// Settings has one item, unless Sift has passed its limit.
	Settings []T
	Reason   error
}

// Sift offers settings to take, which keeps a batch or refuses it whole, and
// returns those that are left. Of two that clash, the earlier one is taken.
// Past limit refusals, settings that fail together are refused together.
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
	// One setting may need another that comes later.
	for before := 0; before != len(refused); {
		before = len(refused)
		for i := range refused {
			refused[i].Reason = take(refused[i].Settings)
		}
		refused = slices.DeleteFunc(refused, func(r Refusal[T]) bool { return r.Reason == nil })
	}
	return refused
}
