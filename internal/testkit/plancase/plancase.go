// Package plancase reads the test cases for `drover check`. Each case is a txtar archive that holds steps, Terraform
// files, and the expected findings of each plan. In a Terraform file, a line that starts with - exists only before the
// change, and one that starts with + only after it.
package plancase

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// Case is one archive.
type Case struct {
	Name string
	// Steps follow the first apply: "scale UNIT N", "tofu ARGS...", "plan ARGS...", or
	// "fail CALL", which applies the change while the cloud denies that call.
	Steps [][]string
	// Before and After are the files, by name.
	Before, After map[string]string
	// Plans are in the order of the plan steps.
	Plans []Plan
}

// Plan is the result of a plan step.
type Plan struct {
	// Recording is the path of the gzipped JSON.
	Recording string
	// Want has "ADDRESS RULE LOST" for each finding, sorted.
	Want []string
}

// JSON returns the recorded plan.
func (p Plan) JSON(t testing.TB) string {
	t.Helper()
	packed, err := os.ReadFile(p.Recording)
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Load reads the archives in a folder.
func Load(t testing.TB, dir string) []Case {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases in %s: %v", dir, err)
	}
	var all []Case
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, parse(strings.TrimSuffix(path, ".txtar"), archive))
	}
	return all
}

func parse(stem string, archive *txtar.Archive) Case {
	s := Case{Name: filepath.Base(stem), Before: map[string]string{}, After: map[string]string{}}
	for _, line := range lines(archive.Comment) {
		if !strings.HasPrefix(line, "#") {
			s.Steps = append(s.Steps, strings.Fields(line))
		}
	}
	for _, file := range archive.Files {
		if suffix, ok := strings.CutPrefix(file.Name, "want"); ok {
			s.Plans = append(s.Plans, Plan{stem + suffix + ".json.gz", slices.Sorted(slices.Values(lines(file.Data)))})
		} else {
			s.Before[file.Name], s.After[file.Name] = side(file.Data, "-", "+"), side(file.Data, "+", "-")
		}
	}
	return s
}

func lines(data []byte) []string {
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
}

func side(data []byte, own, other string) string {
	var text strings.Builder
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, other) {
			text.WriteString(strings.TrimPrefix(line, own))
		}
	}
	return text.String()
}

// Line spells a finding as Want does.
func Line(address, rule string, lost int, known bool) string {
	if !known {
		return address + " " + rule + " unknown"
	}
	return address + " " + rule + " " + strconv.Itoa(lost)
}
