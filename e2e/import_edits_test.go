package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// secret is in the user data or metadata of every foreign unit.
const secret = "hunter2"

// foreign is a unit named old that someone else made, with many settings that drover does not model.
type foreign struct {
	make func(*world)
	// state returns the unit and all that belongs to it.
	state func(*world) *doc.Node
	flags string
	// file holds parts of the imported file.
	file  []string
	edits []fieldEdit
}

// fieldEdit replaces text in the imported file, which must change these paths of the state and no other.
type fieldEdit struct{ old, with, paths string }

// added is the edit that gives the group one more line.
func added(line, paths string) fieldEdit {
	return fieldEdit{"    adopt:", "    " + line + "\n    adopt:", paths}
}

// isOriginalsNote reports whether a path lies in the note of what the file has overwritten.
func isOriginalsNote(path string, state fleet.Labels) bool {
	port := path[:max(strings.LastIndex(path, "."), 0)]
	return strings.Contains(path, ".drover/was") || strings.HasPrefix(state[port+".name"], "drover-was-")
}

func (f foreign) test(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	f.make(w)
	w.machines("old")
	flags := append(strings.Fields(f.flags), "--unit", "old")
	wantText(t, w.importLive(append(flags, "--include-secrets")...).File, secret)
	if p := w.run(0, slices.Concat([]string{"import"}, flags, []string{"--include-secrets"})...); strings.Contains(p.stderr.String(), secret) {
		t.Errorf("a secret is in the notes of %v", p)
	}
	file := w.importLive(flags...).File
	if wantText(t, file, f.file...); strings.Contains(file, secret) {
		t.Errorf("a secret is in:\n%s", file)
	}

	before := flatten(f.state(w), "", fleet.Labels{})
	for _, edit := range f.edits {
		wantText(t, file, edit.old)
		file = strings.Replace(file, edit.old, edit.with, 1)
		w.apply(file, "--no-drain")
		after := flatten(f.state(w), "", fleet.Labels{})
		want := strings.Fields(edit.paths)
		// A path stands for all that lies under it.
		covers := func(path, wanted string) bool { return strings.HasPrefix(path+".", wanted+".") }
		changed := slices.DeleteFunc(changedPaths(before, after), func(path string) bool { return isOriginalsNote(path, after) })
		for _, path := range changed {
			if !slices.ContainsFunc(want, func(wanted string) bool { return covers(path, wanted) }) {
				t.Errorf("%q also changed %s from %q to %q", edit.with, path, before[path], after[path])
			}
		}
		for _, wanted := range want {
			if !slices.ContainsFunc(changed, func(path string) bool { return covers(path, wanted) }) {
				t.Errorf("%q did not change %s", edit.with, wanted)
			}
		}
		before = after
	}
	w.wantEmptyPlan()
	w.importLive(flags...)
}
