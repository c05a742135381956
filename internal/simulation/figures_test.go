package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// figures are the numbers of a run's closing line.
type figures struct{ kept, added, replaced, lost int }

func (f figures) String() string {
	return fmt.Sprintf("%d kept, %d added, %d replaced, %d lost", f.kept, f.added, f.replaced, f.lost)
}

func (f figures) plus(more figures) figures {
	return figures{f.kept + more.kept, f.added + more.added, f.replaced + more.replaced, f.lost + more.lost}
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
	sums := []figures{{}}
	for _, name := range r.groups {
		var next []figures
		for _, f := range r.trueFigures(run, name) {
			for _, sum := range sums {
				next = append(next, sum.plus(f))
			}
		}
		sums = next
	}
	if slices.Contains(sums, run.closing.figures) {
		return
	}
	for _, planned := range run.plan.Groups {
		g := run.group(planned.Name)
		r.w.log("%s could start as %v, and end as %v", planned.Name, g.starts, g.ends)
	}
	r.fail("promise 11: run %d closes with false figures: %s; true would be one of %q", run.id, run.closing.figures, sums[:min(len(sums), 3)])
}

// trueFigures returns every set of figures that is true of a group.
func (r *referee) trueFigures(run *record, group string) (all []figures) {
	if !slices.ContainsFunc(run.plan.Groups, func(g plannedGroup) bool { return g.Name == group }) {
		return []figures{{}}
	}
	g := run.group(group)
	spec, _ := run.file.group(group)
	for _, start := range g.starts {
		gone, earlier := 0, 0
		for m := range start {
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
		for _, end := range g.ends {
			for lost := leastLost; lost <= mostLost; lost++ {
				for started := range earlier + 1 {
					if f := figuresOf(start, end, lost, started); f.kept >= 0 && !slices.Contains(all, f) {
						all = append(all, f)
					}
				}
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

// figuresOf is the definition of the figures. started counts the machines at the start that were replacements already.
func figuresOf(start, end roster, lost, started int) figures {
	stayed, fresh := 0, 0
	for m, serves := range end {
		if _, old := start[m]; old {
			stayed++
		} else if serves {
			fresh++
		}
	}
	replaced := max(min(len(start)-stayed-lost, fresh+started), 0)
	return figures{kept: stayed - max(replaced-fresh, 0), added: max(fresh-replaced, 0), replaced: replaced, lost: lost}
}
