// Package ptr reads through pointers that may be nil.
package ptr

// Deref returns what p points to, or the zero value if p is nil.
func Deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
