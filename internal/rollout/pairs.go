package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Pair is a machine and the one that was started to replace it. The two count
// once toward their unit's target.
type Pair struct{ Old, New cloud.Machine }

// Pairs returns a unit's pairs. No machine is in two.
func Pairs(u *cloud.Unit) []Pair {
	byName := map[string]cloud.Machine{}
	for _, m := range slicesx.Filter(u.Members, isStaying) {
		byName[m.Name] = m
	}
	var pairs []Pair
	for _, m := range u.Members {
		old, hasOld := byName[m.Replaces]
		if _, free := byName[m.Name]; free && hasOld {
			pairs = append(pairs, Pair{Old: old, New: m})
			delete(byName, old.Name)
			delete(byName, m.Name)
		}
	}
	return pairs
}

// Spare returns the machine of the pair that is to be removed. If only one is outdated, it is that one, which is New if the
// file has gone back to the old template. Otherwise it is New, unless Old has failed or only New is healthy.
func (p Pair) Spare() cloud.Machine {
	switch {
	case p.Old.Outdated != p.New.Outdated:
		if p.Old.Outdated {
			return p.Old
		}
	case p.Old.State == cloud.Failed, isUnhealthy(p.Old) && IsHealthy(p.New):
		return p.Old
	}
	return p.New
}

// doubledIn returns the machines that share their place with another: those in a pair, and those that are detached. Removing
// such a machine does not lower the target.
func doubledIn(u *cloud.Unit) names {
	if u == nil {
		return nil
	}
	doubled := namesOf(slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Detached }))
	for _, pair := range Pairs(u) {
		doubled[pair.Old.Name], doubled[pair.New.Name] = true, true
	}
	return doubled
}

// awaitsReplacement reports whether the machine is the old half of a pair whose new half is not healthy.
func awaitsReplacement(u *cloud.Unit, m cloud.Machine) bool {
	return slices.ContainsFunc(Pairs(u), func(pair Pair) bool { return pair.Old.Name == m.Name && isUnhealthy(pair.New) })
}
