package importer

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Part is one existing unit, described as if it were a group of its own. Settings.Size must be set.
type Part struct {
	Name string
	// BaseName is the name of the group that the part may be folded into. A part without one is never folded.
	BaseName string
	// Unwritten represents whatever distinguishes the unit but is not in Settings, such as withheld secrets.
	// Parts are folded only if it is equal.
	Unwritten string
	Counting  cloud.Counting
	Settings  fleet.Settings
}

// Folded is a group and the parts that it stands for, in zone order.
type Folded struct {
	// Name is the parts' BaseName, or the part's own name if there is only one. It may be invalid until it has been through Names.
	Name     string
	Settings fleet.Settings
	Parts    []Part
}

// Fold combines parts into per-zone groups. It combines parts that have the same BaseName, one zone each and the same settings,
// provided that the group would give each zone exactly the bounds of its part. Every other part becomes a group of its own.
// Groups are in the order of their first parts.
func Fold(parts []Part) []Folded {
	var classes [][]Part
	byBaseName := map[string][]int{}
	for _, p := range parts {
		candidates := byBaseName[p.BaseName]
		if i := slices.IndexFunc(candidates, func(class int) bool { return alike(classes[class][0], p) }); i >= 0 {
			classes[candidates[i]] = append(classes[candidates[i]], p)
			continue
		}
		byBaseName[p.BaseName] = append(candidates, len(classes))
		classes = append(classes, []Part{p})
	}
	var groups []Folded
	for _, class := range classes {
		if group, ok := join(class); ok {
			groups = append(groups, group)
			continue
		}
		for _, p := range class {
			s := p.Settings
			if zones := len(s.Zones); p.Counting == cloud.InEachZone {
				s.Size, s.SizePerZone = nil, &fleet.Size{Min: s.Size.Min / zones, Max: s.Size.Max / zones}
			}
			s.Schedules = withoutUsual(s.Schedules, *p.Settings.Size)
			groups = append(groups, Folded{Name: p.Name, Settings: s, Parts: []Part{p}})
		}
	}
	return groups
}

func alike(a, b Part) bool {
	foldable := func(p Part) bool {
		return p.BaseName != "" && len(p.Settings.Zones) == 1 && p.Settings.Size != nil && p.Settings.Role != fleet.ControlPlane
	}
	return foldable(a) && foldable(b) && a.Unwritten == b.Unwritten && a.Counting == b.Counting &&
		fleet.Alike(withoutShares(a.Settings), withoutShares(b.Settings))
}

// withoutShares clears the settings that a per-zone group divides among its zones, so that the rest can be compared.
func withoutShares(s fleet.Settings) fleet.Settings {
	s.Zones, s.Size, s.Layout = nil, nil, fleet.PerZone
	if s.Spot != nil {
		s.Spot = new(*s.Spot)
		s.Spot.OnDemandBase = 0
	}
	s.Schedules = slices.Clone(s.Schedules)
	for i, schedule := range s.Schedules {
		s.Schedules[i].Min, s.Schedules[i].Max = zeroed(schedule.Min), zeroed(schedule.Max)
	}
	if pool := s.AWS.WarmPool; pool != nil {
		s.AWS.WarmPool = &fleet.WarmPool{MaxPrepared: zeroed(pool.MaxPrepared), State: pool.State, Reuse: pool.Reuse}
	}
	return s
}

func zeroed(count *int) *int {
	if count == nil {
		return nil
	}
	return new(0)
}

// sharedCounts returns pointers to the schedule and warm pool counts that are set. A per-zone group divides these among its
// zones. For parts that are alike, the results correspond index by index.
func sharedCounts(s fleet.Settings) (counts []*int) {
	for _, schedule := range s.Schedules {
		counts = append(counts, schedule.Min, schedule.Max)
	}
	if pool := s.AWS.WarmPool; pool != nil {
		counts = append(counts, &pool.Min, pool.MaxPrepared)
	}
	return slices.DeleteFunc(counts, func(count *int) bool { return count == nil })
}

// withoutUsual removes a redundant bound from each schedule: one that the schedule would get from the usual size anyway.
func withoutUsual(schedules []fleet.Schedule, usual fleet.Size) []fleet.Schedule {
	schedules = slices.Clone(schedules)
	for i, s := range schedules {
		switch bounds := s.Bounds(usual); {
		case bounds.Max == usual.Max:
			schedules[i].Max = nil
		case bounds.Min == min(usual.Min, bounds.Max):
			schedules[i].Min = nil
		}
	}
	return schedules
}

func onDemandBase(s fleet.Settings) int {
	if s.Spot == nil {
		return 0
	}
	return s.Spot.OnDemandBase
}

// join sums the parts into one per-zone group. It reports false unless package layout would split that group into the same parts.
func join(parts []Part) (Folded, bool) {
	if len(parts) < 2 {
		return Folded{}, false
	}
	parts = slices.SortedFunc(slices.Values(parts), func(a, b Part) int { return strings.Compare(a.Settings.Zones[0], b.Settings.Zones[0]) })
	s, first := withoutShares(parts[0].Settings), *parts[0].Settings.Size
	s.Size = &fleet.Size{}
	for _, p := range parts {
		if slices.Contains(s.Zones, p.Settings.Zones[0]) {
			return Folded{}, false
		}
		s.Zones = append(s.Zones, p.Settings.Zones[0])
		s.Size.Min += p.Settings.Size.Min
		s.Size.Max += p.Settings.Size.Max
		for i, count := range sharedCounts(p.Settings) {
			*sharedCounts(s)[i] += *count
		}
		if s.Spot != nil {
			s.Spot.OnDemandBase += onDemandBase(p.Settings)
		}
	}
	even := !slices.ContainsFunc(parts, func(p Part) bool { return *p.Settings.Size != first })
	if counting := parts[0].Counting; counting == cloud.InEachZone || even && counting == cloud.EitherWay {
		s.Size, s.SizePerZone = nil, &first
	}
	f := &fleet.Fleet{AWS: &fleet.AWSFleet{}}
	f.Groups = []*fleet.Group{{Settings: s, Fleet: f}}
	faithful := slices.EqualFunc(layout.Units(f, nil), parts, func(u layout.Unit, p Part) bool {
		sharesAlike := slices.EqualFunc(sharedCounts(s), sharedCounts(p.Settings), func(total, own *int) bool { return u.ShareOf(*total) == *own })
		return sharesAlike && u.Size == *p.Settings.Size && u.OnDemandBase == onDemandBase(p.Settings)
	})
	s.Schedules = withoutUsual(s.Schedules, f.Groups[0].Total())
	return Folded{Name: parts[0].BaseName, Settings: s, Parts: parts}, faithful
}
