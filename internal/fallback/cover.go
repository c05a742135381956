package fallback

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

// Resize is a twin's new target. It is a number and not a step, so that a
// repeat, or a second leader with the same read, adds nothing. Below the twin's
// present target it gives up only places that the cloud has failed to fill.
type Resize struct {
	Twin *cloud.Unit
	To   int
	// Why is the spot unit's problem, if the twin grows.
	Why *cloud.Problem
}

// Cover returns the sizes that make the twins cover what spot lacks, within fallback.max.
func (g Group) Cover(now time.Time) []Resize {
	pairs, allowance := g.pairs(), g.Spec.FallbackMax()
	sizes, wanted, why := make([]int, len(pairs)), make([]int, len(pairs)), make([]*cloud.Problem, len(pairs))
	for i, p := range pairs {
		if sizes[i] = total(p.twins, targetOf); len(p.twins) > 0 {
			wanted[i], why[i] = p.shortfall(now)
			wanted[i] = min(wanted[i], total(newest(p.twins), g.limitOf))
		}
		allowance -= sizes[i]
	}
	// One at a time, so that zones share an allowance that is too small for all.
	for ; allowance > 0; allowance-- {
		i := smallest(sizes, func(i int) bool { return sizes[i] < wanted[i] })
		if i < 0 {
			break
		}
		sizes[i]++
	}
	var resizes []Resize
	for i, p := range pairs {
		if sizes[i] > total(p.twins, targetOf) {
			resizes = append(resizes, g.spread(newest(p.twins), sizes[i], why[i])...)
		} else if n := p.needless(); n > 0 {
			resizes = append(resizes, Resize{Twin: p.twins[0], To: p.twins[0].Target - n})
		}
	}
	return resizes
}

// shortfall counts the places that spot cannot fill for a reason that on-demand
// may escape. Quota is one, since both clouds count spot apart.
func (p pair) shortfall(now time.Time) (places int, why *cloud.Problem) {
	filled := total(p.spots, func(u *cloud.Unit) int {
		failed := failing(u, now)
		if failed == 0 || !slices.Contains([]cloud.Kind{cloud.Stockout, cloud.Price, cloud.Quota}, u.Problem.Kind) {
			return u.Target
		}
		why = u.Problem
		return u.Target - failed
	})
	return total(p.spots, targetOf) - filled, why
}

// needless counts the places that the twin has failed to fill and need not any more.
func (p pair) needless() int {
	if !p.atRest() {
		return 0
	}
	return min(unfilled(p.twins[0]), p.twins[0].Target-unfilled(p.spots[0]))
}

// limitOf heeds the cloud's own bounds, which follow the file only at an apply.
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
