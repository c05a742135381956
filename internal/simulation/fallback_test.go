package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/serve"
)

func spotFile(p fleet.Platform, layout fleet.Layout, hasCluster bool) file {
	return file{name: "shop", platform: p, hasCluster: hasCluster || p == fleet.EKS, groups: []group{
		{name: "web", layout: layout, zones: "ab", size: fleet.Size{Min: 1, Max: 5}, surge: 2, fallback: 6},
	}}
}

// inEachMarket runs a proof on each platform: on regional units that are nodes, and on zonal ones that need not be.
func inEachMarket(t *testing.T, prove func(*testing.T, file)) {
	for _, p := range []fleet.Platform{fleet.GCE, fleet.AWS, fleet.EKS} {
		for _, f := range []file{spotFile(p, fleet.Regional, true), spotFile(p, fleet.PerZone, false)} {
			t.Run(fmt.Sprint(p, "/", f.groups[0].layout), func(t *testing.T) {
				t.Parallel()
				prove(t, f)
			})
		}
	}
}

func inMarket(t *testing.T, f file, interval time.Duration, play func(*market)) {
	synctest.Test(t, func(t *testing.T) {
		m := openMarket(newWorld(t, 1, 0), f, interval)
		defer m.report()
		defer m.close()
		play(m)
	})
}

// longestWait returns the longest time from the cloud's report of a spot unit's
// failure to the request that raises its twin, over so many units.
func (m *market) longestWait(units int) (longest time.Duration) {
	const step = 250 * time.Millisecond
	ctx := context.Background()
	fleets, _ := platform.Load([]string{"-"}, strings.NewReader(m.file.String()))
	witness, err := platform.Open(ctx, fleets[0], cloud.Options{Endpoint: endpoint, Transport: m.cloud, Pace: pace})
	m.must(err)
	reported, requested, judge := map[string]time.Time{}, map[string]bool{}, m.after
	m.after = func(r *request) {
		judge(r)
		for name, at := range reported {
			if r.call.Write && names(r.text, name+"-fallback") && !requested[name] {
				requested[name], longest = true, max(longest, time.Since(at))
			}
		}
	}
	defer func() { m.after = judge }()
	for began := time.Now(); len(requested) < units && !m.failed(); m.pass(step) {
		if time.Since(began) > 2*bootTime {
			m.fail("%d of %d twins were asked for machines", len(requested), units)
		}
		if len(reported) == units {
			continue
		}
		snapshot, err := witness.Read(ctx, cloud.ForInventory)
		m.must(err)
		for _, u := range snapshot.Units {
			if u.Failed > 0 && reported[u.Name].IsZero() {
				reported[u.Name] = time.Now().Add(-step)
			}
		}
	}
	return longest
}

// oneRefresh allows for the requests of the refresh itself.
const oneRefresh = serve.DefaultInterval + 20*latency

func TestWithSpotOutEverywhereTheShortfallIsRequestedInOneRefreshAndNothingDipsOnTheWayBack(t *testing.T) {
	inEachMarket(t, func(t *testing.T, f file) {
		inMarket(t, f, serve.DefaultInterval, func(m *market) {
			m.setSpot(false, "ab")
			spot := m.unitsOfKind(false)
			for _, u := range spot {
				m.scale(u, 4/len(spot))
			}
			wait := m.longestWait(len(spot))
			if t.Logf("requested after %s", wait); wait > oneRefresh {
				m.fail("the shortfall was requested after %s", wait)
			}
			m.wait(2 * bootTime)
			m.checkCovered()

			m.reclaim()
			m.wait(3 * bootTime)
			if m.checkCovered(); len(m.onFallback()) != 5 || m.floor != 6 {
				m.fail("after a reclaim %d machines are on fallback, and %d run", len(m.onFallback()), m.floor)
			}

			m.setSpot(true, "ab")
			if m.wait(returnAfter); len(m.onFallback()) != 5 {
				m.fail("only %d machines are on fallback before returnAfter is over", len(m.onFallback()))
			}
			m.wait(8 * bootTime)
			if m.checkCovered(); m.targetOf(true) != 0 {
				m.fail("spot is back, and the twins have a target of %d", m.targetOf(true))
			}
		})
	})
}

func TestWithSeveralEmptySpotGroupsTheWaitDoesNotAddUp(t *testing.T) {
	const groups = 8
	for _, p := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		f := file{name: "shop", platform: p}
		for i := range groups {
			f.groups = append(f.groups, group{name: fmt.Sprint("batch", i), layout: fleet.Regional, zones: "ab", size: fleet.Size{Max: 2}, surge: 1, fallback: 4})
		}
		inMarket(t, f, serve.DefaultInterval, func(m *market) {
			m.setSpot(false, "ab")
			for _, g := range f.groups {
				m.must(m.control.Scale(context.Background(), "shop-"+g.name, 2))
			}
			wait := m.longestWait(groups)
			if t.Logf("%s: the last of %d was requested after %s", p, groups, wait); wait > oneRefresh {
				m.fail("the last shortfall was requested after %s", wait)
			}
		})
	}
}

func TestALeaderKilledAfterEveryWriteDoublesNothingAndLosesNothing(t *testing.T) {
	inEachMarket(t, func(t *testing.T, f file) {
		n, killed := 0, true
		for killed && !t.Failed() {
			n++
			inMarket(t, f, time.Minute, func(m *market) { killed = m.killAtWrite(n) })
		}
		if t.Logf("%d writes", n-1); n < 4 {
			t.Errorf("a fallback and a return took %d writes", n-1)
		}
	})
}

