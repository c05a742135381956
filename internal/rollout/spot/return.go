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
	// unpinEvery is how often unpin requests new spot machines for those that are stuck in a zone with no stock.
	unpinEvery = 5 * time.Minute
	// strandedPause is how long drains pause after one has left pods with nowhere to go, so that those
	// pods are not evicted over and over.
	strandedPause = 30 * time.Minute
	// pairLife is how long a pair is left alone in a unit with no twin, because it may belong to a roll
	// that is evening out the zones.
	pairLife = 2 * time.Minute
)

// Return removes on-demand machines once spot machines have taken their places back. It also drains and removes noticed
// machines. Its Group may be an old read, because the units' state is taken from each View.
type Return struct {
	Group  Group
	Memory *ReturnMemory
	// NoDrain accepts that nodes go undrained where there is no cluster access.
	NoDrain bool
}

// ReturnMemory is reset when the group is all spot again.
type ReturnMemory struct {
	// Obstacle tells the user why an on-demand machine that is no longer needed was kept on the last View.
	Obstacle string
	unpinAt  time.Time
	// needsSchedule means that the last View had a node that can go if its pods fit elsewhere.
	needsSchedule bool
	// retryAt is when nodes may be drained again, after a drain has left pods with nowhere to go.
	retryAt time.Time
	// pairedSince holds, by the new machine's name, when hasOutstayed first saw each pair.
	pairedSince map[string]time.Time
}

// hasOutstayed reports whether a pair has lasted for pairLife with no roll's mark on its old node, so that no roll will
// split it. That happens when a MIG recreates a noticed machine beside its replacement.
func (m *ReturnMemory) hasOutstayed(v rollout.View, pair rollout.Pair) bool {
	if m.pairedSince == nil {
		m.pairedSince = map[string]time.Time{}
	}
	m.pairedSince[pair.New.Name] = cmp.Or(m.pairedSince[pair.New.Name], v.Now)
	return v.Now.Sub(m.pairedSince[pair.New.Name]) >= pairLife && !v.Nodes[pair.Old.ProviderID].Marks.Old
}

// Reads implements rollout.Strategy. It asks for the spot machines' start times only if they could allow an on-demand machine to go.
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
		// A machine that the cloud is about to reclaim must leave its load balancers all the same.
		leaving, _ := g.leave(v, false)
		urgent := slicesx.Filter(rollout.Merge(leaving...).Do, func(a rollout.Action) bool { return a.Have.Balanced })
		return rollout.Decision{Do: urgent, KeepDraining: true, Err: fmt.Errorf("machines stay on fallback, because they cannot be drained: %w", v.ClusterErr)}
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

// spare returns the next batch of machines that the group can do without. next is when another spot machine may have been
// healthy for returnAfter, or zero if none is waited for.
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
		// Count no machine beyond the twin's target. AWS starts such a machine to even out the zones, and
		// removing it would lower the target.
		spare := min(len(machines), twin.Target) - max(p.spots[0].Target-stable, 0)
		removable := slicesx.Filter(machines, func(machine cloud.Machine) bool { return !machine.Protected })
		for _, machine := range slicesx.First(rollout.RemovalOrder(v, m.Unit(twin.Resource), removable, machines), spare) {
			candidates, unitOf[machine.Name] = append(candidates, machine), twin
		}
		onDemand = append(onDemand, machines...)
	}
	// A machine that is spare in its zone stays while another zone is short, or may be.
	if g.outage.isOn {
		surplus = 0
	}
	unhealthy := len(candidates) - slicesx.Count(candidates, rollout.IsHealthy)
	most := min(unhealthy+max(surplus, 0), max(g.Spec.MaxSurge(len(onDemand)), g.Spec.MaxUnavailable(len(onDemand)), 1))
	for _, machine := range rollout.RemovalOrder(v, &rollout.UnitMemory{}, candidates, onDemand) {
		if most == 0 {
			break
		}
		// most includes an allowance for each unhealthy candidate. Use that up even if the machine stays,
		// so that a healthy one cannot go instead.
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

// stable counts the spot machines that have been healthy for returnAfter. next is the earliest time at which another may
// reach that age. A machine whose age is unknown counts as just started.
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

// uncordon uncordons the twins' nodes that are needed after all, whichever drover process began to drain
// them. It leaves the nodes that an apply may be draining: those that a roll has marked as old, and those
// of a twin that no longer fits the file.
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

// unpin requests new spot machines for those that the cloud keeps retrying in a single zone. It starts a replacement beside
// each failed machine, and leftOver later removes one of the two. So the target never changes.
func (r Return) unpin(g Group, now time.Time) (surges []rollout.Action) {
	for _, p := range slicesx.Filter(g.pools(), pool.atRest) {
		spot := p.spots[0]
		// A MIG cannot start a machine by name while its own autoscaler is on.
		pinned := spot.Placement.FollowsStock && spot.Scaler == cloud.NoScaler && spot.Outdated == 0 && ptr.Deref(spot.Problem).Kind == cloud.Stockout
		if failed := slicesx.Filter(spot.Members, isFailed); pinned && len(failed) > 0 {
			surges = append(surges, rollout.Action{Verb: rollout.Surge, Unit: spot.Resource, Have: spot, Machines: failed})
		}
	}
	if len(surges) == 0 || now.Before(r.Memory.unpinAt) {
		return nil
	}
	// Wait for one period at first, because the cloud has just tried every zone for these machines.
	justFailed := r.Memory.unpinAt.IsZero()
	if r.Memory.unpinAt = now.Add(unpinEvery); justFailed {
		return nil
	}
	return surges
}

// leftOver returns the machine to remove from each pair that unpin or an interruption notice has left
// behind. It skips a roll's pairs, unless the old machine has failed. It also skips pairs whose old
// machine still has its notice, which leave handles.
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
