package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// unlikeYAML matches what a JSON string may hold but a YAML parser reads differently: a surrogate pair, and characters that YAML forbids
// or takes for line breaks. It also matches an escaped backslash, so that this is not taken for the start of an escape.
var unlikeYAML = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x{7f}-\x{9f}\x{2028}\x{2029}]`)

// respellJSON rewrites those parts of valid JSON as YAML escapes. The YAML parser, which keeps positions, can then read any JSON.
func respellJSON(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return unlikeYAML.ReplaceAllFunc(data, func(match []byte) []byte {
		var text string
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, match), &text) != nil || text == `\` {
			return match
		}
		return fmt.Appendf(nil, `\U%08x`, []rune(text)[0])
	})
}
