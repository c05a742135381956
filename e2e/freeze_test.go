package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drover-project/drover/internal/fleet"
)

var newRelease = flag.String("freeze", "", "record the cases of a new release in this `folder`, which must have none")

// recipe makes one frozen case.
type recipe struct {
	name, about string
	prepare     func(*world)
	// holds are texts that the state must have, or the case would not show what it is about.
	holds    []string
	commands []string
}

// volatile are the keys, by command, whose text differs between machines or builds, or is only an example.
var volatile = map[string][]string{
	"version": {"version", "go", "platform"}, "sandbox serve": {"url", "message"}, "serve": {"address"}, "init gce": {"file"},
}

func TestFreeze(t *testing.T) {
	if *newRelease == "" {
		t.Skip("only a release runs this, with -freeze")
	}
	wantEveryField(t, filepath.Join(*newRelease, "fleets"), filepath.Join(*newRelease, "inputs", "offline.yaml"))
	// Mkdir fails if the folder exists, so what is frozen is never written again.
	cases := filepath.Join(*newRelease, "cases")
	must(t, os.Mkdir(cases, 0o750))
	for _, r := range recipes() {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			state, archive := r.prepared(t)
			for _, command := range r.commands {
				archive.Files = append(archive.Files, txtar.File{Name: command})
			}
			replay(t, *newRelease, state, archive, func(command *txtar.File, got any) {
				var text bytes.Buffer
				encoder := json.NewEncoder(&text)
				encoder.SetEscapeHTML(false)
				must(t, encoder.Encode(lasting(command.Name, got.(map[string]any))))
				command.Data = text.Bytes()
			})
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, err := packer.Write(state)
			must(t, err)
			must(t, packer.Close())
			must(t, os.WriteFile(filepath.Join(cases, r.name+".json.gz"), packed.Bytes(), 0o600))
			must(t, os.WriteFile(filepath.Join(cases, r.name+".txtar"), txtar.Format(archive), 0o600))
		})
	}
}

// prepared returns the state and the fleet files that a recipe leaves.
func (r recipe) prepared(t *testing.T) ([]byte, *txtar.Archive) {
	options, archive := quick, &txtar.Archive{Comment: []byte(r.about + "\n")}
	// A state from the future would stand still on a machine whose clock is behind.
	options.StateDir, options.Now = t.TempDir(), func() time.Time { return time.Now().AddDate(-2, 0, 0) }
	if !t.Run("prepare", func(t *testing.T) {
		w := newWorld(t, options)
		must(t, os.CopyFS(filepath.Join(w.dir, "fleets"), os.DirFS(filepath.Join(*newRelease, "fleets"))))
		r.prepare(w)
		// What the cloud does by itself must be over, or a replay would race with it.
		for range 100 {
			w.units("")
			time.Sleep(options.BootTime)
		}
		files, err := filepath.Glob(filepath.Join(w.dir, "*.yaml"))
		must(t, err)
		for _, path := range files {
			text, err := os.ReadFile(path)
			must(t, err)
			archive.Files = append(archive.Files, txtar.File{Name: filepath.Base(path), Data: text})
		}
	}) {
		t.FailNow()
	}
	state, err := os.ReadFile(filepath.Join(options.StateDir, "sandbox.json"))
	must(t, err)
	wantText(t, string(state), r.holds...)
	return state, archive
}

// lasting drops from a result what a later build cannot be held to.
func lasting(command string, result map[string]any) map[string]any {
	_, line, _ := strings.Cut(command, ": ")
	name, _, _ := strings.Cut(line, " -")
	for _, key := range volatile[name] {
		result[key] = anyText
	}
	// The schema grows with the file, and the frozen fleets guard that.
	if name == "schema" {
		properties := result["properties"].(map[string]any)
		for key := range properties {
			properties[key] = struct{}{}
		}
		delete(result, "$defs")
		delete(result, "oneOf")
	}
	return result
}

// stopApply kills an apply as soon as a write that matches has landed.
func (w *world) stopApply(fleet, write string, args ...string) {
	w.write(fleet)
	p, started, last := w.command(append([]string{"apply", "--yes"}, args...)...), make(chan struct{}), regexp.MustCompile(write)
	w.tap.setHook(func(r request, pass func()) {
		if r.write && last.MatchString(r.String()) {
			<-started
			_ = p.Process.Kill() // if it is too late, the exit code tells
		}
		pass()
	})
	must(w.t, p.Start())
	if close(started); p.finish() != -1 {
		w.t.Fatalf("want a kill at %s of %v", write, p)
	}
}

func wantEveryField(t *testing.T, paths ...string) {
	fleets, report := fleet.Load(paths, nil)
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	used := map[string]bool{}
	noteFields(reflect.ValueOf(fleets), used)
	if maps.DeleteFunc(used, func(_ string, isUsed bool) bool { return isUsed }); len(used) > 0 {
		t.Fatalf("no fleet uses %v", slices.Sorted(maps.Keys(used)))
	}
}

// noteFields notes of each field in reach whether any value has it.
func noteFields(v reflect.Value, used map[string]bool) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), used)
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(v.Type()) {
			if key := field.Tag.Get("json"); key != "" && key != "-" {
				value, name := v.FieldByIndex(field.Index), v.Type().Name()+"."+key
				// The defaults have been merged into the groups.
				if used[name] = used[name] || !value.IsZero(); key != "defaults" {
					noteFields(value, used)
				}
			}
		}
	}
}
