package spot

import (
	"math"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// MergedGroup is a spot unit together with the on-demand machines that stand in for it. cluster-autoscaler sees them as one group.
type MergedGroup struct {
	Spot *cloud.Unit
	// Twins are the units that hold the OnDemandMachines. Those machines are running, starting or leaving.
	Twins            []*cloud.Unit
	OnDemandMachines []cloud.Machine
	// Open are the spot unit's places that have neither a spot nor an on-demand machine. A place is Failed only if no
	// on-demand machine is coming for it, because the autoscaler gives up a failed place.
	Open []cloud.Machine
	// Extra is the merged group's size less the spot unit's. It counts the on-demand machines whose places spot machines
	// have taken back, less the places that are hidden during a handover.
	Extra int
}

// Merged returns a MergedGroup for each spot unit that has a twin. vacancies returns ids for a unit's places that have no member.
func (g Group) Merged(vacancies func(*cloud.Unit) []string, now time.Time) []MergedGroup {
	planned := map[*cloud.Unit]int{}
	for _, r := range g.Cover(now) {
		if !g.Refused {
			planned[r.Twin] = max(r.To-r.Twin.Target, 0)
		}
	}
	var merged []MergedGroup
	for _, p := range slicesx.Filter(g.pools(), func(p pool) bool { return len(p.spots) > 0 && len(p.twins) > 0 }) {
		var onDemand, leaving []cloud.Machine
		coming := 0
		for _, twin := range p.twins {
			own := slicesx.Filter(twin.Members, cloud.Machine.Exists)
			onDemand, leaving = append(onDemand, own...), append(leaving, slicesx.Filter(twin.Members, isLeaving)...)
			coming += max(twin.Target-len(own)-failing(twin, now), 0) + planned[twin]
		}
		// In a handover each place exists twice, in the predecessor and in the successor. While the group
		// is on fallback, hide the duplicate empty places. The autoscaler would give them up, and so lower
		// the size that the successor takes over.
		open := math.MaxInt
		if len(p.spots) > 1 && len(onDemand)+coming > 0 {
			held := func(u *cloud.Unit) int { return u.Target - len(emptyPlaces(u, vacancies(u))) }
			open = total(p.spots, targetOf) - total(p.spots, held) - len(onDemand)
		}
		// Assign on-demand machines to the successors' empty places first. The first MergedGroup gets any that are left over.
		successors, start := newest(p.spots), len(merged)
		for _, spot := range slices.Concat(successors, slicesx.Filter(p.spots, func(u *cloud.Unit) bool { return !slices.Contains(successors, u) })) {
			places := emptyPlaces(spot, vacancies(spot))
			j := MergedGroup{Spot: spot, Twins: p.twins, OnDemandMachines: slices.Clone(slicesx.First(onDemand, len(places)))}
			onDemand, j.Open = onDemand[len(j.OnDemandMachines):], slicesx.First(places[len(j.OnDemandMachines):], open)
			open, j.Extra = open-len(j.Open), len(j.OnDemandMachines)+len(j.Open)-len(places)
			hopeful := slicesx.First(j.Open, coming)
			for i := range hopeful {
				hopeful[i].State = cloud.Starting
			}
			// Cover ignores a stale failure, so report the places as starting. Otherwise the autoscaler would give up a new
			// place because of an old failure.
			if isStale(spot.Problem, now) {
				for i := range j.Open {
					j.Open[i].State = cloud.Starting
				}
			}
			merged, coming = append(merged, j), coming-len(hopeful)
		}
		j := &merged[start]
		j.OnDemandMachines, j.Extra = slices.Concat(j.OnDemandMachines, onDemand, leaving), j.Extra+len(onDemand)
	}
	return merged
}

func isLeaving(m cloud.Machine) bool { return m.State == cloud.Leaving }

func isEmptyPlace(m cloud.Machine) bool { return isFailed(m) && m.Replaces == "" }

// emptyPlaces returns the spot unit's places that have no machine, with the failed ones first.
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

// Members returns the machines and open places that the autoscaler is shown for the group.
func (j MergedGroup) Members() []cloud.Machine {
	return slices.Concat(slicesx.Filter(j.Spot.Members, func(m cloud.Machine) bool { return !isEmptyPlace(m) }), j.OnDemandMachines, j.Open)
}

// StandsBy reports whether a spot machine is about to take over an on-demand machine's pods. The spot machine looks idle
// until then. If the autoscaler removed it, the group would lose the on-demand machine as well.
func (j MergedGroup) StandsBy(providerID string) bool {
	healthy := slicesx.Filter(j.Spot.Members, func(m cloud.Machine) bool { return m.State == cloud.Healthy })
	return j.Extra > 0 && len(healthy)+len(slicesx.Filter(j.OnDemandMachines, cloud.Machine.Exists)) > j.Spot.Target &&
		slices.ContainsFunc(healthy, func(m cloud.Machine) bool { return m.ProviderID == providerID })
}

// Vacated returns the spot unit's empty places that must be given up after on-demand machines were removed. Otherwise the
// twin would start those machines again. An on-demand machine whose place spot had already taken back leaves no empty place.
func Vacated(spot *cloud.Unit, vacancies []string, twins []*cloud.Unit, removed int) (providerIDs []string) {
	places := emptyPlaces(spot, vacancies)
	onDemand := total(twins, func(u *cloud.Unit) int { return len(slicesx.Filter(u.Members, cloud.Machine.Exists)) })
	for _, place := range slicesx.First(places, min(removed, len(places)-onDemand)) {
		providerIDs = append(providerIDs, place.ProviderID)
	}
	return providerIDs
}
