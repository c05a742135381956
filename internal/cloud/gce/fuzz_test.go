package gce

import (
	"regexp"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

var computeName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// The notes of a roll and of a handover: in a named port, an autoscaler's description and a machine's name.
func FuzzNotes(f *testing.F) {
	f.Add("shop-web-x7k2", uint16(3), uint16(0), uint8(0))
	f.Add("25p-0-replace-x-substitute", uint16(25), uint16(100), uint8(255))
	f.Add("Ours. drover-resume=on", uint16(1), uint16(1), uint8(77))
	f.Fuzz(func(t *testing.T, text string, surge, unavailable uint16, picks uint8) {
		resting := func(port *compute.NamedPort) updater {
			return restingUpdater(&compute.InstanceGroupManager{
				NamedPorts: []*compute.NamedPort{{Name: "http"}, port}, UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{Type: "PROACTIVE"},
			})
		}
		actions, methods := []string{"", "REFRESH", "RESTART", "REPLACE"}, []string{"", "RECREATE", "SUBSTITUTE", ""}
		u := updater{
			surge: limit{int(surge), picks&1 != 0}, unavailable: limit{int(unavailable), picks&2 != 0},
			least: actions[picks>>2&3], most: actions[picks>>4&3], replacing: methods[picks>>6],
		}
		if note := u.note(); resting(note) != u || !computeName.MatchString(note.Name) {
			t.Errorf("%+v is noted as %s, and read as %+v", u, note.Name, resting(note))
		}
		if edited := resting(&compute.NamedPort{Name: google.RollNotePrefix + text}); edited.on || edited.surge.count < 0 || edited.unavailable.count < 0 {
			t.Errorf("the note %q rests at %+v", text, edited)
		}

		own, _ := cutResumeNote(text)
		if !strings.Contains(own, resumeNote) {
			twice := withResumeNote(withResumeNote(text, fleet.ScalerOff), fleet.ScalerOn)
			if rest, mode := cutResumeNote(twice); rest != own || mode != fleet.ScalerOn {
				t.Errorf("%q is noted as %q, and read as %q and %q", text, twice, rest, mode)
			}
		}

		if replacement := google.ReplacementName(text); computeName.MatchString(text) && (!computeName.MatchString(replacement) || replacement == text || len(google.ReplacementName(replacement)) != len(replacement)) {
			t.Errorf("%s is replaced by %s, and that by %s", text, replacement, google.ReplacementName(replacement))
		}
	})
}
