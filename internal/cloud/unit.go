package cloud

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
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
	// Dependencies are the fleet's marked resources that hold no machines. Those
	// that something outside Units relies on are left out.
	Dependencies []Dependency
	// Unread names the zones that did not answer. What they hold is unknown.
	Unread []string
}

// Dependency is a resource that exists for units' sake, such as a template. It
// is deleted once no unit or machine uses it.
type Dependency struct {
	Resource
	Group string
}

// Unit is a cloud resource that holds machines, as it is now.
type Unit struct {
	Resource
	// Zones are in name order.
	Zones []string
	// Mark is zero if drover has neither made the unit nor marked it since.
	Mark Mark
	// WasAdopted means that it was marked since, so that it keeps the settings which the file leaves out.
	WasAdopted bool
	// Manager names the system that runs the unit, such as "kops", if one does.
	Manager string
	// Cluster names the Kubernetes cluster whose tags it bears, if any.
	Cluster string
	// NodeRole is the identity by which its nodes join their cluster, where the platform withdraws that with its last unit.
	NodeRole string
	// Balanced means that a load balancer sends to it.
	Balanced bool
	// Senders name, for people, the load balancers that give it requests, where the file cannot say that they should.
	Senders []string
	// Revision changes whenever the unit's template does.
	Revision string
	// Deleting means that the unit is on its way out and still holds its name.
	Deleting bool
	// Busy means that the platform is in the middle of an operation on the
	// unit. It takes no write meanwhile, and its size may include a surge.
	Busy bool
	// Rolling means that the platform has yet to replace all outdated machines.
	// The unit takes writes meanwhile, but is not done.
	Rolling bool
	// CloudUpdaterActive means that the cloud's updater is at work, or switched on, by drover's order.
	CloudUpdaterActive bool
	// UpdaterWarmup is how long that updater waits for each new machine once it runs.
	UpdaterWarmup time.Duration
	// HandoverNote is set while a run is moving the unit's machines to successors, and stands for those.
	HandoverNote string
	// MoveNote is set while machines move between the group's zones, or one is evacuated. RequestNote holds a Request.
	MoveNote, RequestNote string
	// MovesItself means that the cloud would move or replace its machines unasked. Held means that a Holder
	// keeps it from that, and HeldZones are those whose machines it then keeps although they are dropped.
	MovesItself, Held bool
	HeldZones         []string
	// ByName is how machines that are picked one by one can be replaced.
	ByName Replacement
	// Unread names those of its zones that did not answer. No count includes them.
	Unread []string

	// Target is the number of machines that the cloud aims for, less Surplus.
	Target int
	// Surplus counts the machines that a roll has added and has yet to take away:
	// one for each member that is Detached or Replaces another.
	Surplus int
	// Members are in name order. Refresh always sets them; Read may leave them nil.
	Members []Machine
	// Running counts healthy machines that are not on their way out, Surplus included.
	Running int
	// Failed counts the machines that the cloud has tried and failed to start.
	Failed int
	// Leaving counts machines on their way out that still hold on to a dependency.
	Leaving int
	// Protected counts the machines that a smaller size does not remove.
	Protected int
	// Spare counts machines beyond Target that a deletion would take too, and Surge
	// those of them that a roll has added, whether drover's or the cloud's.
	Spare, Surge int
	// Outdated counts machines that were not made from the current template.
	Outdated int
	// ByZone may be nil after Read, for a unit of several zones.
	ByZone map[string]ZoneCount
	// ZoneTargets splits Target, if the unit keeps one for each zone.
	ZoneTargets map[string]int
	// Problem is the cloud's latest reason why machines do not come.
	Problem *Problem

	// Bounds are the limits that the cloud enforces on the unit, if any.
	Bounds *fleet.Size
	Scaler ScalerState
	// SurgeNeedsPause means that the cloud starts no machine by name while its autoscaler is on.
	SurgeNeedsPause bool
	// SurgesSimply means that a Surge is one relative request, which needs no size, note or other change to the unit.
	SurgesSimply bool
	// Placement is how the cloud picks the zone of a new machine.
	Placement Placement
	// ResizeRefused and ResizeOverridden say, for people, why a resize by hand
	// would be refused or would not last.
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
	// Settings returns what somebody could have set on the unit, in one spelling. It leaves out
	// its sizes and bounds, its state, drover's notes, and the template that Revision names.
	Settings() []byte
}

// Placement is zero for a unit that has one zone, or whose rolls keep machines in theirs.
type Placement struct {
	// Spreads means that a new machine goes to a zone that has the fewest.
	Spreads bool
	// KeepsToMaxSurge means that a roll may not start a machine in every zone at once
	// to keep them even. It replaces again those that land in a full zone.
	KeepsToMaxSurge bool
	// Rebalances means that the cloud replaces machines itself as soon as the zones are uneven.
	Rebalances bool
	// FollowsStock means that a new machine goes to a zone that has stock. One that
	// found none is tried again in a single zone, whatever the others have by then.
	FollowsStock bool
}

// ZoneCount is a unit's machines in one zone.
type ZoneCount struct {
	// Machines run or are on their way.
	Machines int
	Running  int
}

// TakesBackFrom reports whether the unit is older than one of those that it takes over from.
func (u *Unit) TakesBackFrom(predecessors []*Unit) bool {
	return slices.ContainsFunc(predecessors, func(other *Unit) bool { return other != nil && other.Mark.Generation > u.Mark.Generation })
}

// Withhold makes NotReady each healthy member for which why gives a reason.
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

// ProviderIDs returns those of all the units' members.
func ProviderIDs(units []*Unit) (ids []string) {
	for _, u := range units {
		for _, m := range u.Members {
			ids = append(ids, m.ProviderID)
		}
	}
	return ids
}

// RollSurplus is Surplus without the machines that have been replaced for an interruption notice, which the cloud takes away.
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
	// Failed may count surge machines, which are no part of Target.
	existing := 0
	for _, count := range u.ByZone {
		existing += count.Machines
	}
	return max(u.Target-u.Failed, min(u.Target, max(existing, u.Running)))
}

// Problem is why machines do not come.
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

// SizeOfNewZone is what a unit that has ZoneTargets is taken to start in a zone that it gains.
func (u *Unit) SizeOfNewZone() int {
	zones := max(len(u.Zones), 1)
	return (u.Target + zones - 1) / zones
}
