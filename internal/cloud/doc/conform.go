package doc

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/suggest"
)

// Conform parses a raw patch against the SDK type T. It reports fields that T lacks and values of the wrong type.
// It rewrites the other values as T would return them, so that a patch compares equal once it has been applied.
// It returns nil for an empty patch. r may be nil once the fleet has been validated.
func Conform[T any](raw fleet.Raw, at fleet.Source, r *fleet.Report) *Node {
	if len(raw) == 0 {
		return nil
	}
	patch, err := Parse(raw)
	if err != nil {
		return nil // the loader writes valid JSON
	}
	if r == nil {
		r = &fleet.Report{}
	}
	conform(patch, reflect.TypeFor[T](), false, at, r)
	return patch
}

func conform(n *Node, t reflect.Type, quoted bool, at fleet.Source, r *fleet.Report) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if n.Kind == Null {
		return
	}
	var want string
	switch kind := t.Kind(); {
	case kind == reflect.Struct && t.PkgPath() == "time", kind == reflect.String:
		if want = "text"; n.Kind == String || n.Kind == Literal {
			n.Kind = String
			return
		}
	case kind == reflect.Struct || kind == reflect.Map:
		if want = "a map"; n.Kind == Object {
			conformFields(n, t, at, r)
			return
		}
	case kind == reflect.Slice:
		if want = "a list"; n.Kind == List {
			for i, item := range n.Items {
				if item.Kind == Null {
					r.Errorf(at.Index(i), "raw: a list item is empty")
				}
				conform(item, t.Elem(), false, at.Index(i), r)
			}
			return
		}
	default:
		var text string
		if text, want = respell(n.Text, t); text != "" {
			n.Text, n.Kind = text, Literal
			if quoted {
				n.Kind = String
			}
			return
		}
	}
	r.Errorf(at, "raw: this must be %s", want)
	*n = Node{Kind: Null}
}

// respell returns the canonical JSON form of a number or boolean, or "" if text is not one. want describes the type, for an error.
func respell(text string, t reflect.Type) (canonical, want string) {
	switch value := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		if b, err := strconv.ParseBool(text); err == nil {
			canonical = strconv.FormatBool(b)
		}
		return canonical, "true or false"
	case value.CanFloat():
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			canonical = strconv.FormatFloat(f, 'f', -1, 64)
		}
		return canonical, "a number"
	case value.CanInt() || value.CanUint():
		if i, err := strconv.ParseInt(text, 10, t.Bits()); err == nil {
			canonical = strconv.FormatInt(i, 10)
		}
	}
	return canonical, "a whole number"
}

func conformFields(n *Node, t reflect.Type, at fleet.Source, r *fleet.Report) {
	if t.Kind() == reflect.Map {
		for _, name := range n.Names() {
			conform(n.Fields[name], t.Elem(), false, at.At(name), r)
		}
		return
	}
	fields, names := JSONFields(t)
	for _, name := range n.Names() {
		value := n.Fields[name]
		// The vendors' own tools differ in the case of a field's first letter.
		i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
		n.Remove(name)
		switch {
		case i < 0:
			r.Errorf(at.At(name).Key(), "raw: %s has no field %q%s", t.Name(), suggest.Clip(name), suggest.Hint(name, names))
		case n.Fields[names[i]] != nil:
			r.Errorf(at.At(name).Key(), "raw: field %q is repeated", names[i])
		default:
			n.Fields[names[i]] = value
			conform(value, fields[i].Type, strings.HasSuffix(fields[i].Tag.Get("json"), ",string"), at.At(name), r)
		}
	}
}

// jsonFields caches the structFields of each type, since SDK structs have many fields.
var jsonFields sync.Map

type structFields struct {
	fields []reflect.StructField
	names  []string
}

// JSONFields returns the fields of a struct that appear in JSON, and their JSON names.
// The slices are cached, so callers must not change them.
func JSONFields(t reflect.Type) (fields []reflect.StructField, names []string) {
	if known, ok := jsonFields.Load(t); ok {
		return known.(structFields).fields, known.(structFields).names
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		fields, names = append(fields, field), append(names, name)
	}
	jsonFields.Store(t, structFields{fields, names})
	return fields, names
}
