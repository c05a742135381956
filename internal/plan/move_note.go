package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// moveNote is what a move writes on a group's units. It lets a later run tell the machines that were started for the move
// from those that an autoscaler added. It is stored in the cloud, so later releases must be able to read it.
type moveNote struct {
	// Serial grows with each new note. A unit whose zone was down may still have an older note, so the highest Serial wins.
	Serial int
	// Open means that the move is under way. A closed note stays on the units for as long as a zone is evacuated.
	Open bool
	// Total is the group's size once the move is done. An open note adds the machines that are to be lost, so that the next
	// plan shows that loss again and does not take them for doubles.
	Total int
	Zones map[string]zoneNote
}

type zoneNote struct {
	// Home is the zone's size before any zone was evacuated. From and To are its sizes before and after this move.
	Home, From, To int
	State          zoneState
}

type zoneState string

const (
	staying   zoneState = "in"
	evacuated zoneState = "out"
	returning zoneState = "back"
)

// newestMoveNote returns the zero note if none of the units has one that can be read.
func newestMoveNote(f *fleet.Fleet, units []*cloud.Unit) (newest moveNote) {
	for _, u := range units {
		if note := parseMoveNote(u.MoveNote, f.Region()); note.Serial > newest.Serial {
			newest = note
		}
	}
	return newest
}

func parseMoveNote(text, region string) (note moveNote) {
	if text == "" {
		return moveNote{}
	}
	parts := strings.Split(strings.ReplaceAll(text, ":", " "), "/")
	var stage string
	if _, err := fmt.Sscanf(parts[0], "%d %s %d", &note.Serial, &stage, &note.Total); err != nil {
		return moveNote{}
	}
	note.Open, note.Zones = stage == "open", map[string]zoneNote{}
	for _, part := range parts[1:] {
		var suffix string
		var z zoneNote
		if _, err := fmt.Sscanf(part, "%s %s %d %d %d", &suffix, &z.State, &z.Home, &z.From, &z.To); err != nil {
			return moveNote{}
		}
		note.Zones[region+suffix] = z
	}
	return note
}

// text encodes the note, and returns "" for the zero note. Serial comes first, so the texts sort by it. Zone names lose
// their region, so that the text fits in a tag.
func (n moveNote) text(region string) string {
	if n.Serial == 0 {
		return ""
	}
	stage := "done"
	if n.Open {
		stage = "open"
	}
	parts := []string{fmt.Sprintf("%04d:%s:%d", n.Serial, stage, n.Total)}
	for _, zone := range slices.Sorted(maps.Keys(n.Zones)) {
		z := n.Zones[zone]
		parts = append(parts, fmt.Sprintf("%s:%s:%d:%d:%d", strings.TrimPrefix(zone, region), z.State, z.Home, z.From, z.To))
	}
	return strings.Join(parts, "/")
}

// zonesThatAre returns the zones that are in the state, in name order.
func (n moveNote) zonesThatAre(state zoneState) []string {
	return slicesx.Filter(slices.Sorted(maps.Keys(n.Zones)), func(zone string) bool { return n.Zones[zone].State == state })
}

// closed returns the note that the units keep after the move. That is the zero note, unless a zone stays evacuated. An
// evacuated zone that could not be read keeps its From, because its old machines have not been removed yet.
func (n moveNote) closed(unread []string) moveNote {
	if len(n.zonesThatAre(evacuated)) == 0 {
		return moveNote{}
	}
	closed := moveNote{Serial: n.Serial + 1, Zones: map[string]zoneNote{}}
	for zone, z := range n.Zones {
		closed.Total += z.To
		if z.State != evacuated || !slices.Contains(unread, zone) {
			z.From = z.To
		}
		if z.State == returning {
			z.State = staying
		}
		closed.Zones[zone] = z
	}
	return closed
}

// Evacuated returns the zones that a group must stay out of, according to its fleet or to the note on its units.
func Evacuated(g *fleet.Group, units []*cloud.Unit) []string {
	return layout.Leaves(g, slices.Concat(g.Fleet.Evacuate, newestMoveNote(g.Fleet, units).zonesThatAre(evacuated)))
}
