// Package plan turns wanted and observed units into steps and capacity
// figures. It is pure, and knows no cloud.
package plan

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
)

// Plan is what would happen to one fleet.
type Plan struct {
	Fleet *fleet.Fleet
	// Account is the AWS account in use, if that is known.
	Account string
	// Groups are in name order.
	Groups []*Group
	// Left names the groups that exist but are not in the file.
	Left []string
	// Sweep deletes the dependencies that nothing uses once the groups are done.
	Sweep    []Step
	Warnings []string
	// Refusals are why the plan may be shown but not applied. Each is among the warnings too.
	Refusals []string
	// ByHand marks a plan that sets sizes or replaces machines on request, and must touch nothing else.
	ByHand bool
	// PriceNote says which prices the groups' MonthlyCost is based on, if that is set.
	PriceNote string
	// Unread are the zones that did not answer.
	Unread []string

	// nodeRoles covers the whole cluster, whoever owns the units.
	nodeRoles map[cloud.Resource]string
}

// Group is what would happen to one group.
type Group struct {
	Name string
	// Spec is nil if the group has left the file.
	Spec  *fleet.Group
	Units []*Unit
	// After are the groups that must be done first, if they are in the run.
	After []*fleet.Group
	// Unknown are the units that are left as they are because a zone did not answer. WhyUnknown names the zone and gives advice.
	Unknown    []*Unit
	WhyUnknown string
	// Stranded means that the group's unread zones are all being evacuated, but the group cannot leave them. Its unknown
	// units are then not reported as held.
	Stranded bool
	// LeftToDo says what an evacuation cannot finish because the evacuated zone does not answer.
	LeftToDo string
	// MonthlyCost is set only if it was asked for.
	MonthlyCost *price.Monthly
	warnings    []string
}

// Unit is what would happen to one unit. Want is nil if it is to be deleted,
// and Have if it is to be created.
type Unit struct {
	Match
	// Resource is where the unit is or will be.
	Resource cloud.Resource
	Steps    []Step
	MachineCounts
	// Moved counts the machines among Lost that get a replacement in another zone. The group's figures count them as replaced.
	Moved int
	// MovedUnfilled counts the empty places that move too. If the cloud fills one before the step, removing that machine is no loss.
	MovedUnfilled int
	// Picks says which machines its roll replaces beside the outdated ones.
	Picks Picks
	// Notes are written before the first step of the unit's group, and updated or removed after the last.
	Notes []Note
	// Target is the unit's target size once the steps are done.
	Target int
	// ApplyLast holds the unit's group back until the others are done.
	ApplyLast bool
	// Deferred means that machines which are due to be replaced stay for now.
	Deferred bool
	// Unsettled means that a surge hides whether the size is within bounds.
	Unsettled bool
	// Roll is how drover replaces the unit's outdated machines, if it does.
	Roll cloud.Replacement
	// RestartsFailed means that the roll only requests again the machines that fail to start from an earlier template.
	RestartsFailed bool
	// AtMost means that the platform's roll may keep some of the machines that count as Replaced.
	AtMost bool
	// Handover is set on a successor and on its predecessors.
	Handover *Handover
	// Drained means that drover drains the nodes that it removes.
	Drained  bool
	Warnings []string

	// ZoneTargets are set if the unit's size is decided zone by zone.
	ZoneTargets map[string]int
	// ByZone means that each zone's target is written separately. Otherwise a resize sets one size for all zones.
	ByZone bool
	// Overshoot counts the machines that the platform starts in a new zone beyond its share.
	Overshoot int

	// scaleTo is the size that was asked for by hand.
	scaleTo *int
	// asItIs means that its machines are replaced on request, and nothing is changed.
	asItIs bool
	// Bystander means that the unit is in the plan only so that its group's figures are whole. Nothing waits for it.
	Bystander      bool
	defersHandover bool
	// Postponed describes a change that the file asks for and this run cannot make. The run does the rest,
	// and then fails with this message.
	Postponed string
	// Unchecked is as in cloud.Delta.
	Unchecked string
	// uses are the dependencies that stay in use.
	uses []cloud.Resource
	// refusals are those of the Warnings that stop an apply.
	refusals []string
	// nodeRole and senders are the unit's once the steps are done.
	nodeRole string
	senders  []string
}

// Note is a note that drover keeps on a unit. An empty text means no note.
type Note struct {
	Kind cloud.NoteKind
	// Before is the text that the plan found. Opening is the text while the run works on the group, and Closing the text afterwards.
	Before, Opening, Closing string
	// TakesOver means that Before is the note of a move that another run has begun and not finished.
	TakesOver bool
}

// Shown returns the unit's figures as its group counts them.
func (u *Unit) Shown() MachineCounts {
	shown := u.MachineCounts
	shown.Lost, shown.Replaced = shown.Lost-u.Moved, shown.Replaced+u.Moved
	return shown
}

// Writes returns the steps that are a single edit each. It leaves out rolls, handovers and moves.
func (u *Unit) Writes() []Step {
	return slices.DeleteFunc(slices.Clone(u.Steps), func(s Step) bool {
		return s.Action == cloud.Roll || s.Action == cloud.Handover || s.Action == cloud.Move
	})
}

// ReplacesBeforeShrinking reports whether the unit both replaces machines and loses some. The roll then comes first, because
// the new machines may be bigger and the work of the lost machines may need that room.
func (u *Unit) ReplacesBeforeShrinking() bool {
	return u.Has(cloud.Roll) && u.Replaced > 0 && u.Lost > 0
}

