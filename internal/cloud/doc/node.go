// Package doc edits the JSON documents that clouds use as templates. It lays
// what a fleet file asks for over what is live, so that settings which drover
// does not model survive and server defaults never look like changes.
package doc

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drover-project/drover/internal/slicesx"
)

// Kind is a JSON type.
type Kind int

// The kinds. A Literal is a number or a boolean.
const (
	Null Kind = iota
	String
	Literal
	Object
	List
)

// Node is a JSON value. A nil Node is an absent one, and is safe to read.
type Node struct {
	Kind   Kind
	Text   string
	Fields map[string]*Node
	Items  []*Node
}

// Absent returns a null, which asks that a field not be there.
func Absent() *Node { return &Node{Kind: Null} }

// Text returns a string, or nil for "".
func Text(s string) *Node {
	if s == "" {
		return nil
	}
	return &Node{Kind: String, Text: s}
}

// Bool returns a boolean.
func Bool(b bool) *Node { return &Node{Kind: Literal, Text: strconv.FormatBool(b)} }

// Int returns a number, or nil for 0.
func Int(n int) *Node {
	if n == 0 {
		return nil
	}
	return &Node{Kind: Literal, Text: strconv.Itoa(n)}
}

// Count returns a number, also for 0.
func Count(n int) *Node { return &Node{Kind: Literal, Text: strconv.Itoa(n)} }

// Int64 returns a number as a string, which is how Google's JSON carries 64-bit integers. It returns nil for 0.
func Int64(n int) *Node { return Text(Int(n).String()) }

// Fields are the members of an object.
type Fields = map[string]*Node

// Obj returns an object of the fields that are not nil.
func Obj(fields Fields) *Node {
	out := &Node{Kind: Object, Fields: Fields{}}
	for name, value := range fields {
		out.Set(value, name)
	}
	return out
}

// Of returns a list.
func Of(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// Set returns a sorted list of distinct strings, or nil if there are none.
func Set(values []string) *Node {
	if len(values) == 0 {
		return nil
	}
	list := Of()
	for _, v := range slicesx.SortedSet(values) {
		list.Items = append(list.Items, &Node{Kind: String, Text: v})
	}
	return list
}

// Map returns an object of strings, or nil if there are none.
func Map(values map[string]string) *Node {
	if len(values) == 0 {
		return nil
	}
	object := Obj(nil)
	for key, value := range values {
		object.Fields[key] = &Node{Kind: String, Text: value}
	}
	return object
}

// Get follows a path of field names and list indexes.
func (n *Node) Get(path ...string) *Node {
	for _, step := range path {
		if n == nil {
			return nil
		}
		if n.Kind != List {
			n = n.Fields[step]
		} else if i, err := strconv.Atoi(step); err == nil && i < len(n.Items) {
			n = n.Items[i]
		} else {
			return nil
		}
	}
	return n
}

// Set stores a value, making objects along the path. It ignores a nil value.
func (n *Node) Set(value *Node, path ...string) {
	if value == nil {
		return
	}
	last := len(path) - 1
	for _, step := range path[:last] {
		next := n.Get(step)
		if next == nil || (next.Kind != Object && next.Kind != List) {
			next = Obj(nil)
			n.Fields[step] = next
		}
		n = next
	}
	n.Fields[path[last]] = value
}

// Remove deletes a field of an object.
func (n *Node) Remove(name string) {
	if n != nil {
		delete(n.Fields, name)
	}
}

// Elements returns the items of a list.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Names returns the field names of an object, in order.
func (n *Node) Names() []string {
	if n == nil {
		return nil
	}
	names := n.appendNames(make([]string, 0, len(n.Fields)))
	slices.Sort(names)
	return names
}

func (n *Node) appendNames(names []string) []string {
	if n != nil {
		for name := range n.Fields {
			names = append(names, name)
		}
	}
	return names
}

// String returns a scalar's text, or a list of scalars joined by commas.
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	if n.Kind != List {
		return n.Text
	}
	texts := make([]string, len(n.Items))
	for i, item := range n.Items {
		texts[i] = item.String()
	}
	return strings.Join(texts, ", ")
}

