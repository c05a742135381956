package fleet

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// file is one input, kept so that diagnostics can quote it.
type file struct {
	name  string
	dir   string // what userDataFile is relative to
	text  string
	lines []string
	// keyFiles maps each key node to the file that it came from. It covers only fleets that use extends.
	keyFiles map[*yaml.Node]*file
}

// Source is a place in a fleet file. A value that came from defaults points
// into defaults.
type Source struct {
	file *file
	node *yaml.Node
	key  *yaml.Node // nil for a list item or a document
	name string     // what messages call the value
	// whole is set for a fleet's own Source.
	whole *document
}

// document holds what is known about a fleet's text, apart from its values.
type document struct {
	// files are the files that the fleet is read from, deepest base first.
	files []*file
	// switchedOff names the groups that have enabled: false.
	switchedOff []string
}

// At follows a path of keys, and stops at the last one that the file has.
func (s Source) At(path ...string) Source {
	found, _ := s.follow(path)
	return found
}

// Has reports whether the file gives a value at the path.
func (s Source) Has(path ...string) bool {
	found, ok := s.follow(path)
	return ok && !isNull(found.node)
}

// Item points at the item of this list that has the given text.
func (s Source) Item(text string) Source {
	if s.node != nil && s.node.Kind == yaml.SequenceNode {
		for i, item := range s.node.Content {
			if strings.EqualFold(item.Value, text) {
				return s.Index(i)
			}
		}
	}
	return s
}

// Index points at the i-th item of this list.
func (s Source) Index(i int) Source {
	if s.node == nil || s.node.Kind != yaml.SequenceNode || i >= len(s.node.Content) {
		return s
	}
	item := Source{file: s.file, node: s.node.Content[i], name: "an item of " + s.name}
	// A merged map starts with the keys of the overriding file, so its first key tells which file the map's position is in.
	if item.node.Kind == yaml.MappingNode && len(item.node.Content) > 0 {
		item.file = item.entry(0).file
	}
	return item
}

// Key points at the key of this value rather than at the value.
func (s Source) Key() Source {
	if s.key == nil {
		return s
	}
	return Source{file: s.file, node: s.key, name: s.name}
}

// String returns file:line.
func (s Source) String() string {
	line, _ := s.position()
	return s.file.name + ":" + strconv.Itoa(line)
}

func (s Source) follow(path []string) (Source, bool) {
	for _, name := range path {
		i := keyIndex(s.node, name)
		if i < 0 {
			return s, false
		}
		s = s.entry(i)
	}
	return s, s.node != nil
}

// entry points at the value whose key is the i-th node of this map.
func (s Source) entry(i int) Source {
	key := s.node.Content[i]
	return Source{file: cmp.Or(s.file.keyFiles[key], s.file), node: s.node.Content[i+1], key: key, name: key.Value}
}

func (s Source) position() (line, column int) {
	switch {
	case s.node == nil:
		return 0, 0
	case s.key != nil && (s.node.Kind != yaml.ScalarNode || isNull(s.node)):
		return s.key.Line, s.key.Column
	}
	return s.node.Line, s.node.Column
}

func keyIndex(mapping *yaml.Node, name string) int {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for i := 0; i < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == name {
				return i
			}
		}
	}
	return -1
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// secretKey matches, loosely so as to catch misspellings, a key or shell
// variable whose value may be a secret.
var secretKey = regexp.MustCompile(`(?i)(use?r[-_ ]?da|meta[-_]?da|\braw\b|script|secret|passw|token|credential)[\w-]*["']?\s*[:=]`)

const (
	excerptWidth = 120
	// secretReach is how many lines underSecret searches upward for a key. No cloud accepts boot data that is longer.
	secretReach = 10_000
)

// excerpt returns the part of a line that is safe and short enough to show, and the column within that part. It returns "" if the
// position may hold a secret.
func (f *file) excerpt(line, column int) (text string, at int) {
	if !f.hasLine(line) || f.underSecret(line-1) {
		return "", 0
	}
	text = f.lines[line-1]
	if len(text) > 64*excerptWidth {
		return "", 0
	}
	if cut := secretKey.FindStringIndex(text); cut != nil && strings.TrimSpace(text[cut[1]:]) != "" {
		text = text[:cut[1]] + " …"
	}
	runes := []rune(text)
	if column > len(runes)+1 {
		return "", 0
	}
	start := max(0, column-excerptWidth*2/3)
	return string(runes[start:min(len(runes), start+excerptWidth)]), column - start
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// positionOf returns the line and column of a byte.
func (f *file) positionOf(offset int) (line, column int) {
	before := splitLines(f.text[:min(offset, len(f.text))])
	return len(before), utf8.RuneCountInString(before[len(before)-1]) + 1
}

func (f *file) hasLine(line int) bool {
	if f.lines == nil {
		f.lines = splitLines(f.text)
	}
	return line >= 1 && line <= len(f.lines)
}

// followsSecret reports whether the nearest non-blank line above this one is nested under a key that may hold secrets.
func (f *file) followsSecret(line int) bool {
	for line--; f.hasLine(line); line-- {
		if strings.TrimSpace(f.lines[line-1]) != "" {
			return f.underSecret(line - 1)
		}
	}
	return false
}

// underSecret reports whether a line is nested in a key that holds secrets.
func (f *file) underSecret(index int) bool {
	depth := indent(f.lines[index])
	for i := index - 1; i >= max(index-secretReach, 0) && depth > 0; i-- {
		above := f.lines[i]
		if strings.TrimSpace(above) == "" || indent(above) >= depth {
			continue
		}
		if secretKey.MatchString(above) {
			return true
		}
		depth = indent(above)
	}
	return false
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
