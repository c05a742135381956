package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// move shifts a group's machines between its zones. They leave a zone that is evacuated or has left the file, and enter a
// zone that returns or is new. Zones grow before others shrink, so a moved machine does not count as lost.
type move struct {
	g      *MatchedGroup
	places places
	// sizesZones means that drover sets each zone's size. Otherwise the cloud places the machines of one unit.
	sizesZones bool
	// active means that machines have yet to move. If it is false, the move only keeps a zone evacuated.
	active bool
	// needsDrains means that the machines are nodes, and may not go undrained.
	needsDrains bool
	// lost counts the machines that no zone has room for.
	lost             int
	opening, closing string
	// guesses tell the user how the size of each unread zone was estimated.
	guesses []string
}

// planMove sets each wanted unit's share of the group's machines. It returns nil if nothing moves and no zone is evacuated.
func (p *Planner) planMove(g *MatchedGroup) *move {
	if g.Spec == nil || p.Destroy || g.Spec.Role == fleet.ControlPlane {
		return nil
	}
	m := &move{g: g, needsDrains: p.Fleet.HasNodes() && !p.NoDrain}
	pool := m.pool(p.Differ.Capabilities())
	m.sizesZones = len(g.formerLayout()) == 0 && (g.Spec.Layout == fleet.PerZone || pool != nil) || g.hasBothLayouts()
	m.survey(pool, p.Nodes)
	noted := g.note.Serial > 0 || len(g.Evacuated) > 0
	if !noted && (!m.sizesZones || g.Spec.Size == nil || len(g.Unread) > 0 || !m.zonesChange(pool, p.LeavesMachines(g.Spec))) {
		return nil
	}
	if noted && m.sizesZones && g.Spec.Size != nil && len(g.Unread) == 0 {
		m.admitNewZones(pool)
	}
	if m.sizesZones {
		m.divide(pool, p.total)
	}
	gives := m.places.sum(func(p *place) int { return max(p.From-p.To, 0) })
	// One size for all of a pool's zones might cost more machines than its max does.
	roundsDown := pool != nil && m.lost > 0 && m.places.sum(sizeAfter)%len(pool.Want.Zones) != 0
	if !noted && gives <= m.lost && !roundsDown {
		return nil
	}
	m.active = g.Moves() || g.isLosingItsNote() ||
		slices.ContainsFunc(m.places, func(p *place) bool { return p.From != p.To && !p.unread })
	m.writeNotes(pool)
	m.assign(pool, p.total)
	return m
}

// isLosingItsNote reports whether only units that are being deleted bear the group's note, so that it must be written again.
func (g *MatchedGroup) isLosingItsNote() bool {
	keepsIt := func(m Match) bool { return m.Have != nil && !m.Have.Deleting && m.Have.MoveNote != "" }
	return g.note.Serial > 0 && !slices.ContainsFunc(slices.Concat(g.Matches, g.aside), keepsIt)
}

// pool returns the group's regional unit if the platform keeps a size for each of its zones, as for a GKE node pool.
// Otherwise it returns nil.
func (m *move) pool(platform cloud.Capabilities) *Match {
	i := slices.IndexFunc(m.g.Matches, func(u Match) bool {
		return u.Slot == layout.RegionalSlot && u.Want != nil && u.Have != nil && !u.Have.Deleting
	})
	if i < 0 || !platform.PerZoneSize {
		return nil
	}
	return &m.g.Matches[i]
}