// With is Set on a copy of the object. The copy shares every node that is off the path.
func (n *Node) With(value *Node, path ...string) *Node {
	if value == nil {
		return n
	}
	out := Obj(nil)
	if n != nil {
		maps.Copy(out.Fields, n.Fields)
	}
	if len(path) > 1 {
		value = n.Get(path[0]).With(value, path[1:]...)
	}
	out.Fields[path[0]] = value
	return out
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	if n == nil {
		return nil
	}
	out := &Node{Kind: n.Kind, Text: n.Text, Fields: maps.Clone(n.Fields), Items: slices.Clone(n.Items)}
	for name, field := range out.Fields {
		out.Fields[name] = field.Clone()
	}
	for i, item := range out.Items {
		out.Items[i] = item.Clone()
	}
	return out
}

// Parse reads JSON.
func Parse(data []byte) (*Node, error) { return parse(data, Absent) }

// From returns an SDK struct as a document, without its null fields.
func From[T any](value *T) (*Node, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return parse(data, func() *Node { return nil })
}

// decoders keeps the decoders' buffers, since a plan reads thousands of small documents.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// parse reads JSON. null returns the node for a null, or nil to leave nulls out.
func parse(data []byte, null func() *Node) (*Node, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	// The options make the decoder as lenient as encoding/json.
	decoder.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return nextNode(decoder, null)
}

func nextNode(decoder *jsontext.Decoder, null func() *Node) (*Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	var n *Node
	switch token.Kind() {
	case jsontext.KindNull:
		return null(), nil
	case jsontext.KindString:
		return &Node{Kind: String, Text: token.String()}, nil
	case jsontext.KindBeginArray:
		for n = Of(); decoder.PeekKind() != jsontext.KindEndArray; {
			item, err := nextNode(decoder, null)
			if err != nil {
				return nil, err
			}
			if item != nil {
				n.Items = append(n.Items, item)
			}
		}
	case jsontext.KindBeginObject:
		for n = Obj(nil); decoder.PeekKind() != jsontext.KindEndObject; {
			key, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			name := key.String() // the next read invalidates key
			field, err := nextNode(decoder, null)
			if err != nil {
				return nil, err
			}
			n.Set(field, name)
		}
	default:
		return &Node{Kind: Literal, Text: token.String()}, nil
	}
	_, err = decoder.ReadToken() // the closing bracket
	return n, err
}

// Decode fills an SDK struct from a document.
func Decode[T any](n *Node) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(n.JSON(), value)
}

// JSON returns the document with its fields in name order.
func (n *Node) JSON() []byte { return n.appendJSON(nil) }

func (n *Node) appendJSON(out []byte) []byte {
	switch {
	case n == nil || n.Kind == Null:
		return append(out, "null"...)
	case n.Kind == Literal:
		return append(out, n.Text...)
	case n.Kind == String:
		quoted, _ := json.Marshal(n.Text) // a string always marshals
		return append(out, quoted...)
	case n.Kind == List:
		out = append(out, '[')
		for _, item := range n.Items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	out = append(out, '{')
	for _, name := range n.Names() {
		out = append((&Node{Kind: String, Text: name}).appendJSON(out), ':')
		out = append(n.Fields[name].appendJSON(out), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func (n *Node) withoutNulls() *Node {
	if n == nil || n.Kind == Null {
		return nil
	}
	maps.DeleteFunc(n.Fields, func(_ string, field *Node) bool { return field.withoutNulls() == nil })
	n.Items = slices.DeleteFunc(n.Items, func(item *Node) bool { return item.withoutNulls() == nil })
	return n
}

// Patch applies a JSON merge patch to a wanted document. Nulls are kept, so
// that Overlay removes those fields from the live one too.
func Patch(base, patch *Node) *Node {
	if patch == nil {
		return base
	}
	if patch.Kind != Object || base == nil || base.Kind != Object {
		return patch.Clone()
	}
	out := Obj(base.Fields)
	for name, value := range patch.Fields {
		out.Fields[name] = Patch(base.Fields[name], value)
	}
	return out
}
