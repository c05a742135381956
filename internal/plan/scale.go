package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Scale plans setting an elastic group's total by hand. It changes nothing else.
func (p *Planner) Scale(snapshot *cloud.Snapshot, spec *fleet.Group, total int) (*Plan, error) {
	if !spec.Elastic() {
		return nil, fmt.Errorf("group %s has a fixed size; change it in the file and apply", spec.Name)
	}
	if bounds := spec.Total(); bounds.Clamp(total) != total {
		return nil, fmt.Errorf("group %s: %s; change the bounds in the file and apply", spec.Name, outOfBounds(total, bounds))
	}
	matched := p.matchGroup(snapshot, spec)
	if matched.Moves() {
		return p.scaleInMove(snapshot, spec, total)
	}
	// Evacuated and unknown units get no share of the total.
	matched.Matches = slices.DeleteFunc(matched.Matches, func(m Match) bool {
		return m.Want != nil && m.Want.Evacuated || m.Unknown && len(ptr.Deref(m.Have).ZoneTargets) == 0
	})
	twins := ofKind(matched.Matches, true)
	matched.Matches = ofKind(matched.Matches, false)
	sizes, err := spread(matched, total, p.Differ.Capabilities())
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", spec.Name, err)
	}
	group := &Group{Name: spec.Name, Spec: spec}
	if unread := slicesx.Without(matched.Unread, matched.Evacuated); len(unread) > 0 {
		group.warnings = []string{strings.Join(unread, ", ") + " does not answer, so the total is that of the other zones; scale again once it does"}
	}
	for i, m := range matched.Matches {
		u := p.scaled(m, sizes[i])
		if len(u.Steps) > 0 && m.Have.ResizeRefused != "" {
			return nil, fmt.Errorf("group %s: %s", spec.Name, m.Have.ResizeRefused)
		}
		if why := p.Unchecked(m.Have); why != "" {
			u.warn("%s", why)
		}
		group.Units = append(group.Units, u)
	}
	// Twins keep their size. They are in the plan because their machines count.
	for _, m := range twins {
		if m.Want != nil && m.Have != nil && !m.Have.Deleting {
			group.Units = append(group.Units, p.scaled(m, m.Have.Target))
		}
	}
	group.countTwins()
	p.checkSenders(group)
	out := &Plan{Fleet: p.Fleet, Groups: []*Group{group}, ByHand: true}
	out.gatherWarnings()
	return out, nil
}

// isFailing reports whether a unit cannot start its machines, or runs some of which none serves.
func isFailing(u *cloud.Unit) bool {
	return u.Failed > 0 || u.Running == 0 && slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return m.State == cloud.NotReady })
}

// spread shares a total among the units. It starts from their live sizes, so
// that growing a group never shrinks one of its zones.
func spread(g *MatchedGroup, total int, platform cloud.Capabilities) ([]int, error) {
	if err := errors.Join(slices.Concat(g.Unsafe, g.Unsupported)...); err != nil {
		return nil, err
	}
	sizes, limits := make([]int, len(g.Matches)), make([]fleet.Size, len(g.Matches))
	var reach fleet.Size
	for i, m := range g.Matches {
		if m.Want == nil || m.Have == nil || m.Have.Deleting || platform.PerZoneSize && !slices.Equal(slicesx.Without(m.Have.Zones, g.Unread), slicesx.Without(m.Want.Zones, g.Unread)) {
			return nil, g.needsApply(m)
		}
		if m.Have.RollSurplus() > 0 {
			return nil, fmt.Errorf("%s is in the middle of a roll; let apply finish it first", m.Name())
		}
		limits[i] = m.Want.BoundsAt(time.Now())
		if live := m.Have.Bounds; live != nil {
			limits[i] = fleet.Size{Min: live.Clamp(limits[i].Min), Max: live.Clamp(limits[i].Max)}
		}
		reach = fleet.Size{Min: reach.Min + limits[i].Min, Max: reach.Max + limits[i].Max}
		sizes[i] = limits[i].Clamp(m.Have.Target)
	}
	if reach.Clamp(total) != total && len(slicesx.Without(g.Unread, g.Evacuated)) > 0 {
		return nil, fmt.Errorf("the zones that answer allow %s machines; pass --evacuate %s to share the group's whole min and max among them", reach, strings.Join(g.Unread, ","))
	} else if reach.Clamp(total) != total {
		for _, s := range g.Spec.Schedules {
			if s.IsOn(time.Now(), g.Spec.Fleet.Platform()) {
				return nil, fmt.Errorf("schedule %q allows %s machines now; change or remove it in the file, and apply", s.Name, reach)
			}
		}
		return nil, fmt.Errorf("its units allow %s machines now; apply the file's bounds first", reach)
	}
	for gap := total - sum(sizes); gap != 0; {
		step, pick := 1, -1
		if gap < 0 {
			step = -1
		}
		// A group grows where machines start and serve, and shrinks first where some do not.
		isPreferred := func(i int) bool {
			if step > 0 {
				return !isFailing(g.Matches[i].Have)
			}
			return sizes[i] > g.Matches[i].Have.Running
		}
		for i, size := range sizes {
			if limits[i].Clamp(size+step) == size {
				continue
			}
			if pick >= 0 && isPreferred(i) != isPreferred(pick) {
				if isPreferred(i) {
					pick = i
				}
			} else if pick < 0 || (step > 0) == (size < sizes[pick]) {
				pick = i
			}
		}
		sizes[pick], gap = sizes[pick]+step, gap-step
	}
	for i, m := range g.Matches {
		if zones := len(m.Have.Zones); platform.PerZoneSize && !m.lacksZones() && sizes[i] != m.Have.Target && sizes[i]%zones != 0 {
			return nil, fmt.Errorf("%s takes one size for all its %d zones, so the total must divide by %d", m.Name(), zones, zones)
		}
	}
	return sizes, nil
}

