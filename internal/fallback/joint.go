package fallback

import (
	"math"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Joint is a spot unit with the machines that stand in for it: the one group that an autoscaler sees.
type Joint struct {
	Spot *cloud.Unit
	// Twins hold the StandIns, which run, start or leave.
	Twins    []*cloud.Unit
	StandIns []cloud.Machine
	// Open are the spot unit's places that no machine of either kind holds. Only those
	// that on-demand will not fill are Failed: told of one, the autoscaler gives it up.
	Open []cloud.Machine
	// Extra is the group's size less the spot unit's. It counts the stand-ins whose
	// places spot machines have taken back, less the places that a handover hides.
	Extra int
}

// Joints returns one for each spot unit that has a twin. vacancies names a unit's places that have no member.
func (g Group) Joints(vacancies func(*cloud.Unit) []string, now time.Time) []Joint {
	planned := map[*cloud.Unit]int{}
	for _, r := range g.Cover(now) {
		if !g.Refused {
			planned[r.Twin] = max(r.To-r.Twin.Target, 0)
		}
	}
	var joints []Joint
	for _, p := range slicesx.Filter(g.pairs(), func(p pair) bool { return len(p.spots) > 0 && len(p.twins) > 0 }) {
		var standIns, leaving []cloud.Machine
		coming := 0
		for _, twin := range p.twins {
			own := slicesx.Filter(twin.Members, cloud.Machine.Exists)
			standIns, leaving = append(standIns, own...), append(leaving, slicesx.Filter(twin.Members, isLeaving)...)
			coming += max(twin.Target-len(own)-failing(twin, now), 0) + planned[twin]
		}
		// In a handover each place is there twice. With machines on fallback the copies are hidden,
		// or the autoscaler would give them up, and with them the size that is to be taken over.
		open := math.MaxInt
		if len(p.spots) > 1 && len(standIns)+coming > 0 {
			held := func(u *cloud.Unit) int { return u.Target - len(emptyPlaces(u, vacancies(u))) }
			open = total(p.spots, targetOf) - total(p.spots, held) - len(standIns)
		}
		// The successors have the first claim, and the first takes what is left.
		heirs, start := newest(p.spots), len(joints)
		for _, spot := range slices.Concat(heirs, slicesx.Filter(p.spots, func(u *cloud.Unit) bool { return !slices.Contains(heirs, u) })) {
			places := emptyPlaces(spot, vacancies(spot))
			j := Joint{Spot: spot, Twins: p.twins, StandIns: slices.Clone(first(standIns, len(places)))}
			standIns, j.Open = standIns[len(j.StandIns):], first(places[len(j.StandIns):], open)
			open, j.Extra = open-len(j.Open), len(j.StandIns)+len(j.Open)-len(places)
			hopeful := first(j.Open, coming)
			for i := range hopeful {
				hopeful[i].State = cloud.Starting
			}
			// An old failure is not covered, so it must not make the autoscaler give up a new place either.
			if isStale(spot.Problem, now) {
				for i := range j.Open {
					j.Open[i].State = cloud.Starting
				}
			}
			joints, coming = append(joints, j), coming-len(hopeful)
		}
		j := &joints[start]
		j.StandIns, j.Extra = slices.Concat(j.StandIns, standIns, leaving), j.Extra+len(standIns)
	}
	return joints
}

func isLeaving(m cloud.Machine) bool { return m.State == cloud.Leaving }

func isEmptyPlace(m cloud.Machine) bool { return isFailed(m) && m.Replaces == "" }

// emptyPlaces puts those that have failed first.
func emptyPlaces(spot *cloud.Unit, vacancies []string) []cloud.Machine {
	places := slicesx.Filter(spot.Members, isEmptyPlace)
	for _, id := range vacancies {
		place := cloud.Machine{ProviderID: id}
		if len(places) < spot.Failed {
			place.State = cloud.Failed
		}
		places = append(places, place)
	}
	return places
}

// Members returns all that the autoscaler takes for the group's machines.
func (j Joint) Members() []cloud.Machine {
	return slices.Concat(slicesx.Filter(j.Spot.Members, func(m cloud.Machine) bool { return !isEmptyPlace(m) }), j.StandIns, j.Open)
}

// StandsBy reports whether a spot machine is about to take over a stand-in's pods. It
// looks idle until then, and if it went, the group would lose the stand-in as well.
func (j Joint) StandsBy(providerID string) bool {
	healthy := slicesx.Filter(j.Spot.Members, func(m cloud.Machine) bool { return m.State == cloud.Healthy })
	return j.Extra > 0 && len(healthy)+len(slicesx.Filter(j.StandIns, cloud.Machine.Exists)) > j.Spot.Target &&
		slices.ContainsFunc(healthy, func(m cloud.Machine) bool { return m.ProviderID == providerID })
}

// Vacated returns the spot unit's places that are to go with so many removed stand-ins,
// or the twin would start them again. One whose place spot had taken back leaves none.
func Vacated(spot *cloud.Unit, vacancies []string, twins []*cloud.Unit, removed int) (providerIDs []string) {
	places := emptyPlaces(spot, vacancies)
	standing := total(twins, func(u *cloud.Unit) int { return len(slicesx.Filter(u.Members, cloud.Machine.Exists)) })
	for _, place := range first(places, min(removed, len(places)-standing)) {
		providerIDs = append(providerIDs, place.ProviderID)
	}
	return providerIDs
}
