package apply

import (
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
)

// census follows a group's machines through every read of a run, whichever task made it.
type census struct {
	mu    sync.Mutex
	units map[cloud.Resource]*unitCensus
	// healthyAtStart is by the plan's read, and fewestHealthy by any.
	healthyAtStart, fewestHealthy int
}

type unitCensus struct {
	// first is the read that the run started from, and is nil for a unit that did not exist.
	first, last *cloud.Unit
	// firstIsFinal is false while first is the plan's read, and a better one may come.
	firstIsFinal bool
	readAt       time.Time
	nodes        map[string]nodes.Node
	// healthy is by the last read that had all there is to know of health.
	healthy    int
	needsNodes bool
}

func newCensus(g *plan.Group, seesNodes func(*plan.Unit) bool) *census {
	c := &census{units: map[cloud.Resource]*unitCensus{}}
	for _, u := range g.Units {
		// A plan may have waited long for its approval, and its read may lack the machines' names.
		namesAll := u.Have.Machines() == 0 || u.Have.Members != nil
		c.units[u.Resource] = &unitCensus{
			first: u.Have, last: u.Have, firstIsFinal: u.Have == nil || len(u.Steps) == 0 && namesAll,
			healthy: ptr.Deref(u.Have).Running, needsNodes: seesNodes(u),
		}
		c.healthyAtStart += ptr.Deref(u.Have).Running
	}
	c.fewestHealthy = c.healthyAtStart
	return c
}

// note takes in a read. A view may hold other groups' units too.
func (c *census) note(reads rollout.Reads, v rollout.View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	healthy := 0
	for resource, u := range c.units {
		have, read := v.Units[resource]
		if read && (have == nil || have.Members != nil || have.Target == 0) {
			if !u.firstIsFinal {
				u.first, u.firstIsFinal = have, true
			}
			u.last, u.readAt = have, v.Now
			if sawNodes := slices.Contains(reads.NodesOf, resource); sawNodes && v.ClusterErr == nil || !u.needsNodes || have == nil {
				u.healthy, u.nodes = ptr.Deref(have).Running, v.Nodes
			}
		}
		healthy += u.healthy
	}
	c.fewestHealthy = min(c.fewestHealthy, healthy)
}

func (c *census) last(unit cloud.Resource) *cloud.Unit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.units[unit].last
}

func (c *census) readSince(unit cloud.Resource, at time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.units[unit].readAt.Before(at)
}

// cordoned names the unit's nodes that drover has left cordoned.
func (c *census) cordoned(unit cloud.Resource) (names []string) {
	u := c.units[unit]
	for _, m := range rollout.Existing(u.last) {
		if node := u.nodes[m.ProviderID]; node.Marks.Cordoned {
			names = append(names, node.Name)
		}
	}
	return names
}

// MachineCounts say what became of some machines in a run. Kept, Added and Replaced
// add up to those that are there at its end.
type MachineCounts struct {
	Kept, Added, Replaced int
	// Lost machines were given up by the run with none in their place.
	Lost int
	// Outdated are among the Kept.
	Outdated int
	// Vanished machines went for another reason, such as an autoscaler, and none has come in their place.
	Vanished int
}

// Plus returns the sum of two sets of counts.
func (c MachineCounts) Plus(o MachineCounts) MachineCounts {
	return MachineCounts{c.Kept + o.Kept, c.Added + o.Added, c.Replaced + o.Replaced, c.Lost + o.Lost, c.Outdated + o.Outdated, c.Vanished + o.Vanished}
}

// count compares, by identity, the machines at the start with those at the end.
// givenUp is how many the run has asked to lose, and doubled how many of those at the
// start were there only to replace others.
func (c *census) count(givenUp, doubled int) MachineCounts {
	var stayed, gone, came, outdated, doomed int
	for _, u := range c.units {
		s, g, n := compareMachines(u.first, u.last)
		stayed, gone, came = stayed+s, gone+g, came+n
		doubled += ptr.Deref(u.first).Surge
		if u.last != nil && !u.last.Deleting {
			outdated += u.last.Outdated
			doomed += max(cloud.TotalWeight(rollout.Existing(u.last))-u.last.Target-u.last.Surplus, 0)
		}
	}
	// After a lower size the cloud may take a while to end the machines.
	doomed = min(doomed, max(givenUp-gone, 0), stayed)
	stayed, gone = stayed-doomed, gone+doomed

	counts := MachineCounts{Lost: min(givenUp, gone)}
	counts.Replaced = min(gone-counts.Lost, came+min(doubled, stayed))
	counts.Added = max(came-counts.Replaced, 0)
	counts.Kept = stayed - max(counts.Replaced-came, 0)
	counts.Outdated, counts.Vanished = min(outdated, counts.Kept), gone-counts.Lost-counts.Replaced
	return counts
}

// compareMachines counts a new machine only once it is healthy.
func compareMachines(first, last *cloud.Unit) (stayed, gone, came int) {
	living := func(u *cloud.Unit) *cloud.Unit {
		if u == nil || u.Deleting {
			return &cloud.Unit{}
		}
		return u
	}
	first, last = living(first), living(last)
	if first.Members == nil && first.Machines() > 0 || last.Members == nil && last.Machines() > 0 {
		// Only a list has been read of it, so its machines are taken to be the same.
		stayed = min(first.Machines(), last.Machines())
		return stayed, first.Machines() - stayed, max(last.Running-stayed, 0)
	}
	before := map[string]cloud.Machine{}
	for _, m := range rollout.Existing(first) {
		before[m.Name], gone = m, gone+m.Size()
	}
	for _, m := range rollout.Existing(last) {
		// A machine that is still being made has no ID yet.
		if was, known := before[m.Name]; known && (was.ID == m.ID || was.ID == "") {
			stayed, gone = stayed+m.Size(), gone-m.Size()
		} else if rollout.IsHealthy(m) {
			came += m.Size()
		}
	}
	return stayed, gone, came
}

// takenOver counts the machines that a handover's successors had at the start.
func (c *census) takenOver(successors []rollout.Unit) (machines int) {
	for _, u := range successors {
		machines += cloud.TotalWeight(rollout.Existing(c.units[u.Resource].first))
	}
	return machines
}
