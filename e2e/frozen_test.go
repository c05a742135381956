package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// A frozen case is NAME.json.gz, a sandbox's state, and NAME.txtar: files, and
// commands under a name such as "exit 0: plan", each with the JSON that it gave.
const commandPrefix = "exit "

// anyText stands for a text that differs between machines or builds.
const anyText = "*"

// notesOfWork are what drover leaves in a cloud only until a roll or a handover is done.
var notesOfWork = regexp.MustCompile(`drover-roll-|drover-resume=|drover/held|drover/parked`)

// What a release read, wrote and left half done, every later build must read, write and finish.
func TestFrozenReleases(t *testing.T) {
	t.Parallel()
	cases, err := filepath.Glob("testdata/release-*/cases/*.txtar")
	if must(t, err); len(cases) == 0 {
		t.Fatal("no frozen case")
	}
	for _, path := range cases {
		release, name := filepath.Dir(filepath.Dir(path)), strings.TrimSuffix(path, ".txtar")
		t.Run(filepath.Base(release)+"/"+filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			must(t, err)
			replay(t, release, unpacked(t, name+".json.gz"), archive, func(command *txtar.File, got any) {
				var frozen any
				must(t, json.Unmarshal(command.Data, &frozen))
				if broken := breaches("", frozen, got); len(broken) > 0 {
					t.Errorf("%s\n%s", command.Name, strings.Join(broken, "\n"))
				}
			})
		})
	}
}

// replay runs an archive's commands in turn on a copy of the state, and wants nothing left half done.
func replay(t *testing.T, release string, state []byte, archive *txtar.Archive, answered func(*txtar.File, any)) {
	options := quick
	options.StateDir = t.TempDir()
	path := filepath.Join(options.StateDir, "sandbox.json")
	must(t, os.WriteFile(path, state, 0o600))
	// This runs after the sandbox has closed, and so saved its state.
	t.Cleanup(func() {
		left, _ := os.ReadFile(path) // a reset removes it
		if note := notesOfWork.Find(left); note != nil {
			t.Errorf("%s is left in the cloud", note)
		}
	})
	w := newWorld(t, options)
	must(t, os.CopyFS(w.dir, os.DirFS(release)))
	for i, file := range archive.Files {
		if strings.HasPrefix(file.Name, commandPrefix) {
			answered(&archive.Files[i], w.answer(file.Name))
		} else {
			must(t, os.WriteFile(filepath.Join(w.dir, file.Name), file.Data, 0o600))
		}
	}
	w.machines("") // a detached machine that has been forgotten keeps its unit from settling
}

// answer returns a command's JSON. A server is stopped once it has given it.
func (w *world) answer(command string) (result any) {
	code, line, _ := strings.Cut(strings.TrimPrefix(command, commandPrefix), ": ")
	args := append(strings.Fields(line), "-o", "json")
	p := w.command(args...)
	p.Stdout = nil
	stdout, err := p.StdoutPipe()
	must(w.t, err)
	must(w.t, p.Start())
	if err = json.NewDecoder(stdout).Decode(&result); err == nil && slices.Contains(args, "serve") {
		err = p.Process.Signal(os.Interrupt)
	}
	if got := p.finish(); err != nil || fmt.Sprint(got) != code {
		w.t.Fatalf("want JSON (%v) and exit %s from %v", err, code, p)
	}
	return result
}

