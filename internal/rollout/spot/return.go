package spot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// unpinEvery is how often pinned spot machines are requested anew.
	unpinEvery = 5 * time.Minute
	// strandedPause keeps pods that turn out to have nowhere to go from being evicted over and over.
	strandedPause = 30 * time.Minute
	// pairLife is how long a roll that evens out the zones may keep two healthy machines in one place.
	pairLife = 2 * time.Minute
)

// Return removes on-demand machines once spot machines have taken their places back, and sees noticed machines out.
// Its Group may be an old read: it only says which units there are.
type Return struct {
	Group  Group
	Memory *ReturnMemory
	// NoDrain accepts that nodes go undrained where there is no cluster access.
	NoDrain bool
}

// ReturnMemory is reset when the group is all spot again.
type ReturnMemory struct {
	// Obstacle says, for people, why the last View kept a machine that spot has made needless.
	Obstacle string
	unpinAt  time.Time
	// needsSchedule means that the last View had a node that could go, if its pods can.
	needsSchedule bool
	// retryAt is when nodes may be drained again, after a drain has left pods with nowhere to go.
	retryAt time.Time
	// pairedSince holds, by the new machine's name, when two healthy machines were first seen in one place.
	pairedSince map[string]time.Time
}

// hasOutstayed reports whether a pair is one that nobody else will part, as when a MIG has made a noticed machine anew beside its replacement.
func (m *ReturnMemory) hasOutstayed(v rollout.View, pair rollout.Pair) bool {
	if m.pairedSince == nil {
		m.pairedSince = map[string]time.Time{}
	}
	m.pairedSince[pair.New.Name] = cmp.Or(m.pairedSince[pair.New.Name], v.Now)
	return v.Now.Sub(m.pairedSince[pair.New.Name]) >= pairLife && !v.Nodes[pair.Old.ProviderID].Marks.Old
}

// Reads asks for the spot machines' age only where it could let one of a twin's go.
func (r Return) Reads(*rollout.Memory) rollout.Reads {
	g := r.Group
	reads := rollout.Reads{Units: g.Resources()}
	if g.HasNodes() && !g.LacksCluster() {
		reads.NodesOf, reads.Schedule = reads.Units, r.Memory.needsSchedule
	}
	for _, p := range slicesx.Filter(g.pools(), pool.atRest) {
		spot, onDemand := p.spots[0], p.twins[0].Machines()
		if g.Spec.ReturnAfter() > 0 && onDemand > 0 && spot.Running+onDemand > spot.Target {
			reads.StartTimesOf = append(reads.StartTimesOf, spot.Resource)
		}
	}
	return reads
}

// Next implements rollout.Strategy.
func (r Return) Next(v rollout.View, m *rollout.Memory) rollout.Decision {
	g := r.Group.in(v)
	if unpin := r.unpin(g, v.Now); len(unpin) > 0 {
		return rollout.Decision{Do: unpin, KeepDraining: true}
	}
	if v.ClusterErr != nil {
		return rollout.Decision{KeepDraining: true, Err: fmt.Errorf("machines stay on fallback, because they cannot be drained: %w", v.ClusterErr)}
	}
	room := placement{View: v, memory: r.Memory, refuses: g.LacksCluster() && !r.NoDrain}
	batch, next := g.spare(v, m, r.Memory, room.admits)
	if r.Memory.needsSchedule = room.asked; room.asked && v.Schedule == nil {
		return rollout.Decision{KeepDraining: true}
	}
	r.Memory.Obstacle = room.obstacle
	leaving, leaveAt := g.leave(v, !room.refuses)
	decisions := append([]rollout.Decision{{Marks: g.uncordon(v, batch), Wait: &rollout.Wait{For: "spot machines", Until: soonest(next, leaveAt)}}}, leaving...)
	for _, u := range g.Units {
		decisions = append(decisions, retire(v, u, rollout.Remove, batch[u]))
	}
	return rollout.Merge(decisions...)
}

// spare returns the next batch of machines that the group can do without, and when
// time alone may change that; the latter is zero if it cannot.
func (g Group) spare(v rollout.View, m *rollout.Memory, memory *ReturnMemory, mayGo func(cloud.Machine) bool) (batch map[*cloud.Unit][]cloud.Machine, next time.Time) {
	batch = map[*cloud.Unit][]cloud.Machine{}
	var candidates, onDemand []cloud.Machine
	unitOf, surplus := map[string]*cloud.Unit{}, 0
	for _, p := range g.pools() {

		surplus += total(p.spots, serving) + total(p.twins, serving) - total(p.spots, targetOf)
		for _, spot := range p.spots {
			batch[spot] = leftOver(spot, func(pair rollout.Pair) bool { return len(p.twins) > 0 || memory.hasOutstayed(v, pair) })
		}
		if !p.atRest() {
			continue
		}
		stable, stableAt := g.stable(v, p.spots[0])
		next = soonest(next, stableAt)
		twin, machines := p.twins[0], rollout.Existing(p.twins[0])
		// A machine beyond the target is AWS evening out the zones, and to remove it would lower the target.
		spare := min(len(machines), twin.Target) - max(p.spots[0].Target-stable, 0)
		removable := slicesx.Filter(machines, func(machine cloud.Machine) bool { return !machine.Protected })
		for _, machine := range slicesx.First(rollout.RemovalOrder(v, m.Unit(twin.Resource), removable, machines), spare) {
			candidates, unitOf[machine.Name] = append(candidates, machine), twin
		}
		onDemand = append(onDemand, machines...)
	}
	// A machine that is spare in its zone stays while another zone is short.
	unhealthy := len(candidates) - slicesx.Count(candidates, rollout.IsHealthy)
	most := min(unhealthy+max(surplus, 0), max(g.Spec.MaxSurge(len(onDemand)), g.Spec.MaxUnavailable(len(onDemand)), 1))
	for _, machine := range rollout.RemovalOrder(v, &rollout.UnitMemory{}, candidates, onDemand) {
		if most == 0 {
			break
		}
		// An unhealthy machine that stays leaves its room to no healthy one.
		goes := mayGo(machine)
		if goes {
			batch[unitOf[machine.Name]] = append(batch[unitOf[machine.Name]], machine)
		}
		if goes || !rollout.IsHealthy(machine) {
			most--
		}
	}
	return batch, next
}

