package simulation

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// ledger knows the fleet's units and machines by identity.
type ledger struct {
	platform   fleet.Platform
	hasCluster bool
	groups     []string
	units      []*unit
	// machines are those that exist and have not begun to leave.
	machines []*machine
	byID     map[string]*machine
	// recipes holds the group that each template was made for.
	recipes map[string]group
}

// unit is one unit from its creation to its end. One that is made anew under its name is another.
type unit struct {
	sim.Unit
	// was is the unit at the look before; it is empty for a new one.
	was   sim.Unit
	group string
	// zone is empty unless the unit is one of a per-zone layout.
	zone string
	born time.Time
	gone bool

	// lastBounds is the last write that set its bounds, lastSizing the last that set those
	// or a size, and lastUpdate the last that may have started the cloud's updater.
	lastBounds, lastSizing, lastUpdate *request
	// sizeAtUpdate is the lowest size that an instance refresh's percentages can have been worked out for.
	sizeAtUpdate int
	// surged is the part of Target that rolls have added, and extra counts that and the machines outside Target.
	surged, extra int
	// surgedUnsure is what autoscalers have taken off surged. They may as well have taken other machines.
	surgedUnsure int
	// ordered holds the names of the machines that runs have asked a MIG for.
	ordered []string
	// templates are those that it has had.
	templates []string
	// lastRemoval is when drover last removed one of its machines.
	lastRemoval time.Time
	// dipped means that drover has removed a serving machine, and the unit has not served its size since.
	dipped bool
	// maker is the run that made it.
	maker *record
	edit  *handEdit
	// balanced means that its machines serve only behind a load balancer, and hooked that it is to have a termination hook.
	balanced, hooked bool
}

type machine struct {
	sim.Machine
	unit *unit
	// node is nil until a survey has found the machine running.
	node *node
	born time.Time
	// replacement means that a roll started it to take another's place.
	replacement bool
	// unasked means that the cloud launched it during a surge, at an instant when nobody had raised the size.
	unasked bool
}

func newLedger(f file) ledger {
	return ledger{
		platform: f.platform, hasCluster: f.hasCluster, groups: []string{"web", "jobs"},
		byID: map[string]*machine{}, recipes: map[string]group{},
	}
}

var zoneInName = regexp.MustCompile(`us-west1-[a-c]|us-east-1[a-c]`)

func (l *ledger) update(units []sim.Unit, c *cluster) {
	for _, u := range l.units {
		u.was, u.gone = u.Unit, true
	}
	for _, seen := range units {
		i := slices.IndexFunc(l.groups, func(group string) bool { return strings.Contains(seen.Name, group) })
		if i < 0 {
			continue
		}
		u := l.unitNamed(seen.Name)
		if u == nil {
			u = &unit{group: l.groups[i], zone: zoneInName.FindString(seen.Name), born: time.Now()}
			l.units = append(l.units, u)
		}
		u.Unit, u.gone = seen, false
		for _, m := range seen.Machines {
			entry := l.enter(m, u)
			entry.node = cmp.Or(c.byMachine[m.ID], entry.node)
		}
	}
}

// enter updates a machine's entry, or makes one. A machine that has departed stays departed.
func (l *ledger) enter(seen sim.Machine, u *unit) *machine {
	m := l.byID[seen.ID]
	if m == nil {
		m = &machine{unit: u, born: time.Now()}
		m.replacement = seen.Extra || u.startsAsReplacement(seen)
		m.unasked = u.Platform == "aws" && u.surged > 0 && u.Target <= u.was.Target
		l.byID[seen.ID], l.machines = m, append(l.machines, m)
	}
	m.Machine, m.unit = seen, u
	return m
}

// startsAsReplacement reports whether a new machine is one that drover asked for by name, or follows a detached one.
func (u *unit) startsAsReplacement(m sim.Machine) bool {
	if u.Platform == "gce" {
		return slices.Contains(u.ordered, m.Name)
	}
	return u.surged > 0 || slices.ContainsFunc(u.Machines, func(other sim.Machine) bool { return other.Extra })
}

func (l *ledger) forgetGone() {
	l.units = slices.DeleteFunc(l.units, func(u *unit) bool { return u.gone })
}

func (l *ledger) unitNamed(name string) *unit {
	if i := slices.IndexFunc(l.units, func(u *unit) bool { return u.Name == name }); i >= 0 {
		return l.units[i]
	}
	return nil
}

