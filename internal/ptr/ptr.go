// Package ptr reads through pointers that may be nil.
package ptr

// Deref returns what p points to, or the zero value if p is nil.
func Deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// NonZero returns a pointer to the value, or nil for the zero value.
func NonZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
