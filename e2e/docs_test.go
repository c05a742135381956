package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v4"
)

// TestDocs follows each page from top to bottom in an empty folder.
// docs/contributing/testing.md explains the marks that a block may have.
func TestDocs(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		if len(page.blocks) == 0 {
			continue
		}
		t.Run(page.name(), func(t *testing.T) {
			t.Parallel()
			w := offlineWorld(t)
			// The README's reader has no server, so a missing --sandbox fails there.
			if page.name() != "README" {
				w = newWorld(t, quick)
			}
			r := newReader(w)
			r.redraw = os.Getenv("UPDATE_SCRIPTS") != ""
			r.prepare(page)
			r.followPage(t, page)
		})
	}
}

// prepare gives the reader what a page takes them to have already: the files
// in testdata/docs/PAGE.txtar, and the outcome of the commands at its top.
func (r *reader) prepare(page manualPage) {
	if page.name() == "discover" || page.name() == "pull-requests" {
		must(r.t, os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS("../examples")))
	}
	if page.name() == "discover" {
		makeGroup := r.groupMaker("ami-0123456789abcdef0")
		makeGroup("a-only", 1, "taga=a")
		makeGroup("b-only", 0, "tagb=b")
		makeGroup("both", 2, "taga=a", "tagb=b")
	}
	archive, err := txtar.ParseFile(filepath.Join("testdata", "docs", page.name()+".txtar"))
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	must(r.t, err)
	must(r.t, txtar.Write(archive, r.dir))
	must(r.t, r.typeBlock(codeBlock{language: "sh", text: string(archive.Comment)}))
}

func (r *reader) followPage(t *testing.T, page manualPage) {
	for _, b := range page.blocks {
		if err := r.follow(b); err != nil {
			t.Fatalf("%s:%d: %v", page.path, b.line, err)
		}
	}
}

func (r *reader) follow(b codeBlock) error {
	if err := checkSyntax(b); err != nil {
		return err
	}
	isShell := b.language == "sh" || b.language == "console"
	switch {
	case b.mark == "not run", b.mark == "needs" && !r.has(b.detail):
		return nil
	case isShell && slices.Contains([]string{"", "needs", "without", "picture"}, b.mark):
		return r.typeBlock(b)
	case b.language == "yaml" && b.mark == "keys of":
		return r.validateKeys(b)
	case b.language == "yaml" && b.mark == "" && strings.Contains(b.text, "apiVersion: drover/"):
		r.write(b.text)
		return r.typeIn(shownCommand{line: "drover validate"})
	}
	return fmt.Errorf("no way to run a block of language %q with the mark %q; see docs/contributing/testing.md", b.language, b.mark)
}

func checkSyntax(b codeBlock) error {
	switch b.language {
	case "json":
		return json.Unmarshal([]byte(b.text), new(json.RawMessage))
	case "yaml":
		return yaml.Unmarshal([]byte(b.text), new(yaml.Node))
	case "hcl":
		_, faults := hclsyntax.ParseConfig([]byte(b.text), "block", hcl.InitialPos)
		return errors.Join(faults.Errs()...)
	}
	return nil
}

// validateKeys lays a part of a fleet file over a platform's starter.
func (r *reader) validateKeys(b codeBlock) error {
	platform, level, _ := strings.Cut(b.detail, " ")
	var keys, whole map[string]yaml.Node
	must(r.t, yaml.Unmarshal(r.run(0, "init", platform, "-f", "-").stdout.Bytes(), &whole))
	if err := yaml.Unmarshal([]byte(b.text), &keys); err != nil {
		return err
	}
	switch level {
	case "fleet":
		maps.Copy(whole, keys)
	case "group":
		var groups []map[string]yaml.Node
		list := whole["groups"]
		must(r.t, list.Decode(&groups))
		maps.Copy(groups[0], keys)
		must(r.t, list.Encode(groups))
		whole["groups"] = list
	default:
		return fmt.Errorf("keys are of a fleet or a group, not of %q", level)
	}
	text, err := yaml.Marshal(whole)
	must(r.t, errors.Join(err, os.WriteFile(filepath.Join(r.dir, "keys.yaml"), text, 0o600)))
	return r.typeIn(shownCommand{line: "drover validate -f keys.yaml"})
}

func TestDocsFailOnAWrongOrUnknownBlock(t *testing.T) {
	t.Parallel()
	r := newReader(offlineWorld(t))
	for source, want := range map[string]string{
		"```python\nprint()\n```":                                 "no way to run",
		"    drover version":                                      "no way to run",
		"```yaml\nsize: 2\n```":                                   "no way to run",
		"<!-- not run: -->\n```\nart\n```":                        "no way to run",
		"<!-- skip: slow -->\n```sh\ntrue\n```":                   "no way to run",
		"```sh\nkubectl get nodes | cat\n```":                     "command not found",
		"```console\n$ echo 1; echo 2\n1\n```":                    "the page shows",
		"```console\n$ echo 1\n...\n2\n```":                       "the page shows",
		"```console\n$ echo 1; false\n1\n```":                     "exit status 1",
		"```yaml\napiVersion: drover/v1\n```":                     "exit status 1",
		"<!-- keys of: gce group -->\n```yaml\nsise: 2\n```":      "sise",
		"<!-- not run: a policy -->\n```json\n{\"a\": 1,}\n```":   "invalid character",
		"<!-- needs: python -->\n```sh\npython\n```":              "command not found",
		"<!-- picture: docs/plan.svg -->\n```sh\necho other\n```": "is not what",
	} {
		if err := r.follow(parsePage(t, "page.md", []byte(source+"\n")).blocks[0]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error with %q, got %v", source, want, err)
		}
	}
}
