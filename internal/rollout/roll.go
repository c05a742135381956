package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostOrders is how often one machine's replacement is ordered before the roll gives up on it.
const mostOrders = 3

// roll replaces one unit's outdated machines, in batches. It works out what is left to do from each View.
// The first batch is one machine, the canary.
type roll struct {
	Unit
	takeover *plan.Takeover
	v        View
	m        *UnitMemory
}

// rollMemory only paces a roll.
type rollMemory struct {
	// began is the time of the first order. orders counts, by old machine, how often a replacement has been ordered.
	began  time.Time
	orders map[string]int
	// lastTarget and preexisting are the unit's target and machines just before the last order.
	lastTarget  int
	preexisting names
	// batch holds the new machines that must be healthy before the roll goes on. It is nil until a read lists all the
	// machines of the last order.
	batch names
	// canaryPassed means that a machine which this run started has become healthy.
	canaryPassed bool
	// outdatedAtStart holds the machines that were outdated when the roll began. Any other outdated
	// machine is a new one that came up outdated.
	outdatedAtStart names
	// gaveUpFor is the launch failure that made this run put detached machines back, or nil.
	gaveUpFor *cloud.Problem
	// failed holds the new machines that were not healthy when the unit was reverted. Each stays in the set until it is recreated.
	failed names
	// pauses counts how often the autoscaler was switched off or on.
	pauses int
	// ended means that steps which waited for the roll may be sent.
	ended bool

	soak    soak
	picks   pickMemory
	zones   zoneMemory
	updater updaterMemory
}

func (m *rollMemory) hasOrdered() bool { return !m.began.IsZero() }

// mostPauses is how often the autoscaler may need to be switched off or on for the orders so far and the next one. More
// switches than that suggest that two runs are undoing each other's work.
func (m *rollMemory) mostPauses() int { return 2 * (len(m.orders) + 2) }

// recordOrder records a Surge or a Recreate. Even a failed call starts a new batch, because only its reply may have been
// lost. Only a successful call counts toward mostOrders.
func (m *rollMemory) recordOrder(a Action, err error, now time.Time) {
	m.batch, m.preexisting, m.lastTarget = nil, namesOf(a.Have.Members), a.Have.Target
	if !m.hasOrdered() {
		m.began, m.orders = now, map[string]int{}
	}
	if err != nil {
		return
	}
	for _, machine := range a.Machines {
		m.orders[machine.Name]++
	}
}

// forgetOrders resets the order counts after an old machine has been removed. A replacement that was ordered for one machine
// may have taken the place of another, and that is no failure.
func (m *rollMemory) forgetOrders() {
	for name := range m.orders {
		m.orders[name] = 0
	}
}

// batchSize is 1 until the canary has passed.
func (m *rollMemory) batchSize(most int) int {
	if !m.canaryPassed {
		return 1
	}
	return most
}

func (r roll) next() Decision {
	if ok, stop := r.checkStillOurs(r.v, r.m, r.takeover); !ok {
		return stop
	}
	if r.meetsRivalMove(r.v.Units[r.Resource]) {
		return fail(ErrRivalMove)
	}
	if r.RestartsFailed {
		// These machines serve nothing, so there is no canary to wait for.
		stuck := slicesx.Filter(r.v.Units[r.Resource].Members, func(m cloud.Machine) bool {
			return m.State == cloud.Failed && m.Outdated && r.m.roll.orders[m.Name] == 0
		})
		if len(stuck) > 0 {
			return do(r.actionOn(r.v, Recreate, Replaced, stuck))
		}
	}
	have := r.m.roll.zones.withMisplacedOutdated(r.m.roll.picks.withPicksOutdated(r.Unit, r.v.Units[r.Resource]), r.Want.Spot && r.Roll == cloud.BySurge)
	now := r.roster(have)
	if len(now.surplus) == 0 && !have.CloudUpdaterActive && len(now.due) == 0 {
		if len(misplacedIn(r.Unit, r.v.Units[r.Resource])) > 0 && !r.m.shrink.deferred {
			if r.Roll == cloud.BySurge && r.m.roll.picks.pickAgain(r.Unit, r.v.Units[r.Resource]) {
				return r.next()
			}
			return fail(fmt.Errorf("the cloud does not start its new machines in %s; apply again once that has stock", strings.Join(r.Picks.Returning, ", ")))
		}
		onlyMoves := r.Picks.Misplaced && r.Picks.Only
		if r.Roll == cloud.BySurge && !r.m.shrink.deferred && !onlyMoves && r.m.roll.zones.findMisplaced(have) {
			return r.next()
		}
		if r.m.shrink.deferred && r.m.roll.hasOrdered() {
			if blocker := r.blocker(have, now); blocker != nil {
				// Wait for the new machines. A shrink removes unhealthy machines first, so it would now take the new ones.
				return Decision{Wait: blocker}
			}
		}
		if restrained(have) && (r.takeover == nil || !restrained(r.Have)) {
			return do(r.action(r.v, AllowScaleIn))
		}
		// Await waits for the last new machines. Unlike a roll, it can go on while this run has the cluster's API server down.
		return done
	}
	switch {
	case r.v.ClusterErr != nil && r.IsControlPlane() && r.m.roll.hasOrdered():
		return waitFor(r.v.ClusterErr.Error()) // the machine that is being made anew may be the API server
	case r.v.ClusterErr != nil:
		return fail(r.v.ClusterErr)
	}
	d := r.decide(have, now)
	d.Status = &Status{
		Unit: r.Resource, Stage: Replacing, Goal: now.target, Healthy: slicesx.Count(now.current, IsHealthy),
		Old: slicesx.Count(Existing(have), isOutdated), Draining: ptr.Deref(d.Status).Draining,
	}
	return d
}