// survey finds the group's zones, with their sizes and bounds.
func (m *move) survey(pool *Match, seen []nodes.Node) {
	g, byZone := m.g, map[string]*place{}
	at := func(zone string) *place {
		if byZone[zone] == nil {
			byZone[zone] = &place{zone: zone, zoneNote: zoneNote{State: staying}, unread: slices.Contains(g.Unread, zone)}
		}
		return byZone[zone]
	}
	for _, zone := range slices.Concat(g.Spec.Zones, g.Evacuated) {
		at(zone)
	}
	if pool != nil {
		for zone, target := range pool.Have.ZoneTargets {
			at(zone).From = target
		}
		for _, zone := range pool.Want.Zones {
			if at(zone).bounds.Max = pool.Want.Size.Max; g.Spec.SizePerZone != nil && !pool.Want.Narrowed {
				at(zone).bounds = *g.Spec.SizePerZone
			}
		}
	}
	for _, u := range g.Matches {
		if pool != nil || !m.sizesZones || u.IsTwin() || u.Unknown || u.Slot == layout.RegionalSlot {
			continue
		}
		if u.Want != nil {
			at(u.Slot).bounds = u.Want.Size
		}
		if u.Have != nil && !u.Have.Deleting {
			size := u.Have.Target
			if bounds := u.Have.Bounds; bounds != nil && g.note.Open && u.Have.Scaler == cloud.Scaling {
				size = max(size, bounds.Min) // the unfinished move has raised the min, and the autoscaler has yet to follow
			}
			// In a handover, units of one slot stand for the same machines.
			ofSlot := slicesx.Filter(g.Matches, func(other Match) bool { return other.Slot == u.Slot })
			at(u.Slot).From = max(at(u.Slot).From, size, sizeIfBothHaveGrown(ofSlot))
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		m.places = append(m.places, byZone[zone])
	}
	for _, p := range m.places {
		was, noted := g.note.Zones[p.zone]
		switch {
		case slices.Contains(g.Evacuated, p.zone):
			p.State = evacuated
		case was.State == evacuated, was.State == returning:
			p.State = returning
		}
		switch {
		case !p.unread || !m.sizesZones:
		case p.State != evacuated:
			p.From, p.bounds = was.To, fleet.Size{Min: was.To, Max: was.To} // an unread zone in use keeps its noted size
		case was.State == evacuated:
			p.From = was.From
		default:
			m.guess(p, seen)
		}
		// Home comes from the note, unless the note holds only a guess and the zone now answers with its real size.
		wasGuessed := !g.note.Open && was.State == evacuated && was.From > was.To && was.Home == was.From
		if p.Home = p.From; noted && (!wasGuessed || p.unread || p.From == 0) {
			p.Home = was.Home
		}
	}
}

// zonesChange reports whether a zone with machines has left the file, or a new zone joins. It marks new zones as returning,
// so that divide gives them a share. halted means that rolls are halted: a new zone then takes machines from the others only
// if the pool would otherwise exceed its max.
func (m *move) zonesChange(pool *Match, halted bool) bool {
	if slices.ContainsFunc(m.places, func(p *place) bool { return p.From > 0 && !slices.Contains(m.g.Spec.Zones, p.zone) }) {
		return true
	}
	joining := m.joining(pool)
	if halted && (pool == nil || pool.Have.Target+len(joining)*pool.Have.SizeOfNewZone() <= pool.Want.Size.Max) {
		return pool == nil && len(joining) > 0
	}
	// Equal Home values make giveBack offer each new zone an even share.
	for _, p := range m.places {
		if p.Home = 1; slices.Contains(joining, p.zone) {
			p.State = returning
		}
	}
	return len(joining) > 0
}

// joining returns the zones that the file asks for, and in which the group has no unit yet.
func (m *move) joining(pool *Match) (zones []string) {
	if pool != nil {
		return slicesx.Without(pool.Want.Zones, pool.Have.Zones)
	}
	for _, u := range m.g.Matches {
		if u.Have == nil && !u.IsTwin() {
			zones = append(zones, u.Slot)
		}
	}
	return zones
}

// admitNewZones offers an even share to each zone that joins during an evacuation, or before an earlier move has ended.
func (m *move) admitNewZones(pool *Match) {
	joining := m.joining(pool)
	isNew := func(p *place) bool {
		// A zone that the note lacks, or that the noted move has emptied, has no share yet.
		return m.g.note.Zones[p.zone].To == 0 && p.State == staying && slices.Contains(joining, p.zone)
	}
	others := slices.DeleteFunc(slices.Clone(m.places), isNew)
	for _, p := range slicesx.Filter(m.places, isNew) {
		p.State, p.Home = returning, others.sum(func(p *place) int { return p.Home })/max(len(others), 1)
	}
}

// divide decides each zone's size. byHand is the total that `drover scale` asks for, or nil.
func (m *move) divide(pool *Match, byHand *int) {
	had := m.places.resume(m.g.note)
	if m.g.hasBothLayouts() {
		had = max(had, m.g.sizeByRegionalUnits())
	}
	total := ptr.Deref(cmp.Or(byHand, &had))
	if pool != nil {
		total = pool.Want.Size.Clamp(total)
	}
	for _, p := range m.places {
		if p.State == returning && m.g.note.Zones[p.zone].State != returning {
			m.places.giveBack(p, total)
		}
	}
	m.places.fit(total, byHand != nil || total < had)
	m.lost = max(had-m.places.sum(sizeAfter), 0)
}

// writeNotes works out the note that the units get when the move begins, and the one that they keep after it.
func (m *move) writeNotes(pool *Match) {
	was, region := m.g.note, m.g.Spec.Fleet.Region()
	if !m.active {
		m.opening, m.closing = was.text(region), was.text(region)
		return
	}
	note := moveNote{Serial: was.Serial, Open: true, Total: m.places.sum(sizeAfter) + m.lost, Zones: map[string]zoneNote{}}
	// A move that sizes no zone has no figures of its own. Those of a move that it takes over still tell which machines are doubled.
	var taken moveNote
	if was.Open {
		taken = was
	}
	if !m.sizesZones {
		note.Total = taken.Total
		for zone, z := range taken.Zones {
			note.Zones[zone] = zoneNote{From: z.From, To: z.To, State: staying}
		}
	}
	for _, p := range m.places {
		z, earlier := p.zoneNote, taken.Zones[p.zone]
		switch {
		case !m.sizesZones:
			z.From, z.To = earlier.From, earlier.To
		case m.isNewIn(pool, p):
			// The platform starts a new zone at this size. Noting it keeps a later run from counting the excess as the group's.
			z.From = pool.Have.SizeOfNewZone()
		case earlier.To > z.To:
			// The earlier run, which this one takes over from, may still grow the zone to its own goal.
			z.From = max(z.From, earlier.To)
		case earlier.From < earlier.To && z.From <= z.To:
			// The machines that the earlier move has started here may yet have to go, if the file goes back.
			z.From = min(z.From, earlier.From)
		}
		note.Zones[p.zone] = z
	}
	if note.text(region) != was.text(region) || note.Serial == 0 {
		note.Serial++
	}
	m.opening, m.closing = note.text(region), note.closed(m.g.Unread).text(region)
}

// isNewIn reports whether the zone is about to be added to the pool. The pool may be nil.
func (*move) isNewIn(pool *Match, p *place) bool {
	return pool != nil && slices.Contains(pool.Want.Zones, p.zone) && !slices.Contains(pool.Have.Zones, p.zone)
}

// assign tells each wanted unit what the move asks of it.
func (m *move) assign(pool *Match, byHand *int) {
	shares := map[string]fleet.Size{}
	for _, p := range m.places {
		if shares[p.zone] = p.share(); m.isNewIn(pool, p) {
			shares[p.zone] = fleet.Size{Min: p.To, Max: p.To}
		}
	}
	for i := range m.g.Matches {
		switch u := &m.g.Matches[i]; {
		case u.Want == nil:
		case u.Want.Evacuated:
			u.Share = &fleet.Size{}
		case !m.active:
		case !u.Want.Zonal():
			if u.Want.Rezones = true; u == pool && m.sizesZones {
				u.ZoneShares = shares
			}
			if byHand != nil && !u.IsTwin() {
				u.Share = &fleet.Size{Min: *byHand, Max: *byHand}
			}
			u.returning = slicesx.Map(slicesx.Filter(m.places, func(p *place) bool { return p.State == returning }), func(p *place) string { return p.zone })
		case m.sizesZones && !u.IsTwin():
			u.Share = new(shares[u.Slot])
		}
	}
}

// complete adds the move's notes, counts and step to the group's plan. The units must have been planned first.
func (m *move) complete(g *Group) {
	// The machines would move only through the handover, which is deferred. So write no note that says they have moved.
	if i := slices.IndexFunc(g.Units, func(u *Unit) bool { return u.defersHandover }); i >= 0 {
		if u := g.Units[i]; m.g.Moves() && len(m.g.Evacuated) > 0 {
			u.Postponed = fmt.Sprintf("it cannot leave %s while its rolls are halted; apply without rollout.paused and --no-roll, and first take out of the file any change that must not roll", strings.Join(m.g.Evacuated, ", "))
			u.warn("%s", u.Postponed)
		}
		return
	}
	// A pool that gets a successor moves no machine between its own zones, and its note must not say so.
	if m.g.Spec.Layout == fleet.Regional && slices.ContainsFunc(g.Units, func(u *Unit) bool { return u.Handover != nil && !u.IsTwin() }) {
		m.sizesZones = false
		m.writeNotes(nil)
	}
	moved := m.places.sum(func(p *place) int { return max(p.From-p.To, 0) }) - m.lost
	// Empty places may be among those that are given up. They must not make a lost machine pass for one that moves.
	counts := g.MachineCounts()
	mayMove := max(counts.Lost-min(m.lost, max(counts.Now-counts.After, 0)), 0)
	for _, twins := range []bool{false, true} {
		for _, u := range slicesx.Filter(g.Units, func(u *Unit) bool { return u.IsTwin() == twins }) {
			if m.takesFrom(u) {
				if u.Want == nil {
					moved += u.Have.Surge // the extra machines of an unfinished roll are outside the zone's size
				}
				u.Moved = take(&moved, min(u.Lost, mayMove))
				mayMove -= u.Moved
			}
			if !twins || u.Picks.Misplaced {
				u.Notes = append(u.Notes, Note{Kind: cloud.OfMove, Before: u.Have.Note(cloud.OfMove), Opening: m.opening, Closing: m.closing, TakesOver: m.g.note.Open})
			}
		}
	}
	for _, u := range slicesx.Filter(g.Units, func(u *Unit) bool { return !u.IsTwin() && u.Have != nil && m.takesFrom(u) }) {
		// If the unit loses no machine now, planDrain has not checked that its nodes may go.
		if u.Lost > 0 || u.Drained || !m.needsDrains {
			u.MovedUnfilled = take(&moved, max(u.Have.Target-u.Now, 0))
		}
	}
	first := slices.IndexFunc(g.Units, func(u *Unit) bool { return u.Want != nil })
	if !m.active || first < 0 {
		return
	}
	u, edit := g.Units[first], cloud.Edit{Action: cloud.Move, Resource: cloud.Resource{Kind: "group", Name: g.Name}}
	if isSizedByHandover := u.Handover != nil && u.Slot == layout.RegionalSlot; !isSizedByHandover {
		edit.Changes = m.changes()
	}
	u.addStep(edit, Reason{CauseMove, m.why()})
}

// takesFrom reports whether machines of the unit move to other zones. A regional unit's handover moves all its machines, so
// what that loses is really lost.
func (m *move) takesFrom(u *Unit) bool {
	gives := slices.ContainsFunc(m.places, func(p *place) bool { return p.To < p.From && slices.Contains(u.Zones(), p.zone) })
	return gives && (u.Handover == nil || u.Slot != layout.RegionalSlot)
}

func (m *move) changes() (changes cloud.Changes) {
	for _, p := range m.places {
		if m.sizesZones && !p.unread {
			changes.Add(p.zone, strconv.Itoa(p.From), strconv.Itoa(p.To))
		}
	}
	return changes
}

func (m *move) why() string {
	var reasons []string
	for _, p := range m.places {
		switch {
		case p.State == evacuated:
			reasons = append(reasons, p.zone+" is evacuated")
		case p.State == returning && m.g.note.Serial > 0 && slices.Contains(m.g.Spec.Zones, p.zone):
			reasons = append(reasons, p.zone+" gets its share back")
		}
	}
	if len(reasons) == 0 && m.g.note.Open {
		reasons = append(reasons, "an earlier move is not finished")
	} else if len(reasons) == 0 {
		reasons = append(reasons, "its zones have changed")
	}
	return strings.Join(slices.Concat(reasons, m.guesses, []string{"new machines serve before old ones go"}), "; ")
}
