package fleet

import (
	"io"
	"iter"
	"slices"

	"go.yaml.in/yaml/v4"
)

// ReadForeign reads the documents of another tool's YAML or JSON, from a file, a folder or, for "-", standard input. The limits of a
// fleet file apply. If a key is repeated, the last one wins, as in Kubernetes' own readers.
func ReadForeign(path string, stdin io.Reader) ([]Source, *Report) {
	l := newLoader()
	l.foreign = &foreignDocuments{}
	l.readPath(path, stdin)
	return l.foreign.list, l.report
}

type foreignDocuments struct {
	list []Source
	// values is the size of all the documents together. MaxValues applies to this total, because an import expands them all.
	values int
}

func (f *foreignDocuments) add(root Source, values int, r *Report) bool {
	if f.values += values; f.values > MaxValues {
		r.Errorf(root, "%s", tooLarge)
		return false
	}
	f.list = append(f.list, root)
	return true
}

// dropOverridden removes all but the last occurrence of each key from a map, with a warning.
func (r *resolver) dropOverridden(n *yaml.Node) {
	left := make(map[string]int, len(n.Content)/2)
	for entry := range slices.Chunk(n.Content, 2) {
		left[entry[0].Value]++
	}
	var kept []*yaml.Node
	for entry := range slices.Chunk(n.Content, 2) {
		key := entry[0]
		if left[key.Value]--; key.Kind == yaml.ScalarNode && left[key.Value] > 0 {
			r.report.Warnf(r.at(key), "key %q is repeated, and only the last counts", key.Value)
		} else {
			kept = append(kept, entry...)
		}
	}
	n.Content = kept
}

// IsMap reports whether the value is a map.
func (s Source) IsMap() bool { return s.node != nil && s.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (s Source) IsList() bool { return s.node != nil && s.node.Kind == yaml.SequenceNode }

// IsString reports whether YAML reads the value as text, not as a number or boolean.
func (s Source) IsString() bool { return s.node != nil && s.node.ShortTag() == "!!str" }

// Text returns the scalar at a path as it was typed, or "" if there is none.
func (s Source) Text(path ...string) string {
	if !s.Has(path...) {
		return ""
	}
	n := s.At(path...).node
	var decoded string
	if n.Tag == "!!binary" && n.Decode(&decoded) == nil {
		return decoded
	}
	return n.Value
}

// Items returns the items of the list at a path, if there is one.
func (s Source) Items(path ...string) []Source {
	list, found := s.follow(path)
	if !found || !list.IsList() {
		return nil
	}
	items := make([]Source, len(list.node.Content))
	for i := range items {
		items[i] = list.Index(i)
	}
	return items
}

// Entries yields the keys and values of the map at a path, if there is one.
func (s Source) Entries(path ...string) iter.Seq2[string, Source] {
	return func(yield func(string, Source) bool) {
		owner, found := s.follow(path)
		for i := 0; found && owner.IsMap() && i < len(owner.node.Content); i += 2 {
			if entry := owner.entry(i); !yield(entry.name, entry) {
				return
			}
		}
	}
}

// YAML converts the JSON to YAML. It quotes every string that a YAML 1.1 or 1.2 reader could take for another type.
func (r Raw) YAML() ([]byte, error) {
	return yaml.Dump(r.encode(), yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithUnicode(true))
}