// roster returns the unit's roster, with due cut down to the machines that this run is to replace.
func (r roll) roster(have *cloud.Unit) roster {
	now := rosterOf(r.v, r.m, have)
	switch {
	case r.Roll == cloud.NotByDrover:
		now.due = nil
	case r.m.shrink.deferred && r.Roll == cloud.ByUpdater:
		// The updater is stopped once enough new machines serve. The shrink then removes the remaining old ones.
		needed := r.m.shrink.keep - cloud.TotalWeight(slicesx.Filter(now.current, IsHealthy))
		if Excess(have) > 0 {
			// An extra machine of the updater's that never serves would block the shrink. Unhealthy machines are first in due.
			needed = max(needed, slicesx.Count(now.due, isUnhealthy))
		}
		now.due = slicesx.First(now.due, needed)
	case r.m.shrink.deferred:
		// Machines that the shrink will remove need no replacement. They are chosen with an empty View, because the choice
		// would otherwise change each time a drain cordons a node.
		order := RemovalOrder(View{}, &UnitMemory{}, now.due, slices.Concat(now.due, now.current))
		lost := namesOf(slicesx.First(order, len(now.due)+len(now.current)-r.m.shrink.keep))
		// Leave the unhealthy ones among them out of the target. Otherwise the unit would look short of healthy machines,
		// and the roll could not remove any other.
		idle := slicesx.Count(now.due, func(m cloud.Machine) bool { return lost.has(m) && isUnhealthy(m) })
		now.due, now.target, now.old = slices.DeleteFunc(now.due, lost.has), now.target-idle, now.old-idle
	}
	return now
}

func (r roll) decide(have *cloud.Unit, now roster) Decision {
	switch {
	case have.CloudUpdaterActive && r.Roll != cloud.ByUpdater:
		return stopUpdater(r.v, r.Unit)
	case have.Rolling && !have.CloudUpdaterActive:
		d := waitForLaunches("the platform is replacing machines itself", have.Problem)
		d.Progress = r.m.platformProgressed(have)
		return d
	case r.Roll == cloud.ByUpdater && have.Balanced && !r.Have.Balanced && !r.Planner.IgnoreBalancers:
		return fail(errors.New("it has been put behind a load balancer since the plan, which the cloud's updater would not ask; plan again"))
	case r.Roll == cloud.ByUpdater && len(now.surplus) == 0:
		return updater{r.Unit, r.v, &r.m.roll}.next(have, now)
	}
	if err := cmp.Or(r.m.roll.soak.check(now.current), r.checkConverges(have, now)); err != nil {
		return fail(err)
	}
	b := batch{Unit: r.Unit, v: r.v, m: &r.m.roll, have: have, now: now, blocker: r.blocker(have, now)}
	if r.Roll == cloud.ByRecreation && len(now.surplus) == 0 {
		return recreate{b}.next()
	}
	return b.restrainScaler(surge{b}.next())
}

// checkConverges fails a roll that would never end, because replacements keep disappearing or new machines come up outdated.
func (r roll) checkConverges(have *cloud.Unit, now roster) error {
	m := &r.m.roll
	// A machine that was launched just before the template changed may be listed late.
	if !m.hasOrdered() || r.v.Now.Sub(m.began) < r.v.ReadLag {
		m.outdatedAtStart = namesOf(slicesx.Filter(have.Members, func(machine cloud.Machine) bool {
			return machine.Outdated || m.outdatedAtStart.has(machine)
		}))
	}
	for _, machine := range now.due {
		if m.orders[machine.Name] >= mostOrders {
			return &cloud.NewMachinesError{Cause: fmt.Errorf("%s was replaced %d times, and its replacement did not stay", machine.Name, mostOrders)}
		}
		if !m.outdatedAtStart.has(machine) && !m.zones.misplaced.has(machine) && !m.picks.misplaced.has(machine) {
			return fmt.Errorf("new machines such as %s come up outdated", machine.Name)
		}
	}
	return nil
}

