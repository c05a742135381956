package simulation

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

// roundTrip is how long before a request is sent a change may land and still have escaped the run.
const roundTrip = 2 * time.Second

// changeKind is what a request can race with. Grants are counted by it.
type changeKind string

const (
	autoscalerMove changeKind = "autoscaler"
	preemption     changeKind = "preemption"
	editByHand     changeKind = "hand edit"
	rivalWrite     changeKind = "rival's write"
	machineStart   changeKind = "machine came up"
)

// change is something that was done to a unit.
type change struct {
	kind changeKind
	unit *unit
	at   time.Time
	// order places it among the requests of the same instant.
	order int
	// sent is set for a run's write.
	sent *request
	// machines is the most that it can have moved the size by.
	machines int
	shrinks  bool
}

type read struct {
	*request
	units []*unit
}

func (r *referee) noteChange(c change) {
	c.at, c.order = time.Now(), r.w.tick()
	r.changes = append(r.changes, c)
	a := r.accounts[c.unit.group]
	if a == nil || c.kind == rivalWrite {
		return
	}
	clear(a.spreads)
	if r.sizingInFlight(c.unit) {
		a.raced = append(a.raced, c)
	}
}

// sizingInFlight reports whether EKS has taken an update of the unit's bounds, and has yet to carry it out.
func (r *referee) sizingInFlight(u *unit) bool {
	return u.lastSizing != nil && r.platform == fleet.EKS && !time.Now().After(r.landing(u.lastSizing))
}

// landing is when a write takes effect.
func (r *referee) landing(sent *request) time.Time {
	if r.platform == fleet.EKS {
		return sent.handled.Add(operationTime)
	}
	return sent.handled
}

func (r *referee) noteRead(sent *request) {
	if run := r.recordOf(sent); run != nil && sent.accepted {
		if units := r.unitsNamedIn(sent); len(units) > 0 {
			run.reads = append(run.reads, read{sent, units})
		}
	}
}

// racesOf returns the changes to a group that a write could not have allowed for:
// they landed after the run's last read of the unit, at most one round trip
// before the write was sent, and before the write took effect.
func (r *referee) racesOf(sent *request, group string) (races []change) {
	for _, c := range slices.Backward(r.changes) {
		if c.at.Before(sent.sent.Add(-roundTrip)) {
			break
		}
		own := c.sent != nil && c.sent.run == sent.run
		if c.unit.group == group && !own && !c.at.After(r.landing(sent)) && !r.wasRead(c, sent) {
			races = append(races, c)
		}
	}
	return races
}

// wasRead reports whether a run had read a unit again after a change, by the time that it sent a write.
// A read of a unit takes several requests, and counts only if all of them came after the change.
func (r *referee) wasRead(c change, sent *request) bool {
	after := map[string]bool{}
	for _, rd := range slices.Backward(r.recordOf(sent).reads) {
		if rd.handled.Before(sent.sent.Add(-roundTrip)) {
			break
		}
		if rd.handled.After(sent.sent) || !slices.Contains(rd.units, c.unit) {
			continue
		}
		if rd.order > c.order {
			after[rd.text] = true
		} else if !after[rd.text] {
			return false
		}
	}
	return len(after) > 0
}

// grantRace excuses a harmful write if it raced with a change, and counts that.
func (r *referee) grantRace(sent *request, group string) bool {
	races := r.racesOf(sent, group)
	if len(races) > 0 {
		r.grant(races[0].kind, sent)
	}
	return len(races) > 0
}

func (r *referee) inRoundTrip(at time.Time, sent *request) bool {
	return !at.Before(sent.sent.Add(-roundTrip)) && !at.After(r.landing(sent))
}

