package simulation

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
)

// checkClosing judges what a run prints last.
func (r *referee) checkClosing(run *record) {
	r.w.log("run %d closes: %s", run.id, run.closing.line)
	// A run may say that it could not count, but only if the cloud has failed it.
	if !run.closing.unsure || !run.hindered {
		r.checkFigures(run)
	}
	if !run.closing.done || run.options.NoRoll {
		return
	}
	for _, g := range run.file.groups {
		r.checkDoneMeansCapacity(run, g)
	}
}

// noteCapacity notes a unit that serves its minimum, and the size that the run made it with.
func (r *referee) noteCapacity(run *record, u *unit) {
	g, _ := run.file.group(u.group)
	want := g.unitBounds().Min
	if u.maker == run {
		want = max(want, run.lowest[u])
	}
	serving := r.servingIn(u)
	if g.fallback > 0 {
		serving = len(r.serving(u.group, time.Now())) // the twins stand in
	}
	if u.stays() && serving >= want {
		run.served[u] = true
	}
}

// checkDoneMeansCapacity is promise 11. What others take after a unit has served is not held against the run.
func (r *referee) checkDoneMeansCapacity(run *record, g group) {
	if !slices.Contains(r.groups, g.name) {
		return
	}
	places := map[string]bool{}
	for u := range run.served {
		if u.group == g.name && (!run.deleted[u.Name] || u.maker == run) {
			places[u.zone] = true
		}
	}
	want := []string{""}
	if g.unitCount() > 1 {
		want = nil
		for _, letter := range g.zones {
			want = append(want, run.file.zone(letter))
		}
	}
	for _, zone := range want {
		// A unit of one zone keeps its name when the layout changes.
		if !places[zone] && (len(g.zones) > 1 || len(places) == 0) && !r.grantUnseenDeletion(run, g.name, zone) {
			r.fail("promise 11: run %d says Done, and no unit of %s %s has served its minimum and what the run started", run.id, g.name, zone)
			return
		}
	}
}

// closeAccounts judges the groups after a run that no other overlapped has finished.
func (r *referee) closeAccounts(f file) {
	r.w.survey()
	for _, g := range f.groups {
		if a := r.accounts[g.name]; a != nil {
			r.checkSize(a)
			r.checkZones(a)
		}
	}
	clear(r.accounts)
}

// checkSize is promise 1: the group ends at the size that its autoscaler chose.
func (r *referee) checkSize(a *account) {
	size := r.target(a.group)
	off := max(a.least-size, size-a.most)
	if off <= 0 {
		return
	}
	raced := 0
	for _, c := range a.raced {
		if raced += c.machines; raced >= off {
			r.grant(c.kind, nil)
			return
		}
	}
	r.fail("promise 1: %s should have a size of %d..%d, and ends with %d", a.group, a.least, a.most, size)
}

// checkZones wants a roll that nothing disturbed to leave a regional MIG as even as it found it.
func (r *referee) checkZones(a *account) {
	for _, u := range r.unitsIn(a.group) {
		before, undisturbed := a.spreads[u]
		if u.Target%max(len(u.TargetByZone), 1) != 0 {
			before = max(before, 1)
		}
		if undisturbed && spread(u) > before {
			r.fail("promise 6: the zones of %s differed by at most %d machines, and are left at %v", u.Name, before, u.TargetByZone)
		}
	}
}

// checkRest is promises 9 and 10: nothing stray is left.
func (r *referee) checkRest(f file) {
	units := 0
	for _, g := range f.groups {
		want := g.unitCount()
		if g.fallback > 0 {
			want *= 2
		}
		if have := r.unitsOf(g.name); len(have) != want {
			r.fail("promise 10: %s should have %d units, and has %d", g.name, want, len(have))
		}
		units += want
		for _, u := range r.unitsIn(g.name) {
			r.checkAttachments(u)
		}
	}
	for _, u := range r.w.units {
		if len(u.Machines) != u.Target {
			r.fail("promise 9: %s has %d machines for a size of %d", u.Name, len(u.Machines), u.Target)
		}
		if i := slices.IndexFunc(u.Notes, passingNote.MatchString); i >= 0 {
			r.fail("promise 9: %s is left with the note %s", u.Name, u.Notes[i])
		}
	}
	if strays := r.outsideUnits(); strays != 0 {
		r.fail("promise 9: the machines that run differ by %d from those in units", strays)
	}
	for _, m := range r.machines {
		if n := m.node; n != nil && (n.Marks.Old || n.Marks.Cordoned || n.Marks.Shielded) {
			r.fail("promise 9: node %s is left with %+v", n.Name, n.Marks)
		}
	}
	resources, err := r.w.control.Resources(context.Background())
	r.w.must(err)
	templates := filter(resources, func(name string) bool {
		kind, _, _ := strings.Cut(strings.ToLower(name), "/")
		others := strings.Contains(name, stranger) || strings.Contains(name, "first-nodes") || slices.Contains(r.w.unmarked, name)
		return strings.Contains(kind, "template") && !others
	})
	if len(templates) > units {
		r.fail("promise 9: %d units have these templates: %v", units, templates)
	}
}

// outsideUnits is how many more machines run than the units have.
func (r *referee) outsideUnits() int {
	machines := len(r.w.cluster.byMachine)
	for _, u := range r.w.units {
		machines -= len(u.Machines)
	}
	return machines
}

// passingNote is one that no unit keeps once a run is done.
var passingNote = regexp.MustCompile(`^drover[-/](handover|joins|inherited)`)
