package compute

import (
	"slices"
	"strings"
)

type keyed interface{ key() ref }

// table holds resources of one kind in the order of their paths, which keeps
// each project and scope together. The zero value is empty.
type table[T keyed] struct {
	paths []string
	rows  []T
}

func (t *table[T]) get(r ref) (row T, ok bool) {
	if i, found := slices.BinarySearch(t.paths, r.path()); found {
		return t.rows[i], true
	}
	return row, false
}

// find is get with Compute's 404.
func (t *table[T]) find(r ref) (T, error) {
	row, ok := t.get(r)
	if !ok {
		return row, notFound(r)
	}
	return row, nil
}

// checkFree checks the name of a resource that is to be inserted.
func (t *table[T]) checkFree(r ref) error {
	if _, taken := t.get(r); taken {
		return alreadyExists(r)
	}
	return checkName("resource.name", r.name)
}

func (t *table[T]) put(row T) {
	path := row.key().path()
	i, found := slices.BinarySearch(t.paths, path)
	if found {
		t.rows[i] = row
		return
	}
	t.paths, t.rows = slices.Insert(t.paths, i, path), slices.Insert(t.rows, i, row)
}

func (t *table[T]) remove(r ref) {
	if i, found := slices.BinarySearch(t.paths, r.path()); found {
		t.paths, t.rows = slices.Delete(t.paths, i, i+1), slices.Delete(t.rows, i, i+1)
	}
}

// all returns the table's own slice, which a put or remove invalidates.
func (t *table[T]) all() []T { return t.rows }

// under returns the rows whose paths start with prefix, skipping those that sort before from.
func (t *table[T]) under(prefix, from string) []T {
	start, _ := slices.BinarySearch(t.paths, max(prefix, from))
	length, _ := slices.BinarySearchFunc(t.paths[start:], prefix, func(path, prefix string) int {
		if strings.HasPrefix(path, prefix) {
			return -1
		}
		return 1
	})
	return t.rows[start : start+length]
}
