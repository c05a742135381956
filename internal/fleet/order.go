package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/suggest"
)

// FullName returns FLEET/GROUP.
func (g *Group) FullName() string { return g.Fleet.Name + "/" + g.Name }

// linkGroups finds the groups that each rollout.after names, among all the fleets of a run.
func linkGroups(fleets []*Fleet, r *Report) {
	byName, groups := map[string][]*Fleet{}, map[*Fleet]map[string]*Group{}
	for _, f := range fleets {
		byName[f.Name], groups[f] = append(byName[f.Name], f), map[string]*Group{}
		for _, g := range f.Groups {
			groups[f][g.Name] = g
		}
	}
	for _, f := range fleets {
		for _, g := range f.Groups {
			for i, entry := range g.Rollout.After {
				at, holders := g.Source.At("rollout", "after").Index(i), []*Fleet{f}
				fleetName, name, isFull := strings.Cut(strings.TrimSpace(entry), "/")
				if !isFull {
					name = fleetName
				} else if fleetName != f.Name {
					holders = byName[fleetName]
				}
				if len(holders) == 0 {
					g.AfterUnknown = append(g.AfterUnknown, entry)
					r.Warnf(at, "fleet %q is not among these files%s", suggest.Clip(fleetName), suggest.Hint(fleetName, slices.Sorted(maps.Keys(byName))))
				}
				for _, holder := range holders {
					switch earlier := groups[holder][name]; {
					case earlier == g && givenByDefaults(g, at):
						// The defaults may make every group follow one group. That group itself ignores the entry.
					case earlier != nil:
						g.After = append(g.After, earlier)
					case !slices.Contains(holder.Source.whole.switchedOff, name):
						r.Errorf(at, "fleet %s has no group %q%s", holder.Name, suggest.Clip(name), suggest.Hint(name, slices.Sorted(maps.Keys(groups[holder]))))
					}
				}
			}
		}
	}
	checkNoCycle(fleets, r)
}

func givenByDefaults(g *Group, item Source) bool {
	defaults := g.Fleet.Source
	return defaults.Has("defaults", "rollout", "after") && slices.Contains(defaults.At("defaults", "rollout", "after").node.Content, item.node)
}

func checkNoCycle(fleets []*Fleet, r *Report) {
	var path []*Group
	onPath, cleared := map[*Group]bool{}, map[*Group]bool{}
	var visit func(*Group)
	visit = func(g *Group) {
		if onPath[g] {
			circle := slicesx.Map(append(slices.Clone(path[slices.Index(path, g):]), g), (*Group).FullName)
			r.Errorf(g.Source.At("rollout", "after"), "rollout.after is a cycle: %s", strings.Join(circle, " after "))
		}
		if onPath[g] || cleared[g] {
			return
		}
		path, onPath[g] = append(path, g), true
		for _, earlier := range g.After {
			visit(earlier)
		}
		path, onPath[g], cleared[g] = path[:len(path)-1], false, true
	}
	for _, f := range fleets {
		for _, g := range f.Groups {
			visit(g)
		}
	}
}
