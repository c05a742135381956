package terraform

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// text returns a string that Terraform reads back unchanged. It uses a heredoc if that preserves the value, and otherwise quotes.
func text(value string) expr {
	return func(at place) hclwrite.Tokens {
		if tokens := heredoc(value, len(at.path)); tokens != nil {
			return tokens
		}
		return quoted(value)(at)
	}
}

// quoted returns a quoted string on one line. It reports a value that a Terraform string cannot hold exactly.
func quoted(value string) expr {
	return func(at place) hclwrite.Tokens {
		if where := strings.Join(at.path, "."); !utf8.ValidString(value) {
			at.report.Errorf(at.source, "%s is not UTF-8, which Terraform's strings must be", where)
		} else if !survives(value) {
			at.report.Warnf(at.source, "Terraform will convert %s to Unicode normal form C; the text will look the same, but its bytes will differ", where)
		}
		return hclwrite.TokensForValue(cty.StringVal(value))
	}
}

// base64Text returns the value for an attribute that takes base64. It uses base64encode of the readable text if a Terraform
// string can hold that exactly, and otherwise the encoded bytes.
func base64Text(value string) expr {
	if survives(value) {
		return call("base64encode", text(value))
	}
	return quoted(base64.StdEncoding.EncodeToString([]byte(value)))
}

// survives reports whether a Terraform string holds the value byte for byte.
func survives(value string) bool {
	return utf8.ValidString(value) && cty.NormalizeString(value) == value
}

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// maxHeredocLines limits a heredoc, because HCL's time to parse one grows with the square of its lines.
const maxHeredocLines = 2000

// heredoc returns the value as a heredoc. It returns nil unless the value is whole lines of printable text that read back unchanged.
func heredoc(value string, depth int) hclwrite.Tokens {
	invisible := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	if !strings.HasSuffix(value, "\n") || strings.Count(value, "\n") > maxHeredocLines || strings.ContainsFunc(value, invisible) {
		return nil
	}
	marker := "EOT"
	for strings.Contains(value, marker) {
		if marker += "_"; len(marker) > 8 {
			return nil
		}
	}
	indent := strings.Repeat("  ", depth)
	var body strings.Builder
	for line := range strings.Lines(templateEscapes.Replace(value)) {
		if strings.TrimSpace(line) != "" {
			body.WriteString(indent + "  ")
		}
		body.WriteString(line)
	}
	tokens := slices.Concat(token(hclsyntax.TokenOHeredoc, "<<-"+marker+"\n"),
		token(hclsyntax.TokenStringLit, body.String()), token(hclsyntax.TokenCHeredoc, indent+marker))
	// HCL's rules for removing a heredoc's indentation have edge cases, so parse the result and compare it with the value.
	parsed, problems := hclsyntax.ParseExpression(append(tokens.Bytes(), '\n'), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil
	}
	if read, problems := parsed.Value(nil); problems.HasErrors() || read.AsString() != value {
		return nil
	}
	return tokens
}
