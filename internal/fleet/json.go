package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// unlikeYAML matches what a JSON string may hold and a YAML one reads
// otherwise: a surrogate pair, and characters that YAML forbids or takes for
// line breaks. An escaped backslash is matched so as to be stepped over.
var unlikeYAML = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x{7f}-\x{9f}\x{2028}\x{2029}]`)

// respellJSON lets the YAML parser, which keeps positions, read any JSON.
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
