package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// removal is a machine's departure that a run caused.
type removal struct {
	*machine
	at time.Time
	// sent is the write that led to it, at once or later.
	sent *request
	run  *record
	// byUpdater means that the cloud picked the instant, in a roll that the run had it do.
	byUpdater bool
}

func (rm removal) String() string {
	if rm.byUpdater {
		return fmt.Sprintf("the cloud's updater, started by run %d, removes %s of %s", rm.run.id, rm.Name, rm.unit.Name)
	}
	return fmt.Sprintf("run %d removes %s of %s (%s)", rm.run.id, rm.Name, rm.unit.Name, rm.sent.method())
}

func (r *referee) judgeDepartures(departures []sim.Departure, by actor) {
	// A machine that came and went between two looks may have served when another went.
	for _, d := range departures {
		i := slices.IndexFunc(r.units, func(u *unit) bool { return names(d.Group, u.Name) })
		if i >= 0 && r.byID[d.Machine.ID] == nil {
			r.enter(d.Machine, r.units[i])
		}
		if m := r.byID[d.Machine.ID]; m != nil {
			m.Machine = d.Machine
		}
	}
	departures = filter(departures, func(d sim.Departure) bool { return r.byID[d.Machine.ID] != nil })
	// One request may take several, and those that serve nothing use up its loss first.
	serves := func(d sim.Departure) int {
		return count([]*machine{r.byID[d.Machine.ID]}, func(m *machine) bool { return r.serves(m, d.At) })
	}
	slices.SortStableFunc(departures, func(a, b sim.Departure) int { return cmp.Or(a.At.Compare(b.At), serves(a)-serves(b)) })
	for _, d := range departures {
		r.judgeDeparture(d, r.byID[d.Machine.ID], by)
	}
}

// judgeDeparture works out who removed a machine, and judges it at that instant if drover did.
func (r *referee) judgeDeparture(d sim.Departure, m *machine, by actor) {
	u := m.unit
	rm := removal{machine: m, at: d.At, byUpdater: d.Cause == sim.Updated || u.was.Surge > u.Surge}
	if m.node != nil && r.platform == fleet.EKS && (d.Cause == sim.Rebalanced || rm.byUpdater) {
		m.node.drainedByEKS = true
	}
	// A hand edit on EKS carries a size, which takes effect only when its update ends.
	byHand := r.platform == fleet.EKS && u.edit != nil && d.At.Equal(u.edit.at.Add(operationTime))
	switch {
	case by.outsider != "", d.Cause == sim.Rebalanced, byHand:
	case rm.byUpdater:
		rm.sent = u.lastUpdate
	case by.sent != nil:
		rm.sent = by.sent
	default:
		rm.sent = u.lastSizing
	}
	rm.run = r.recordOf(rm.sent)
	a := r.accounts[u.group]
	if rm.run != nil {
		g := rm.run.group(u.group)
		g.removed = append(g.removed, m)
		if m.born.Before(rm.run.began) {
			rm.run.requests = 0
		}
	}
	if rm.run != nil && (rm.byUpdater || by.sent == nil) {
		r.w.log("    at %s: %s", r.w.clock(d.At), rm)
	}
	if a != nil && rm.run != nil {
		r.judgeRemoval(a, rm)
		return
	}
	r.strike(m)
	if a != nil && m.runs(d.At) {
		r.noteTaken(a, m, d.At)
	}
}

// strike takes a machine out of the ledger.
func (l *ledger) strike(m *machine) {
	l.machines = slices.DeleteFunc(l.machines, func(other *machine) bool { return other == m })
}

// judgeRemoval is promises 2, 3 and 4.
func (r *referee) judgeRemoval(a *account, rm removal) {
	u := rm.unit
	served, room := r.serves(rm.machine, rm.at), r.roomFor(rm.run.file, a.group, rm.at)
	r.strike(rm.machine)
	u.lastRemoval, a.emptying = rm.at, a.emptying || len(r.doubles(u)) > 0
	if !served {
		// A replacement that goes as a loss before it serves takes its place with it.
		lowersSize := !rm.byUpdater && !rm.Extra && u.dipped && u.Target < u.was.Target && u.surged == 0
		if lowersSize && len(r.serving(a.group, rm.at)) < a.owed && a.owed > room && r.useLoss(a, rm, room) {
			a.owed, a.least = a.owed-1, min(a.least, max(a.least-1, a.room))
		}
		return
	}
	u.dipped = true
	r.checkDrained(rm)

	left := len(r.serving(a.group, rm.at))
	if rm.byUpdater && rm.run.options.NoDrain && !u.balanced {
		// The plan has said that the updater knows no Node.
		left = count(r.machinesOf(a.group), func(m *machine) bool { return m.runs(rm.at) })
	}
	leeway := r.leeway(rm)
	if left < a.owed && r.useLoss(a, rm, room) {
		if left < a.owed-leeway && !rm.Extra && !rm.byUpdater {
			r.checkNewCameFirst(rm)
		}
		a.owed, a.least = a.owed-1, min(a.least, max(a.least-1, a.room))
		if room == 0 {
			a.owed = min(a.owed, left) // all of the group is to go, so a machine that was down before is not owed
		}
	}
	if left >= a.owed-leeway {
		return
	}
	if rm.byUpdater || !r.grantRemoval(rm) {
		r.fail("promise 3: %s at %s, which leaves %s %d serving machines; it is owed %d, less %d that may be unavailable",
			rm, r.w.clock(rm.at), a.group, left, a.owed, leeway)
	}
	a.owed = left + leeway
	a.least = min(a.least, max(a.least-1, a.owed))
}

