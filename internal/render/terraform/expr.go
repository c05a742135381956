package terraform

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/drover-project/drover/internal/fleet"
)

// expr is an HCL expression. nil means "not set", and is left out wherever it is put.
type expr func(at place) hclwrite.Tokens

// place is where an expression is being written.
type place struct {
	// path is the names that lead here from the top-level block. Its length gives the indentation.
	path   []string
	report *fleet.Report
	source fleet.Source
}

func (p place) in(name string) place {
	p.path = append(slices.Clip(p.path), name)
	return p
}

// field is an attribute of a block or of an object.
type field struct {
	name  string
	value expr
}

func token(kind hclsyntax.TokenType, source string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: kind, Bytes: []byte(source)}}
}

func newline() hclwrite.Tokens { return token(hclsyntax.TokenNewline, "\n") }

// code returns literal HCL source, such as a reference. It escapes nothing, so a user's text must go through text instead.
func code(source string) expr {
	return func(place) hclwrite.Tokens { return hclwrite.TokensForIdentifier(source) }
}

func boolean(value bool) expr { return code(strconv.FormatBool(value)) }

func number[N int | int32 | int64 | float64](value N) expr {
	return code(strconv.FormatFloat(float64(value), 'f', -1, 64))
}

// optional returns write(value), or nil if value is the zero value.
func optional[T comparable](write func(T) expr, value T) expr {
	var zero T
	if value == zero {
		return nil
	}
	return write(value)
}

// call returns an HCL function call.
func call(name string, arguments ...expr) expr {
	return func(at place) hclwrite.Tokens {
		return hclwrite.TokensForFunctionCall(name, inline(at, arguments)...)
	}
}

// inline writes expressions that a comma or a bracket will follow.
func inline(at place, items []expr) []hclwrite.Tokens {
	written := make([]hclwrite.Tokens, len(items))
	for i, item := range items {
		if written[i] = item(at); written[i][0].Type == hclsyntax.TokenOHeredoc {
			written[i] = append(written[i], newline()...)
		}
	}
	return written
}

// maxInlineList is the most characters that a list of several items takes on one line.
const maxInlineList = 72

// list returns a list of the items that are not nil, or nil if there are none.
func list(items ...expr) expr {
	items = slices.DeleteFunc(slices.Clone(items), func(item expr) bool { return item == nil })
	if len(items) == 0 {
		return nil
	}
	return func(at place) hclwrite.Tokens {
		written := inline(at, items)
		if line := hclwrite.TokensForTuple(written); len(items) == 1 || len(line.Bytes()) <= maxInlineList {
			return line
		}
		tokens := append(token(hclsyntax.TokenOBrack, "["), newline()...)
		for _, item := range written {
			tokens = slices.Concat(tokens, item, token(hclsyntax.TokenComma, ","), newline())
		}
		return append(tokens, token(hclsyntax.TokenCBrack, "]")...)
	}
}

// texts is a list of text, and nil if there is none.
func texts(values []string) expr {
	items := make([]expr, len(values))
	for i, value := range values {
		items[i] = quoted(value)
	}
	return list(items...)
}

var bareKey = regexp.MustCompile(`^[A-Za-z_][-\w]*$`)

// object returns an object with the fields that are set, in the given order, or nil if there are none. A name may be any text.
func object(fields ...field) expr {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.value == nil })
	if len(fields) == 0 {
		return nil
	}
	return func(at place) hclwrite.Tokens {
		attributes := make([]hclwrite.ObjectAttrTokens, len(fields))
		for i, f := range fields {
			key := quoted(f.name)
			if bareKey.MatchString(f.name) && !slices.Contains([]string{"for", "null", "true", "false"}, f.name) {
				key = code(f.name)
			}
			attributes[i] = hclwrite.ObjectAttrTokens{Name: key(at), Value: f.value(at.in(f.name))}
		}
		return hclwrite.TokensForObject(attributes)
	}
}

// textMap is an object of text in key order, and nil if it is empty.
func textMap(values map[string]string) expr {
	var fields []field
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, field{key, text(values[key])})
	}
	return object(fields...)
}
