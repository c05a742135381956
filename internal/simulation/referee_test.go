package simulation

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const stranger = "theirs"

// referee holds drover to its promises by what the sandbox shows, and by nothing that drover reports.
type referee struct {
	w        *world
	file     file
	accounts map[string]*account
	faults   []string
	// terminated is the last of its kind.
	terminated termination
}

// account is what a group is owed.
type account struct {
	// floor is the healthy machines that must stay: those that it had, less what
	// others have taken and what a user has approved.
	floor int
	// leeway is how many of those may be missing during a roll.
	leeway int
	// size is the total that the autoscaler last chose, or -1 once that cannot be told.
	size int
	// zones is how many the group had.
	zones int
	// shrunk and reshaped mean that an edit has lowered the bounds, or has called for other units.
	shrunk, reshaped bool
	// strayed holds the units that have been outside the bounds.
	strayed map[string]bool
	// surged means that a MIG's target may hold the extra machines of a roll.
	surged bool
	// disturbed is when others last took a machine or moved the size.
	disturbed time.Time
	// growth is the autoscaler's moves upward that no race has been blamed for, and bounded
	// and landed when AWS was last sent bounds that may cut it off, and when they took effect.
	growth          []move
	bounded, landed time.Time
	// serving holds the Ready nodes at the last look.
	serving []*node
	// units are as of the last look.
	units []sim.Unit
	// undrained means that some run may remove nodes as they are.
	undrained bool
	// rezoning is the request for which AWS, which knows no Node, is replacing machines by itself.
	rezoning *request
}

func newReferee(w *world) *referee { return &referee{w: w, accounts: map[string]*account{}} }

func (r *referee) fail(format string, args ...any) {
	r.w.log("the cloud has %s", r.w.describe())
	r.w.log("BROKEN "+format, args...)
	r.faults = append(r.faults, fmt.Sprintf(format, args...))
}

func (r *referee) failed() bool { return len(r.faults) > 0 }

func (r *referee) unitsOf(group string) []sim.Unit {
	return slices.DeleteFunc(slices.Clone(r.w.units), func(u sim.Unit) bool { return !strings.Contains(u.Name, group) })
}

func (r *referee) healthy(group string) (healthy []*node) {
	for _, u := range r.unitsOf(group) {
		for _, m := range u.Machines {
			if n := r.w.cluster.byMachine[m.ID]; n != nil && m.Running && (n.Ready || !r.file.hasCluster) {
				healthy = append(healthy, n)
			}
		}
	}
	return healthy
}

func (r *referee) running(group string) (total int) {
	for _, u := range r.unitsOf(group) {
		total += len(slices.DeleteFunc(slices.Clone(u.Machines), func(m sim.Machine) bool { return !m.Running }))
	}
	return total
}

func (r *referee) target(group string) (total int) {
	for _, u := range r.unitsOf(group) {
		total += u.Target
	}
	return total
}

// takeStock opens new accounts for groups that a run has brought to rest.
func (r *referee) takeStock(f file) {
	for _, g := range f.groups {
		if r.accounts[g.name] == nil {
			r.accounts[g.name] = &account{floor: min(len(r.healthy(g.name)), r.target(g.name)), size: r.target(g.name), zones: len(g.zones), strayed: map[string]bool{}}
		}
	}
}

// noteStart takes in a run, which makes so many at once.
func (r *referee) noteStart(run *run, atOnce int) {
	r.file = run.file
	for _, g := range run.file.groups {
		a := r.accounts[g.name]
		if a == nil {
			continue
		}
		leeway := g.missing
		switch {
		case g.controlPlane:
			leeway = 1
		case r.file.platform == fleet.EKS:
			leeway = max(leeway, 1)
		case leeway > 0 && (r.file.platform == fleet.GKE || g.autoscaler && r.file.platform == fleet.GCE):
			leeway *= max(len(g.zones), a.zones) // Google counts for each zone
		}
		if !g.controlPlane {
			leeway *= min(atOnce, g.unitCount()) // each run may be rolling another unit
		}
		a.leeway, a.undrained = max(a.leeway, leeway), a.undrained || run.options.NoDrain
	}
}

func (r *referee) noteEdit(from, to file) {
	for _, was := range from.groups {
		a := r.accounts[was.name]
		if a == nil {
			continue
		}
		now, stays := to.group(was.name)
		leavesZone := strings.ContainsFunc(was.zones, func(zone rune) bool { return !strings.ContainsRune(now.zones, zone) })
		a.shrunk = a.shrunk || !stays || leavesZone || now.size.Max < was.size.Max
		a.reshaped = a.reshaped || now.layout != was.layout || now.zones != was.zones || now.identity != was.identity || now.flexible && now.autoscaler
		// A change of layout may raise a zone to its minimum.
		if now.size != was.size && !r.fits(now, a.size) || now.zones != was.zones || now.layout != was.layout || !stays {
			a.size = -1
		}
	}
}

