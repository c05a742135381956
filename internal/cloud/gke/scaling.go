package gke

import (
	"cmp"
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// scaling is what GKE's autoscaler may do with a pool. The zero value is off.
type scaling struct {
	on bool
	// eachZone means that the bounds hold for each zone, not for the whole pool.
	eachZone bool
	bounds   fleet.Size
	// policy is empty where GKE is to choose.
	policy fleet.LocationPolicy
}

func scalingOf(pool *container.NodePool) scaling {
	a := ptr.Deref(pool.Autoscaling)
	if !a.Enabled {
		return scaling{}
	}
	s := scaling{on: true, eachZone: a.TotalMaxNodeCount == 0, policy: fleet.LocationPolicy(a.LocationPolicy)}
	if s.bounds = (fleet.Size{Min: int(a.TotalMinNodeCount), Max: int(a.TotalMaxNodeCount)}); s.eachZone {
		s.bounds = fleet.Size{Min: int(a.MinNodeCount), Max: int(a.MaxNodeCount)}
	}
	return s
}

func wantedScaling(u *layout.Unit, policy fleet.LocationPolicy) scaling {
	if !u.Size.Elastic() {
		return scaling{}
	}
	s := scaling{on: true, eachZone: u.Group.SizePerZone != nil && !u.Narrowed, bounds: u.Size, policy: policy}
	if s.eachZone {
		s.bounds = boundsPerZone(u)
	}
	return s
}

// withRoomForUnread raises a total max by the share of the zones that do not answer.
// GKE counts the nodes in those zones until the pool can drop them, and would otherwise remove as many from the other zones.
func (s scaling) withRoomForUnread(have *cloud.Unit) scaling {
	if have != nil && len(have.Unread) > 0 && !s.eachZone {
		s.bounds.Max += (s.bounds.Max*len(have.Unread) + len(have.Zones) - 1) / len(have.Zones)
	}
	return s
}

// policyOf returns a pool's location policy or, until its autoscaler is on, the one that it has inherited.
func policyOf(r *record) fleet.LocationPolicy {
	return cmp.Or(scalingOf(r.pool).policy, fleet.LocationPolicy(strings.ToUpper(ptr.Deref(r.pool.Config).ResourceLabels[labelPolicy])))
}

// usualPolicy returns the location policy that GKE would choose.
func usualPolicy(pool *container.NodePool) fleet.LocationPolicy {
	if config := ptr.Deref(pool.Config); config.Spot || config.Preemptible {
		return fleet.LocationAny
	}
	return fleet.LocationBalanced
}

// boundsPerZone returns the sizes that, given to every zone, keep a unit within its bounds.
func boundsPerZone(u *layout.Unit) fleet.Size {
	zones := len(u.Zones)
	return fleet.Size{Min: (u.Size.Min + zones - 1) / zones, Max: u.Size.Max / zones}
}

func (s scaling) total(zones int) fleet.Size {
	if s.eachZone {
		return fleet.Size{Min: s.bounds.Min * zones, Max: s.bounds.Max * zones}
	}
	return s.bounds
}

func (s scaling) String() string {
	switch {
	case !s.on:
		return ""
	case s.eachZone:
		return s.bounds.String() + " per zone"
	}
	return s.bounds.String() + " in total"
}

func (s scaling) changesTo(to scaling) cloud.Changes {
	var changes cloud.Changes
	changes.Add("autoscaling", s.String(), to.String())
	if to.on {
		changes.Add("locationPolicy", string(s.policy), string(to.policy))
	}
	return changes
}

// request returns the API's form. It sets either the per-zone or the total bounds, since GKE refuses both at once.
func (s scaling) request() *container.NodePoolAutoscaling {
	a := &container.NodePoolAutoscaling{Enabled: s.on, LocationPolicy: string(s.policy), ForceSendFields: []string{"Enabled"}}
	if s.eachZone {
		a.MinNodeCount, a.MaxNodeCount = int64(s.bounds.Min), int64(s.bounds.Max)
	} else {
		a.TotalMinNodeCount, a.TotalMaxNodeCount = int64(s.bounds.Min), int64(s.bounds.Max)
	}
	return a
}
