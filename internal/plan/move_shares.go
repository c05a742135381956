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
	// zoneNote gets the outcome. Its From is the zone's size now, or for one that is unread the best guess.
	zoneNote
	bounds fleet.Size
	unread bool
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

// resume takes up an earlier move, and returns the group's size without the machines
// that have been made up for elsewhere and have yet to go.
func (all places) resume(note moveNote) (total int) {
	leaving, madeUpFor := 0, 0
	for _, p := range all {
		was := note.Zones[p.zone]
		left := fleet.Size{Max: max(was.From-was.To, 0)}.Clamp(p.From - was.To)
		if p.To, leaving = p.From, leaving+left; note.Open {
			p.To = max(was.To, p.From-left)
		} else {
			madeUpFor += left // whatever an autoscaler has done since
		}
	}
	total = all.sum(sizeBefore)
	return total - max(fleet.Size{Max: leaving}.Clamp(total-note.Total), madeUpFor)
}

// giveBack offers a zone as large a part of the total as it had before it was evacuated.
func (all places) giveBack(p *place, total int) {
	inUse := places(slicesx.Filter(all, func(p *place) bool { return p.State != evacuated && p.bounds.Max > 0 }))
	part, whole := p.Home, inUse.sum(func(p *place) int { return p.Home })
	if whole == 0 {
		part, whole = 1, max(len(inUse), 1)
	}
	p.To = max(p.From, (total*part+whole/2)/whole)
}

// fit brings the zones within their bounds, and then as near to the total as they allow.
// Unless the total is exact, it takes a running machine only for a zone that returns.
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
		// To keep a machine is better than to start one.
		slices.MinFunc(roomy, func(a, b *place) int { return cmp.Or(slicesx.TrueFirst(a.To < a.From, b.To < b.From), a.To-b.To) }).To++
	}
	for ; gap < 0; gap++ {
		unstarted := func(p *place) bool { return p.To > p.From && p.State != returning }
		spare := slicesx.Filter(all, func(p *place) bool {
			mayGive := p.State != returning || p.To <= p.From && p.To > p.Home
			return p.To > p.bounds.Min && (exact || unstarted(p) || returns && mayGive)
		})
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

// share returns the sizes that the zone may have once the move is done. An autoscaler may still grow one that gives nothing up.
func (p *place) share() fleet.Size {
	if p.To < p.From || p.State == evacuated {
		return fleet.Size{Max: p.To}
	}
	return fleet.Size{Min: p.To, Max: math.MaxInt32}
}
