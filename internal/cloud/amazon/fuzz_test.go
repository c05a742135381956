package amazon

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Two runs claim different paths in the same tags, beside a mark.
func FuzzTagNotes(f *testing.F) {
	f.Add("a b c", "c d", "2")
	f.Add(strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", ""), " "), "a", "x")
	f.Fuzz(func(t *testing.T, first, second, generation string) {
		mark := cloud.Mark{Fleet: "f", Group: "g", Slot: "s", Generation: 1 + len(first)}
		tags := MarkTags(mark)
		write := func(edit MapEdit, claimed []string) {
			maps.Copy(tags, edit.Put)
			maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(edit.Remove, key) })
			ledger := LedgerOf("g", tags)
			if slices.ContainsFunc(claimed, func(path string) bool { return !ledger.Claimed(path) }) || len(ledger.before) > len(slicesx.SortedSet(claimed)) {
				t.Fatalf("%v does not claim just %q", tags, claimed)
			}
		}
		var before []string
		for _, paths := range [][]string{strings.Fields(first), strings.Fields(second)} {
			ledger := LedgerOf("g", tags)
			for _, path := range paths {
				ledger.Claim(path)
			}
			write(ledger.Opening(MapEdit{}), slices.Concat(before, paths))
			write(ledger.Closing(), paths)
			before = paths

			written := note{root: "/dev/xvda", by: digest(first, 6), claims: ledger.after}
			if read := parseNote(written.String()); read.String() != written.String() {
				t.Errorf("%s is read as %s", written, read)
			}
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(tags)), func(value string) bool { return len(value) > maxTagValue }) || MarkIn(tags) != mark {
			t.Errorf("%v is too long, or has lost its mark", tags)
		}
		if edited := MarkIn(tags.With(generationTag, generation)); edited != (cloud.Mark{}) && edited.Generation < 1 {
			t.Errorf("the generation %q gives %+v", generation, edited)
		}
	})
}
