package cloud

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Resource names something in the fleet's region or cluster.
type Resource struct {
	// Kind is a short word for people: "mig", "template", "autoscaler".
	Kind string
	Name string
	// Zone is set where names are unique only within a zone.
	Zone string
}

func (r Resource) String() string { return r.Kind + "/" + r.Name }

// Snapshot is one read of a fleet's region or cluster.
type Snapshot struct {
	Units []*Unit
	// Dependencies are the fleet's marked resources that hold no machines. Any that something outside Units uses is left out.
	Dependencies []Dependency
	// Unread names the zones that did not answer. What they hold is unknown.
	Unread []string
}

// Dependency is a resource that exists only for units to use, such as a template. drover deletes it once no unit or machine uses it.
type Dependency struct {
	Resource
	Group string
}

// Unit is a cloud resource that holds machines, as it is now.
type Unit struct {
	Resource
	// Zones are in name order.
	Zones []string
	// Mark is zero unless drover made the unit or has marked it since.
	Mark Mark
	// WasAdopted means that someone else made the unit and drover marked it later.
	// Such a unit keeps the settings that the file leaves out.
	WasAdopted bool
	// Manager names the system that runs the unit, such as "kops", if one does.
	Manager string
	// Cluster names the Kubernetes cluster that the unit's tags refer to, if any.
	Cluster string
	// NodeRole is the identity with which the unit's nodes join their cluster.
	// It is set only on a platform that revokes the role's access when the last unit with that role is deleted.
	NodeRole string
	// Balanced means that a load balancer sends traffic to the unit.
	Balanced bool
	// Senders are the display names of load balancers that send requests to the unit.
	Senders []string
	// Revision changes whenever the unit's template does.
	Revision string
	// Deleting means that the unit is being deleted. Its name is still taken.
	Deleting bool
	// Busy means that the platform is in the middle of an operation on the unit.
	// The unit accepts no write meanwhile, and its size may include a surge.
	Busy bool
	// Rolling means that the platform has yet to replace all outdated machines.
	// The unit takes writes meanwhile, but is not done.
	Rolling bool
	// CloudUpdaterActive means that drover has started or switched on the cloud's updater.
	CloudUpdaterActive bool
	// UpdaterWarmup is how long that updater waits for each new machine once it runs.
	UpdaterWarmup time.Duration
	// HandoverNote is set while a run is moving the unit's machines to successors. It identifies those successors.
	HandoverNote string
	// MoveNote is set while machines move between the group's zones, or while a zone is evacuated. RequestNote holds a Request.
	MoveNote, RequestNote string
	// MovesItself means that the cloud would move or replace the unit's machines unasked. Held means that a Holder has stopped that.
	// HeldZones are the dropped zones whose machines the hold keeps running.
	MovesItself, Held bool
	HeldZones         []string
	// ByName is how drover can replace individual machines of the unit.
	ByName Replacement
	// Unread names the unit's zones that did not answer. No count includes their machines.
	Unread []string

	// Target is the number of machines that the cloud aims for, less Surplus.
	Target int
	// Surplus counts the machines that a roll has added and has not yet taken away.
	// There is one for each member that is Detached or Replaces another.
	Surplus int
	// Members are in name order. Refresh always sets them; Read may leave them nil.
	Members []Machine
	// Running counts healthy machines that are not on their way out, Surplus included.
	Running int
	// Failed counts the machines that the cloud has tried and failed to start.
	Failed int
	// Leaving counts the machines that are being deleted and still use a dependency.
	Leaving int
	// Protected counts the machines that a smaller size does not remove.
	Protected int
	// Spare counts the machines beyond Target, which deleting the unit would also remove.
	// Surge is how many of the Spare machines a roll has added, whether drover or the cloud runs that roll.
	Spare, Surge int
	// Outdated counts machines that were not made from the current template.
	Outdated int
	// ByZone may be nil after Read, for a unit of several zones.
	ByZone map[string]ZoneCount
	// ZoneTargets splits Target by zone, if the unit keeps a target for each zone.
	ZoneTargets map[string]int
	// Problem is the cloud's latest reason why machines do not start.
	Problem *Problem

	// Bounds are the limits that the cloud enforces on the unit, if any.
	Bounds *fleet.Size
	Scaler ScalerState
	// AboveScalersMax means that an autoscaler whose scale-in is blocked would remove machines as soon as it may.
	AboveScalersMax bool
	// SurgeNeedsPause means that the cloud starts no machine by name while its autoscaler is on.
	SurgeNeedsPause bool
	// SurgesSimply means that a Surge is one relative request, which needs no size, note or other change to the unit.
	SurgesSimply bool
	// Placement is how the cloud picks the zone of a new machine.
	Placement Placement
	// ResizeRefused tells the user why the cloud would refuse a manual resize.
	// ResizeOverridden tells why such a resize would not last.
	ResizeRefused, ResizeOverridden string

	// Uses are the dependencies that the unit refers to, and MachinesUse those
	// that its machines were made from.
	Uses, MachinesUse []Resource

	// Native is the adapter's own record, handed back to Diff and Write.
	Native Native
}

// Native is implemented by each adapter's record of a unit.
type Native interface {
	Platform() fleet.Platform
	// Settings returns the unit's configurable settings in a canonical form.
	// It leaves out the unit's sizes and bounds, its state, drover's notes, and the template that Revision names.
	Settings() []byte
}