// grantRemoval also excuses a removal if that machine, or another that the unit
// was owed, was launched or began to serve within the round trip.
func (r *referee) grantRemoval(rm removal) bool {
	// Where the run starts no replacement itself, it is AWS that evens out the zones.
	startsNone := r.platform == fleet.EKS || r.platform == fleet.AWS && !rm.run.plan.shows("roll", rm.unit.Name)
	cameUp := func(m *machine) bool {
		counts := m == rm.machine || m.unit == rm.unit && !m.replacement
		launched := m.unit == rm.unit && (!m.replacement || startsNone || m.unasked) && r.inRoundTrip(m.born, rm.sent)
		return launched || counts && r.serves(m, rm.at) && r.inRoundTrip(r.servesFrom(m), rm.sent)
	}
	if slices.ContainsFunc(slices.Concat(r.machines, rm.run.group(rm.unit.group).removed), cameUp) {
		r.grant(machineStart, rm.sent)
		return true
	}
	return r.grantRace(rm.sent, rm.unit.group)
}

// grantUnseenDeletion excuses a run that took an empty MIG for done, if a rival asked for its deletion within a round trip of the
// run's plan. No read shows that deletion before it takes effect.
func (r *referee) grantUnseenDeletion(run *record, group, zone string) bool {
	raced := slices.ContainsFunc(r.changes, func(c change) bool {
		isDeletion := c.sent != nil && c.sent.run != run.run && strings.HasSuffix(c.sent.call.Name, "nstanceGroupManagers.delete")
		return isDeletion && c.unit.group == group && c.unit.zone == zone && run.lowest[c.unit] == 0 && run.plan.printed.Sub(c.at).Abs() <= roundTrip
	})
	if raced {
		r.grant(rivalWrite, nil)
	}
	return raced
}

// grant counts a write once, however many machines it cost.
func (r *referee) grant(kind changeKind, sent *request) {
	if sent != nil && sent.granted {
		return
	}
	if sent != nil {
		sent.granted = true
	}
	r.w.counts.grants[kind]++
	r.w.log("GRANTED a race of one round trip: %s", kind)
}

// unitsNamedIn returns the units that a request names, or whose machines it names.
func (r *referee) unitsNamedIn(sent *request) []*unit {
	words := wordsOf(sent.text)
	return filter(r.units, func(u *unit) bool {
		hasMachine := func(word string) bool { return r.byID[word] != nil && r.byID[word].unit == u }
		return slices.Contains(words, u.Name) || slices.ContainsFunc(words, hasMachine)
	})
}

var poolMIG = regexp.MustCompile(`^gke-main-(.*)-[0-9a-f]{8}-grp$`)

// wordsOf splits a request into names. A node pool's MIG counts as the pool.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`/?&=:" `, r) })
	for i, word := range words {
		if strings.HasPrefix(word, "gke-") {
			words[i] = poolMIG.ReplaceAllString(word, "$1")
		} else if strings.HasPrefix(word, "eks-") {
			words[i] = nodegroupASG.ReplaceAllString(word, "$1")
		}
	}
	return words
}

var nodegroupASG = regexp.MustCompile(`^eks-(.*)-(TOKEN|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

func names(text, unit string) bool { return slices.Contains(wordsOf(text), unit) }

// noteRaces keeps the changes that a write to a unit's size could not have seen.
// Growth that a deletion has cut off, or a size has overwritten, is granted at once, since it will never be owed.
func (r *referee) noteRaces(a *account, sent *request, u *unit) {
	for _, c := range r.racesOf(sent, u.group) {
		grew := c.kind == autoscalerMove && c.unit == u && !c.shrinks
		switch lowered := u.was.Target - u.Target; {
		case grew && !u.stays():
			a.least = max(a.least-c.machines, a.owed)
			r.grant(c.kind, sent)
		case grew && r.platform == fleet.GCE && strings.HasSuffix(sent.call.Name, ".resize") && lowered > 0:
			a.least = max(a.least-min(c.machines, lowered), a.owed)
			r.grant(c.kind, sent)
		default:
			a.raced = append(a.raced, c)
		}
	}
}
