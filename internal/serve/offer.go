package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout/spot"
)

// offer is a unit that the autoscaler may scale.
type offer struct {
	id     string
	bounds fleet.Size
	// closed means that the unit is on its way out. It may not grow, so the autoscaler grows other units.
	closed bool
	// want is nil for a unit that no file describes.
	want *layout.Unit
}

// choice says which of a source's listed units are followed, and which are offered to the autoscaler.
type choice struct {
	offers []offer
	// followed holds the IDs of the units whose machines are read.
	followed map[string]bool
	// claimed holds the BackingID of each unit that a fleet owns, offered or not.
	claimed map[string]bool
	// byZone holds the IDs of the units that are offered zone by zone, and of their twins.
	byZone map[string]bool
	// twins holds the IDs of the on-demand twins that are followed, by group.
	twins   map[string][]string
	remarks []remark
}

// remark is a log line about a lasting condition. It is logged when the condition begins, not at every refresh.
type remark struct {
	warning             bool
	message, id, reason string
}

func (c *choice) offer(o offer) {
	c.offers, c.followed[o.id] = append(c.offers, o), true
	c.remarks = append(c.remarks, remark{message: "group offered", id: o.id})
}

func (c *choice) decline(id, reason string) {
	c.remarks = append(c.remarks, remark{message: "group not offered", id: id, reason: reason})
}

// choose decides which of the listed units a source follows and offers. A selection leaves out the units that a fleet owns.
func (s *Server) choose(src *source, f *fleet.Fleet, listed []cloud.WatchedUnit) choice {
	c := choice{followed: map[string]bool{}, claimed: map[string]bool{}, twins: map[string][]string{}, byZone: map[string]bool{}}
	if src.selection == nil {
		c.addFleet(f, listed)
		return c
	}
	claimed := map[string]bool{}
	s.mu.Lock()
	for _, other := range s.sources {
		if maps.Copy(claimed, other.choice.claimed); other.selection != nil || !other.listed.IsZero() {
			continue
		}
		// This fleet has not been listed yet. Reserve the units that may be its own, except those that the selection already serves.
		for _, seen := range mayOwn(other.fleet, f, listed) {
			claimed[seen.BackingID] = claimed[seen.BackingID] || src.units[seen.ID] == nil
		}
	}
	s.mu.Unlock()
	c.addSelection(src.selection, listed, claimed)
	return c
}

// eksClusterTag is on the Auto Scaling group behind a node group.
const eksClusterTag = "eks:cluster-name"

// mayOwn returns the listed units that may belong to fleet f. lister is the fleet for which the list was made.
func mayOwn(f, lister *fleet.Fleet, listed []cloud.WatchedUnit) []cloud.WatchedUnit {
	owner := cloud.NewOwner(f)
	return slices.DeleteFunc(slices.Clone(listed), func(seen cloud.WatchedUnit) bool {
		if f.Platform() == fleet.EKS {
			return f.Region() != lister.Region() || seen.Tags[eksClusterTag] != f.EKS.Cluster
		}
		return f.Scope() != lister.Scope() || owner.GroupOf(seen.Unit) == ""
	})
}

func unitsOf(listed []cloud.WatchedUnit) []*cloud.Unit {
	units := make([]*cloud.Unit, len(listed))
	for i, seen := range listed {
		units[i] = seen.Unit
	}
	return units
}

func (c *choice) addFleet(f *fleet.Fleet, listed []cloud.WatchedUnit) {
	watched := make(map[*cloud.Unit]cloud.WatchedUnit, len(listed))
	for _, seen := range listed {
		watched[seen.Unit] = seen
	}
	for _, g := range plan.MatchUnits(f, unitsOf(listed)) {
		if g.Spec != nil && spot.IsLookedAfter(g.Spec) {
			c.addSpot(g, watched)
		}
		for _, m := range g.Matches {
			if m.Have == nil {
				if !m.IsTwin() {
					c.decline(m.Name(), "it was not found; if it is new, run `drover apply`")
				}
				continue
			}
			seen := watched[m.Have]
			c.claimed[seen.BackingID] = true
			if reason := cmp.Or(againstTwin(seen), againstGroup(g), againstUnit(seen)); reason != "" {
				c.decline(seen.ID, reason)
			} else {
				o := offerOf(g, m, seen.ID)
				c.offer(o)
				for _, id := range append([]string{o.id}, c.twins[g.Name]...) {
					c.byZone[id] = c.byZone[id] || o.isByZone(seen.Unit)
				}
			}
		}
	}
}

