package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/slicesx"
)

// figures are the numbers of a run's closing line.
type figures struct{ kept, added, replaced, lost int }

func (f figures) String() string {
	return fmt.Sprintf("%d kept, %d added, %d replaced, %d lost", f.kept, f.added, f.replaced, f.lost)
}

func (f figures) minus(less figures) figures {
	return figures{f.kept - less.kept, f.added - less.added, f.replaced - less.replaced, f.lost - less.lost}
}

// roster holds a group's machines at one instant, and whether each serves.
type roster map[*machine]bool

// String gives the end of each machine's name, with ? if it does not serve.
func (r roster) String() string {
	var names []string
	for m, serves := range r {
		name := m.Name[len(m.Name)-4:]
		if !serves {
			name += "?"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return "{" + strings.Join(names, " ") + "}"
}

func (r *referee) noteRoster(g *groupRecord, group string) {
	now := roster{}
	for _, m := range r.machinesOf(group) {
		now[m] = r.serves(m, time.Now())
	}
	add := func(rosters []roster) []roster {
		if len(rosters) > 0 && maps.Equal(rosters[len(rosters)-1], now) {
			return rosters
		}
		return append(rosters, now)
	}
	if g.ends = add(g.ends); !g.wrote {
		g.starts = add(g.starts)
	}
}

// checkFigures is promise 11. It takes any start up to the run's first write to a group, and any end since its last.
func (r *referee) checkFigures(run *record) {
	web, jobs := r.trueFigures(run, r.groups[0]), r.trueFigures(run, r.groups[1])
	for _, f := range jobs {
		if slices.Contains(web, run.closing.minus(f)) {
			return
		}
	}
	for _, planned := range run.plan.Groups {
		g := run.group(planned.Name)
		r.w.log("%s could start as %v, and end as %v", planned.Name, g.starts, g.ends)
	}
	r.fail("promise 11: run %d closes with false figures: %s; true would be the sum of one of %q and one of %q",
		run.id, run.closing.figures, slicesx.First(web, 3), slicesx.First(jobs, 3))
}

// trueFigures returns every set of figures that is true of a group.
func (r *referee) trueFigures(run *record, group string) (all []figures) {
	if !slices.ContainsFunc(run.plan.Groups, func(g plannedGroup) bool { return g.Name == group }) {
		return []figures{{}}
	}
	g := run.group(group)
	spec, _ := run.file.group(group)
	machines := map[*machine]bool{}
	for _, roster := range slices.Concat(g.starts, g.ends) {
		for m := range roster {
			machines[m] = true
		}
	}
	gone, earlier, tallies := 0, 0, map[fates]bool{{}: true}
	for m := range machines {
		next := map[fates]bool{}
		for _, fate := range r.fatesOf(run, g, m) {
			for t := range tallies {
				next[fates{t.stayed + fate.stayed, t.gone + fate.gone, t.fresh + fate.fresh}] = true
			}
		}
		tallies = next
		if !slices.Contains(r.machines, m) {
			gone++
		}
		if r.mayBeEarlierReplacement(m) {
			earlier++
		}
	}
	// Only a removal that lowered what is owed is surely a loss, and not even that where machines may be unavailable.
	mostLost := min(gone, run.plan.group(group).MachinesLost)
	leastLost := min(g.lost, mostLost)
	if spec.missing > 0 || r.platform.InCluster() {
		leastLost = 0
	}
	found := map[figures]bool{}
	for t := range tallies {
		for lost := min(leastLost, t.gone); lost <= min(mostLost, t.gone); lost++ {
			for started := range min(earlier, t.stayed) + 1 {
				found[t.figures(lost, started)] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b figures) int { return strings.Compare(a.String(), b.String()) })
}

// fates counts machines by what has become of them. A fresh one is new, and serves.
type fates struct{ stayed, gone, fresh int }

// fatesOf returns what a run can have seen become of a machine. No cloud shows a whole
// group in one reply, so each machine may have been seen at another instant.
func (r *referee) fatesOf(run *record, g *groupRecord, m *machine) (all []fates) {
	// A unit that another run has made since this one's plan may never have been read.
	if m.unit.maker != run && m.unit.born.After(run.began) {
		all = append(all, fates{})
	}
	for _, start := range g.starts {
		_, before := start[m]
		for _, end := range g.ends {
			var fate fates
			switch serves, after := end[m]; {
			case before && after:
				fate.stayed = 1
			case before:
				fate.gone = 1
			case serves:
				fate.fresh = 1
			}
			if !slices.Contains(all, fate) {
				all = append(all, fate)
			}
		}
	}
	return all
}

// mayBeEarlierReplacement reports whether a machine may have been started by a roll or a handover that is not finished.
func (r *referee) mayBeEarlierReplacement(m *machine) bool {
	a := r.accounts[m.unit.group]
	return a == nil || m.born.After(a.opened)
}

// figures is the definition of the figures. started counts the machines at the start that were replacements already.
func (t fates) figures(lost, started int) figures {
	replaced := min(t.gone-lost, t.fresh+started)
	return figures{kept: t.stayed - max(replaced-t.fresh, 0), added: max(t.fresh-replaced, 0), replaced: replaced, lost: lost}
}