// unitsIn returns the group's units, but for those that are being deleted.
func (l *ledger) unitsIn(group string) []*unit {
	return filter(l.units, func(u *unit) bool { return u.group == group && u.stays() })
}

func (u *unit) stays() bool { return !u.gone && !u.Deleting }

func (u *unit) isNew() bool { return u.was.Name == "" }

// size is the unit's target without the extra machines of a roll.
func (u *unit) size() int { return u.Target - u.Surge - u.surged }

// doubles returns the units that do the same job as u, as the two sides of a handover do.
func (l *ledger) doubles(u *unit) []*unit {
	return filter(l.unitsIn(u.group), func(other *unit) bool {
		sameZone := u.zone == "" || other.zone == "" || u.zone == other.zone
		return other != u && sameZone && isTwin(u.Unit) == isTwin(other.Unit)
	})
}

// predecessors returns the doubles that are older than u.
func (l *ledger) predecessors(u *unit) []*unit {
	return filter(l.doubles(u), func(other *unit) bool { return other.born.Before(u.born) })
}

func (m *machine) runs(at time.Time) bool { return !m.Since.IsZero() && !m.Since.After(at) }

// servesFrom is when a machine that runs begins to serve, unless it never does.
func (l *ledger) servesFrom(m *machine) time.Time {
	from := m.Since
	if l.hasCluster && !l.platform.InCluster() {
		from = from.Add(joinTime)
	}
	if m.Passes.After(from) {
		return m.Passes
	}
	return from
}

func (l *ledger) serves(m *machine, at time.Time) bool {
	broken := l.hasCluster && m.node != nil && m.node.broken
	getsNoTraffic := m.unit.balanced && m.Passes.IsZero()
	return m.runs(at) && !broken && !getsNoTraffic && !l.servesFrom(m).After(at)
}

func (l *ledger) machinesOf(group string) []*machine {
	return filter(l.machines, func(m *machine) bool { return m.unit.group == group })
}

func (l *ledger) serving(group string, at time.Time) []*machine {
	return filter(l.machines, func(m *machine) bool { return m.unit.group == group && l.serves(m, at) })
}

func (l *ledger) servingIn(u *unit) int {
	return count(l.machines, func(m *machine) bool { return m.unit == u && l.serves(m, time.Now()) })
}

func (l *ledger) outsideTarget(u *unit) int {
	return count(l.machines, func(m *machine) bool { return m.unit == u && m.Extra })
}

// describe gives each unit's target, and a letter for the zone of each of its
// machines: a capital if it serves, with ' if it is outside the target.
func (r *referee) describe() string {
	var words []string
	for _, u := range r.units {
		letters := ""
		for _, m := range r.machines {
			if m.unit == u {
				letters += r.letter(m)
			}
		}
		word := fmt.Sprintf("%s=%d[%s]", u.Name, u.Target, letters)
		if len(u.Balancers) > 0 {
			word += "+lb"
		}
		if u.Deleting {
			word += "(deleting)"
		}
		words = append(words, word)
	}
	for _, group := range r.groups {
		if a := r.accounts[group]; a != nil {
			words = append(words, fmt.Sprintf("| %s is owed %d, size %d..%d", group, a.owed, a.least, a.most))
		}
	}
	return strings.Join(words, " ")
}

func (l *ledger) letter(m *machine) string {
	letter := m.Zone[len(m.Zone)-1:]
	if l.serves(m, time.Now()) {
		letter = strings.ToUpper(letter)
	}
	if m.Extra {
		letter += "'"
	}
	return letter
}

// unitsOf returns the group's units as of the last survey.
func (r *referee) unitsOf(group string) []sim.Unit {
	return filter(r.w.units, func(u sim.Unit) bool { return strings.Contains(u.Name, group) })
}

// healthy returns the Nodes of the group's serving machines.
func (r *referee) healthy(group string) (nodes []*node) {
	for _, m := range r.serving(group, r.w.surveyed) {
		nodes = append(nodes, m.node)
	}
	return nodes
}

func (l *ledger) target(group string) (total int) {
	for _, u := range l.unitsIn(group) {
		total += u.Target
	}
	return total
}

// sizeOf is the group's target without the extra machines of its rolls.
func (l *ledger) sizeOf(group string) (total int) {
	for _, u := range l.unitsIn(group) {
		total += u.size()
	}
	return total
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func count[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}
