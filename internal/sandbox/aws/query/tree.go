// Package query speaks the protocol that Auto Scaling and EC2 share: requests
// are forms with dotted keys, and replies are XML.
//
// Struct fields go by their Go names, with "ID" spelt "Id". A tag
// `query:"Name"` renames a field, and embedded structs are flattened.
package query

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Tree is a form, or a part of one, with its keys split at the dots. The fake also uses it to store and return settings
// that it does not interpret. A Tree is either a leaf or has fields. The fields of a list are its positions, starting at
// "1".
type Tree struct {
	Value  string
	Fields map[string]*Tree
}

// Keys become XML element names in replies, so only these characters are allowed.
var validKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(\.[A-Za-z0-9]+){0,16}$`)

// Parse builds the tree of a form.
func Parse(form url.Values) (*Tree, error) {
	root := &Tree{}
	for key := range form {
		if !validKey.MatchString(key) {
			return nil, fmt.Errorf("the parameter %q is not recognized", key)
		}
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.Field(name) == nil {
				node.Set(name, &Tree{})
			}
			node = node.Fields[name]
		}
		node.Value = form.Get(key)
	}
	return root, nil
}

// Field returns the named field, or nil. It may be called on nil.
func (t *Tree) Field(name string) *Tree {
	if t == nil {
		return nil
	}
	return t.Fields[name]
}

// Text returns the value of the named field, or "" if there is none.
func (t *Tree) Text(name string) string {
	if field := t.Field(name); field != nil {
		return field.Value
	}
	return ""
}

// Set adds or replaces a field.
func (t *Tree) Set(name string, field *Tree) {
	if t.Fields == nil {
		t.Fields = map[string]*Tree{}
	}
	t.Fields[name] = field
}

// IsList reports whether the fields are positions.
func (t *Tree) IsList() bool {
	for name := range t.Fields {
		if strings.Trim(name, "0123456789") != "" {
			return false
		}
	}
	return len(t.Fields) > 0
}

// Items returns the elements of a list in order.
func (t *Tree) Items() []*Tree {
	positions := slices.SortedFunc(maps.Keys(t.Fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	items := make([]*Tree, len(positions))
	for i, position := range positions {
		items[i] = t.Fields[position]
	}
	return items
}

// Merge returns t overlaid with patch and changes neither. Structures merge
// field by field; lists and leaves are replaced.
func (t *Tree) Merge(patch *Tree) *Tree {
	if patch == nil {
		return t
	}
	if t == nil || len(patch.Fields) == 0 || patch.IsList() {
		return patch
	}
	merged := &Tree{Fields: maps.Clone(t.Fields)}
	for name, field := range patch.Fields {
		merged.Set(name, t.Field(name).Merge(field))
	}
	return merged
}

// MarshalJSON writes a leaf as a string and anything else as an object.
func (t *Tree) MarshalJSON() ([]byte, error) {
	if len(t.Fields) == 0 {
		return json.Marshal(t.Value)
	}
	return json.Marshal(t.Fields)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (t *Tree) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Value)
	}
	return json.Unmarshal(data, &t.Fields)
}
