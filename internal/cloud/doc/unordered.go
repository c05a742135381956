package doc

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Unordered returns a value as JSON with every list sorted, so that it is the same however a cloud orders its reply.
func Unordered[T any](value T) []byte {
	data, _ := json.Marshal(value) // a cloud's reply is plain data
	n, _ := Parse(data)
	sortLists(n)
	return n.JSON()
}

func sortLists(n *Node) {
	for _, child := range n.Fields {
		sortLists(child)
	}
	for _, child := range n.Items {
		sortLists(child)
	}
	slices.SortFunc(n.Items, func(a, b *Node) int { return bytes.Compare(a.JSON(), b.JSON()) })
}