// killAtWrite goes on fallback and back, and reports whether there was an n-th write to be killed after.
func (m *market) killAtWrite(n int) (killed bool) {
	judge := m.after
	m.after = func(r *request) {
		if judge(r); m.targetOf(true) > 2 {
			m.fail("2 machines are missing, and the twins have a target of %d", m.targetOf(true))
		}
		if r.call.Write {
			if n--; n == 0 {
				m.depose(m.leader())
				killed = true
			}
		}
	}
	m.setSpot(false, "ab")
	spot := m.unitsOfKind(false)
	for _, u := range spot {
		m.scale(u, 2/len(spot))
	}
	m.wait(4 * bootTime)
	m.checkCovered()
	// A regional MIG has pinned one of its machines to each zone.
	if m.setSpot(true, "b"); len(spot) > 1 {
		m.setSpot(true, "a")
	}
	m.wait(18 * bootTime)
	if m.checkCovered(); m.targetOf(true) != 0 {
		m.fail("spot is back, and the twins have a target of %d", m.targetOf(true))
	}
	return killed
}

// cutDrainShort deposes the leader once it has cordoned a fallback node, and returns that node.
func (m *market) cutDrainShort() *node {
	m.setSpot(false, "ab")
	m.scale(m.unitsOfKind(false)[0], 1)
	m.wait(3 * bootTime)
	m.setSpot(true, "ab")
	standIn := m.onFallback()[0]
	for ; !standIn.Marks.Cordoned && !m.failed(); m.wait(time.Second) {
		if time.Since(m.began) > time.Hour {
			m.fail("no drain begins")
		}
	}
	m.depose(m.leader())
	return standIn
}

func TestANodeWhoseDrainWasCutShortTakesPodsAgainWhenSpotGoes(t *testing.T) {
	inMarket(t, spotFile(fleet.GCE, fleet.Regional, true), serve.DefaultInterval, func(m *market) {
		m.cutDrainShort()
		m.setSpot(false, "ab")
		m.reclaim()
		m.wait(2 * bootTime)
		if m.checkCovered(); len(m.onFallback()) != 1 {
			m.fail("%d machines are on fallback", len(m.onFallback()))
		}
	})
}

func TestAnApplyWithNoStepsLeavesTheCordonOfAFallbackNode(t *testing.T) {
	inMarket(t, spotFile(fleet.GCE, fleet.Regional, true), serve.DefaultInterval, func(m *market) {
		standIn := m.cutDrainShort()
		if m.must(m.launch().finish()); !standIn.Marks.Cordoned {
			m.fail("the apply has uncordoned %s", standIn.Name)
		}
	})
}

func TestTheAutoscalerSeesNoTwin(t *testing.T) {
	for _, p := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		inMarket(t, spotFile(p, fleet.Regional, true), serve.DefaultInterval, func(m *market) {
			l := m.leader()
			id := l.nodeGroups()[0].GetId()
			expect := func(when string, running, failed int) nodeGroup {
				// The unit is a node group for any zone, and one for each of its two.
				groups, g := l.nodeGroups(), nodeGroup{}
				for _, part := range groups {
					g.size, g.running = g.size+part.size, append(g.running, part.running...)
					g.starting, g.failed = append(g.starting, part.starting...), append(g.failed, part.failed...)
				}
				if len(groups) != 3 || len(g.running) != running || len(g.failed) != failed || g.size != running+failed+len(g.starting) {
					m.t.Fatalf("%s the autoscaler sees %d groups, of size %d: %v run, %v start and %v have failed\n%s", when, len(groups), g.size, g.running, g.starting, g.failed, strings.Join(m.trace, "\n"))
				}
				return g
			}
			resize := func(delta int, err error) {
				m.demand = fleet.Size{Min: m.demand.Min + delta, Max: m.demand.Max + delta}
				if m.excuse(max(-delta, 0)); err != nil {
					m.fail("%v", err)
				}
			}
			m.setSpot(false, "ab")
			resize(5, l.increase(id, 5))
			for range 50 {
				m.wait(time.Second)
				expect("while a shortfall is covered", 2, 0)
			}
			resize(3, l.increase(id, 3))
			m.wait(3 * bootTime)
			resize(-2, l.deleteNodes(id, expect("past fallback.max", 8, 2).failed...))
			expect("having given up", 8, 0)

			gone := []string{m.onFallback()[1].ProviderID, m.onFallback()[4].ProviderID}
			m.excuse(2)
			resize(-2, l.deleteNodes(id, gone...))
			resize(0, l.deleteNodes(id, gone...))
			m.wait(2 * bootTime)
			if g := expect("having deleted two nodes on fallback", 6, 0); slices.Contains(g.running, gone[0]) || slices.Contains(g.running, gone[1]) {
				m.fail("%v are still there", gone)
			}
			m.checkCovered()

			m.setSpot(true, "ab")
			m.wait(returnAfter - bootTime/2)
			standBy := slices.DeleteFunc(expect("on the way back", 10, 0).running, func(id string) bool {
				return slices.Contains(m.onFallback(), m.cluster.byProviderID[id])
			})
			if l.deleteNodes(id, standBy[0]) == nil {
				m.fail("a spot node that is about to take over was deleted")
			}
			resize(0, l.deleteNodes(id, m.onFallback()[0].ProviderID))
			m.wait(6 * bootTime)
			expect("back on spot", 6, 0)
			m.checkCovered()
		})
	}
}
