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

// moveNote is what a move writes on a group's units. Without it a later run could not tell the machines
// that were started for the move from an autoscaler's. It is stored in the cloud, so later releases must read it.
type moveNote struct {
	// Serial grows with each new note, since a unit whose zone was down may still have an older one.
	Serial int
	// Open means that machines are on their way. A note that is not open stays while a zone is evacuated.
	Open bool
	// Total is the group's size once the move is done.
	Total int
	Zones map[string]zoneNote
}

type zoneNote struct {
	// Home is the zone's size before any was evacuated. From and To are those before and after this move.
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

// text sorts by Serial, and is "" for the zero note. Zones go without their region, to fit in a tag.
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

// zonesThatAre returns those in one state, in name order.
func (n moveNote) zonesThatAre(state zoneState) []string {
	return slicesx.Filter(slices.Sorted(maps.Keys(n.Zones)), func(zone string) bool { return n.Zones[zone].State == state })
}

// closed returns the note that follows a finished move, which is none unless a zone stays evacuated.
// Only a zone that could not be read still has the machines that it gave up.
func (n moveNote) closed(unread []string) moveNote {
	if len(n.zonesThatAre(evacuated)) == 0 {
		return moveNote{}
	}
	closed := moveNote{Serial: n.Serial + 1, Total: n.Total, Zones: map[string]zoneNote{}}
	for zone, z := range n.Zones {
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

// Evacuated returns the zones that a group is out of, by its file or by the note on its units.
func Evacuated(g *fleet.Group, units []*cloud.Unit) []string {
	return layout.Leaves(g, slices.Concat(g.Fleet.Evacuate, newestMoveNote(g.Fleet, units).zonesThatAre(evacuated)))
}
