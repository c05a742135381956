package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// place is one zone of a group whose machines move.
type place struct {
	zone string
	// zoneNote receives the result of the planning. Its From is the zone's size now, or an estimate if the zone is unread.
	zoneNote
	bounds fleet.Size
	unread bool
	// started holds the sizes from which and to which an unfinished move was to take the zone.
	started fleet.Size
}

type places []*place

func (all places) sum(count func(*place) int) (total int) {
	for _, p := range all {
		total += count(p)
	}
	return total
}

func sizeBefore(p *place) int { return p.From }
func sizeAfter(p *place) int  { return p.To }

// resume sets each zone's To, continuing the move in the note if that is still open. It returns the group's size, less the
// machines that already have replacements in other zones and have yet to be removed.
func (all places) resume(note moveNote) (total int) {
	leaving, madeUpFor := 0, 0
	for _, p := range all {
		was := note.Zones[p.zone]
		left := fleet.Size{Max: max(was.From-was.To, 0)}.Clamp(p.From - was.To)
		if p.To, leaving = p.From, leaving+left; note.Open {
			p.To, p.started = max(was.To, p.From-left), fleet.Size{Min: was.From, Max: was.To}
		} else {
			// The finished move has replaced these machines, even if an autoscaler has changed the total since.
			madeUpFor += left
		}
	}
	// A replacement that was never ordered, or that an autoscaler has withdrawn, makes up for no machine. Growth elsewhere must
	// not pass for it.
	for zone, was := range note.Zones {
		size := places(slicesx.Filter(all, func(p *place) bool { return p.zone == zone })).sum(sizeBefore)
		leaving = max(leaving-max(was.To-size, 0), 0)
	}
	total = all.sum(sizeBefore)
	return total - max(fleet.Size{Max: leaving}.Clamp(total-note.Total), madeUpFor)
}

// giveBack offers a returning zone the same fraction of the total that it had before it was evacuated.
func (all places) giveBack(p *place, total int) {
	inUse := places(slicesx.Filter(all, func(p *place) bool { return p.State != evacuated && p.bounds.Max > 0 }))
	part, whole := p.Home, inUse.sum(func(p *place) int { return p.Home })
	if whole == 0 {
		part, whole = 1, max(len(inUse), 1)
	}
	p.To = max(p.From, (total*part+whole/2)/whole)
}

// fit clamps each zone to its bounds, and then brings the sum as near to total as the bounds allow. If exact is false, it
// gives up a running machine only to make room for a zone that returns, or if an unfinished move has started it.
func (all places) fit(total int, exact bool) {
	for _, p := range all {
		p.To = p.bounds.Clamp(p.To)
	}
	returns := slices.ContainsFunc(all, func(p *place) bool { return p.State == returning })
	gap := total - all.sum(sizeAfter)
	for ; gap > 0; gap-- {
		roomy := slicesx.Filter(all, func(p *place) bool { return p.To < p.bounds.Max })
		if len(roomy) == 0 {
			return
		}
		// Prefer a zone that was to shrink, because keeping a machine is better than starting one.
		slices.MinFunc(roomy, func(a, b *place) int { return cmp.Or(slicesx.TrueFirst(a.To < a.From, b.To < b.From), a.To-b.To) }).To++
	}
	for ; gap < 0; gap++ {
		unstarted := func(p *place) bool { return p.To > p.From && p.State != returning }
		spare := slicesx.Filter(all, func(p *place) bool {
			mayGive := p.State != returning || p.To <= p.From && p.To > p.Home
			return p.To > p.bounds.Min && (exact || unstarted(p) || returns && mayGive)
		})
		if len(spare) == 0 {
			// The mins of the other zones leave less to move than was planned, in this move or in one that it reverses.
			spare = slicesx.Filter(all, func(p *place) bool {
				return p.To > p.bounds.Min && (p.To > p.From || p.started.Min < p.To && p.To <= p.started.Max)
			})
		}
		if len(spare) == 0 {
			return
		}
		slices.MinFunc(spare, func(a, b *place) int {
			if returns && !exact {
				return cmp.Or(slicesx.TrueFirst(unstarted(a), unstarted(b)), (b.To-b.Home)-(a.To-a.Home))
			}
			return cmp.Or(b.To-a.To, slicesx.TrueFirst(unstarted(a), unstarted(b)))
		}).To--
	}
}

// share returns the range of sizes that the zone may have once the move is done. A zone that gives up no machine has no
// upper limit, because an autoscaler may still grow it.
func (p *place) share() fleet.Size {
	if p.To < p.From || p.State == evacuated {
		return fleet.Size{Max: p.To}
	}
	return fleet.Size{Min: p.To, Max: math.MaxInt32}
}
