package check

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// value is a part of a resource as a plan gives it. data is the decoded JSON. pending is a tree of the same shape that is true
// wherever the value is unknown until apply.
//
// A missing attribute reads as null, because providers add and drop attributes between releases.
type value struct{ data, pending any }

// steps splits a path such as "scaling_config[0].desired_size".
func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

func (v value) at(path string) value {
	for _, step := range steps(path) {
		v = v.child(step)
	}
	return v
}

func (v value) child(step string) value {
	if v.unknown() {
		return v
	}
	data, _ := member(v.data, step)
	pending, _ := member(v.pending, step)
	return value{data, pending}
}

func member(container any, step string) (any, bool) {
	switch container := container.(type) {
	case map[string]any:
		found, ok := container[step]
		return found, ok
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(container) {
			return container[i], true
		}
	}
	return nil, false
}

func (v value) unknown() bool { return v.pending == true }
func (v value) exists() bool  { return v.data != nil || v.unknown() }
func (v value) isTrue() bool  { return v.data == true }

func (v value) text() string {
	text, _ := v.data.(string)
	return text
}

// count returns the value as a count. It also accepts a string such as "3", as Terraform does.
func (v value) count() count {
	if n, ok := v.data.(float64); ok && n >= 0 && n <= math.MaxInt32 {
		return exactly(int(n))
	}
	if n, err := strconv.ParseUint(v.text(), 10, 31); err == nil {
		return exactly(int(n))
	}
	return count{}
}

func (v value) items() []value {
	list, _ := v.data.([]any)
	items := make([]value, len(list))
	for i := range list {
		items[i] = v.child(strconv.Itoa(i))
	}
	return items
}

// texts returns the value as a list of strings. known is false if any part of it is unknown until apply.
func (v value) texts() (texts []string, known bool) {
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts, empty(v.pending)
}

// differs reports whether the plan changes a value. A value that is unknown until apply counts as changed.
func differs(before, after value) bool {
	return !empty(after.pending) || !alike(before.data, after.data)
}

// alike compares two JSON values. It treats null, zero and empty values as equal, as the providers do.
func alike(a, b any) bool {
	if empty(a) || empty(b) {
		return empty(a) && empty(b)
	}
	switch a := a.(type) {
	case []any:
		b, _ := b.([]any)
		return slices.EqualFunc(a, b, alike)
	case map[string]any:
		b, _ := b.(map[string]any)
		for key := range a {
			if !alike(a[key], b[key]) {
				return false
			}
		}
		for key := range b {
			if a[key] == nil && !empty(b[key]) {
				return false
			}
		}
		return true
	}
	return a == b
}

func empty(data any) bool {
	switch data := data.(type) {
	case []any:
		return !slices.ContainsFunc(data, func(item any) bool { return !empty(item) })
	case map[string]any:
		for _, item := range data {
			if !empty(item) {
				return false
			}
		}
		return true
	}
	return data == nil || data == false || data == "" || data == 0.0
}

// count is a number that a plan may be unable to tell.
type count struct {
	n     int
	known bool
}

func exactly(n int) count { return count{n, true} }

func (c count) isZero() bool           { return c.known && c.n == 0 }
func (c count) below(other count) bool { return c.known && other.known && c.n < other.n }
func (c count) plus(other count) count { return count{c.n + other.n, c.known && other.known} }

func (c count) times(other count) count {
	return count{c.n * other.n, c.known && other.known || c.isZero()}
}

// beyond returns by how much c exceeds other.
func (c count) beyond(other count) count {
	return count{max(c.n-other.n, 0), c.known && other.known}
}

func (c count) String() string {
	if !c.known {
		return "an unknown number"
	}
	return strconv.Itoa(c.n)
}
