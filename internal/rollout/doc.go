// Package rollout decides what to do to machines. It is pure: it has no clock,
// goroutine, cloud or cluster. A Strategy takes a View, which is one fresh read,
// and returns a Decision, which is data. Package drive does the reading and the
// sending, and asks again after every write, wait and retry.
//
// # When a machine may be removed
//
// Only by a Decision made from a View that shows one of these:
//
//   - In a roll (surge.go): its replacement is in the unit, and without it the
//     unit still has its target in healthy machines, less rollout.maxUnavailable.
//     An old machine that is not healthy, and holds that up, is made anew in its place.
//     After a change of mind it is the replacement that goes, by the same rule (pairs.go).
//   - In a roll with no surge (recreate.go): it is not healthy, or without it the unit
//     still has its target in healthy machines, less rollout.maxUnavailable. A control-plane
//     member may be down by one.
//   - In a handover (handover.go): the successors have as many healthy machines as
//     they take over, they are behind their load balancers, and no other run is handing the
//     machines to anyone else (handover_note.go). A control-plane member goes before
//     its successor starts, since two machines must never be one member.
//   - As a loss (shrink.go): the plan showed the loss, and if the unit also gets new
//     machines, those are healthy first.
//   - In a move between zones (shrink.go, notes.go): as a loss, but the zones that grow serve their
//     whole share, and no other run is moving the machines another way.
//   - On the return to spot (spot/return.go): spot machines have been healthy in
//     its place for fallback.returnAfter, and no zone of the group is short. Of two spot
//     machines that fill one place, one goes at once.
//
// A machine that the cloud has failed to start is only an order, which a roll that
// gives up takes back (abandon.go). If it gives up because new machines do not
// serve, it removes those that are not healthy (revert.go).
//
// Healthy means serving: the cloud says so, each of its load balancers passes it, any
// warm-up is over and, with cluster access, its Node is Ready. More rules hold throughout:
//
//   - If drover drains the unit, the machine's node is empty, its connections have had
//     their time and its volumes have detached (retire.go).
//   - A unit with load balancers or termination hooks is deleted only once its machines
//     have been ended, which has the cloud wait for both, and have gone (retire.go).
//   - The other members of a control plane serve, and before a loss so do the units
//     that may take over its work (peers.go).
//   - The View shows every write that this run has made in the last ReadLag (trailing.go).
//
// A roll also takes the machines that were asked for, or are in the wrong zone (picks.go).
//
// Where there is a choice, order.go says which machine goes first.
//
// Where the cloud's own updater does a roll (updater.go, and edits that make GKE,
// EKS or Auto Scaling roll), the cloud removes the machines, within the limits that drover gives it.
package rollout

// Strategy is one way to bring units nearer to the file. It is called again and
// again, until it returns a Decision that is Done or has an Err.
type Strategy interface {
	// Reads says what the next View must hold.
	Reads(*Memory) Reads
	Next(View, *Memory) Decision
}

// Decide asks a strategy for its next Decision, unless the View is one that no strategy may act on.
func Decide(s Strategy, v View, m *Memory) Decision {
	m.observe(v)
	if wait := m.trailing(v); wait != nil {
		return Decision{Wait: wait, KeepDraining: true}
	}
	return s.Next(v, m)
}