// useLoss counts a removal against the loss that the run's plan showed, or else
// against one that an earlier run had approved and began to carry out.
// Where the file now has room for what is owed, that run must have removed the machine
// already: the successor's machines have hidden that loss until now. A removal by the cloud's updater can only uncover such a loss.
func (r *referee) useLoss(a *account, rm removal, room int) bool {
	others := filter(r.records, func(run *record) bool { return !run.began.Before(a.opened) })
	hidesLoss := func(run *record) bool {
		g := run.group(rm.unit.group)
		return run != rm.run && g.lossLeft > 0 && len(g.removed) > run.plan.group(rm.unit.group).MachinesLost-g.lossLeft
	}
	for _, run := range slices.Concat(filter(others, hidesLoss), []*record{rm.run}, others) {
		if g := run.group(rm.unit.group); g.wrote && g.lossLeft > 0 && (a.owed > room && !rm.byUpdater || hidesLoss(run)) {
			g.lossLeft--
			if run == rm.run && !rm.Extra {
				g.lost++
			}
			return true
		}
	}
	return false
}

// leeway is how many of the machines that are owed may be unavailable after a removal.
func (r *referee) leeway(rm removal) int {
	u := rm.unit
	g, inFile := rm.run.file.group(u.group)
	each, zones := g.missing, len(u.TargetByZone)
	switch {
	case !inFile:
		// A rival that still has the group may have a member of it down.
		return count(r.records, func(other *record) bool {
			theirs, _ := other.file.group(u.group)
			return theirs.controlPlane && other.live() && len(other.group(u.group).removed) > 0
		})
	case g.controlPlane:
		return 1
	case r.platform == fleet.EKS:
		each = max(each, 1)
	case !rm.byUpdater:
	case r.platform == fleet.GKE:
		each *= zones
	case r.platform == fleet.GCE && g.surge == 0:
		each = max(each, zones)
	case r.platform == fleet.AWS:
		each = u.asPercentage(each)
	}
	// maxUnavailable is each unit's own.
	others := count(r.unitsIn(u.group), func(other *unit) bool { return other != u && other.dipped })
	return each * (1 + others)
}

// asPercentage scales a limit of an instance refresh, which AWS keeps as a share of the size, to the size now.
func (u *unit) asPercentage(limit int) int {
	if u.sizeAtUpdate == 0 {
		return limit
	}
	return max(limit, (limit*u.Target+u.sizeAtUpdate-1)/u.sizeAtUpdate)
}

func (r *referee) checkDrained(rm removal) {
	platformDrains := rm.byUpdater && r.platform.InCluster()
	if !r.hasCluster || rm.run.options.NoDrain || platformDrains {
		return
	}
	n := cmp.Or(rm.node, &node{})
	switch {
	case n.drained && !n.settled:
		// Only a size that overwrites an autoscaler's lets the cloud pick a machine that the run did not name.
		if names(rm.sent.text, rm.Name) || !rm.sent.setsSizeOrBounds() || !r.grantRace(rm.sent, rm.unit.group) {
			r.fail("promise 4: %s at %s, before its node's connections have had their time", rm, r.w.clock(rm.at))
		}
	case n.drained && n.Marks.Cordoned:
	case n.drained && n.uncordonedBy != rm.sent.run && r.inRoundTrip(n.uncordoned, rm.sent):
		r.grant(rivalWrite, rm.sent)
	case r.grantRemoval(rm):
	case n.drained:
		r.fail("promise 4: %s at %s, and its node was uncordoned after its drain, at %s", rm, r.w.clock(rm.at), r.w.clock(n.uncordoned))
	default:
		r.fail("promise 4: %s at %s, and its node was not drained", rm, r.w.clock(rm.at))
	}
}

// checkNewCameFirst holds a shrink that comes with a new template to making the machines that stay first.
func (r *referee) checkNewCameFirst(rm removal) {
	u := rm.unit
	g, inFile := rm.run.file.group(u.group)
	rollsInPlace := inFile && g.surge > 0 && !rm.run.options.NoRoll && rm.run.plan.shows("roll", u.Name) && u.stays()
	// A plain roll's removal may uncover another run's loss, and is still no shrink.
	if r.platform.InCluster() || !rollsInPlace || rm.run.plan.group(u.group).MachinesLost == 0 {
		return
	}
	isCurrent := func(m *machine) bool {
		recipe, known := r.recipes[m.Template]
		return !known || recipe.release == g.release
	}
	serving := filter(r.serving(u.group, rm.at), func(m *machine) bool { return m.unit == u })
	current, stay := count(serving, isCurrent), min(g.unitBounds().Max, len(serving))
	if current < stay && !r.grantRemoval(rm) {
		r.fail("promise 3: %s as a loss at %s, when only %d of the %d new machines that stay are serving", rm, r.w.clock(rm.at), current, stay)
	}
}
