package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Reads says what a View must hold.
type Reads struct {
	// Units are read one by one, with their machines.
	Units []cloud.Resource
	// Peers are units of which only the counts matter. If they are many, one list of all units replaces the single reads.
	Peers []cloud.Resource
	// NodesOf names the units whose Nodes are looked at.
	NodesOf []cloud.Resource
	// StartTimesOf names the units whose machines' age is wanted.
	StartTimesOf []cloud.Resource
	// Warmups holds, by unit, how old a machine must be to count as healthy.
	Warmups map[cloud.Resource]time.Duration
	// Schedule asks where the cluster's pods could go.
	Schedule bool
	// Group, if set, names a group. The View then lists that group's units in GroupUnits.
	Group string
	// Snapshot, if set, asks for a complete read of the fleet.
	Snapshot *cloud.Purpose
	// SizesOnly means that the machines' health does not matter.
	SizesOnly bool
	// Reusable lets the driver reuse the previous strategy's last read, if that read has these Units, NodesOf and Warmups.
	Reusable bool
	// Slots is how many of the fleet's Slots the task must acquire before it reads.
	Slots int64
}

// Slots limit how many of a fleet's units have their steps sent at once. That is 20 existing units, or 100 new ones, because
// creating a unit puts no machine at risk. These are semaphore weights, unrelated to a unit's slot in its group.
const (
	Slots         = 100
	slotsToChange = 5
	slotsToCreate = 1
)

// View is one read of the cloud and the cluster.
type View struct {
	Now time.Time
	// ReadLag is how long reads may miss a write that the cloud has confirmed.
	ReadLag time.Duration
	// Units holds nil for a unit that does not exist. In the units of Reads.NodesOf, a machine is Healthy only if its Node is Ready.
	Units map[cloud.Resource]*cloud.Unit
	// Nodes are by provider id. If the cluster did not answer, ClusterErr says why, and no Node is Ready.
	Nodes      map[string]nodes.Node
	ClusterErr error
	// WarmAt is when the last machine that is warming up will be warm, or zero.
	WarmAt time.Time
	// Drains are by provider id. They show each drain's state from just before the read began.
	Drains map[string]Drain
	// Sending means that a write is still in flight. The platform answers such a write only when the roll that it starts has ended.
	Sending bool

	// The rest is set only if Reads asked for it.
	StartTimes map[string]time.Time
	Schedule   nodes.Schedule
	GroupUnits []cloud.Resource
	Snapshot   *cloud.Snapshot
}

// Drain is how far the drain of one node has come.
type Drain struct {
	Ended bool
	// Err says why the drain failed, and is nil if the node is empty.
	Err error
	// Refused is a pod whose eviction is being refused, if there is one.
	Refused *nodes.Pod
}

// Staying returns the unit unless it has gone or is being deleted.
func (v View) Staying(unit cloud.Resource) *cloud.Unit {
	if u := v.Units[unit]; u != nil && !u.Deleting {
		return u
	}
	return nil
}

// Cordoned reports whether anyone has cordoned the machine's node.
func (v View) Cordoned(m cloud.Machine) bool {
	node := v.Nodes[m.ProviderID]
	return node.Marks.Cordoned || node.CordonedByOthers
}

// whyUnhealthy says why a machine does not serve, for use in a message.
func whyUnhealthy(m cloud.Machine) string {
	return cmp.Or(m.Why, "machine "+m.Name+" is starting")
}

// whyNotReady returns a clause to append to a message about missing machines. The clause describes the first machine that
// runs but fails a check, and is "" if there is none.
func whyNotReady(u *cloud.Unit) string {
	if i := slices.IndexFunc(u.Members, func(m cloud.Machine) bool { return m.State == cloud.NotReady }); i >= 0 {
		return "; " + whyUnhealthy(u.Members[i])
	}
	return ""
}

// WithReadiness returns a copy of the unit in which machines whose Node is not Ready are not healthy.
func WithReadiness(have *cloud.Unit, found map[string]nodes.Node) *cloud.Unit {
	u := *have
	u.Withhold(func(m cloud.Machine) string {
		switch node, joined := found[m.ProviderID]; {
		case !joined:
			return "machine " + m.Name + " has not joined the cluster"
		case !node.Ready:
			return "node " + node.Name + " is not Ready"
		}
		return ""
	})
	return &u
}

// WithholdNoticed marks machines with an interruption notice as not healthy. They are about to go, so they must not justify
// the removal of another machine.
func (v *View) WithholdNoticed() {
	for unit, have := range v.Units {
		if have == nil || !slices.ContainsFunc(have.Members, func(m cloud.Machine) bool { return m.Noticed }) {
			continue
		}
		u := *have
		u.Withhold(func(m cloud.Machine) string {
			if m.Noticed {
				return "machine " + m.Name + " has an interruption notice"
			}
			return ""
		})
		v.Units[unit] = &u
	}
}

// WithholdCold marks the unit's machines that are younger than the warm-up as not healthy. A machine whose
// age is unknown counts as just started.
func (v *View) WithholdCold(unit cloud.Resource, warmup time.Duration) {
	u, cold := *v.Units[unit], names{}
	u.Withhold(func(m cloud.Machine) string {
		warmAt := cmp.Or(v.StartTimes[m.Name], v.Now).Add(warmup)
		if m.Detached || !warmAt.After(v.Now) { // a detached machine is an old one, whose age is no longer listed
			return ""
		}
		if _, known := v.StartTimes[m.Name]; known && warmAt.After(v.WarmAt) {
			v.WarmAt = warmAt
		}
		cold[m.Name] = true
		return "machine " + m.Name + " is warming up"
	})
	for i, m := range u.Members {
		u.Members[i].WarmingUp = cold.has(m)
	}
	v.Units[unit] = &u
}

// Existing returns a unit's machines that run or are on their way. The unit may be nil.
func Existing(u *cloud.Unit) []cloud.Machine {
	return slicesx.Filter(ptr.Deref(u).Members, cloud.Machine.Exists)
}

// Excess counts the machines beyond a unit's size, which the cloud is about to end by itself. Where machines have weights,
// an excess below the heaviest machine's weight counts as none, because the cloud keeps it.
func Excess(u *cloud.Unit) int {
	excess := cloud.TotalWeight(Existing(u)) - u.Target - u.Surplus
	if excess < heaviest(u) {
		return 0
	}
	return excess
}

func heaviest(u *cloud.Unit) int {
	return slices.Max(append(slicesx.Map(u.Members, cloud.Machine.Size), 1))
}

// IsHealthy reports whether a machine counts as serving.
func IsHealthy(m cloud.Machine) bool { return m.State == cloud.Healthy }

func isUnhealthy(m cloud.Machine) bool { return m.State != cloud.Healthy }

func isOutdated(m cloud.Machine) bool { return m.Outdated }

// names is a set of machine names.
type names map[string]bool

func namesOf(lists ...[]cloud.Machine) names {
	set := names{}
	for _, m := range slices.Concat(lists...) {
		set[m.Name] = true
	}
	return set
}

func (s names) has(m cloud.Machine) bool { return s[m.Name] }