var (
	commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*\n`)
	// addedLine matches what generated files have gained since, for safety, as CHANGELOG.md says. HCL's padding moves with it.
	addedLine = regexp.MustCompile(`(?m)^ +(account: "\d{12}"|instance_metadata_tags += "disabled")\n`)
	padding   = regexp.MustCompile(` += `)
	// numbered matches a number, or a name that holds one.
	numbered = regexp.MustCompile(`[\w./-]*\d[\w./-]*`)
)

// pinned returns the part of a key's text that a later build is held to.
func pinned(key, text string) string {
	switch key {
	case "why", "error", "message", "fix", "reason", "problem", "title":
		return ""
	case "file", "text":
		return padding.ReplaceAllString(addedLine.ReplaceAllString(commentLine.ReplaceAllString(text, ""), ""), " = ")
	case "from", "to":
		if isPhrase := strings.Contains(strings.ReplaceAll(text, ", ", ","), " "); isPhrase {
			return strings.Join(numbered.FindAllString(text, -1), " ")
		}
	}
	return text
}

// keepsText reports whether got says what the frozen text of a key did, in whatever words.
func keepsText(key, frozen, got string) bool {
	if frozen == anyText {
		return true
	}
	// A script may ask whether there is a problem, though not how it is worded.
	return (frozen == "") == (got == "") && pinned(key, frozen) == pinned(key, got)
}

// isAddedDefault knows the default that new launch template versions have gained since, as CHANGELOG.md says.
func isAddedDefault(change any) bool {
	fields, _ := change.(map[string]any)
	return fields["field"] == "MetadataOptions.InstanceMetadataTags" && fields["to"] == "disabled"
}

func allText(values []any) bool {
	return !slices.ContainsFunc(values, func(value any) bool {
		_, isText := value.(string)
		return !isText
	})
}

// breaches names each key of frozen that got lacks, or has with another type or
// value. Wording is no part of a value.
func breaches(path string, frozen, got any) (found []string) {
	key := path[strings.LastIndex(path, ".")+1:]
	switch frozen := frozen.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(frozen)) {
				if value, kept := got[key]; kept {
					found = append(found, breaches(path+"."+key, frozen[key], value)...)
				} else {
					found = append(found, path+"."+key+" is gone")
				}
			}
			return found
		}
	case []any:
		got, ok := got.([]any)
		// Warnings may be split, joined, added and dropped.
		if ok && key == "warnings" && allText(got) {
			return nil
		}
		if key == "changes" && len(got) == len(frozen)+1 {
			got = slices.DeleteFunc(slices.Clone(got), isAddedDefault)
		}
		if ok && len(got) == len(frozen) {
			for i := range frozen {
				found = append(found, breaches(fmt.Sprintf("%s[%d]", path, i), frozen[i], got[i])...)
			}
			return found
		}
	case string:
		if got, ok := got.(string); ok && keepsText(key, frozen, got) {
			return nil
		}
	default:
		if frozen == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %#v, and is %#v", path, frozen, got)}
}

func TestFrozenJSONMayOnlyGainKeysAndChangeItsWording(t *testing.T) {
	const frozen = `{"n": 1, "lost": null, "version": "*", "steps": [{"action": "roll", "zones": [], "why": "it is old"}],
		"warnings": ["mind"], "problem": "", "text": "# a note\nsize: 7\n", "field": "disk", "from": "per-zone", "to": "3 in total"}`
	for _, c := range []struct{ old, with, want string }{
		{`"action"`, `"added": 1, "action"`, ""},
		{`"*"`, `"v2"`, ""},
		{`"*"`, `2`, `.version was "*", and is 2`},
		{`"n": 1`, `"n": 2`, ".n was 1, and is 2"},
		{`"n": 1`, `"n": "1"`, `.n was 1, and is "1"`},
		{`"n": 1`, `"n": [1]`, ".n was 1"},
		{`"lost": null, `, ``, ".lost is gone"},
		{`null`, `0`, ".lost was <nil>, and is 0"},
		{`"action"`, `"verb"`, ".steps[0].action is gone"},
		{`it is old`, `its template has changed`, ""},
		{`"it is old"`, `""`, ".steps[0].why was"},
		{`"why"`, `"because"`, ".steps[0].why is gone"},
		{`"roll"`, `"replace"`, ".steps[0].action was"},
		{`["mind"]`, `["take", "care"]`, ""},
		{`["mind"]`, `[1]`, ".warnings[0] was"},
		{`["mind"]`, `null`, ".warnings was"},
		{`"problem": ""`, `"problem": "stockout"`, ".problem was"},
		{`a note`, `another note`, ""},
		{`size: 7`, `size: 8`, ".text was"},
		{`"disk"`, `"volume"`, ".field was"},
		{`per-zone`, `zonal`, ".from was"},
		{`3 in total`, `3 over all zones`, ""},
		{`3 in total`, `4 in total`, ".to was"},
		{`[]`, `null`, ".steps[0].zones was"},
		{`[]`, `["a"]`, ".steps[0].zones was"},
	} {
		var before, after any
		must(t, json.Unmarshal([]byte(frozen), &before))
		must(t, json.Unmarshal([]byte(strings.Replace(frozen, c.old, c.with, 1)), &after))
		if got := strings.Join(breaches("", before, after), "\n"); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s for %s: got %q, want %q", c.with, c.old, got, c.want)
		}
	}
}

func unpacked(t *testing.T, path string) []byte {
	packed, err := os.ReadFile(path)
	must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	data, err := io.ReadAll(reader)
	must(t, err)
	return data
}