// fits reports whether the group has that size, and its bounds call for no other. GKE would judge each zone.
func (r *referee) fits(g group, size int) bool {
	return r.file.platform != fleet.GKE && r.target(g.name) == size &&
		!slices.ContainsFunc(r.unitsOf(g.name), func(u sim.Unit) bool { return g.unitBounds().Clamp(u.Target) != u.Target })
}

// noteLoad takes in an autoscaler's move, and the healthy machines that went with it.
func (r *referee) noteLoad(group string, delta, taken int) {
	a := r.accounts[group]
	if a == nil {
		return
	}
	a.disturbed = time.Now()
	switch {
	case delta < 0:
		a.floor, a.size = a.floor-max(-delta, taken), -1
		return
	case a.size < 0, a.shrunk, a.reshaped:
		a.size = -1
	case r.file.platform.InCluster() && r.target(group) != a.size+delta:
		a.size = -1 // the platform's own surge is part of what the autoscaler saw
	default:
		a.size += delta
	}
	// On GKE one total is spread over the zones, which may take from the fullest.
	a.floor, a.growth = a.floor-max(taken, 0), append(a.growth, move{time.Now(), delta})
	a.concedeGrowth()
}

func (r *referee) notePreemption(group string, victim *node) {
	if a := r.accounts[group]; a != nil {
		a.floor, a.disturbed, victim.drained = a.floor-1, time.Now(), true
	}
}

// approve plays a user who accepts a loss only if they have asked for less.
func (r *referee) approve(run *run) bool {
	for _, g := range run.plan.Groups {
		figures, a := g.MachineCounts(), r.accounts[g.Name]
		for _, u := range g.Units {
			var steps []string
			for _, step := range u.Steps {
				steps = append(steps, fmt.Sprint(step.Action, " ", step.Resource.Kind))
			}
			stays, goes := u.Want != nil && u.Now >= u.Want.Size.Min, u.Want == nil && u.Handover == nil
			if a != nil && a.leeway > 0 && u.Have != nil && u.Replaced == 0 && (stays || goes) {
				// maxUnavailable is each unit's own, so one that stays short, or goes while short, does not hold the others' rolls.
				a.floor -= min(u.Have.Target-u.Now, max(a.floor-len(r.healthy(g.Name)), 0))
			}
			r.w.log("run %d plans %s: %+v %s", run.id, u.Name(), u.MachineCounts, steps)
		}
		if a == nil || figures.Lost == 0 {
			continue
		}
		if !a.shrunk && a.disturbed.IsZero() {
			r.fail("promise 3: the plan loses %d machines of %s, and the file asks for no fewer", figures.Lost, g.Name)
		}
		if run.options.NoRoll && a.reshaped {
			// A handover that is put off leaves machines on both sides, and those that are there twice cover no loss.
			a.floor -= figures.Lost
			continue
		}
		// An earlier run may have had the same loss approved, and not got to it.
		a.floor = max(a.floor-figures.Lost, min(a.floor, len(r.healthy(g.Name))-figures.Lost, figures.After))
		if spec, ok := run.file.group(g.Name); ok {
			// A machine that a roll has down is still owed, but not beyond the max.
			a.floor = min(a.floor, spec.unitBounds().Max*spec.unitCount())
		}
	}
	return true
}

// checkCapacity is promises 2 and 3.
func (r *referee) checkCapacity() {
	for _, name := range []string{"web", "jobs"} {
		a := r.accounts[name]
		if a == nil || r.failed() {
			continue
		}
		healthy := r.healthy(name)
		count := len(healthy)
		if a.rezoning != nil {
			if count = r.running(name); count == len(healthy) && !leavesOut(a.rezoning, r.unitsOf(name)) {
				a.rezoning = nil
			}
		}
		if count < a.floor-a.leeway {
			r.fail("promise 3: %s has %d healthy machines, and is owed %d less %d", name, count, a.floor, a.leeway)
		}
		drains := r.file.hasCluster && !a.undrained && !r.file.platform.InCluster() && a.disturbed.IsZero()
		for _, n := range a.serving {
			if drains && !n.drained && !slices.Contains(healthy, n) && !a.reshaped {
				r.fail("promise 3: node %s went without a drain", n.Name)
			}
		}
		a.serving, a.units = healthy, r.unitsOf(name)
		if g, ok := r.file.group(name); ok {
			for _, u := range r.unitsOf(name) {
				hidesLack := a.surged && u.Target-g.surge < g.unitBounds().Min
				a.strayed[u.Name] = a.strayed[u.Name] || hidesLack || g.unitBounds().Clamp(u.Target) != u.Target
			}
		}
	}
}

