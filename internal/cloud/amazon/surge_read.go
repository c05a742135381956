package amazon

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// A detached machine leaves its load balancers at once, and runs no hook. So a group that has either is
// rolled by raising its desired capacity, and its max, and the old machine
// stays a member until it is terminated with a decrement. A SurgeNote tells the
// raise from an autoscaler's. This file reads such a surge, surge_write.go makes it, and surge_removal.go ends it.

// Surge is what a roll has added to a group.
type Surge struct {
	// live is the group with the sizes that AWS has. The record's group has them without the surge.
	live *Group
	// Note is nil if no roll has raised the size.
	Note *SurgeNote
	// ordered counts the extra machines that the note still expects, and Extra those that the size includes.
	ordered, Extra int
	// target and max are the group's own.
	target, max int
}

// SurgeOf takes a size that someone has lowered out of the extra machines first. An
// autoscaler that gives up on a failed launch then calls the surge off, and costs no old machine.
func SurgeOf(g *Group) Surge {
	s := Surge{live: g, Note: g.SurgeNote(), target: Int(g.DesiredCapacity), max: Int(g.MaxSize)}
	if s.Note == nil {
		return s
	}
	s.ordered = len(s.Note.Old) - len(s.Note.Ending)
	for _, i := range g.Machines() {
		if slices.Contains(s.Note.Ending, ShortID(aws.ToString(i.InstanceId))) {
			s.ordered++
		}
	}
	// Any other max is someone's edit.
	raised := s.Note.Max < s.max && s.max <= s.Note.RaisedMax
	if raised {
		// The room above the group's own max is the roll's, whoever has filled it.
		s.ordered = max(s.ordered, min(s.target-s.Note.Max, len(s.Note.Old)))
	}
	launched := s.ordered
	// An edit of the max hides whether the raise has come. To take it for not come keeps a machine too many, and never one too few.
	if s.max != s.Note.MaxAfter {
		launched -= s.Note.Added // any growth is an autoscaler's
	}
	// A min that a schedule has raised takes the extra machines for the group's own.
	s.Extra = max(min(s.target-s.Note.Size, launched, s.target/2, s.target-Int(g.MinSize)), 0)
	s.target -= s.Extra
	// A max that the group has grown into is left for a plan to lower, as a loss.
	if raised && s.target <= s.Note.Max {
		s.max = s.Note.Max
	}
	return s
}

// GroupWithout returns the group with its own desired capacity and max.
func (s Surge) GroupWithout() *Group {
	g := *s.live
	g.DesiredCapacity, g.MaxSize = Int32(s.target), Int32(s.max)
	return &g
}

func (s Surge) names(m cloud.Machine) bool {
	return s.Note != nil && slices.Contains(s.Note.Old, ShortID(m.Name))
}

// IsOver reports whether only the note, and perhaps a raised max, are left. While the
// note names an outdated machine, a racing run may be about to raise the size for it.
func (s Surge) IsOver(u *cloud.Unit) bool {
	awaited := slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return s.names(m) && m.Outdated && !m.Protected })
	return s.Note != nil && s.Extra == 0 && (s.ordered <= 0 || !awaited)
}

// PairUp shows each extra machine as the replacement of an old one. AWS does not say
// which launch was for which order, so the replacements are the places that it has
// yet to fill, and then the newest machines.
func (s Surge) PairUp(u *cloud.Unit) {
	if s.Extra == 0 {
		return
	}
	existing := slicesx.Count(u.Members, cloud.Machine.Exists)
	// An empty place stands for an old machine too, if no machine is left to.
	halves := s.Extra + max(s.Extra-existing, 0)
	for n := range min(s.target+s.Extra-existing, halves) {
		u.Members = append(u.Members, UnstartedMachine(u.Name, n+1))
	}
	var places []*cloud.Machine
	for i, m := range u.Members {
		if m.Exists() {
			places = append(places, &u.Members[i])
		}
	}
	slices.SortStableFunc(places, s.oldestFirst)
	// If a machine that the note names has gone, the oldest of the others takes its part.
	old, rest := places[:s.Extra], places[s.Extra:]
	if s.live.Rebalances() {
		s.takeFromFullestZones(old, rest)
	}
	slices.SortStableFunc(rest, s.byAge)
	for i, replacement := range rest[len(rest)-s.Extra:] {
		replacement.Replaces = old[i].Name
	}
	SortMembers(u)
	u.Surplus, u.Surge = s.Extra, min(max(existing-s.target, 0), s.Extra)
	u.Spare += u.Surge
}

// takeFromFullestZones swaps old machines for outdated ones of the rest, in the zones where AWS has put the new ones.
func (s Surge) takeFromFullestZones(old, rest []*cloud.Machine) {
	inZone := map[string]int{}
	for _, m := range slices.Concat(old, rest) {
		inZone[m.Zone]++
	}
	canSwap := func(m *cloud.Machine) bool {
		return m.Outdated && m.State == cloud.Healthy && !m.Protected && !slices.Contains(s.Note.Ending, ShortID(m.Name))
	}
	for i := range old {
		slices.SortStableFunc(old[i:], func(a, b *cloud.Machine) int { return inZone[b.Zone] - inZone[a.Zone] })
		for j := range rest {
			if canSwap(old[i]) && canSwap(rest[j]) && inZone[rest[j].Zone] > inZone[old[i].Zone] {
				old[i], rest[j] = rest[j], old[i]
			}
		}
		inZone[old[i].Zone]--
	}
}

// oldestFirst puts the machines that the note names before all others.
func (s Surge) oldestFirst(a, b *cloud.Machine) int {
	return cmp.Or(slicesx.TrueFirst(s.names(*a), s.names(*b)), slicesx.TrueFirst(a.Outdated, b.Outdated), s.byAge(a, b))
}

// byAge takes a machine that EC2 does not list yet for newer than those that it does.
func (s Surge) byAge(a, b *cloud.Machine) int {
	aStarted, bStarted := s.live.Started[a.Name], s.live.Started[b.Name]
	return cmp.Or(
		slicesx.TrueFirst(!Unstarted(*a), !Unstarted(*b)),
		slicesx.TrueFirst(!aStarted.IsZero(), !bStarted.IsZero()),
		aStarted.Compare(bStarted),
		slicesx.TrueFirst(a.State == cloud.Healthy, b.State == cloud.Healthy),
		slicesx.TrueFirst(a.Outdated, b.Outdated))
}

// replacementsIn returns a unit's replacements by the name of the machine that each is for.
func replacementsIn(u *cloud.Unit) map[string]cloud.Machine {
	replacements := map[string]cloud.Machine{}
	for _, m := range u.Members {
		if m.Replaces != "" {
			replacements[m.Replaces] = m
		}
	}
	return replacements
}
