package doc

import (
	"maps"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/fleet"
)

// This file is for import, which turns a live document into settings.
// The importer takes out each field that drover models, and what is left becomes the raw patch.

// Take removes a field and returns it.
func (n *Node) Take(path ...string) *Node {
	value, last := n.Get(path...), len(path)-1
	n.Get(path[:last]...).Remove(path[last])
	return value
}

// TakeIf removes a field that has one of the values, and reports whether it did.
func (n *Node) TakeIf(name string, values ...string) bool {
	return slices.Contains(values, n.Get(name).String()) && n.Take(name) != nil
}

// True reports whether the node is the boolean true.
func (n *Node) True() bool { return n.String() == "true" }

// Number returns a whole number, or 0.
func (n *Node) Number() int {
	number, _ := strconv.Atoi(n.String())
	return number
}

// Texts returns the items of a list of scalars.
func (n *Node) Texts() (texts []string) {
	for _, item := range n.Elements() {
		texts = append(texts, item.String())
	}
	return texts
}

// Labels returns the fields of an object of scalars.
func (n *Node) Labels() fleet.Labels {
	labels := fleet.Labels{}
	for _, name := range n.Names() {
		labels[name] = n.Fields[name].String()
	}
	return labels
}

// Prune removes the objects and lists that hold no value, and reports whether the node is now empty.
// It never removes single items from a list, because items are matched by position.
func (n *Node) Prune() (empty bool) {
	if n == nil {
		return true
	}
	maps.DeleteFunc(n.Fields, func(_ string, field *Node) bool { return field.Prune() })
	empty = (n.Kind == Object || n.Kind == List) && len(n.Fields) == 0
	for _, item := range n.Items {
		empty = item.Prune() && empty
	}
	return empty
}

// Raw returns what is left of a document as a patch, or nil if nothing is.
func (n *Node) Raw() fleet.Raw {
	if n.Prune() {
		return nil
	}
	return n.JSON()
}
