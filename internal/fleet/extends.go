package fleet

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// MaxExtends is the most base files that a chain of extends may have.
const MaxExtends = 8

// layer is one document in a chain of extends. values is its size once aliases are expanded.
type layer struct {
	root   Source
	values int
}

// layersOf follows a document's chain of extends. It returns the documents, deepest base first, or nil if one cannot be read.
func (l *loader) layersOf(top layer) []layer {
	layers := []layer{top}
	for below := top; below.root.Has("extends"); layers = append(layers, below) {
		at := below.root.At("extends")
		var ok bool
		if len(layers) > MaxExtends {
			l.report.Errorf(at, "extends goes more than %d files deep", MaxExtends)
			return nil
		}
		if below, ok = l.readBase(at, layers); !ok {
			return nil
		}
	}
	slices.Reverse(layers)
	return layers
}

// readBase reads the file that an extends names. above are the documents that lead to it.
func (l *loader) readBase(at Source, above []layer) (base layer, ok bool) {
	path := l.text(at)
	if at.node.Kind != yaml.ScalarNode {
		return base, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(at.file.dir, path)
	}
	if slices.ContainsFunc(above, func(other layer) bool { return realPath(other.root.file.name) == realPath(path) }) {
		l.report.Errorf(at, "extends goes round in a circle, back to %s", path)
		return base, false
	}
	l.report.Included = append(l.report.Included, path)
	// The fleet's own file decides which folders may be read, so that a base file cannot widen them.
	data, err := readInside(append([]string{repositoryOf(above[0].root.file.dir)}, l.userDataRoots...), path)
	if pathErr, is := errors.AsType[*fs.PathError](err); is {
		err = pathErr.Err
	}
	if err != nil {
		l.report.Errorf(at, "cannot read the file that this extends: %v", err)
		return base, false
	}
	f := l.decodeText(path, bytes.NewReader(data))
	if f == nil {
		return base, false
	}
	errorsBefore, documents := l.report.errors, slices.Collect(l.documents(f))
	if len(documents) > 1 {
		l.report.Errorf(at, "%s holds %d documents, and only a file of one can be extended", path, len(documents))
	}
	if len(documents) != 1 || l.report.errors > errorsBefore || !l.checkHeader(documents[0].root) {
		return base, false
	}
	l.bases[realPath(path)] = true
	return documents[0], true
}

func realPath(path string) string {
	resolved, _ := resolve(path) // a missing file still gets a path that can be compared
	return resolved
}

// flatten merges the documents, each over the one before, by the same rules as defaults. It does not merge groups, because the defaults
// must go beneath every layer of a group. Instead it returns, for each group, its maps in the order of the layers.
func (l *loader) flatten(layers []layer) (root Source, groups [][]*yaml.Node) {
	root = layers[0].root
	byName := map[string]int{}
	for i, next := range layers {
		own := next.root
		own.node.Content = withoutKeys(own.node, func(key string) bool { return strings.HasPrefix(key, "x-") })
		if len(layers) > 1 {
			l.noteKeys(own.file, own.node)
		}
		inThis := map[string]bool{}
		if list := own.At("groups"); own.Has("groups") && list.node.Kind == yaml.SequenceNode {
			for index, group := range list.node.Content {
				// Do not merge groups that share a name within one file. check reports them as repeated.
				name := list.Index(index).At("name").node.Value
				if at, known := byName[name]; known && !inThis[name] && name != "" {
					groups[at] = append(groups[at], group)
				} else {
					byName[name], groups = len(groups), append(groups, []*yaml.Node{group})
				}
				inThis[name] = true
			}
		}
		if i > 0 {
			merged := merge(root.node, own.node, false)
			if at := keyIndex(merged, "defaults"); at >= 0 && root.Has("defaults") && own.Has("defaults") {
				merged.Content[at+1] = withDefaults(root.At("defaults").node, own.At("defaults").node)
			}
			own.node = merged
		}
		root = own
	}
	return root, groups
}

func withoutKeys(mapping *yaml.Node, goes func(key string) bool) (kept []*yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if !goes(pair[0].Value) {
			kept = append(kept, pair...)
		}
	}
	return kept
}

// noteKeys records which file each key came from. Key nodes identify the file because a merge copies maps, but never keys.
func (l *loader) noteKeys(f *file, n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			l.keyFiles[child] = f
		} else {
			l.noteKeys(f, child)
		}
	}
}