// blocker returns what the last batch still waits for, or nil if the next batch may start.
func (r roll) blocker(have *cloud.Unit, now roster) *Wait {
	m := &r.m.roll
	if missing := now.missing(); missing > 0 {
		wait := waitForLaunches(fmt.Sprintf("the cloud has yet to start %d of its machines", missing), have.Problem).Wait
		wait.NewMachines = true
		return wait
	}
	if m.batch == nil {
		m.batch = namesOf(slicesx.Filter(now.current, isUnhealthy))
	}
	if i := slices.IndexFunc(now.current, func(machine cloud.Machine) bool { return m.batch.has(machine) && isUnhealthy(machine) }); i >= 0 {
		return &Wait{For: whyUnhealthy(now.current[i]), NewMachines: true}
	}
	if !m.hasOrdered() && r.Soak > 0 {
		m.soak.creditOlder(r.Soak, r.v, now.current)
	}
	// A run that resumes a roll cannot tell how long the canary has served, so the soak starts over.
	if m.hasOrdered() || len(now.surplus) > 0 {
		if wait := m.soak.wait(r.Soak, r.v.Now, now.current); wait != nil {
			return wait
		}
	}
	if r.Soak > 0 && !m.soak.passed && len(now.surplus) > 0 && len(now.current) > 0 {
		// The canary has gone during its soak, and the machine that replaces it does not serve yet.
		return &Wait{For: whyUnhealthy(now.current[0]), NewMachines: true}
	}
	m.canaryPassed = m.canaryPassed || m.hasOrdered() && slices.ContainsFunc(now.current, IsHealthy)
	return nil
}

// batch holds what surge and recreate need to decide on one View.
type batch struct {
	Unit
	v    View
	m    *rollMemory
	have *cloud.Unit
	now  roster
	// blocker is nil once the machines of the last order are healthy.
	blocker *Wait
}

func (b batch) maxSurge() int       { return b.InGroup.Spec.MaxSurge(b.now.target) }
func (b batch) maxUnavailable() int { return b.InGroup.Spec.MaxUnavailable(b.now.target) }

// retire drains the machines and then sends the verb for them. If there are no machines, it returns a wait.
func (b batch) retire(going []cloud.Machine, verb Verb) Decision {
	if len(going) == 0 {
		tooFew := fmt.Sprintf("it has %s, too few to take one away%s", plural.Of(b.now.healthy, "healthy machine"), whyNotReady(b.have))
		return Decision{Wait: cmp.Or(b.blocker, &Wait{For: tooFew})}
	}
	peers := b.Peers
	if !slices.ContainsFunc(going, IsHealthy) {
		peers = peers.withoutBrokenMembers(b.v)
	}
	if ok, stop := peers.check(b.v, false); !ok {
		return stop
	}
	return Retire(b.v, b.Resource, going, b.Drained).Decide(b.v, b.actionOn(b.v, verb, Replaced, nil))
}

// marks returns the node marks for a roll. They steer pods away from old nodes and cordon the nodes that go. They also keep
// cluster-autoscaler from removing a new node before an old node's pods have reached it.
func (b batch) marks(going []cloud.Machine) []NodeMarks {
	leaving, goingNow := namesOf(going, b.now.surplus), namesOf(going)
	// Only a node that the unit can spare stays cordoned. If a new machine fails, an old node is needed again and is uncordoned.
	spare := namesOf(b.now.affordable(slices.Concat(b.now.surplus, b.now.due), b.maxUnavailable()))
	return MarkNodes(b.v, Existing(b.have), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		isNew := marks.Shielded || m.Replaces != "" || b.m.batch.has(m) || b.m.hasOrdered() && !b.m.preexisting.has(m)
		staysCordoned := marks.Cordoned && spare.has(m) && (leaving.has(m) || b.Roll == cloud.ByRecreation)
		return nodes.Marks{
			Old:      m.Outdated && !m.Protected || leaving.has(m),
			Cordoned: staysCordoned || b.Drained && goingNow.has(m),
			Shielded: isNew && len(b.now.surplus) > 0 && !leaving.has(m),
		}
	})
}
