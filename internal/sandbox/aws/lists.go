package aws

import (
	"cmp"
	"maps"
	"slices"
)

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func sortedKeys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	return slices.Sorted(maps.Keys(m))
}

func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	return convert(sortedKeys(m), func(key K) V { return m[key] })
}

// sortedSet returns the distinct values in order.
func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// reordered returns the distinct values in descending order. A client is unlikely to have sent that order, so this exposes
// clients that rely on getting their own order back.
func reordered(values []string) []string {
	values = sortedSet(values)
	slices.Reverse(values)
	return values
}

func convert[From, To any](items []From, f func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}

func where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// selected reports whether value is in wanted. An empty list selects every value.
func selected(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}