func (p *Planner) scaled(m Match, size int) *Unit {
	u := &Unit{Match: m, Resource: m.Have.Resource, MachineCounts: MachineCounts{Now: m.Have.Machines()}, scaleTo: &size, senders: m.Have.Senders}
	u.setTarget(size)
	if size != m.Have.Target && m.Have.ZoneTargets != nil && m.lacksZones() {
		u.sizeByZone(m.Have, m.Have.ZoneTargets, fleet.Size{Min: size, Max: size})
	} else if size != m.Have.Target {
		u.addResize(m.Have.Target, size, "asked for by hand")
		if p.Differ.Capabilities().PerZoneSize {
			u.setZoneTargets(m.Have, m.Have.ZoneTargets, evenly(m.Have.Zones, size/len(m.Have.Zones)))
		}
		if m.Have.ResizeOverridden != "" {
			u.warn("%s", m.Have.ResizeOverridden)
		}
	}
	if u.Lost > 0 {
		u.markShrinks(cloud.Delta{})
	}
	u.Outdated = min(m.Have.Outdated, u.Kept())
	p.planDrain(u, cloud.Delta{IgnoresBudgets: p.Differ.Capabilities().ShrinkIgnoresBudgets}, false)
	return u
}

// lacksZones reports whether a unit has to do without some of its group's zones.
func (m Match) lacksZones() bool { return m.Want.Narrowed || len(m.Have.Unread) > 0 }

// scaleInMove scales a group while its machines move between zones. That needs a full plan of the group, and scale must
// change nothing but sizes. So it refuses if the group has any other change pending.
func (p *Planner) scaleInMove(snapshot *cloud.Snapshot, spec *fleet.Group, total int) (*Plan, error) {
	asNoted, scaled, unevacuated := *p, *p, *p.Fleet
	unevacuated.Evacuate = nil
	asNoted.Fleet, asNoted.Groups, asNoted.total = &unevacuated, []string{spec.Name}, &total
	pending, err := asNoted.Plan(snapshot)
	if err != nil {
		return nil, err
	}
	advice := "apply first"
	if evacuated := p.matchGroup(snapshot, spec).Evacuated; len(evacuated) > 0 {
		advice += ", with --evacuate " + strings.Join(evacuated, ",")
	}
	for _, step := range pending.Groups[0].Steps() {
		if step.Cause != CauseMove && step.Cause != CauseSize && step.Action != cloud.Roll {
			return nil, fmt.Errorf("group %s: %s is not as the file describes it; %s", spec.Name, step.Unit, advice)
		}
	}
	if slices.ContainsFunc(pending.Groups[0].Units, func(u *Unit) bool { return u.Has(cloud.Roll) && !u.Picks.Only }) {
		return nil, fmt.Errorf("group %s has outdated machines to replace; %s", spec.Name, advice)
	}
	scaled.Groups, scaled.total = asNoted.Groups, &total
	out, err := scaled.Plan(snapshot)
	if err == nil {
		out.Groups[0].Unknown = nil // unknown units get no share, so nothing waits for them
	}
	return out, err
}

func (p *Planner) matchGroup(snapshot *cloud.Snapshot, spec *fleet.Group) *MatchedGroup {
	matching := MatchUnits(p.Fleet, snapshot.Units, snapshot.Unread...)
	return matching[slices.IndexFunc(matching, func(g *MatchedGroup) bool { return g.Spec == spec })]
}

// Moves reports whether a scale of the group begins or finishes a move between its zones.
func (p *Planner) Moves(snapshot *cloud.Snapshot, spec *fleet.Group) bool {
	return p.matchGroup(snapshot, spec).Moves()
}

// Moves reports whether machines have yet to move out of a zone that is evacuated, or back.
func (g *MatchedGroup) Moves() bool {
	return g.note.Open || !slices.Equal(g.Evacuated, g.note.zonesThatAre(evacuated))
}
