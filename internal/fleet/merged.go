package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/ptr"
)

// hiddenKey matches the keys under which every value may be a secret.
var hiddenKey = regexp.MustCompile(`(?i)^metadata$|userdata$|secret|passw|(raw|encrypted)key$|^headers?$`)

// Merged returns the fleet as one document: what it extends and its defaults are merged in, and secrets are hidden.
func (f *Fleet) Merged() ([]byte, error) {
	root := *f.Source.node
	root.Content = withoutKeys(&root, func(key string) bool { return key == "extends" || key == "defaults" || key == "groups" })
	groups := &yaml.Node{Kind: yaml.SequenceNode}
	for _, g := range f.Groups {
		groups.Content = append(groups.Content, g.Source.node)
	}
	root.Content = append(root.Content, keyNode("groups"), groups)
	first := []string{"apiVersion", "kind", "name"}
	return yaml.Dump(shown(&root, first, false), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1), yaml.WithUnicode(true))
}

// shown copies a tree for display, without comments and anchors, and with secrets hidden. In each map, the keys in first come first.
func shown(n *yaml.Node, first []string, hidden bool) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style}
	switch n.Kind {
	case yaml.MappingNode:
		out.Style = 0
		pairs := slices.Collect(slices.Chunk(n.Content, 2))
		rank := func(pair []*yaml.Node) int {
			return slices.Index(append(slices.Clip(first), pair[0].Value), pair[0].Value)
		}
		slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return rank(a) - rank(b) })
		for _, pair := range pairs {
			out.Content = append(out.Content, shown(pair[0], nil, false), shown(pair[1], first, hidden || hiddenKey.MatchString(pair[0].Value)))
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			if out.Content = append(out.Content, shown(item, first, hidden)); item.Kind != yaml.ScalarNode {
				out.Style = 0
			}
		}
	default:
		if hidden && !isNull(n) {
			return textNode(fmt.Sprintf("(%d bytes, hidden)", len(n.Value)))
		}
	}
	return out
}

// Digest returns a hash of every file that the fleet is read from. It ignores the style of line ends in fleet files. The salt keeps an
// attacker from testing one guess at a secret against the stored digests of many fleets at once.
func (f *Fleet) Digest(salt string) string {
	sum := sha256.New()
	add := func(text string) { _, _ = fmt.Fprintf(sum, "%d:%s", len(text), text) } // a hash takes every write
	add(salt)
	for _, from := range f.Source.whole.files {
		add(strings.Join(splitLines(from.text), "\n"))
	}
	for _, g := range f.Groups {
		if g.UserDataFile != "" {
			add(ptr.Deref(g.UserData))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
