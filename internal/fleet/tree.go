package fleet

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The limits on input.
const (
	MaxBytes  = 16 << 20
	MaxGroups = 10_000
	MaxDepth  = 64
	// MaxValues bounds a document once aliases and defaults are expanded.
	MaxValues = 2_000_000
	// bytesPerValue is how much text counts as one more value.
	bytesPerValue = 128
)

var (
	tooDeep  = fmt.Sprintf("nesting is more than %d deep", MaxDepth)
	tooLarge = fmt.Sprintf("aliases and defaults expand to more than %d values", MaxValues)
)

// extent is the size of a node once its aliases are expanded.
type extent struct{ values, depth int }

// resolver expands aliases and << keys in place. The result shares nodes instead of copying them, so a small file cannot
// expand to fill the memory.
type resolver struct {
	file    *file
	report  *Report
	anchors map[*yaml.Node]extent
	// foreign makes the resolver read as Kubernetes' tools do: the last of a repeated key wins, and YAML tags are allowed.
	foreign bool
}

// resolve returns false if the tree is past a limit and must not be walked.
func (r *resolver) resolve(n *yaml.Node, level int) (extent, bool) {
	total := extent{values: 1 + len(n.Value)/bytesPerValue}
	if n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode {
		total.depth = 1
	}
	if level+total.depth > MaxDepth {
		return r.refuse(n, tooDeep)
	}
	// Dropping a tag would turn "!Ref key" into the text "key".
	if tag := n.ShortTag(); !r.foreign && (tag == "!!binary" || !strings.HasPrefix(tag, "!!")) {
		r.report.unreadable(r.at(n), "YAML tags are not supported; quote a value that starts with !")
	}
	for i, child := range n.Content {
		var part extent
		var ok bool
		if child.Kind == yaml.AliasNode {
			if part, ok = r.anchors[child.Alias]; !ok {
				return r.refuse(child, fmt.Sprintf("alias *%s is used inside the value that it refers to", child.Value))
			}
			n.Content[i] = child.Alias
		} else if part, ok = r.resolve(child, level+1); !ok {
			return extent{}, false
		}
		total = extent{values: total.values + part.values, depth: max(total.depth, part.depth+1)}
		if total.values > MaxValues {
			return r.refuse(child, tooLarge)
		}
		if level+total.depth > MaxDepth {
			return r.refuse(child, tooDeep)
		}
	}
	if n.Kind == yaml.MappingNode {
		r.settleKeys(n)
	}
	if n.Anchor != "" {
		r.anchors[n] = total
	}
	return total, true
}

func (r *resolver) refuse(n *yaml.Node, message string) (extent, bool) {
	r.report.Errorf(r.at(n), "%s", message)
	return extent{}, false
}

func (r *resolver) at(n *yaml.Node) Source { return Source{file: r.file, node: n} }

// settleKeys expands a map's << key. It reports and drops keys that are repeated or are not scalars.
func (r *resolver) settleKeys(n *yaml.Node) {
	if r.foreign {
		r.dropOverridden(n)
	}
	first := make(map[string]*yaml.Node, len(n.Content)/2)
	var kept, merged []*yaml.Node
	var mergeKey *yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		switch earlier := first[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.report.Errorf(r.at(key), "a key must be plain text; quote a value that starts with {")
		case earlier != nil:
			r.report.Errorf(r.at(key), "key %q is repeated; it was first given on line %d", key.Value, earlier.Line)
		case key.ShortTag() == "!!merge":
			first[key.Value], mergeKey = key, key
			merged = []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				merged = value.Content
			}
		default:
			first[key.Value] = key
			kept = append(kept, key, value)
		}
	}
	for _, other := range merged {
		if other.Kind != yaml.MappingNode {
			r.report.Errorf(r.at(mergeKey), "<< takes a map or a list of maps")
			continue
		}
		for i := 0; i < len(other.Content); i += 2 {
			if key := other.Content[i]; first[key.Value] == nil {
				first[key.Value] = key
				kept = append(kept, key, other.Content[i+1])
			}
		}
	}
	n.Content = kept
}

// countValues measures a resolved tree as resolve does.
func countValues(n *yaml.Node) int {
	total := 1 + len(n.Value)/bytesPerValue
	for _, child := range n.Content {
		total += countValues(child)
	}
	return total
}
