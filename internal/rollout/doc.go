// Package rollout decides what to do to machines. It is pure: it has no clock, goroutine, cloud or cluster. A Strategy takes
// a View, which is one fresh read, and returns a Decision, which is data. Package drive does the reading and the sending,
// and asks the strategy again after every write, wait and retry.
//
// # Terms
//
// A unit with a target of n has n places. A place holds one machine, or none if the cloud has not filled it. During a surge,
// an old machine and its replacement share one place. An order is a request for a replacement machine.
//
// Healthy means serving: the cloud calls the machine healthy, each of its load balancers passes it, any warm-up is over and,
// with cluster access, its Node is Ready.
//
// # When a machine may be removed
//
// A Decision removes a machine only if its View shows one of these:
//
//   - In a roll (surge.go): the machine's replacement is in the unit, and the unit keeps its target in
//     healthy machines, less rollout.maxUnavailable. If unhealthy old machines prevent that, the roll
//     recreates them in place. If the file goes back to the old template, the same rule removes the
//     replacement instead (pairs.go).
//   - In a roll with no surge (recreate.go): the machine is not healthy, or the unit keeps its target in
//     healthy machines, less rollout.maxUnavailable. A control-plane member may be down by one machine.
//   - In a handover (handover.go): the successors have as many healthy machines as they take over, they
//     are behind their load balancers, and no other run is handing the machines to other units
//     (handover_note.go). A control-plane member is removed before its successor starts, because two
//     machines must never run as the same member.
//   - As a loss (shrink.go): the plan showed the loss. If the unit also gets new machines, those are healthy.
//   - In a move between zones (shrink.go, notes.go): the rule for a loss holds, the zones that grow serve
//     their whole share, and no other run is moving the machines in another direction.
//   - On the return to spot (spot/return.go): spot machines have been healthy in its place for
//     fallback.returnAfter, and no zone of the group is short. If two spot machines share one place,
//     one of them is removed without that wait.
//
// A roll that gives up cancels the orders that the cloud has failed to fill (abandon.go). If it gives up because new
// machines do not serve, it also removes the new machines that are not healthy (revert.go).
//
// These rules hold for every removal:
//
//   - If drover drains the unit, the machine's node is empty, its connections have had time to end
//     and its volumes have detached (retire.go).
//   - A unit with load balancers or termination hooks is deleted only once it is empty. drover ends its
//     machines first, which makes the cloud wait for connections and hooks (retire.go).
//   - The other members of a control plane serve. Before a loss, so do the units that may take over
//     the lost machines' work. A member that does not serve need not wait for others that are broken too (peers.go).
//   - The View shows every write that this run has made in the last ReadLag (trailing.go).
//
// Besides outdated machines, a roll replaces those that the user has asked for and those in the wrong zone (picks.go).
//
// Where there is a choice, order.go says which machine goes first.
//
// Some rolls are done by the cloud's own updater (updater.go, and edits that make GKE, EKS or Auto Scaling roll). The cloud
// then removes the machines, within the limits that drover gives it.
package rollout

// Strategy is one way to bring units nearer to the file. It is called again and
// again, until it returns a Decision that is Done or has an Err.
type Strategy interface {
	// Reads says what the next View must hold.
	Reads(*Memory) Reads
	Next(View, *Memory) Decision
}

// Decide asks a strategy for its next Decision. If the View does not yet show this run's recent writes,
// Decide returns a wait instead.
func Decide(s Strategy, v View, m *Memory) Decision {
	m.observe(v)
	if wait := m.trailing(v); wait != nil {
		return Decision{Wait: wait, KeepDraining: true}
	}
	return s.Next(v, m)
}