var (
	sizeField  = regexp.MustCompile(`targetSize|/resize|setSize|[nN]odeCount":|[&?]DesiredCapacity|SetDesiredCapacity|desiredSize`)
	boundField = regexp.MustCompile(`(?i)(min|max)NodeCount`)
	creation   = regexp.MustCompile(`insert|[cC]reate(AutoScalingGroup|Nodegroup|$)`)
)

// checkWrite is promises 1 and 4.
func (r *referee) checkWrite(sent *request) {
	if strings.Contains(sent.text, stranger) {
		r.fail("promise 4: a request touches another fleet's unit: %s", sent.text)
	}
	r.concede(sent)
	if creation.MatchString(sent.call.Name) || !sizeField.MatchString(boundField.ReplaceAllString(sent.text, "")) {
		return
	}
	for name, a := range r.accounts {
		for _, u := range r.unitsOf(name) {
			if names(sent.text, u.Name) && !a.strayed[u.Name] && !a.reshaped && !r.maySize(sent, a, u) {
				r.fail("promise 1: a request carries the size of %s, which is within its bounds: %s", u.Name, sent.text)
			}
		}
	}
}

// maySize reports whether a request has a reason to carry the size of a unit that is within its bounds.
func (r *referee) maySize(sent *request, a *account, u sim.Unit) bool {
	if r.file.platform != fleet.EKS {
		return time.Since(a.disturbed) <= latency
	}
	// EKS takes no bounds that leave out its own, trailing, note of the size.
	return strings.Contains(sent.text, fmt.Sprintf(`"desiredSize":%d,`, u.Target)) || time.Since(a.disturbed) <= latency
}

func names(text, unit string) bool {
	return slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`/?&=:" `, r) }), unit)
}

// checkDone is promise 8, and that the size is what it was. It closes the accounts.
func (r *referee) checkDone(run *run) {
	r.w.survey()
	r.checkCapacity()
	for _, g := range run.file.groups {
		a := r.accounts[g.name]
		if a != nil && time.Since(a.disturbed) < 10*bootTime {
			continue
		}
		if healthy, least := len(r.healthy(g.name)), g.unitBounds().Min*g.unitCount(); healthy < least && (a == nil || a.disturbed.IsZero()) {
			r.fail("promise 8: %s is done with %d of %d machines", g.name, healthy, least)
		}
		// GKE rounds a successor up to one size for all zones.
		if target := r.target(g.name); a != nil && a.size >= 0 && target != a.size && (r.file.platform != fleet.GKE || !a.reshaped || target < a.size) {
			r.fail("promise 1: %s had a size of %d, and ends with %d", g.name, a.size, target)
		}
	}
	clear(r.accounts)
}

// checkRest is promises 6 and 7: nothing stray is left.
func (r *referee) checkRest(f file) {
	units := 0
	for _, g := range f.groups {
		want := g.unitCount()
		if g.fallback > 0 {
			want *= 2
		}
		if have := r.unitsOf(g.name); len(have) != want {
			r.fail("promise 7: %s should have %d units, and has %v", g.name, want, have)
		}
		units += want
	}
	machines := 0
	for _, u := range r.w.units {
		if machines += len(u.Machines); len(u.Machines) != u.Target {
			r.fail("promise 6: %s has %d machines for a size of %d", u.Name, len(u.Machines), u.Target)
		}
	}
	if running := len(r.w.cluster.byMachine); running != machines {
		r.fail("promise 6: %d machines run, and %d are in units", running, machines)
	}
	for _, n := range r.w.cluster.byMachine {
		if n.Marks.Old || n.Marks.Cordoned || n.Marks.Shielded {
			r.fail("promise 6: node %s is left with %+v", n.Name, n.Marks)
		}
	}
	resources, err := r.w.control.Resources(context.Background())
	r.w.must(err)
	templates := slices.DeleteFunc(resources, func(name string) bool {
		kind, _, _ := strings.Cut(strings.ToLower(name), "/")
		return !strings.Contains(kind, "template") || strings.Contains(name, stranger) || strings.Contains(name, "first-nodes")
	})
	if len(templates) > units {
		r.fail("promise 6: %d units have these templates: %v", units, templates)
	}
}
