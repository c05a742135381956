package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// Scale plans setting an elastic group's total by hand. It changes nothing else.
func (p *Planner) Scale(snapshot *cloud.Snapshot, spec *fleet.Group, total int) (*Plan, error) {
	if !spec.Elastic() {
		return nil, fmt.Errorf("group %s has a fixed size; change it in the file and apply", spec.Name)
	}
	if bounds := spec.Total(); bounds.Clamp(total) != total {
		return nil, fmt.Errorf("group %s: %s; change the bounds in the file and apply", spec.Name, outOfBounds(total, bounds))
	}
	matching := MatchUnits(p.Fleet, snapshot.Units)
	matched := matching[slices.IndexFunc(matching, func(g *MatchedGroup) bool { return g.Spec == spec })]
	twins := ofKind(matched.Matches, true)
	matched.Matches = ofKind(matched.Matches, false)
	sizes, err := spread(matched, total, p.Differ.Capabilities())
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", spec.Name, err)
	}
	group := &Group{Name: spec.Name, Spec: spec}
	for i, m := range matched.Matches {
		u := p.scaled(m, sizes[i])
		if len(u.Steps) > 0 && m.Have.ResizeRefused != "" {
			return nil, fmt.Errorf("group %s: %s", spec.Name, m.Have.ResizeRefused)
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
	out := &Plan{Fleet: p.Fleet, Groups: []*Group{group}, OnlyScales: true}
	out.gatherWarnings()
	return out, nil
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
		if m.Want == nil || m.Have == nil || m.Have.Deleting || platform.PerZoneSize && !slices.Equal(m.Have.Zones, m.Want.Zones) {
			return nil, fmt.Errorf("%s is not as the file describes it; apply first", m.Name())
		}
		if m.Have.Surplus > 0 {
			return nil, fmt.Errorf("%s is in the middle of a roll; let apply finish it first", m.Name())
		}
		limits[i] = m.Want.Size
		if live := m.Have.Bounds; live != nil {
			limits[i] = fleet.Size{Min: live.Clamp(limits[i].Min), Max: live.Clamp(limits[i].Max)}
		}
		reach = fleet.Size{Min: reach.Min + limits[i].Min, Max: reach.Max + limits[i].Max}
		sizes[i] = limits[i].Clamp(m.Have.Target)
	}
	if reach.Clamp(total) != total {
		return nil, fmt.Errorf("its units allow %s machines now; apply the file's bounds first", reach)
	}
	for gap := total - sum(sizes); gap != 0; {
		step, pick := 1, -1
		if gap < 0 {
			step = -1
		}
		for i, size := range sizes {
			if limits[i].Clamp(size+step) != size && (pick < 0 || (step > 0) == (size < sizes[pick])) {
				pick = i
			}
		}
		sizes[pick], gap = sizes[pick]+step, gap-step
	}
	for i, m := range g.Matches {
		if zones := len(m.Have.Zones); platform.PerZoneSize && sizes[i] != m.Have.Target && sizes[i]%zones != 0 {
			return nil, fmt.Errorf("%s takes one size for all its %d zones, so the total must divide by %d", m.Name(), zones, zones)
		}
	}
	return sizes, nil
}

func (p *Planner) scaled(m Match, size int) *Unit {
	u := &Unit{Match: m, Resource: m.Have.Resource, MachineCounts: MachineCounts{Now: m.Have.Machines()}, scaleTo: &size}
	u.setTarget(size)
	if size != m.Have.Target {
		u.addResize(m.Have.Target, size, "asked for by hand")
		if p.Differ.Capabilities().PerZoneSize {
			u.setZoneTargets(m.Have, nil, evenly(m.Have.Zones, size/len(m.Have.Zones)))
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
