package eksctl

import (
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/suggest"
)

// fields reads values from a map by dotted path. It records the paths that were read, so that rest can list the others.
type fields struct {
	at     fleet.Source
	report *fleet.Report
	// read is true for a path that has been read, and false for a parent of such a path.
	read map[string]bool
}

func newFields(at fleet.Source, what string, r *fleet.Report) *fields {
	if !at.IsMap() && at.Has() {
		r.Errorf(at, "%s must be a map", what)
	}
	return &fields{at: at, report: r, read: map[string]bool{}}
}

func (f *fields) has(path string) bool { return f.at.Has(strings.Split(path, ".")...) }

func (f *fields) get(path string) (fleet.Source, bool) {
	steps := strings.Split(path, ".")
	for i := 1; i < len(steps); i++ {
		parent := strings.Join(steps[:i], ".")
		if _, seen := f.read[parent]; !seen {
			f.read[parent] = false
		}
	}
	f.read[path] = true
	return f.at.At(steps...), f.at.Has(steps...)
}

func (f *fields) want(ok bool, at fleet.Source, path, form string) {
	if !ok {
		f.report.Errorf(at, "%s must be %s", path, form)
	}
}

func (f *fields) scalar(at fleet.Source, path string) string {
	f.want(!at.IsMap() && !at.IsList(), at, path, "text")
	return at.Text()
}

func (f *fields) text(path string) string {
	if at, given := f.get(path); given {
		return f.scalar(at, path)
	}
	return ""
}

func (f *fields) flag(path string) *bool {
	at, given := f.get(path)
	if !given {
		return nil
	}
	value, ok := at.Bool()
	f.want(ok, at, path, "true or false")
	return &value
}

func (f *fields) is(path string, want bool) bool {
	value := f.flag(path)
	return value != nil && *value == want
}

func (f *fields) count(path string) *int {
	at, given := f.get(path)
	if !given {
		return nil
	}
	value, ok := at.Int(32)
	f.want(ok && value >= 0, at, path, "a whole number, 0 or more")
	return new(int(value))
}

func (f *fields) countOr(path string, fallback int) int {
	if value := f.count(path); value != nil {
		return *value
	}
	return fallback
}

func (f *fields) number(path string) float64 {
	at, given := f.get(path)
	if !given {
		return 0
	}
	value, err := strconv.ParseFloat(at.Text(), 64)
	f.want(err == nil, at, path, "a number")
	return value
}

func (f *fields) items(path string) []fleet.Source {
	at, given := f.get(path)
	if !given {
		return nil
	}
	f.want(at.IsList(), at, path, "a list")
	return at.Items()
}

func (f *fields) texts(path string) []string {
	var texts []string
	for _, item := range f.items(path) {
		texts = append(texts, f.scalar(item, "an item of "+path))
	}
	return texts
}

func (f *fields) labels(path string) fleet.Labels {
	labels := fleet.Labels{}
	if at, given := f.get(path); given {
		f.want(at.IsMap(), at, path, "a map")
		for key, value := range at.Entries() {
			labels[key] = f.scalar(value, "a value of "+path)
		}
	}
	return labels
}

// rest returns the paths that have a value and have not been read, in file order.
func (f *fields) rest() []string { return f.restOf(f.at, "") }

func (f *fields) restOf(at fleet.Source, prefix string) []string {
	var paths []string
	for key, value := range at.Entries() {
		switch read, onTheWay := f.read[prefix+key]; {
		case strings.Contains(key, "."):
			paths = append(paths, prefix+suggest.Clip(key))
		case read || !value.Has():
		case onTheWay && value.IsMap():
			paths = append(paths, f.restOf(value, prefix+key+".")...)
		default:
			paths = append(paths, prefix+suggest.Clip(key))
		}
	}
	return paths
}
