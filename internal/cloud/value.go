package cloud

// Value returns what p points to, or the zero value, since replies leave empty parts out.
func Value[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// Those returns the items to keep, and leaves the slice as it is.
func Those[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
