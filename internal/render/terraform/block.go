package terraform

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// block is an HCL block under construction. Its attributes are written in the order in which they were set, followed by its
// nested blocks. Empty nested blocks are omitted.
type block struct {
	kind       string
	labels     []string
	address    string
	attributes []field
	blocks     []*block
	// comments is keyed by attribute name. The key "" holds the comment on the block itself.
	comments map[string]string
	kept     bool
}

// set gives an attribute its value, or removes it if the value is nil.
func (b *block) set(name string, value expr) {
	switch i := slices.IndexFunc(b.attributes, func(f field) bool { return f.name == name }); {
	case i >= 0 && value == nil:
		b.attributes = slices.Delete(b.attributes, i, i+1)
	case i >= 0:
		b.attributes[i].value = value
	case value != nil:
		b.attributes = append(b.attributes, field{name, value})
	}
}

func (b *block) has(name string) bool {
	return slices.ContainsFunc(b.attributes, func(f field) bool { return f.name == name })
}

// block adds a nested block.
func (b *block) block(kind string) *block {
	nested := &block{kind: kind}
	b.blocks = append(b.blocks, nested)
	return nested
}

// keep marks the block to be written even if it is empty.
func (b *block) keep() *block {
	b.kept = true
	return b
}

// comment puts a comment above the named attribute, or above the block for "".
func (b *block) comment(attribute, comment string) {
	if b.comments == nil {
		b.comments = map[string]string{}
	}
	b.comments[attribute] = comment
}

// ref refers to a top-level block, or to an attribute of it.
func (b *block) ref(attributes ...string) expr {
	return code(strings.Join(append([]string{b.address}, attributes...), "."))
}

// ignoreChanges returns the value of a lifecycle's ignore_changes.
func ignoreChanges(paths ...string) expr {
	items := make([]expr, len(paths))
	for i, path := range paths {
		items[i] = code(path)
	}
	return list(items...)
}

func (b *block) empty() bool {
	return !b.kept && len(b.attributes) == 0 && !slices.ContainsFunc(b.blocks, func(nested *block) bool { return !nested.empty() })
}

func (b *block) write(parent *hclwrite.Body, at place) {
	writeComment(parent, b.comments[""])
	body := parent.AppendNewBlock(b.kind, b.labels).Body()
	started, spaced := false, false
	for _, a := range b.attributes {
		value := a.value(at.in(a.name))
		// Blank lines surround an attribute that has a comment or spans several lines.
		long := b.comments[a.name] != "" || slices.ContainsFunc(value, breaksLine)
		if started && (long || spaced) {
			body.AppendNewline()
		}
		writeComment(body, b.comments[a.name])
		body.SetAttributeRaw(a.name, value)
		started, spaced = true, long
	}
	for _, nested := range b.blocks {
		if nested.empty() {
			continue
		}
		if started {
			body.AppendNewline()
		}
		nested.write(body, at.in(nested.kind))
		started = true
	}
}

func breaksLine(t *hclwrite.Token) bool {
	return t.Type == hclsyntax.TokenNewline || t.Type == hclsyntax.TokenOHeredoc
}

func writeComment(body *hclwrite.Body, comment string) {
	for _, line := range strings.FieldsFunc(comment, func(r rune) bool { return r == '\n' || r == '\r' }) {
		body.AppendUnstructuredTokens(token(hclsyntax.TokenComment, "# "+line+"\n"))
	}
}
