package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// census follows a group's machines through every read of a run, whichever task made it.
type census struct {
	mu    sync.Mutex
	units map[cloud.Resource]*unitCensus
	// incomplete means that a read of the whole group has failed, so the figures rest on older reads.
	incomplete bool
	// healthyAtStart counts the healthy machines in the plan's read. fewestHealthy is the lowest count after any read.
	healthyAtStart, fewestHealthy int
}

type unitCensus struct {
	// first is the read that the run started from, and is nil for a unit that did not exist.
	first, last *cloud.Unit
	// firstIsFinal is false while first is the plan's read, and a better one may come.
	firstIsFinal bool
	read         bool
	// unplanned means that another run has made the unit.
	unplanned bool
	nodes     map[string]nodes.Node
	// healthy comes from the last read with full health information, which includes the Nodes if needsNodes is set.
	healthy    int
	needsNodes bool
	// needsBalancer means that its machines serve only once it has joined its load balancers.
	needsBalancer bool
}

func newCensus(g *plan.Group, seesNodes func(*plan.Unit) bool) *census {
	c := &census{units: map[cloud.Resource]*unitCensus{}}
	changes := len(g.Steps()) > 0
	for _, u := range g.Units {
		// The plan's read is the baseline only if the group has no steps and that read names the machines. A plan with steps
		// may have waited long for approval, and a list may lack the names.
		namesAll := u.Have.Machines() == 0 || len(u.Have.Members) > 0
		counted := &unitCensus{firstIsFinal: !changes && namesAll, needsNodes: seesNodes(u), needsBalancer: needsBalancer(g, u)}
		counted.first = counted.judged(u.Have)
		counted.last, counted.healthy = counted.first, ptr.Deref(counted.first).Running
		c.units[u.Resource], c.healthyAtStart = counted, c.healthyAtStart+counted.healthy
	}
	c.fewestHealthy = c.healthyAtStart
	return c
}

// needsBalancer reports whether the unit's machines count as serving only while it is behind a load balancer. That holds for a
// unit that stays behind one or is about to join one. It also holds for a unit that is to be deleted, if any unit of its group is
// behind one. The exception is an untouched predecessor whose successor is the first to have a load balancer.
func needsBalancer(g *plan.Group, u *plan.Unit) bool {
	if u.Want != nil {
		staysBehind := u.Have != nil && u.Have.Balanced && !slices.ContainsFunc(u.Steps, func(s plan.Step) bool { return s.LeavesBalancer })
		return staysBehind || u.JoinsBalancer()
	}
	isUntouched := u.Superseded && plan.NoteOn(u.Have).Size == 0
	return slices.ContainsFunc(g.Units, func(other *plan.Unit) bool {
		return other.Have != nil && other.Have.Balanced && (!isUntouched || other.Have.Mark.Generation <= u.Have.Mark.Generation)
	})
}

func (u *unitCensus) judged(have *cloud.Unit) *cloud.Unit {
	if u.needsBalancer && have != nil && !have.Balanced && len(have.Senders) == 0 {
		return have.OutOfTraffic()
	}
	return have
}

// note updates the census from a read. It ignores other groups' units in the View.
func (c *census) note(reads rollout.Reads, v rollout.View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	healthy := 0
	for resource, u := range c.units {
		have, read := v.Units[resource]
		if read && (have == nil || have.Members != nil || have.Target == 0) {
			have = u.judged(have)
			// EKS does not name the machines of a node group that it is still making. One whose launches fail really has none.
			switch unnamed := have != nil && have.Busy && have.Target > 0 && len(have.Members) == 0 && have.Failed == 0; {
			case u.firstIsFinal:
			case !unnamed:
				u.first, u.firstIsFinal = have, true
			case u.unplanned:
				u.firstIsFinal = true // no task reads it again, so its machines count as new
			}
			u.last, u.read = have, true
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

// wasRead reports whether the run has read any of the units since the plan.
func (c *census) wasRead() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(c.units)), func(u *unitCensus) bool { return u.read })
}

