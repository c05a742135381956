// Package slicesx has the helpers that the standard slices package lacks. None
// of them changes the slice that it is given.
package slicesx

import (
	"cmp"
	"slices"
)

// Filter returns the items for which keep is true.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Count returns how many items match.
func Count[T any](items []T, match func(T) bool) (count int) {
	for _, item := range items {
		if match(item) {
			count++
		}
	}
	return count
}

// Map returns what convert makes of each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// First returns at most n items. A negative n gives none.
func First[T any](items []T, n int) []T { return items[:max(min(n, len(items)), 0)] }

// Within returns the items that are among the others, in their own order.
func Within[T comparable](items, others []T) []T {
	return Filter(items, func(item T) bool { return slices.Contains(others, item) })
}

// Without returns the items that are not among the others.
func Without[T comparable](items, others []T) []T {
	return Filter(items, func(item T) bool { return !slices.Contains(others, item) })
}

// GroupBy returns the items by key, each group in the items' order.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		key := keyOf(item)
		groups[key] = append(groups[key], item)
	}
	return groups
}

// SortedSet returns each value once, in order.
func SortedSet[T cmp.Ordered](values []T) []T {
	sorted := append([]T(nil), values...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// TrueFirst compares for a sort in which true comes before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
