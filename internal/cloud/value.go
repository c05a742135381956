package cloud

// Value returns what p points to, or the zero value, since replies leave empty parts out.
func Value[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
