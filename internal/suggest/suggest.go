// Package suggest finds the word that a user meant to type.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

const longestWord = 80

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold removes what people vary without meaning to: letter case and separators.
func Fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// Nearest returns the known word closest to the given one, and whether it is
// close enough to be what was meant.
func Nearest(given string, known []string) (nearest string, near bool) {
	given = Fold(Clip(given))
	best := longestWord
	for _, word := range known {
		folded := Fold(word)
		distance := levenshtein.Distance(given, folded, nil)
		if min(len(given), len(folded)) >= 4 && (strings.Contains(folded, given) || strings.Contains(given, folded)) {
			distance = min(distance, 2)
		}
		if distance < best {
			nearest, best = word, distance
		}
	}
	return nearest, best < len(given) && best <= max(2, len(given)/3)
}

// Hint returns `; did you mean "word"?`, or "" if no known word is near.
func Hint(given string, known []string) string {
	if nearest, near := Nearest(given, known); near {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// Clip shortens a word so that a message can quote it.
func Clip(word string) string {
	if len(word) <= longestWord {
		return word
	}
	return strings.ToValidUTF8(word[:longestWord], "") + "…"
}
