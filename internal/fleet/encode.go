package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// flowWidth is the most text that a list holds on one line.
const flowWidth = 72

// selfEncoder is a type with more than one form in the file.
type selfEncoder interface{ encode() *yaml.Node }

// encode returns a value as the file spells it. Fields that are unset are left out.
func encode(v reflect.Value) *yaml.Node {
	v = reflect.Indirect(v)
	if typed, ok := v.Interface().(selfEncoder); ok {
		return typed.encode()
	}
	switch v.Kind() {
	case reflect.Struct:
		return encodeFields(v)
	case reflect.Slice:
		items := make([]*yaml.Node, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return listNode(items)
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		n := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range keys {
			n.Content = append(n.Content, keyNode(key.String()), encode(v.MapIndex(key)))
		}
		return n
	case reflect.String:
		return textNode(v.String())
	case reflect.Float64:
		return bareNode(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	}
	return bareNode(fmt.Sprint(v.Interface()))
}

// encodeFields encodes a struct. A struct that has a required key and only scalar values goes on one line. That also keeps takeShared
// from splitting it between a group and the defaults.
func encodeFields(v reflect.Value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	hasRequired, flat := false, true
	for _, declared := range reflect.VisibleFields(v.Type()) {
		name, value := declared.Tag.Get("json"), v.FieldByIndex(declared.Index)
		required := strings.HasPrefix(declared.Tag.Get("jsonschema"), "required")
		if name == "" || name == "-" || value.IsZero() && (!required || value.Kind() != reflect.Int) {
			continue
		}
		child := encode(value)
		if child.Kind == yaml.MappingNode && len(child.Content) == 0 && value.Kind() != reflect.Pointer {
			continue
		}
		hasRequired, flat = hasRequired || required, flat && child.Kind == yaml.ScalarNode
		n.Content = append(n.Content, keyNode(name), child)
	}
	if hasRequired && flat {
		n.Style = yaml.FlowStyle
	}
	return n
}

func (s Size) encode() *yaml.Node {
	if s.Elastic() {
		return encodeFields(reflect.ValueOf(s))
	}
	return bareNode(strconv.Itoa(s.Min))
}

func (s Spot) encode() *yaml.Node     { return encodeToggle(s.Enabled, reflect.ValueOf(s)) }
func (f Fallback) encode() *yaml.Node { return encodeToggle(f.Enabled, reflect.ValueOf(f)) }

func encodeToggle(enabled bool, v reflect.Value) *yaml.Node {
	if n := encodeFields(v); enabled && len(n.Content) > 0 {
		return n
	}
	return bareNode(strconv.FormatBool(enabled))
}

func (t Taint) encode() *yaml.Node {
	if strings.ContainsAny(t.Key, "=:") || strings.Contains(t.Value, ":") {
		return encodeFields(reflect.ValueOf(t))
	}
	if t.Value == "" {
		return textNode(t.Key + ":" + string(t.Effect))
	}
	return textNode(t.String())
}

var idleUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func (t Duration) encode() *yaml.Node { return bareNode(idleUnits.Replace(t.String())) }

// encode keeps the order of keys and the spelling of numbers.
func (r Raw) encode() *yaml.Node {
	if len(r) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}
	}
	tokens := json.NewDecoder(bytes.NewReader(r))
	tokens.UseNumber()
	return encodeJSON(tokens)
}

func encodeJSON(tokens *json.Decoder) *yaml.Node {
	token, err := tokens.Token()
	if err != nil {
		panic("fleet: a raw patch is not JSON: " + err.Error())
	}
	switch value := token.(type) {
	case nil:
		return bareNode("null")
	case string:
		return textNode(value)
	case json.Delim:
		var content []*yaml.Node
		for tokens.More() {
			child := encodeJSON(tokens)
			if value == '{' && len(content)%2 == 0 {
				child = keyNode(child.Value)
			}
			content = append(content, child)
		}
		_, _ = tokens.Token() // the closing bracket
		if value == '[' {
			return listNode(content)
		}
		return &yaml.Node{Kind: yaml.MappingNode, Content: content}
	}
	return bareNode(fmt.Sprint(token))
}

func listNode(items []*yaml.Node) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Content: items}
	width := 0
	for _, item := range items {
		if width += len(item.Value) + len(", "); item.Kind != yaml.ScalarNode || item.Style == yaml.LiteralStyle || width > flowWidth {
			return n
		}
	}
	n.Style = yaml.FlowStyle
	return n
}

var (
	// Text that matches plainText needs no quotes, unless it also matches notText: then a YAML 1.1 or 1.2 reader could take it for a
	// number, a date, a boolean, null or a map.
	plainText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN/_]([-\pL\pN_./=:@+ ]*[-\pL\pN_./=@+])?$`) })
	notText   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null|[0-9_][-+0-9_.:etz ]*|0[xob][0-9a-f_]*)$|: `)
	// blockText matches multi-line text that a literal block can hold unchanged.
	blockText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL\pN\pP\pS][\pL\pM\pN\pP\pS \t\n]*\n[\pL\pM\pN\pP\pS \t\n]*$`)
	})
)

func textNode(text string) *yaml.Node {
	n := keyNode(text)
	if blockText().MatchString(text) && !strings.HasSuffix(text, "\n\n") {
		n.Style = yaml.LiteralStyle
	}
	return n
}

func keyNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if !plainText().MatchString(text) || notText.MatchString(text) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// bareNode is a number, a boolean, a duration or null.
func bareNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
