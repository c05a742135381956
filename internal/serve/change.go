package serve

import (
	"cmp"
	"path"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// change is what a call asks of a unit: to grow, or to remove machines and give up empty places.
type change struct {
	growth int
	// zone, if set, is the zone in which the new machines must start.
	zone         string
	machines     []cloud.Machine
	placeholders []string
}

// appliedTo returns a copy of the unit as it will be after the change.
func (c change) appliedTo(u *cloud.Unit) *cloud.Unit {
	next := *u
	next.Target += c.growth - len(c.placeholders)
	next.Members = slices.Clone(u.Members)
	for _, gone := range c.machines {
		i := slices.IndexFunc(next.Members, func(m cloud.Machine) bool { return m.Name == gone.Name && m.State != cloud.Leaving })
		if i < 0 {
			continue
		}
		// During a roll, an old machine and its replacement share one place. Removing either leaves the target as it is.
		if twin := slices.IndexFunc(next.Members, func(m cloud.Machine) bool { return m.Replaces == gone.Name }); twin >= 0 {
			next.Members[twin].Replaces = ""
			next.Surplus--
		} else if holdsPlace(next.Members[i]) {
			next.Target--
		} else {
			next.Surplus--
		}
		if next.Members[i].State == cloud.Failed {
			next.Failed--
		}
		next.Members[i].State, next.Members[i].Replaces = cloud.Leaving, ""
	}
	return &next
}

// unitState is the state against which a call is decided. It includes the changes of the earlier calls in the same batch.
type unitState struct {
	id           string
	unit         *cloud.Unit
	bounds       fleet.Size
	placeholders []string
	// had reports whether a machine that the unit does not list may have been a member earlier.
	had func(providerID string) bool
}

// decision turns a call into a change, or refuses it with a gRPC status.
type decision func(unitState) (change, error)

func refuse(format string, args ...any) (change, error) {
	return change{}, status.Errorf(codes.FailedPrecondition, format, args...)
}

func grow(delta int) decision {
	return func(now unitState) (change, error) {
		if size := now.unit.Target + delta; size > now.bounds.Max {
			return refuse("%s cannot grow to %d: its max is %d", now.id, size, now.bounds.Max)
		}
		return change{growth: delta}, nil
	}
}

func growIn(zone string, delta int) decision {
	return func(now unitState) (change, error) {
		c, err := grow(delta)(now)
		c.zone = zone
		return c, err
	}
}

// shrink lowers the target by giving up empty places. It never removes a machine that exists.
func shrink(by int) decision {
	return func(now unitState) (change, error) {
		empty := slices.Clone(now.placeholders)
		for _, m := range now.unit.Members {
			if m.State == cloud.Failed && holdsPlace(m) {
				empty = append(empty, m.ProviderID)
			}
		}
		switch size := now.unit.Target - by; {
		case len(empty) < by:
			return refuse("%s cannot shrink by %d without losing a machine: it lacks only %d", now.id, by, len(empty))
		case size < now.bounds.Min:
			return refuse("%s cannot shrink to %d: its min is %d", now.id, size, now.bounds.Min)
		}
		return remove(empty[:by])(now)
	}
}

// remove removes the named machines and empty places. For machines that exist it is all or nothing: the call is refused if they
// would take the unit below its minimum. Of the empty places it gives up as many as the minimum allows, so that a failed scale-up
// does not leave the target raised.
func remove(providerIDs []string) decision {
	return func(now unitState) (change, error) {
		var c change
		var empty []change
		for _, id := range slicesx.SortedSet(providerIDs) {
			m, isMember := memberOf(now.unit, id)
			switch {
			case slices.Contains(now.placeholders, id):
				empty = append(empty, change{placeholders: []string{id}})
			case !isMember && groupOfPlaceholder(id) != now.id && !now.had(id):
				return refuse("%q is no machine of %s", id, now.id)
			case !isMember, m.State == cloud.Leaving:
			case m.State == cloud.Failed:
				empty = append(empty, change{machines: []cloud.Machine{m}})
			case mayBeReplacement(now.unit, m):
				return refuse("%s may be a roll's replacement for a machine of %s that still runs; try again when that has gone", id, now.id)
			case rollout.Excess(now.unit) > 0 && !now.unit.Busy:
				// With a lower target, the cloud would at once end a second machine of its own choice.
				return refuse("the cloud is replacing or removing machines of %s itself; try again when it has finished", now.id)
			default:
				c.machines = append(c.machines, m)
			}
		}
		size := c.appliedTo(now.unit).Target
		if size < now.bounds.Min && size < now.unit.Target {
			return refuse("%s cannot shrink to %d: its min is %d", now.id, size, now.bounds.Min)
		}
		for _, place := range empty[:min(len(empty), max(size-now.bounds.Min, 0))] {
			c = c.plus(place)
		}
		return c, nil
	}
}

// memberOf finds a member by provider id. A machine that has not started yet may have moved to another zone, so a member that is not
// healthy also matches if only the zone in its id differs.
func memberOf(u *cloud.Unit, providerID string) (cloud.Machine, bool) {
	i := slices.IndexFunc(u.Members, func(m cloud.Machine) bool { return m.ProviderID == providerID })
	if i < 0 {
		i = slices.IndexFunc(u.Members, func(m cloud.Machine) bool {
			return m.State != cloud.Healthy && withoutZone(m.ProviderID) == withoutZone(providerID)
		})
	}
	if i < 0 {
		return cloud.Machine{}, false
	}
	return u.Members[i], true
}

func withoutZone(providerID string) string {
	return path.Join(path.Dir(path.Dir(providerID)), path.Base(providerID))
}

// mayBeReplacement reports whether m may have been started in place of a machine that a roll has detached. Deleting m would then cost two
// machines: the autoscaler would lower the target for m, and the roll would find the unit complete and terminate the detached machine.
func mayBeReplacement(u *cloud.Unit, m cloud.Machine) bool {
	return !m.Outdated && slices.ContainsFunc(u.Members, isDetached)
}

func (c change) plus(other change) change {
	return change{
		growth: c.growth + other.growth, zone: cmp.Or(c.zone, other.zone), machines: slices.Concat(c.machines, other.machines),
		placeholders: slices.Concat(c.placeholders, other.placeholders),
	}
}

func (c change) isEmpty() bool { return c.growth+len(c.machines)+len(c.placeholders) == 0 }
