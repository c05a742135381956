package simulation

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// historiesPerMarket keeps the share of these histories, which take longer, small.
const historiesPerMarket = 20

func TestFallbackHistories(t *testing.T) {
	const lanes = 4
	count := max(*histories/historiesPerMarket, 1)
	figures := newTally(t)
	for lane := range min(lanes, count) {
		t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + lane; seed < *firstSeed+count; seed += lanes {
				var m *market
				synctest.Test(t, func(t *testing.T) {
					m = playMarket(t, seed)
					if figures.add(m.history); count == 1 {
						m.report()
					}
				})
				// Out here, since a failure in the bubble would end the lane.
				if m.failed() {
					t.Errorf("seed %d (%s): %.600s\nreplay it with: go test ./internal/simulation -run FallbackHistories -histories 1 -seed %d", seed, m.file.platform, m.faults[0], seed)
				}
			}
		})
	}
}

func playMarket(t testing.TB, seed uint64) *market {
	w := newWorld(t, seed, 0)
	f := spotFile(pick(w, fleet.GCE, fleet.AWS, fleet.EKS), pick(w, fleet.Regional, fleet.PerZone), w.chance(65))
	f.groups[0].fallback, f.groups[0].surge = pick(w, 2, 4, 10), pick(w, 1, 3)
	m := openMarket(w, f, 30*time.Second)
	defer m.close()
	calm := m.after
	m.after = func(r *request) { calm(r); m.react(r) }
	some := func(percent float64) float64 { return pick(w, 0, percent) }
	m.weather = weather{refusal: some(3), lostReply: some(20), kill: some(15), rival: some(10)}
	m.setSpot(false, pick(w, "a", "ab", "ab"))
	for _, u := range m.unitsOfKind(false) {
		m.scale(u, 1+w.rng.IntN(3))
	}
	for i := 0; i < 10 && !m.failed(); i++ {
		m.happen()
		m.wait(time.Duration(10+w.rng.IntN(150)) * time.Second)
	}

	m.serve(m.applying)
	m.weather = weather{}
	m.must(m.control.ClearFaults(context.Background()))
	if m.settled() && m.chance(50) && !m.failed() {
		m.setSpot(false, "ab")
		m.wait(15 * bootTime)
		m.awaitReturn()
		m.checkCovered()
	}
	if m.setSpot(true, "ab"); m.failed() {
		return m
	}
	m.wait(3 * bootTime)
	if err := m.launch().finish(); err != nil {
		m.fail("promise 9: the last apply fails: %v", err)
	}
	m.applied = m.file
	for began := time.Now(); m.targetOf(true) > 0 && time.Since(began) < time.Hour && !m.failed(); {
		m.wait(bootTime)
	}
	m.wait(2 * bootTime)
	if m.checkCovered(); !m.failed() {
		m.close()
		m.resume("the apply after the return")
	}
	return m
}

// awaitReturn gives the twins up to an hour to shed what spot has made up for, a batch at a time.
func (m *market) awaitReturn() {
	for began := time.Now(); m.targetOf(true) > max(m.targetOf(false)-m.onSpot(), 0) && time.Since(began) < time.Hour && !m.failed(); {
		m.wait(bootTime)
	}
}

func (m *market) onSpot() int { return len(m.healthy("web")) - len(m.onFallback()) }

// react is what the world does after a write.
func (m *market) react(r *request) {
	if strings.HasSuffix(r.call.Name, "createInstances") {
		m.surged = time.Now()
	}
	i := slices.IndexFunc(m.leaders, func(l *leader) bool { return l.run == r.run })
	switch {
	case !r.call.Write:
	case i >= 0 && m.chance(m.weather.kill):
		m.counts.kills++
		m.depose(m.leaders[i])
	case i == len(m.leaders)-1 && m.chance(m.weather.rival):
		m.counts.rivals++
		// The old leader has yet to notice that it has lost the lease.
		time.AfterFunc(2*m.interval, r.run.kill)
		m.elect()
	case m.chance(m.weather.lostReply):
		m.counts.lostReplies++
		m.log("the next write's reply is lost")
		m.must(m.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Times: 1}))
	}
}

func (m *market) happen() {
	if len(m.runs) > 0 && !m.applying() && m.runs[len(m.runs)-1].err == nil {
		m.applied = m.file
	}
	switch n := m.rng.IntN(100); {
	case n < 20:
		m.setSpot(m.chance(60), pick(m.world, "a", "b", "ab"))
	case n < 35:
		m.reclaim()
	case !m.settled():
	case n < 42:
		m.reshape()
	case m.file.hasCluster:
		m.autoscale()
	default:
		u := pick(m.world, m.unitsOfKind(false)...)
		if delta := m.file.groups[0].unitBounds().Clamp(u.Target+pick(m.world, -2, -1, 1, 2, 3)) - u.Target; delta != 0 {
			m.scale(u, delta)
		}
	}
}

// reshape starts a roll or a handover. The leaders keep the file that they have.
func (m *market) reshape() {
	m.change(pick(m.world, otherLayout, identity, release))
	m.launch().start()
}

// autoscale plays one loop of cluster-autoscaler.
func (m *market) autoscale() {
	l := m.leader()
	groups := l.nodeGroups()
	if len(groups) == 0 {
		return
	}
	g := pick(m.world, groups...)
	if instances := len(g.running) + len(g.starting) + len(g.failed); instances != g.size {
		m.fail("the autoscaler sees %d instances in a group of size %d: %+v", instances, g.size, g)
	}
	delta := min(1+m.rng.IntN(3), int(g.GetMaxSize())-g.size)
	victims := g.failed
	if len(victims) == 0 && len(g.running) > 0 && m.chance(35) {
		victims = []string{pick(m.world, g.running...)}
	}
	switch {
	case len(victims) > 0:
		m.demand.Min -= len(victims)
		m.excuse(1)
		_ = l.deleteNodes(g.GetId(), victims...) // it may be refused, or lower the size by less
	case delta > 0:
		// Its pods are tied to no zone, so it grows the unit's own id, which a zone's only adds a part to.
		unit := path.Join(path.Dir(path.Dir(g.GetId())), path.Base(g.GetId()))
		if !slices.ContainsFunc(groups, func(other nodeGroup) bool { return other.GetId() == unit }) {
			unit = g.GetId()
		}
		if m.demand.Max += delta; l.increase(unit, delta) == nil {
			m.demand.Min += delta
		}
	}
}
