package fleet

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// Comment is a remark in a written fleet.
type Comment struct {
	// Group is empty for the document and its own fields.
	Group string
	// Field is a path such as "disk.type", or empty for the whole group or document. If the field is not written, the comment goes
	// above its group or document.
	Field string
	Text  string
}

// Marshal writes a fleet as one YAML document that loads to the same groups. Each group must hold all its settings, as it does after
// loading, because Marshal ignores f.Defaults. Settings that all groups share are written under defaults.
func Marshal(f *Fleet, comments []Comment) ([]byte, error) {
	head := *f
	head.APIVersion, head.Kind, head.Defaults, head.Groups = APIVersion, Kind, nil, nil
	root := encode(reflect.ValueOf(head))
	root.Style = 0
	groups := make([]*yaml.Node, len(f.Groups))
	byName := map[string]*yaml.Node{"": root}
	for i, g := range f.Groups {
		groups[i] = encodeGroup(f, *g)
		if path, found := findBinary(groups[i]); found {
			return nil, fmt.Errorf("group %s: %s is not UTF-8 text, which is all that a fleet file can hold", g.Name, path)
		}
		byName[g.Name] = groups[i]
	}
	defaults := takeShared(groups, ownKeys)
	if len(defaults.Content) > 0 {
		root.Content = append(root.Content, keyNode("defaults"), defaults)
	}
	root.Content = append(root.Content, keyNode("groups"), &yaml.Node{Kind: yaml.SequenceNode, Content: groups})
	attach(comments, byName, defaults)
	return yaml.Dump(root, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1), yaml.WithUnicode(true))
}

// encodeGroup leaves out what loading fills in.
func encodeGroup(f *Fleet, g Group) *yaml.Node {
	g.Fleet, g.Role = f, cmp.Or(g.Role, Node)
	if g.Layout == defaultLayout(&g) {
		g.Layout = ""
	}
	if g.Role == Node {
		g.Role = ""
	}
	if g.UserDataFile != "" {
		g.UserData = nil
	}
	n := encode(reflect.ValueOf(g))
	n.Style = 0
	return n
}

// findBinary returns the key of a value that YAML could hold only as base64.
func findBinary(n *yaml.Node) (key string, found bool) {
	for i, child := range n.Content {
		if inner, found := findBinary(child); found {
			if n.Kind == yaml.MappingNode && i%2 == 1 {
				return strings.TrimSuffix(n.Content[i-1].Value+"."+inner, "."), true
			}
			return inner, true
		}
	}
	return "", !utf8.ValidString(n.Value)
}

// attach adds the comments to the tree. A comment that all groups share is written once, under defaults or at the top, unless its
// key is still in the group.
func attach(comments []Comment, byName map[string]*yaml.Node, defaults *yaml.Node) {
	root, groups := byName[""], len(byName)-1
	makers := map[Comment]map[string]bool{}
	for _, c := range comments {
		remark := Comment{Field: c.Field, Text: c.Text}
		if makers[remark] == nil {
			makers[remark] = map[string]bool{}
		}
		makers[remark][c.Group] = true
	}
	for _, c := range comments {
		owner := cmp.Or(byName[c.Group], root)
		key := findKey(owner, c.Field)
		if key == nil && groups > 1 && len(makers[Comment{Field: c.Field, Text: c.Text}]) == groups {
			owner, key = root, findKey(defaults, c.Field)
		}
		text := c.Text
		if (key == nil || key.Value != c.Field[strings.LastIndex(c.Field, ".")+1:]) && c.Field != "" {
			text = c.Field + ": " + text
		}
		addComment(cmp.Or(key, owner), text)
	}
}

// findKey returns the key node at a dotted path. If the path leads into a one-line map, it returns that map's key.
func findKey(n *yaml.Node, path string) *yaml.Node {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	for entry := range slices.Chunk(n.Content, 2) {
		rest, inside := strings.CutPrefix(path, entry[0].Value+".")
		if path == entry[0].Value || inside && entry[1].Style == yaml.FlowStyle {
			return entry[0]
		}
		if inside {
			if key := findKey(entry[1], rest); key != nil {
				return key
			}
		}
	}
	return nil
}

// addComment adds a comment line above a node, unless it is already there. Unprintable characters become spaces, so that no kind of line
// break can end the comment early.
func addComment(n *yaml.Node, text string) {
	line := "# " + strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if !slices.Contains(strings.Split(n.HeadComment, "\n"), line) {
		n.HeadComment = strings.TrimPrefix(n.HeadComment+"\n"+line, "\n")
	}
}