// IsRolledByPlatform reports whether a step makes the platform replace the unit's machines.
func (u *Unit) IsRolledByPlatform() bool {
	return u.Replaced > 0 && slices.ContainsFunc(u.Steps, Step.IsPlatformRoll)
}

// JoinsBalancer reports whether one of the steps puts the unit behind a load balancer.
func (u *Unit) JoinsBalancer() bool {
	return slices.ContainsFunc(u.Steps, func(s Step) bool { return s.JoinsBalancer })
}

// Has reports whether one of the unit's steps has the action.
func (u *Unit) Has(action cloud.Action) bool {
	return slices.ContainsFunc(u.Steps, func(s Step) bool { return s.Action == action })
}

// MachineCounts count machines. A machine that the cloud has failed to start is not
// among Now, and so cannot be lost.
type MachineCounts struct {
	Now, After     int
	Replaced, Lost int
	// Outdated machines stay, but were made from an earlier template.
	Outdated int
}

// Kept returns the machines that go on running as they are.
func (f MachineCounts) Kept() int { return f.Now - f.Lost - f.Replaced }

// Added returns the new machines that replace none.
func (f MachineCounts) Added() int { return max(f.After-f.Now+f.Lost, 0) }

// Plus returns the sum of two sets of figures.
func (f MachineCounts) Plus(o MachineCounts) MachineCounts {
	return MachineCounts{Now: f.Now + o.Now, After: f.After + o.After, Replaced: f.Replaced + o.Replaced, Lost: f.Lost + o.Lost, Outdated: f.Outdated + o.Outdated}
}

// MachineCounts returns the sum over the group's units.
func (g *Group) MachineCounts() MachineCounts {
	var sum MachineCounts
	for _, u := range g.Units {
		sum = sum.Plus(u.Shown())
	}
	return sum
}

// CountedOnce returns the counts as a run's result will give them. The two sides of an unfinished handover stand for the same
// machines. If the handover goes on, the successors' machines are the replacements. If it is reversed, they are extra, as
// are the machines that an unfinished move between zones has already replaced.
func (g *Group) CountedOnce() MachineCounts {
	counts := g.MachineCounts()
	if !slices.ContainsFunc(g.Units, func(u *Unit) bool { return u.Handover != nil || u.Moved > 0 }) {
		return counts
	}
	doubled := max(counts.Now-counts.Lost-counts.After, 0)
	if !slices.ContainsFunc(g.Units, (*Unit).IsNewSuccessor) {
		counts.Replaced = max(counts.Replaced-doubled, 0)
	}
	counts.Now -= doubled
	counts.Replaced = min(counts.Replaced, counts.Now-counts.Lost)
	return counts
}

// Steps returns the group's steps, each once.
func (g *Group) Steps() []Step {
	var steps []Step
	for _, u := range g.Units {
		for _, step := range u.Steps {
			if !slices.ContainsFunc(steps, func(s Step) bool { return s.Key() == step.Key() }) {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// MachineCounts returns the sum over the fleet's groups.
func (p *Plan) MachineCounts() MachineCounts {
	var sum MachineCounts
	for _, g := range p.Groups {
		sum = sum.Plus(g.MachineCounts())
	}
	return sum
}

// Steps returns every step, each once.
func (p *Plan) Steps() []Step {
	var steps []Step
	for _, g := range p.Groups {
		steps = append(steps, g.Steps()...)
	}
	return append(steps, p.Sweep...)
}

// Match pairs a wanted unit with the existing one that fills its slot. Either
// may be nil.
type Match struct {
	Group string
	Want  *layout.Unit
	Have  *cloud.Unit
	// Slot is the unit's slot in its group, even if the file no longer has that slot.
	Slot string
	// Superseded means that Have's machines belong in another of the group's units.
	Superseded bool
	// Unknown means that it lies, wholly or in part, in a zone that did not answer.
	Unknown bool
	// Share is the range of sizes that a move between zones allows the unit. ZoneShares holds the same for each of its zones.
	Share      *fleet.Size
	ZoneShares map[string]fleet.Size
	// returning are the zones that return to a unit of several zones after an evacuation.
	returning []string
	// inheritsBalancer means that the unit is to join the load balancers of its predecessors, if it has not yet.
	inheritsBalancer bool
	// standIns counts the on-demand machines that run in the place of a spot unit which does not exist yet.
	standIns int
}

// generation is 0 for an adopted unit.
func (m Match) generation(g *fleet.Group) int {
	if isAdopted(g, m.Have) {
		return 0
	}
	return m.Have.Mark.Generation
}

// Name returns the unit's name in the cloud.
func (m Match) Name() string {
	if m.Have != nil {
		return m.Have.Name
	}
	return m.Want.Name
}

// Zones returns the unit's zones, as they are or else as they will be.
func (m Match) Zones() []string {
	if m.Have != nil {
		return m.Have.Zones
	}
	return m.Want.Zones
}

// Resources returns what the plan's steps name, and what its units use.
func (p *Plan) Resources() map[cloud.Resource]bool {
	all := map[cloud.Resource]bool{}
	for _, step := range p.Steps() {
		all[step.Resource] = true
	}
	for _, g := range p.Groups {
		for _, u := range g.Units {
			have := ptr.Deref(u.Have)
			for _, r := range slices.Concat(have.Uses, have.MachinesUse, u.uses) {
				all[r] = true
			}
		}
	}
	return all
}