// againstGroup returns why a group's units are not offered, or "" if nothing in the group prevents it.
func againstGroup(g *plan.MatchedGroup) string {
	switch spec := g.Spec; {
	case spec == nil:
		return "its group has left the fleet file"
	case len(g.Unsafe) > 0:
		return errors.Join(g.Unsafe...).Error()
	case !spec.Elastic():
		return "its size is fixed"
	case spec.Autoscaler != nil && spec.Autoscaler.Mode != fleet.ScalerOff:
		return "the cloud's own autoscaler drives it"
	case !spec.Fleet.HasNodes():
		return "its fleet has no kubernetes block, and cluster-autoscaler deletes machines that never become nodes"
	case spec.Role != fleet.Node:
		return "its role is " + string(spec.Role)
	case strings.EqualFold(spec.Tags[enabledTag], "false"):
		return "its tag " + enabledTag + " is false"
	}
	return ""
}

const enabledTag = "k8s.io/cluster-autoscaler/enabled"

// againstUnit returns why a unit is not offered, or "" if nothing in its live state prevents it.
func againstUnit(seen cloud.WatchedUnit) string {
	switch {
	case seen.Deleting:
		return "it is being deleted"
	case seen.Scaler != cloud.NoScaler:
		return "the cloud's own autoscaler drives it"
	case seen.Manager == "GKE":
		return "GKE runs it"
	}
	return seen.UnsupportedReason
}

// offerOf gives a unit the bounds of its slot. A unit that the file no longer wants may still grow, but only until one of the group's
// wanted units exists. If its zone has left the file, it may not grow at all.
func offerOf(g *plan.MatchedGroup, m plan.Match, id string) offer {
	if m.Want != nil {
		return offer{id: id, bounds: m.Want.BoundsAt(time.Now()), want: m.Want}
	}
	total, zones := g.Spec.Total(), g.Spec.Zones
	o := offer{id: id, bounds: total, want: &layout.Unit{Group: g.Spec, Adopted: true}}
	if i := slices.Index(zones, m.Slot); i >= 0 {
		o.bounds = fleet.Size{Min: layout.Share(total.Min, len(zones), i), Max: layout.Share(total.Max, len(zones), i)}
	} else if m.Slot != layout.RegionalSlot {
		o.bounds.Min, o.closed = 0, true
	}
	o.closed = o.closed || slices.ContainsFunc(g.Matches, func(other plan.Match) bool { return other.Want != nil && other.Have != nil && !other.IsTwin() })
	return o
}

// boundsFor keeps the offer's bounds within those that the cloud enforces.
func (o offer) boundsFor(u *cloud.Unit) fleet.Size {
	bounds := o.bounds
	if live := u.Bounds; live != nil {
		bounds = fleet.Size{Min: live.Clamp(bounds.Min), Max: live.Clamp(bounds.Max)}
	}
	if o.closed {
		bounds = fleet.Size{Min: min(bounds.Min, u.Target), Max: min(bounds.Max, u.Target)}
	}
	return bounds
}

// tell logs the remarks that the source's previous refresh did not make.
func (s *Server) tell(src *source, remarks []remark) {
	told := make(map[remark]bool, len(remarks))
	for _, r := range remarks {
		if told[r] = true; src.told[r] {
			continue
		}
		level, attrs := slog.LevelInfo, []slog.Attr{slog.String("source", src.name)}
		if r.warning {
			level = slog.LevelWarn
		}
		if r.id != "" {
			attrs = append(attrs, slog.String("group", r.id))
		}
		if r.reason != "" {
			attrs = append(attrs, slog.String("reason", r.reason))
		}
		s.Log.LogAttrs(context.Background(), level, r.message, attrs...)
	}
	src.told = told
}
