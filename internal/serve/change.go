package serve

import (
	"cmp"
	"path"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// change is what a call asks of a unit: growth, or machines and places to give up.
type change struct {
	growth int
	// zone, if set, is where the growth is to be.
	zone         string
	machines     []cloud.Machine
	placeholders []string
}

// appliedTo returns the unit as it will be.
func (c change) appliedTo(u *cloud.Unit) *cloud.Unit {
	next := *u
	next.Target += c.growth - len(c.placeholders)
	next.Members = slices.Clone(u.Members)
	for _, gone := range c.machines {
		i := slices.IndexFunc(next.Members, func(m cloud.Machine) bool { return m.Name == gone.Name && m.State != cloud.Leaving })
		if i < 0 {
			continue
		}
		// Of a roll's pair, the one that stays keeps the place.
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

// unitState is a unit as a call finds it, after the calls that go before it.
type unitState struct {
	id           string
	unit         *cloud.Unit
	bounds       fleet.Size
	placeholders []string
	// had reports whether a machine that is no member was one.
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

// shrink gives up places in which no machine exists.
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

// remove takes all the machines that exist, or none. Of places that hold no machine
// it takes as many as the minimum allows, so that a failed growth is not left standing.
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

// memberOf knows a machine that has yet to start by its name, since it may have moved to another zone.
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

// mayBeReplacement guards against a double loss: the autoscaler would lower the target
// for the new machine, and the roll, finding the unit complete, would end the old one.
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
