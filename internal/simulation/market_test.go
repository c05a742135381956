package simulation

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	returnAfter = 3 * time.Minute
	// leaseTime is how long a killed leader's place stays empty.
	leaseTime = 15 * time.Second
)

// market is a history in which spot comes and goes while drover serve runs. It
// holds the group "web" to the promises of fallback, by what the sandbox shows.
type market struct {
	*history
	interval time.Duration
	leaders  []*leader
	// vacant is when the last leader was killed.
	vacant time.Time

	// demand bounds the size that the autoscaler has chosen: a call that fails may have had its effect.
	demand fleet.Size
	// surged is when a run last started machines beside those that they are to replace.
	surged time.Time
	// floor is the healthy machines that must stay. It does not rise before calmAt.
	floor  int
	calmAt time.Time
	// standIns are the twins' healthy nodes at the last look.
	standIns []*node
}

func openMarket(w *world, f file, interval time.Duration) *market {
	m := &market{history: begin(w, f), interval: interval}
	m.demand = fleet.Size{Min: m.targetOf(false), Max: m.targetOf(false)}
	m.before = func(r *request) { m.inspect(); m.interfere(r) }
	m.after = func(r *request) {
		if m.hear(r); r.call.Write {
			m.inspect()
		}
	}
	m.elect()
	m.pass(time.Second)
	return m
}

func (m *market) elect() {
	m.started++
	m.log("run %d leads", m.started)
	m.leaders = append(m.leaders, m.newLeader(m.started, m.file, m.interval))
}

func (m *market) leader() *leader { return m.leaders[len(m.leaders)-1] }

func (m *market) depose(leaders ...*leader) {
	for _, l := range leaders {
		m.log("run %d is killed", l.id)
		l.kill()
	}
	m.vacant = time.Now()
}

// wait lets time pass, and elects a leader whenever the lease has run out.
func (m *market) wait(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end) && !m.failed(); m.inspect() {
		if m.pass(min(time.Until(end), leaseTime)); m.leader().ctx.Err() != nil && time.Since(m.vacant) >= leaseTime {
			m.elect()
		}
	}
}

// close ends every process, and lets their goroutines go.
func (m *market) close() {
	m.depose(m.leaders...)
	for _, r := range m.runs {
		r.kill()
	}
	m.pass(time.Minute)
}

func (m *market) setSpot(inStock bool, zones string) {
	for _, letter := range zones {
		out := sim.Stockout{Zone: m.file.zone(letter), SpotOnly: true}
		if m.log("spot in %s: %t", out.Zone, inStock); inStock {
			m.must(m.control.ClearStockout(context.Background(), out))
		} else {
			m.counts.stockouts++
			m.must(m.control.Stockout(context.Background(), out))
		}
	}
}

// scale moves a spot unit behind serve's back, as the cloud's own autoscaler or a person would.
func (m *market) scale(u sim.Unit, delta int) {
	m.survey()
	serving := len(m.healthy("web"))
	if m.moveTo(u, u.Target+delta) {
		m.demand = fleet.Size{Min: m.demand.Min + delta, Max: m.demand.Max + delta}
		// A size that is set during a surge may or may not be meant to include it.
		if time.Since(m.surged) < leaseTime+2*m.interval {
			m.demand.Max = max(m.demand.Max, m.targetOf(false)+max(delta, 0))
		}
		m.excuse(serving - len(m.healthy("web")))
	}
}

// reclaim takes a spot machine, and excuses it if it served.
func (m *market) reclaim() {
	m.survey()
	serving := len(m.healthy("web"))
	m.preempt()
	m.excuse(serving - len(m.healthy("web")))
}

// excuse notes that others are taking machines.
func (m *market) excuse(machines int) {
	m.floor, m.calmAt = m.floor-machines, time.Now().Add(m.interval+3*callTimeout)
}

func isTwin(u sim.Unit) bool { return strings.Contains(u.Name, "-fallback") }

func (m *market) unitsOfKind(twins bool) []sim.Unit {
	return slices.DeleteFunc(m.unitsOf("web"), func(u sim.Unit) bool { return isTwin(u) != twins })
}

var generation = regexp.MustCompile(`-g\d+$`)

// targetOf counts the largest generation alone, as in a handover the others are copies.
func (m *market) targetOf(twins bool) (largest int) {
	targets := map[string]int{}
	for _, u := range m.unitsOfKind(twins) {
		key := generation.FindString(u.Name)
		targets[key] += u.Target
		largest = max(largest, targets[key])
	}
	return largest
}

func (m *market) onFallback() (standIns []*node) {
	for _, u := range m.unitsOfKind(true) {
		for _, machine := range u.Machines {
			if n := m.cluster.byMachine[machine.ID]; n != nil && machine.Running && (n.Ready || !m.file.hasCluster) {
				standIns = append(standIns, n)
			}
		}
	}
	return standIns
}

// settled reports whether the cloud has the units of the newest file, and no roll is unfinished.
func (m *market) settled() bool { return m.file.String() == m.applied.String() }

// inspect checks what must hold at every instant.
func (m *market) inspect() {
	if m.failed() {
		return
	}
	g, _ := m.file.group("web")
	healthy, standIns := len(m.healthy("web")), m.onFallback()
	if healthy < m.floor {
		m.fail("capacity dips: web has %d healthy machines, and is owed %d", healthy, m.floor)
	}
	if m.floor = min(m.floor, m.demand.Min); m.settled() && time.Now().After(m.calmAt) {
		m.floor = min(healthy, m.demand.Min)
	}
	if target := m.targetOf(true); target > g.fallback && m.settled() {
		m.fail("the twins have a target of %d, and fallback.max is %d", target, g.fallback)
	}
	for _, n := range m.standIns {
		if m.file.hasCluster && !slices.Contains(standIns, n) && !n.unneeded && !n.drainedByEKS && (!n.drained || !n.Marks.Cordoned) {
			m.fail("node %s left fallback without a drain", n.Name)
		}
	}
	m.standIns = standIns
}

// checkCovered wants, after a calm while, all that fallback.max allows to run, and no more.
func (m *market) checkCovered() {
	g, _ := m.file.group("web")
	spot, target := m.onSpot(), m.targetOf(false)
	if want := min(target-spot, g.fallback); len(m.onFallback()) != want || m.targetOf(true) != want {
		m.fail("%d of %d spot machines run, and the twins run %d of %d", spot, target, len(m.onFallback()), m.targetOf(true))
	}
	if m.demand.Clamp(target) != target {
		m.fail("promise 1: the autoscaler chose a size of %s, and spot has a target of %d", m.demand, target)
	}
	for _, n := range m.onFallback() {
		if n.Marks.Cordoned {
			m.fail("node %s is needed, and is left cordoned", n.Name)
		}
	}
}

func (m *market) report() {
	if m.t.Helper(); m.failed() {
		m.t.Errorf("%s\n%s%s", m.faults[0], m.file, m.story())
	}
}
