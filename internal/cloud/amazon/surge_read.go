package amazon

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// A detached machine leaves its load balancers at once and runs no termination hook. So drover rolls a group
// that has either in another way: it raises the desired capacity and the max, and keeps the old machine as a
// member until it terminates it with a decrement. A SurgeNote tells this raise apart from an autoscaler's.
//
// This file reads such a surge, surge_write.go starts it, and surge_removal.go ends it.

// Surge is what a roll has added to a group.
type Surge struct {
	// live is the group as AWS has it, with the surge included in its sizes. GroupWithout returns it without the surge.
	live *Group
	// Note is nil if no roll has raised the size.
	Note *SurgeNote
	// ordered counts the extra machines that the note still expects. Extra counts those that the desired capacity really includes.
	ordered, Extra int
	// target and max are the group's desired capacity and max without the surge.
	target, max int
}

// SurgeOf works out from a group's note how much of its size is surge. If someone has lowered the size, the decrease is taken out
// of the extra machines first. So an autoscaler that gives up on a failed launch cancels the surge, and no old machine is lost.
func SurgeOf(g *Group) Surge {
	s := Surge{live: g, Note: g.SurgeNote(), target: Int(g.DesiredCapacity), max: Int(g.MaxSize)}
	if s.Note == nil {
		return s
	}
	s.ordered = len(s.Note.Old) - len(s.Note.Ending) - g.decremented + g.notDecremented
	for _, i := range g.Machines() {
		if slices.Contains(s.Note.Ending, ShortID(aws.ToString(i.InstanceId))) {
			s.ordered++
		}
	}
	if calledOff := s.Note.Added < 0 && s.max != s.Note.RaisedMax; calledOff {
		s.ordered += s.Note.Added
	}
	// A max outside this range was set by someone else.
	raised := s.Note.Max < s.max && s.max <= s.Note.RaisedMax
	if raised {
		// Capacity above the group's own max counts as surge, whoever raised the size.
		s.ordered = max(s.ordered, min(s.target-s.Note.Max, len(s.Note.Old)))
	}
	launched := s.ordered
	// The max shows whether the raise has happened, unless someone has edited it since. Then only the activities can show it.
	// Without either sign the raise counts as not made, which may keep a machine too many, but never one too few.
	if s.Note.Added > 0 && s.max != s.Note.MaxAfter && !g.raiseLogged {
		launched -= s.Note.Added // any growth then came from an autoscaler
	}
	// The size without the surge is never below the min. If a schedule raises the min, extra machines become the group's own.
	s.Extra = max(min(s.target-s.Note.Size, launched, s.target/2, s.target-Int(g.MinSize)), 0)
	s.target -= s.Extra
	// If the group has grown beyond its own max, report the raised max. A plan then lowers it, and shows the loss.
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

// IsOver reports whether the surge has ended, so that only the note and perhaps a raised max are left to clean up.
// It is false while the note expects an extra machine and names an outdated one, because a racing run may be about to raise the size.
func (s Surge) IsOver(u *cloud.Unit) bool {
	awaited := slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return s.names(m) && m.Outdated && !m.Protected })
	return s.Note != nil && s.Extra == 0 && (s.ordered <= 0 || !awaited)
}

// PairUp sets Replaces on one member for each extra machine. AWS does not say which launch was for which old machine.
// So the replacements are taken to be the machines that AWS has yet to launch, and then the newest machines.
func (s Surge) PairUp(u *cloud.Unit) {
	if s.Extra == 0 {
		return
	}
	existing := slicesx.Count(u.Members, cloud.Machine.Exists)
	// Each pair needs two members. If too few machines exist, placeholders stand for the old machines too.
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
	// If a machine that the note names has gone, the oldest of the other machines becomes the old one of that pair.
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

// takeFromFullestZones swaps entries of old with outdated machines of rest that are as healthy, and in fuller zones.
// AWS picks the zones of the new machines, and removing old ones from those zones keeps the group even.
func (s Surge) takeFromFullestZones(old, rest []*cloud.Machine) {
	inZone := map[string]int{}
	for _, m := range slices.Concat(old, rest) {
		inZone[m.Zone]++
	}
	canSwap := func(m *cloud.Machine) bool {
		return m.Outdated && m.State != cloud.Starting && !m.Protected && !slices.Contains(s.Note.Ending, ShortID(m.Name))
	}
	for i := range old {
		slices.SortStableFunc(old[i:], func(a, b *cloud.Machine) int { return inZone[b.Zone] - inZone[a.Zone] })
		for j := range rest {
			if canSwap(old[i]) && canSwap(rest[j]) && old[i].State == rest[j].State && inZone[rest[j].Zone] > inZone[old[i].Zone] {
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

// byAge orders machines from the oldest to the newest. A machine that EC2 does not list yet counts as newer than those that it lists.
func (s Surge) byAge(a, b *cloud.Machine) int {
	aStarted, bStarted := s.live.Started[a.Name], s.live.Started[b.Name]
	return cmp.Or(
		slicesx.TrueFirst(!Unstarted(*a), !Unstarted(*b)),
		slicesx.TrueFirst(!aStarted.IsZero(), !bStarted.IsZero()),
		aStarted.Compare(bStarted),
		slicesx.TrueFirst(a.State == cloud.Healthy, b.State == cloud.Healthy),
		slicesx.TrueFirst(a.Outdated, b.Outdated))
}

// replacementsIn returns a unit's replacement machines, keyed by the name of the machine that each replaces.
func replacementsIn(u *cloud.Unit) map[string]cloud.Machine {
	replacements := map[string]cloud.Machine{}
	for _, m := range u.Members {
		if m.Replaces != "" {
			replacements[m.Replaces] = m
		}
	}
	return replacements
}
