package fleet

import (
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Raw is a JSON merge patch, as JSON. It is nil when the file has none.
type Raw []byte

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

func (r *Raw) decode(d *decoder, at Source) {
	if at.node.Kind != yaml.MappingNode {
		d.mismatch(at, "a map")
		return
	}
	*r = appendJSON(nil, at.node)
}

// appendJSON keeps numbers as they were typed, so that 1.10 is still "1.10"
// where the API turns out to want text.
func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		switch tag := n.ShortTag(); {
		case tag == "!!null":
			return append(out, "null"...)
		case tag == "!!bool" && (strings.EqualFold(n.Value, "true") || strings.EqualFold(n.Value, "false")):
			return append(out, strings.ToLower(n.Value)...)
		case (tag == "!!int" || tag == "!!float") && jsonNumber.MatchString(n.Value):
			return append(out, n.Value...)
		}
		return appendString(out, n.Value)
	}
	brackets, stride := "[]", 1
	if n.Kind == yaml.MappingNode {
		brackets, stride = "{}", 2
	}
	out = append(out, brackets[0])
	for i := 0; i < len(n.Content); i += stride {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == yaml.MappingNode {
			out = append(appendString(out, n.Content[i].Value), ':')
		}
		out = appendJSON(out, n.Content[i+stride-1])
	}
	return append(out, brackets[1])
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return append(out, quoted...)
}
