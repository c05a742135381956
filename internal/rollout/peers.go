package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
)

// Peers are the other units that must serve before a unit's machines are removed. They are read again with every View,
// because a peer may stop serving during a drain or a retry.
type Peers struct {
	// TakingOver are the units that this run has already finished. The work of lost machines may move to them.
	TakingOver []Peer
	// Members are the control plane's other units. Each of their slots needs a healthy machine.
	Members []Unit
}

// Peer is a unit whose steps are done, with the target that those steps gave it.
type Peer struct {
	Unit
	Target int
}

// addTo adds the Members to the reads. It adds the TakingOver units and their twins only if machines are to be lost.
func (p Peers) addTo(r *Reads, loses bool) {
	units := slices.Clone(p.Members)
	if loses {
		for _, peer := range p.TakingOver {
			units = append(append(units, peer.Unit), peer.Twins...)
		}
	}
	more := ReadsOf(units...)
	r.Peers, r.NodesOf = append(r.Peers, more.Units...), append(r.NodesOf, more.NodesOf...)
	maps.Copy(r.Warmups, more.Warmups)
}

// withoutBrokenMembers leaves out the members that are still to be replaced, and whose machines all run without serving.
// A bad release may break several members. If each waited for the others, no later release could mend any.
func (p Peers) withoutBrokenMembers(v View) Peers {
	p.Members = slices.DeleteFunc(slices.Clone(p.Members), func(member Unit) bool {
		machines := Existing(v.Units[member.Resource])
		isReplaced := func(m cloud.Machine) bool {
			return !m.Outdated && v.Units[member.Resource].Revision != member.Have.Revision
		}
		mayRecover := func(m cloud.Machine) bool { return m.State != cloud.NotReady || m.WarmingUp || isReplaced(m) }
		return member.Replaced > 0 && len(machines) > 0 && !slices.ContainsFunc(machines, mayRecover)
	})
	return p
}

// check returns false, and what to do instead, if a peer does not serve.
func (p Peers) check(v View, loses bool) (ok bool, stop Decision) {
	healthy := map[string]int{}
	for _, member := range p.Members {
		healthy[member.Slot] += ptr.Deref(v.Units[member.Resource]).Running
	}
	for _, member := range p.Members {
		switch {
		case member.Want == nil || healthy[member.Slot] > 0:
		case !v.WarmAt.IsZero():
			return false, Decision{Wait: &Wait{For: "a member is warming up", Peer: member.Name()}}
		default:
			return false, fail(&HeldError{Peer: member.Name()})
		}
	}
	for _, peer := range p.TakingOver {
		have := v.Staying(peer.Resource)
		if !loses {
			break
		} else if have == nil || peer.hasLostShare(have, peer.Target) {
			return false, fail(&HeldError{Peer: peer.Name()})
		}
		if goal := max(goalOf(peer.Unit, peer.Target, have, v.Now), leastAsPeer(have)); serving(v, peer.Unit, goal) < goal {
			d := waitForLaunches(fmt.Sprintf("%s runs %d of its %s", peer.Name(), have.Running, plural.Machines(goal)), have.Problem)
			d.Wait.Peer = peer.Name()
			return false, d
		}
	}
	return true, Decision{}
}

// leastAsPeer is how many of a unit's machines must serve, whatever its min, before others count on it. A unit that has
// machines of which none serves has a bad template, or is in a zone that is down.
func leastAsPeer(have *cloud.Unit) int { return min(have.Machines(), 1) }

// HeldError says that a unit's machines were not removed because a peer does not serve as planned.
type HeldError struct{ Peer string }

func (e *HeldError) Error() string {
	return fmt.Sprintf("its machines stay, because %s is not running as planned", e.Peer)
}