// follow adds a unit that another run has made. wasThere means that the unit existed before this run began on the group, so
// its machines do not count as new.
func (c *census) follow(unit cloud.Resource, seesNodes, wasThere bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.units[unit] == nil {
		balanced := slices.ContainsFunc(slices.Collect(maps.Values(c.units)), func(u *unitCensus) bool { return ptr.Deref(u.first).Balanced })
		c.units[unit] = &unitCensus{unplanned: true, firstIsFinal: !wasThere, needsNodes: seesNodes, needsBalancer: balanced}
	}
}

// followed returns all the units that are counted, in name order.
func (c *census) followed() []cloud.Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.units), func(a, b cloud.Resource) int { return strings.Compare(a.Name, b.Name) })
}

// noteAbsent records that a unit did not exist at the start, so that a later read cannot become its baseline.
func (c *census) noteAbsent(unit cloud.Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.units[unit].firstIsFinal = true
}

// startedEmpty reports whether none of the units existed when the run began on the group.
func (c *census) startedEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Values(c.units)), func(u *unitCensus) bool { return u.first != nil })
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

// takeOpeningCensus reads all the units of a group together, before any is changed. A group of one unit needs no such read,
// because its task's first read does the same.
func takeOpeningCensus(ctx context.Context, g *group) {
	if len(g.Units) == 1 || len(g.Steps()) == 0 {
		return
	}
	listed, err := g.look(ctx, rollout.Reads{Group: g.Name})
	exists := func(u *plan.Unit) bool { return u.Have != nil || slices.Contains(listed.GroupUnits, u.Resource) }
	g.census.incomplete = err != nil || readAtOnce(ctx, g, slicesx.Filter(g.Units, exists), listed.GroupUnits, true) != nil
	for _, u := range g.Units {
		if !g.census.incomplete && !exists(u) {
			g.census.noteAbsent(u.Resource)
		}
	}
}

// takeClosingCensus reads the group once more, unless one read has already shown all
// of it after the last write. It does so after an interruption too.
func takeClosingCensus(ctx context.Context, g *group) {
	failed := slices.ContainsFunc(g.tasks, func(t *task) bool { return t.firstFailed() != nil })
	// A group that was held back has only the plan's read, which counts a place that the cloud cannot fill as a machine.
	mayMiscount := slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Have != nil && u.Have.Running != u.Have.Target })
	isCounted := !g.census.wasRead() && (!failed || !mayMiscount)
	if isCounted || len(g.Units) == 1 && !failed {
		return
	}
	ctx, cancel := pastInterruption(ctx)
	defer cancel()
	// After a failure, list the group. The cause may be a racing run whose units now hold the group's machines.
	var listed rollout.View
	var err error
	if failed {
		listed, err = g.look(ctx, rollout.Reads{Group: g.Name})
	}
	if errors.Join(err, readAtOnce(ctx, g, g.Units, slices.Concat(listed.GroupUnits, g.census.followed()), len(g.Units) == 1 && g.census.startedEmpty())) != nil {
		g.census.incomplete = true
	}
}

// readAtOnce reads the planned units and the listed ones in a single View. It adds any unplanned unit to the census.
func readAtOnce(ctx context.Context, g *group, planned []*plan.Unit, listed []cloud.Resource, wereThere bool) error {
	reads := rollout.ReadsOf(slicesx.Map(planned, g.unit)...)
	seesNodes := len(reads.NodesOf) > 0
	for _, unit := range listed {
		if !slices.Contains(reads.Units, unit) {
			g.census.follow(unit, seesNodes, wereThere)
			reads.Units = append(reads.Units, unit)
		}
	}
	if seesNodes {
		reads.NodesOf = reads.Units
	}
	_, err := g.look(ctx, reads)
	return err
}
