package query

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"
	"unicode"
)

// Dialect is one service's way of writing XML.
type Dialect struct {
	listItem   string
	lowerCamel bool
}

// The two dialects.
var (
	AutoScaling = Dialect{listItem: "member"}
	EC2         = Dialect{listItem: "item", lowerCamel: true}
)

// Encode returns the fields of a struct as a run of XML elements. It leaves out
// nil pointers, zero times and empty strings; a pointer to "" is written.
func (d Dialect) Encode(reply any) string {
	e := encoder{Dialect: d}
	e.content(reflect.ValueOf(reply))
	return e.out.String()
}

type encoder struct {
	Dialect
	out bytes.Buffer
}

func (e *encoder) element(name string, v reflect.Value) {
	e.tag("<", name)
	e.content(v)
	e.tag("</", name)
}

// tag writes a start or end tag. Names are ASCII.
func (e *encoder) tag(opening, name string) {
	first := rune(name[0])
	if e.lowerCamel {
		first = unicode.ToLower(first)
	}
	e.out.WriteString(opening)
	e.out.WriteRune(first)
	e.out.WriteString(name[1:])
	e.out.WriteByte('>')
}

func (e *encoder) content(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[string]():
		e.text(v.String())
	case v.Type() == reflect.TypeFor[*Tree]():
		e.tree(v.Interface().(*Tree))
	case v.Type() == reflect.TypeFor[time.Time]():
		e.text(v.Interface().(time.Time).UTC().Format("2006-01-02T15:04:05.000Z"))
	case v.Kind() == reflect.Pointer:
		e.content(v.Elem())
	case v.Kind() == reflect.Struct:
		e.fields(v)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			e.element(e.listItem, v.Index(i))
		}
	default:
		e.text(fmt.Sprint(v))
	}
}

func (e *encoder) fields(v reflect.Value) {
	for i, name := range elementNames(v.Type()) {
		if value := v.Field(i); name == "" {
			e.fields(value)
		} else if !absent(value) {
			e.element(name, value)
		}
	}
}

// namesByType caches elementNames, since a page repeats a few types thousands of times.
var namesByType sync.Map

// elementNames returns the wire name of each field of a struct, or "" for an embedded struct.
func elementNames(t reflect.Type) []string {
	if known, found := namesByType.Load(t); found {
		return known.([]string)
	}
	names := make([]string, t.NumField())
	for i := range names {
		if field := t.Field(i); !field.Anonymous {
			names[i] = wireName(field)
		}
	}
	namesByType.Store(t, names)
	return names
}

func absent(v reflect.Value) bool {
	optional := v.Kind() == reflect.Pointer || v.Kind() == reflect.String || v.Type() == reflect.TypeFor[time.Time]()
	return optional && v.IsZero()
}

// tree writes a Tree's value and fields. A field that is a list becomes one XML element for each item, all with the field's name.
func (e *encoder) tree(t *Tree) {
	e.text(t.Value)
	if len(t.Fields) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		items := []*Tree{t.Fields[name]}
		if items[0].IsList() {
			items = items[0].Items()
		}
		for _, item := range items {
			e.element(name, reflect.ValueOf(item))
		}
	}
}

func (e *encoder) text(s string) {
	_ = xml.EscapeText(&e.out, []byte(s)) // A bytes.Buffer does not fail.
}