// stable counts the spot machines that have been healthy for returnAfter, and says
// when the next may have been. One whose age is unknown counts as new.
func (g Group) stable(v rollout.View, spot *cloud.Unit) (count int, next time.Time) {
	for _, m := range spot.Members {
		node := v.Nodes[m.ProviderID]
		if m.State != cloud.Healthy && m.State != cloud.NotReady || node.Marks.Cordoned || m.Noticed {
			continue
		}
		since, known := v.StartTimes[m.Name]
		if g.Spec.ReturnAfter() == 0 || !known || !rollout.IsHealthy(m) {
			since = v.Now
		} else if node.ReadySince.After(since) {
			since = node.ReadySince
		}
		if at := since.Add(g.Spec.ReturnAfter()); rollout.IsHealthy(m) && !at.After(v.Now) {
			count++
		} else {
			next = soonest(next, at)
		}
	}
	return count, next
}

// uncordon gives pods back the twins' nodes that are needed after all, whoever
// began to drain them. It leaves those that apply may be draining: a roll's, which
// are marked as old, and those of a twin that the file has no room for.
func (g Group) uncordon(v rollout.View, batch map[*cloud.Unit][]cloud.Machine) (changes []rollout.NodeMarks) {
	for _, twin := range slicesx.Filter(g.Units, g.wantsTwin) {
		changes = append(changes, rollout.MarkNodes(v, rollout.Existing(twin), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
			marks.Cordoned = marks.Cordoned && (marks.Old || slices.Contains(batch[twin], m))
			return marks
		})...)
	}
	return changes
}

func (g Group) wantsTwin(u *cloud.Unit) bool {
	inZones := slices.ContainsFunc(u.Zones, func(zone string) bool { return slices.Contains(g.Spec.Zones, zone) })
	return IsTwin(u) && u.Target <= g.Spec.FallbackMax() && inZones
}

// unpin asks anew for the spot machines that the cloud now tries in one zone only.
// Starting another in the place of each, and then removing it, keeps the target at every instant.
func (r Return) unpin(g Group, now time.Time) (surges []rollout.Action) {
	for _, p := range slicesx.Filter(g.pools(), pool.atRest) {
		spot := p.spots[0]
		// Under its own autoscaler a MIG starts no machine by name.
		pinned := spot.Placement.FollowsStock && spot.Scaler == cloud.NoScaler && spot.Outdated == 0 && ptr.Deref(spot.Problem).Kind == cloud.Stockout
		if failed := slicesx.Filter(spot.Members, isFailed); pinned && len(failed) > 0 {
			surges = append(surges, rollout.Action{Verb: rollout.Surge, Unit: spot.Resource, Have: spot, Machines: failed})
		}
	}
	if len(surges) == 0 || now.Before(r.Memory.unpinAt) {
		return nil
	}
	// Machines that have only just failed have been tried in every zone.
	justFailed := r.Memory.unpinAt.IsZero()
	if r.Memory.unpinAt = now.Add(unpinEvery); justFailed {
		return nil
	}
	return surges
}

// leftOver returns one of each two machines that hold one place since a pinned or a noticed one was
// replaced. A roll's pairs are the roll's to part, and those of a machine that still has its notice are leave's.
func leftOver(spot *cloud.Unit, mayPart func(rollout.Pair) bool) (spare []cloud.Machine) {
	for _, pair := range rollout.Pairs(spot) {
		inRoll := pair.Old.Outdated || pair.New.Outdated || spot.RequestNote != ""

		switch {
		case pair.Old.Noticed:
		case isFailed(pair.Old), hasGone(pair.Old) && !inRoll:
			spare = append(spare, pair.Old)
		case !inRoll && pair.Old.State == cloud.Starting && hasGone(pair.New):
			spare = append(spare, pair.New) // the cloud found stock for the old one after all
		case !inRoll && (isFailed(pair.New) || rollout.IsHealthy(pair.New)) && mayPart(pair):
			spare = append(spare, pair.Spare())
		}
	}
	return spare
}
