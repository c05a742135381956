package spot

import (
	"slices"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Cover starts replacements for machines with an interruption notice, and grows the twins to make up for missing spot
// machines. Its Group may be an old read, because the units' state is taken from each View.
type Cover struct{ Group Group }

// Reads implements rollout.Strategy.
func (c Cover) Reads(*rollout.Memory) rollout.Reads {
	return rollout.Reads{Units: c.Group.Resources(), SizesOnly: true}
}

// Next implements rollout.Strategy. To shrink a twin, it removes failed machines by name where the cloud lists them. A plain
// resize would let the cloud pick a running machine.
func (c Cover) Next(v rollout.View, _ *rollout.Memory) rollout.Decision {
	g := c.Group.in(v)
	d := rollout.Decision{Done: true, Do: g.replacements()}
	for _, r := range g.Cover(v.Now) {
		a := rollout.Action{Unit: r.Twin.Resource, Have: r.Twin}
		if failed := slicesx.First(slicesx.Filter(r.Twin.Members, isFailed), r.Twin.Target-r.To); len(failed) > 0 {
			a.Verb, a.Why, a.Machines = rollout.Remove, rollout.Unstarted, failed
		} else {
			size := cloud.Change{Field: cloud.FieldSize, From: strconv.Itoa(r.Twin.Target), To: strconv.Itoa(r.To)}
			a.Verb, a.Size, a.Problem = rollout.WriteStep, r.To, r.Why
			a.Step = plan.Step{Edit: cloud.Edit{Action: cloud.Resize, Resource: a.Unit, Changes: []cloud.Change{size}}}
		}
		d.Do = append(d.Do, a)
	}
	return d
}

// IsShort reports whether a Cover would have something to do.
func (g Group) IsShort(now time.Time) bool { return len(g.replacements())+len(g.Cover(now)) > 0 }

// Resize is a twin's new target. The target is absolute, so a repeated request, or a second leader with the same read, adds
// nothing. A target below the present one gives up only places that the cloud has failed to fill.
type Resize struct {
	Twin *cloud.Unit
	To   int
	// Why is the spot unit's problem, if the twin grows.
	Why *cloud.Problem
}

// Cover returns the sizes that make the twins cover what spot lacks, within fallback.max.
func (g Group) Cover(now time.Time) []Resize {
	if !g.HasTwins() {
		return nil
	}
	pools, allowance := g.pools(), g.Spec.FallbackMax()-g.outage.onFallback
	sizes, wanted, why := make([]int, len(pools)), make([]int, len(pools)), make([]*cloud.Problem, len(pools))
	for i, p := range pools {
		if sizes[i] = total(p.twins, targetOf); len(p.twins) > 0 {
			wanted[i], why[i] = g.shortfall(p, now)
			wanted[i] = min(wanted[i], total(newest(p.twins), g.limitOf))
		}
		allowance -= sizes[i]
	}
	// Hand out one machine at a time, so that the zones share an allowance that is too small for all of them.
	for ; allowance > 0; allowance-- {
		i := smallest(sizes, func(i int) bool { return sizes[i] < wanted[i] })
		if i < 0 {
			break
		}
		sizes[i]++
	}
	var resizes []Resize
	for i, p := range pools {
		if sizes[i] > total(p.twins, targetOf) {
			resizes = append(resizes, g.spread(newest(p.twins), sizes[i], why[i])...)
		} else if n := p.needless(); n > 0 {
			resizes = append(resizes, Resize{Twin: p.twins[0], To: p.twins[0].Target - n})
		}
	}
	return resizes
}

// shortfall counts the places that spot cannot fill but on-demand machines might. A quota failure counts, because both
// clouds have a separate quota for spot.
func (g Group) shortfall(p pool, now time.Time) (places int, why *cloud.Problem) {
	filled := total(p.spots, func(u *cloud.Unit) int {
		lacking := 0
		noticed := slicesx.Map(doomedPairs(u), func(pair rollout.Pair) cloud.Machine { return pair.New })
		if !g.replacesItself(u) {
			noticed = append(noticed, unreplaced(u)...)
		}
		if len(noticed) > 0 {
			lacking, why = len(noticed), &cloud.Problem{Kind: cloud.Stockout, Zone: noticed[0].Zone, Message: noticed[0].Name + " has an interruption notice"}
		}
		if failed := failing(u, now); failed > 0 && slices.Contains([]cloud.Kind{cloud.Stockout, cloud.Price, cloud.Quota}, u.Problem.Kind) {
			lacking, why = lacking+failed, u.Problem
		}
		return max(u.Target-lacking, 0)
	})
	return total(p.spots, targetOf) - filled, why
}

// needless counts the twin's unfilled places that are no longer needed, because the spot unit is no longer that short.
func (p pool) needless() int {
	if !p.atRest() {
		return 0
	}
	return min(unfilled(p.twins[0]), p.twins[0].Target-unfilled(p.spots[0]))
}

// limitOf returns the largest size that a twin may get. The bounds in the cloud may be lower than the file's until the next apply.
func (g Group) limitOf(twin *cloud.Unit) int {
	if twin.Bounds != nil {
		return min(twin.Bounds.Max, g.Spec.FallbackMax())
	}
	return g.Spec.FallbackMax()
}

// spread raises the twins, the smallest first, until they add up to size.
func (g Group) spread(twins []*cloud.Unit, size int, why *cloud.Problem) []Resize {
	sizes := make([]int, len(twins))
	for i, twin := range twins {
		sizes[i], size = twin.Target, size-twin.Target
	}
	for ; size > 0; size-- {
		if i := smallest(sizes, func(i int) bool { return sizes[i] < g.limitOf(twins[i]) }); i >= 0 {
			sizes[i]++
		}
	}
	var resizes []Resize
	for i, twin := range twins {
		if sizes[i] > twin.Target {
			resizes = append(resizes, Resize{Twin: twin, To: sizes[i], Why: why})
		}
	}
	return resizes
}

// smallest returns the index of the least size that may grow, or -1.
func smallest(sizes []int, mayGrow func(i int) bool) int {
	pick := -1
	for i, size := range sizes {
		if mayGrow(i) && (pick < 0 || size < sizes[pick]) {
			pick = i
		}
	}
	return pick
}
