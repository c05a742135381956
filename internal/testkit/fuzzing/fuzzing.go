// Package fuzzing holds what the fuzz targets of several formats share.
package fuzzing

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/drover-project/drover/internal/fleet"
)

// value matches what follows a key in YAML or JSON: a scalar, or a flat list or map.
var value = regexp.MustCompile(`: +("[^"\n]*"|\[[^][{}\n]*\]|\{[^][{}\n]*\}|[^][{},\s|]+)`)

var awkward = []string{
	`null`, `true`, `false`, `0`, `1`, `-1`, `2`, `1.5`, `99`, `100000`, `2147483647`, `1e30`, `"3"`, `"9223372036854775807"`, `""`, `" "`, `"a"`, `"A b"`,
	`[]`, `{}`, `[null]`, `[[]]`, `[{}]`, `[""]`, `["a", "a"]`, `[1, true]`, `{"a": null}`, `{"": ""}`, `{"a": {"b": [1]}}`, `{"<<": "a"}`,
	`"a\nb"`, `"a\n"`, `"\ta\n b\n"`, `"\r\n"`, `"\u0000"`, `"\u0085"`, `"é日本"`, `"${a}%{b}"`, `"{{drover.a}}"`, `"a=b:c,d"`, `"/"`, `"a/"`, `"a..b/c"`, `"no"`, `"null"`, `"NaN"`,
	`"` + strings.Repeat("a", 64) + `"`, `!a b`, `!!binary /w==`, `&a b`, `010`, `0x10`, `.inf`, `2026-01-02`,
}

const editBytes = 3

// Edit swaps values of a YAML or JSON text for awkward ones, or for each other.
// Random bytes seldom get past the syntax; these edits nearly always do.
func Edit(text string, edits []byte) string {
	const most = 8
	for edit := range slices.Chunk(edits[:min(len(edits)/editBytes, most)*editBytes], editBytes) {
		found := value.FindAllStringSubmatchIndex(text, -1)
		if len(found) == 0 {
			break
		}
		target, other := found[(int(edit[0])<<8|int(edit[1]))%len(found)], found[int(edit[2])%len(found)]
		with := text[other[2]:other[3]]
		if pick := int(edit[2]) / 3; pick < len(awkward) {
			with = awkward[pick]
		}
		text = text[:target[2]] + with + text[target[3]:]
	}
	return text
}

// Seed adds each text to the corpus of a target that takes a text and its edits: once unedited, and three times with random edits.
func Seed(f *testing.F, texts ...string) {
	dice := rand.New(rand.NewPCG(1, 1))
	for _, text := range texts {
		for count := range 4 {
			edits := make([]byte, count*editBytes)
			for i := range edits {
				edits[i] = byte(dice.Uint32())
			}
			f.Add(text, edits)
		}
	}
}

// Resaved returns the text as a Windows editor might save it: with CRLF line ends and a byte order mark, in UTF-8 or
// UTF-16. It leaves a text unchanged if it is not valid UTF-8, or already has a CR or a byte order mark.
func Resaved(text string) string {
	if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
		return text
	}
	text = strings.ReplaceAll(text, "\n", "\r\n")
	if len(text)%2 == 0 {
		return "\ufeff" + text
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text) // the text is valid
	return wide
}

// SkipFileNames keeps a fuzzed fleet from opening files.
func SkipFileNames(t *testing.T, text string) {
	if strings.Contains(strings.ToLower(text), "datafile") {
		t.Skip("it names a file")
	}
}

// Placed returns a report's diagnostics as text. It fails the test if one lacks a valid position, or used the input as a format string.
func Placed(t *testing.T, report *fleet.Report) []string {
	t.Helper()
	var lines []string
	for _, d := range report.Diagnostics() {
		if (d.Line < 1 || d.Column < 1) && !strings.HasPrefix(d.Message, "the file is empty") {
			t.Errorf("no position: %s", d)
		}
		if strings.Contains(d.Message, "%!") && strings.Contains(d.Message, "MISSING") {
			t.Errorf("the input was taken for a format: %s", d)
		}
		if excerpt, column := d.Excerpt(); column > utf8.RuneCountInString(excerpt)+1 {
			t.Errorf("column %d is outside %q", column, excerpt)
		}
		lines = append(lines, d.String())
	}
	return lines
}