// Placement is how the cloud picks the zone of a new machine.
// It is zero for a unit that has one zone, or whose rolls keep each machine in its zone.
type Placement struct {
	// Spreads means that a new machine goes to a zone that has the fewest machines.
	Spreads bool
	// KeepsToMaxSurge means that a roll may not exceed maxSurge to start one machine in every zone at once.
	// If a new machine then lands in a zone that is already full, the roll replaces it again.
	KeepsToMaxSurge bool
	// Rebalances means that the cloud replaces machines itself as soon as the zones are uneven.
	Rebalances bool
	// FollowsStock means that a new machine goes to a zone that has stock.
	// If no zone had any, the cloud retries that machine in a single zone, even when other zones have stock again.
	FollowsStock bool
}

// ZoneCount is a unit's machines in one zone.
type ZoneCount struct {
	// Machines counts those that run or are starting.
	Machines int
	Running  int
}

// TakesBackFrom reports whether the unit is of an older generation than one of its predecessors, as when a handover is reversed.
func (u *Unit) TakesBackFrom(predecessors []*Unit) bool {
	return slices.ContainsFunc(predecessors, func(other *Unit) bool { return other != nil && other.Mark.Generation > u.Mark.Generation })
}

// FollowsSiblings reports whether a zone's successor joins the load balancers of the group's other units, not those of its
// predecessors. It does if those are all regional successors whose own handover stopped before they joined any.
func FollowsSiblings(want *layout.Unit, predecessors []*Unit) bool {
	return want.Zonal() && len(predecessors) > 0 && !slices.ContainsFunc(predecessors, func(u *Unit) bool {
		return u.Balanced || u.Mark.Slot != layout.RegionalSlot || u.Mark.Generation < FirstSuccessor
	})
}

// Withhold calls why for each healthy member. If why returns a reason, the member becomes NotReady and stops counting as running.
func (u *Unit) Withhold(why func(Machine) string) {
	u.Members, u.ByZone = slices.Clone(u.Members), maps.Clone(u.ByZone)
	for i, m := range u.Members {
		if m.State != Healthy {
			continue
		}
		if u.Members[i].Why = why(m); u.Members[i].Why == "" {
			continue
		}
		u.Members[i].State, u.Running = NotReady, max(u.Running-m.Size(), 0)
		if count, ok := u.ByZone[m.Zone]; ok {
			count.Running = max(count.Running-m.Size(), 0)
			u.ByZone[m.Zone] = count
		}
	}
}

// OutOfTraffic returns a copy of the unit in which no machine serves, because the unit has yet to join its load balancers.
func (u *Unit) OutOfTraffic() *Unit {
	u = new(*u)
	u.Withhold(func(Machine) string { return "no load balancer sends to it yet" })
	// A read may count machines without naming them.
	u.Running = 0
	for zone, count := range u.ByZone {
		u.ByZone[zone] = ZoneCount{Machines: count.Machines}
	}
	return u
}

// Serves reports whether the unit has a healthy member of this name.
func (u *Unit) Serves(machine string) bool {
	return slices.ContainsFunc(u.Members, func(m Machine) bool { return m.Name == machine && m.State == Healthy })
}

// ProviderIDs returns the provider IDs of all the units' members.
func ProviderIDs(units []*Unit) (ids []string) {
	for _, u := range units {
		for _, m := range u.Members {
			ids = append(ids, m.ProviderID)
		}
	}
	return ids
}

// RollSurplus is Surplus without the machines that were replaced because of an interruption notice. The cloud removes those itself.
func (u *Unit) RollSurplus() int {
	surplus := u.Surplus
	for _, m := range u.Members {
		if m.Noticed && (m.Detached || slices.ContainsFunc(u.Members, func(other Machine) bool { return other.Replaces == m.Name })) {
			surplus--
		}
	}
	return max(surplus, 0)
}

// Machines returns how many machines run or are on their way, and so could be lost.
func (u *Unit) Machines() int {
	if u == nil {
		return 0
	}
	// Failed may include surge machines, which are not part of Target, so Target-Failed alone can be too low.
	existing := 0
	for _, count := range u.ByZone {
		existing += count.Machines
	}
	return max(u.Target-u.Failed, min(u.Target, max(existing, u.Running)))
}

// WeightAboveTarget returns by how much the unit's machines outweigh its target. Machines with weights seldom add up to it exactly.
func (u *Unit) WeightAboveTarget() int {
	if !slices.ContainsFunc(u.Members, func(m Machine) bool { return m.Size() > 1 }) {
		return 0
	}
	return max(TotalWeight(slicesx.Filter(u.Members, Machine.Exists))-u.Target-u.Spare, 0)
}

// Problem is the reason why machines do not start.
type Problem struct {
	// Kind is Stockout, Quota, Price or Other.
	Kind Kind
	// Zone is empty if the cloud names none.
	Zone string
	// Message is in the cloud's own words.
	Message string
	// At is when the attempt failed. It is zero if the cloud reports the problem only while it lasts.
	At time.Time
}

func (p *Problem) String() string {
	if p == nil {
		return ""
	}
	return p.Brief() + ": " + p.Message
}

// Brief returns the kind and the zone.
func (p *Problem) Brief() string {
	what := string(p.Kind)
	if p.Kind == Other {
		what = "failure"
	}
	if p.Zone != "" {
		what += " in " + p.Zone
	}
	return what
}

// NativeOf returns an adapter's record of a unit, or an empty one for a nil unit.
func NativeOf[T any, P interface {
	*T
	Native
}](u *Unit) P {
	if u != nil {
		if record, ok := u.Native.(P); ok {
			return record
		}
	}
	return new(T)
}

// SizeOfNewZone returns how many machines a unit with ZoneTargets is assumed to start in a zone that is added to it.
func (u *Unit) SizeOfNewZone() int {
	zones := max(len(u.Zones), 1)
	return (u.Target + zones - 1) / zones
}
