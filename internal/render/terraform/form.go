package terraform

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// A form maps an object of a cloud's API to a block of the Terraform provider.
//
// Each name in a form is written as PATH or PATH=NAME. PATH is a dotted path in the API's object. NAME is the provider's name,
// which defaults to the last step of PATH in snake case.
type form struct {
	// block is the object or list of objects that the form is for. With an empty
	// path, as in "=name", the block takes its fields from the enclosing object.
	block string
	// attributes are separated by spaces. A leading # marks a number that the API carries as text.
	attributes string
	// implied lists the fields that are dropped, because the provider or the server fills them in.
	implied string
	// otherwise holds values for attributes that the object leaves unset. They are needed where the provider requires the
	// attribute, or has a different default from the API.
	otherwise []field
	// meansSomethingEmpty means that the block is written even if it sets nothing.
	meansSomethingEmpty bool
	// single means that the provider takes only the first item of the API's list.
	single bool
	blocks []form
}

// fill moves the fields that the form maps out of object and into b. The other fields stay in object, for warnOfLeftovers.
func (f form) fill(b *block, object *doc.Node) {
	for spec := range strings.FieldsSeq(f.attributes) {
		spec, numeric := strings.CutPrefix(spec, "#")
		path, name := spelling(spec)
		if value := takeField(object, path); value != nil && numeric {
			b.set(name, code(value.Text))
		} else if value != nil {
			b.set(name, documentValue(value))
		}
	}
	for name := range strings.FieldsSeq(f.implied) {
		takeField(object, strings.Split(name, "."))
	}
	for _, nested := range f.blocks {
		path, name := spelling(nested.block)
		items := []*doc.Node{object.Get(path...)}
		if items[0] == nil {
			continue
		} else if items[0].Kind == doc.List {
			items = items[0].Items
		}
		for i, item := range items {
			if i == 0 || !nested.single {
				nested.fill(b.block(name), item)
			}
		}
	}
	if f.meansSomethingEmpty {
		b.keep()
	}
	for _, a := range f.otherwise {
		if !b.empty() && !b.has(a.name) {
			b.set(a.name, a.value)
		}
	}
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// spelling parses PATH or PATH=NAME into the API's path and the provider's name.
func spelling(spec string) (path []string, name string) {
	dotted, name, renamed := strings.Cut(spec, "=")
	if dotted != "" {
		path = strings.Split(dotted, ".")
	}
	if !renamed {
		name = strings.ToLower(wordStart.ReplaceAllString(path[len(path)-1], "${1}_$2"))
	}
	return path, name
}

func takeField(object *doc.Node, path []string) *doc.Node {
	value, last := object.Get(path...), len(path)-1
	object.Get(path[:last]...).Remove(path[last])
	return value
}

// documentValue writes a scalar, or a list or map of scalars.
func documentValue(n *doc.Node) expr {
	switch n.Kind {
	case doc.String:
		return text(n.Text)
	case doc.Literal:
		return code(n.Text)
	case doc.List:
		items := make([]expr, len(n.Items))
		for i, item := range n.Items {
			items[i] = documentValue(item)
		}
		return list(items...)
	}
	var fields []field
	for _, name := range n.Names() {
		fields = append(fields, field{name, documentValue(n.Fields[name])})
	}
	return object(fields...)
}

// warnOfLeftovers warns about each value that no form has taken from rest. Only a raw patch can add such values.
func warnOfLeftovers(r *fleet.Report, raw fleet.Source, resource string, rest *doc.Node) {
	var walk func(n *doc.Node, path string, at fleet.Source)
	walk = func(n *doc.Node, path string, at fleet.Source) {
		if n.Kind == doc.String || n.Kind == doc.Literal || slices.ContainsFunc(n.Items, func(item *doc.Node) bool { return item.Kind != doc.Object }) {
			r.Warnf(at.Key(), "raw%s is left out: it has no place in the rendered %s", path, resource)
			return
		}
		for i, item := range n.Items {
			walk(item, path+"["+strconv.Itoa(i)+"]", at.Index(i))
		}
		for _, name := range n.Names() {
			walk(n.Fields[name], path+"."+name, at.At(name))
		}
	}
	walk(rest, "", raw)
}

// dropDefault removes a field that only repeats what the provider assumes.
func dropDefault(object *doc.Node, name, value string) {
	if object.Get(name).String() == value {
		object.Remove(name)
	}
}
