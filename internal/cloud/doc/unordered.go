package doc

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Unordered returns a value as JSON with every list sorted, so that the result does not depend on the order of a cloud's reply.
// It leaves out the fields named in without, at any depth.
func Unordered[T any](value T, without ...string) []byte {
	data, _ := json.Marshal(value) // a cloud's reply is plain data
	n, _ := Parse(data)
	sortLists(n, without)
	return n.JSON()
}

// SortLists sorts every list in a document.
func (n *Node) SortLists() { sortLists(n, nil) }

func sortLists(n *Node, without []string) {
	for _, name := range without {
		delete(n.Fields, name)
	}
	for _, child := range n.Fields {
		sortLists(child, without)
	}
	for _, child := range n.Items {
		sortLists(child, without)
	}
	slices.SortFunc(n.Items, func(a, b *Node) int { return bytes.Compare(a.JSON(), b.JSON()) })
}
