package fleet

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// alternatives are pairs of keys that exclude each other. A group that sets either key of a pair inherits neither from defaults.
var alternatives = [][]string{{"size", "sizePerZone"}, {"userData", "userDataFile"}}

// withDefaults returns a group's map with the defaults merged in.
func withDefaults(defaults, group *yaml.Node) *yaml.Node {
	if defaults.Kind != yaml.MappingNode {
		return group
	}
	inherited := *defaults
	for _, pair := range alternatives {
		if keyIndex(group, pair[0]) < 0 && keyIndex(group, pair[1]) < 0 {
			continue
		}
		for _, name := range pair {
			if i := keyIndex(&inherited, name); i >= 0 {
				inherited.Content = slices.Concat(inherited.Content[:i], inherited.Content[i+2:])
			}
		}
	}
	return merge(&inherited, group, false)
}

// merge returns base with own merged over it. A null in own removes the key. Inside a raw patch the null is kept, because it must
// reach the cloud's document.
func merge(base, own *yaml.Node, inRaw bool) *yaml.Node {
	if base.Kind != yaml.MappingNode || own.Kind != yaml.MappingNode {
		return own
	}
	inherited := make(map[string]*yaml.Node, len(base.Content)/2)
	for i := 0; i < len(base.Content); i += 2 {
		inherited[base.Content[i].Value] = base.Content[i+1]
	}
	out := *own
	out.Content = make([]*yaml.Node, 0, len(own.Content)+len(base.Content))
	for i := 0; i < len(own.Content); i += 2 {
		key, value := own.Content[i], own.Content[i+1]
		if under := inherited[key.Value]; under != nil {
			delete(inherited, key.Value)
			if isNull(value) && !inRaw {
				continue
			}
			value = merge(under, value, inRaw || key.Value == "raw" || key.Value == "groupRaw")
		}
		out.Content = append(out.Content, key, value)
	}
	for i := 0; i < len(base.Content); i += 2 {
		if inherited[base.Content[i].Value] != nil {
			out.Content = append(out.Content, base.Content[i], base.Content[i+1])
		}
	}
	return &out
}
