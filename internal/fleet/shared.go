package fleet

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Alike reports whether two groups' settings would be written the same, the order of keys aside.
func Alike(a, b Settings) bool {
	return sameNode(encode(reflect.ValueOf(a)), encode(reflect.ValueOf(b)))
}

// ownKeys are never moved to defaults, because a reader looks for them in each group.
var ownKeys = []string{"name", "size", "sizePerZone", "adopt"}

// takeShared removes the values that all the groups have in common, and returns them as one map. It leaves the keys in keep. Merging the
// result back into a group restores that group.
func takeShared(groups []*yaml.Node, keep []string) *yaml.Node {
	shared := &yaml.Node{Kind: yaml.MappingNode}
	if len(groups) < 2 {
		return shared
	}
	for entry := range slices.Chunk(slices.Clone(groups[0].Content), 2) {
		key, first := entry[0], entry[1]
		values := make([]*yaml.Node, len(groups))
		for i, g := range groups {
			values[i] = valueOf(g, key.Value)
		}
		if slices.Contains(keep, key.Value) || slices.Contains(values, nil) {
			continue
		}
		same := !slices.ContainsFunc(values, func(v *yaml.Node) bool { return !sameNode(first, v) })
		if !same {
			if slices.ContainsFunc(values, func(v *yaml.Node) bool { return v.Kind != yaml.MappingNode || v.Style == yaml.FlowStyle }) {
				continue
			}
			if first = takeShared(values, nil); len(first.Content) == 0 {
				continue
			}
		}
		shared.Content = append(shared.Content, key, first)
		for i, g := range groups {
			if same || len(values[i].Content) == 0 {
				dropKey(g, key.Value)
			}
		}
	}
	return shared
}

func sameNode(a, b *yaml.Node) bool {
	if a == nil || b == nil || a.Kind != b.Kind || a.Tag != b.Tag || a.Value != b.Value || len(a.Content) != len(b.Content) {
		return false
	}
	if a.Kind != yaml.MappingNode {
		return slices.EqualFunc(a.Content, b.Content, sameNode)
	}
	for entry := range slices.Chunk(a.Content, 2) {
		if !sameNode(entry[1], valueOf(b, entry[0].Value)) {
			return false
		}
	}
	return true
}

func valueOf(n *yaml.Node, key string) *yaml.Node {
	if i := keyIndex(n, key); i >= 0 {
		return n.Content[i+1]
	}
	return nil
}

func dropKey(n *yaml.Node, key string) {
	if i := keyIndex(n, key); i >= 0 {
		n.Content = slices.Delete(n.Content, i, i+2)
	}
}
