package asg

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// A detached machine leaves its load balancers at once, and runs no hook. So a group that has either is
// rolled by raising its desired capacity, and its max, and the old machine
// stays a member until it is terminated with a decrement. An amazon.SurgeNote tells the
// raise from an autoscaler's. This file reads such a surge, surge_write.go makes it, and surge_removal.go ends it.

// surge is what a roll has added to a group.
type surge struct {
	// live is the group with the sizes that AWS has. The record's group has them without the surge.
	live *amazon.Group
	// note is nil if no roll has raised the size.
	note *amazon.SurgeNote
	// ordered counts the extra machines that the note still expects, and extra those that the size includes.
	ordered, extra int
	// target and max are the group's own.
	target, max int
}

// surgeOf takes a size that someone has lowered out of the extra machines first. An
// autoscaler that gives up on a failed launch then calls the surge off, and costs no old machine.
func surgeOf(g *amazon.Group) surge {
	s := surge{live: g, note: g.SurgeNote(), target: amazon.Int(g.DesiredCapacity), max: amazon.Int(g.MaxSize)}
	if s.note == nil {
		return s
	}
	s.ordered = len(s.note.Old) - len(s.note.Ending)
	for _, i := range g.Machines() {
		if slices.Contains(s.note.Ending, amazon.ShortID(aws.ToString(i.InstanceId))) {
			s.ordered++
		}
	}
	// Any other max is someone's edit.
	raised := s.note.Max < s.max && s.max <= s.note.RaisedMax
	if raised {
		// The room above the group's own max is the roll's, whoever has filled it.
		s.ordered = max(s.ordered, min(s.target-s.note.Max, len(s.note.Old)))
	}
	launched := s.ordered
	if s.max != s.note.MaxAfter {
		launched -= s.note.Added // the raise has not come, so any growth is an autoscaler's
	}
	s.extra = max(min(s.target-s.note.Size, launched, s.target/2), 0)
	s.target -= s.extra
	// A max that the group has grown into is left for a plan to lower, as a loss.
	if raised && s.target <= s.note.Max {
		s.max = s.note.Max
	}
	return s
}

// groupWithout returns the group with its own desired capacity and max.
func (s surge) groupWithout() *amazon.Group {
	g := *s.live
	g.DesiredCapacity, g.MaxSize = amazon.Int32(s.target), amazon.Int32(s.max)
	return &g
}

func (s surge) names(m cloud.Machine) bool {
	return s.note != nil && slices.Contains(s.note.Old, amazon.ShortID(m.Name))
}

// isOver reports whether only the note, and perhaps a raised max, are left. While the
// note names an outdated machine, a racing run may be about to raise the size for it.
func (s surge) isOver(u *cloud.Unit) bool {
	awaited := slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return s.names(m) && m.Outdated && !m.Protected })
	return s.note != nil && s.extra == 0 && (s.ordered <= 0 || !awaited)
}

// pairUp shows each extra machine as the replacement of an old one. AWS does not say
// which launch was for which order, so the replacements are the places that it has
// yet to fill, and then the newest machines.
func (s surge) pairUp(u *cloud.Unit) {
	if s.extra == 0 {
		return
	}
	existing := slicesx.Count(u.Members, cloud.Machine.Exists)
	// An empty place stands for an old machine too, if no machine is left to.
	halves := s.extra + max(s.extra-existing, 0)
	for n := range min(s.target+s.extra-existing, halves) {
		u.Members = append(u.Members, amazon.UnstartedMachine(u.Name, n+1))
	}
	var places []*cloud.Machine
	for i, m := range u.Members {
		if m.Exists() {
			places = append(places, &u.Members[i])
		}
	}
	slices.SortStableFunc(places, s.oldestFirst)
	// If a machine that the note names has gone, the oldest of the others takes its part.
	old, rest := places[:s.extra], places[s.extra:]
	if rebalances(s.live) {
		s.takeFromFullestZones(old, rest)
	}
	slices.SortStableFunc(rest, s.byAge)
	for i, replacement := range rest[len(rest)-s.extra:] {
		replacement.Replaces = old[i].Name
	}
	amazon.SortMembers(u)
	u.Surplus, u.Surge = s.extra, min(max(existing-s.target, 0), s.extra)
	u.Spare += u.Surge
}

// rebalances reports whether AWS evens out the group's zones. It asks no load balancer as it does, so a roll must give it no cause.
func rebalances(g *amazon.Group) bool {
	return !slices.Contains(suspendedIn(g), string(fleet.AZRebalance))
}

// takeFromFullestZones swaps old machines for outdated ones of the rest, in the zones where AWS has put the new ones.
func (s surge) takeFromFullestZones(old, rest []*cloud.Machine) {
	inZone := map[string]int{}
	for _, m := range slices.Concat(old, rest) {
		inZone[m.Zone]++
	}
	canSwap := func(m *cloud.Machine) bool {
		return m.Outdated && m.State == cloud.Healthy && !m.Protected && !slices.Contains(s.note.Ending, amazon.ShortID(m.Name))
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
func (s surge) oldestFirst(a, b *cloud.Machine) int {
	return cmp.Or(trueFirst(s.names(*a), s.names(*b)), trueFirst(a.Outdated, b.Outdated), s.byAge(a, b))
}

// byAge takes a machine that EC2 does not list yet for newer than those that it does.
func (s surge) byAge(a, b *cloud.Machine) int {
	aStarted, bStarted := s.live.Started[a.Name], s.live.Started[b.Name]
	return cmp.Or(
		trueFirst(!amazon.Unstarted(*a), !amazon.Unstarted(*b)),
		trueFirst(!aStarted.IsZero(), !bStarted.IsZero()),
		aStarted.Compare(bStarted),
		trueFirst(a.State == cloud.Healthy, b.State == cloud.Healthy),
		trueFirst(a.Outdated, b.Outdated))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// readStartTimes fetches what pairUp goes by, for the groups that have extra machines.
func (p *Provider) readStartTimes(ctx context.Context, groups []*amazon.Group) error {
	surging := slicesx.Filter(groups, func(g *amazon.Group) bool { return surgeOf(g).extra > 0 })
	return amazon.Each(ctx, surging, func(ctx context.Context, g *amazon.Group) error {
		return p.mayListInstances.Try(func() (err error) {
			g.Started, err = p.api.Started(ctx, g.Name())
			return err
		})
	})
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
