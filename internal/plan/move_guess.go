package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// guess estimates the size of a zone that cannot be read. A fixed group goes by the file or the note. An elastic group goes
// by the zone's Nodes, or else by the average of its other zones.
func (m *move) guess(p *place, seen []nodes.Node) {
	spec := m.g.Spec
	i, total := slices.Index(spec.Zones, p.zone), spec.Total()
	home := fleet.Size{Min: layout.Share(total.Min, len(spec.Zones), i), Max: layout.Share(total.Max, len(spec.Zones), i)}
	joined := slicesx.Count(seen, func(n nodes.Node) bool { return n.Zone == p.zone && m.g.hasNode(n) })
	others := places(slicesx.Filter(m.places, func(other *place) bool { return !other.unread && other.bounds.Max > 0 && m.g.hasUnitIn(other.zone) }))
	evidence := "the file"
	switch {
	case !total.Elastic() && m.g.note.Serial == 0:
		p.From = home.Min
	case !total.Elastic():
		p.From = m.g.note.Zones[p.zone].To
	case joined > 0:
		p.From, evidence = joined, "its Nodes"
	case len(others) > 0:
		p.From, evidence = (others.sum(sizeBefore)+len(others)-1)/len(others), "the group's other zones"
	}
	if m.g.note.Serial == 0 {
		p.From = home.Clamp(p.From)
	}
	m.guesses = append(m.guesses, fmt.Sprintf("%s does not answer, so its size is taken to be %d, going by %s", p.zone, p.From, evidence))
}

func (g *MatchedGroup) hasUnitIn(zone string) bool {
	return slices.ContainsFunc(g.Matches, func(m Match) bool { return slices.Contains(ptr.Deref(m.Have).Zones, zone) })
}

// hasNode reports whether the node belongs to the group. It goes by the node's labels, or else by the node's name, which
// starts with its MIG's name.
func (g *MatchedGroup) hasNode(n nodes.Node) bool {
	if n.Group != "" {
		return n.Group == g.Name
	}
	units := slices.Concat(slicesx.Map(slices.Concat(g.Matches, g.aside), Match.Name), slicesx.Map(g.Spec.Adopt, path.Base))
	return slices.ContainsFunc(units, func(unit string) bool { return n.Pool == unit || n.Pool == "" && strings.HasPrefix(n.Name, unit+"-") })
}
