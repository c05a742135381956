package gke

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Diff returns one edit for each call: first those that leave the nodes alone,
// then zones and bounds, and last those that make GKE roll the nodes.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error) {
	var delta cloud.Delta
	var c comparison
	switch {
	case want == nil:
		delta = diffDelete(have)
	case have == nil:
		delta = diffCreate(want, p.compareNew(want, predecessors), predecessors)
	default:
		c = p.compareExisting(want, have, predecessors)
		delta = diffUpdate(want, have, c)
	}
	if have != nil || p.newZones.hasPools(want.Group.Name) {
		delta.Unchecked = p.services.Unchecked()
	}
	if want == nil {
		delta.Senders = have.Senders
		return delta, nil
	}
	joins, err := p.planJoins(want, have, predecessors)
	// Join the backend services before the first edit that may remove nodes, so that new zones already get traffic.
	at := slices.IndexFunc(delta.Edits, func(e cloud.Edit) bool { return e.DropsZones || e.Effect == cloud.Rolls || e.SetsBounds && have != nil })
	if at < 0 {
		at = len(delta.Edits)
	}
	delta.Edits = slices.Insert(delta.Edits, at, joins.edits(delta.Unit)...)
	if have != nil && len(recordOf(have).ownMIGs()) > 0 {
		delta.Edits = google.WithOriginals(delta.Edits, have.Resource, recordOf(have).originalsText(), c.originals)
	}
	if p.marksAdopted && want.Adopted {
		delta.Warnings = append(delta.Warnings, "GKE would replace the nodes to mark the pool, so "+have.Name+" stays in adopt; a pool that later replaces it will be marked")
	}
	delta.Senders = p.services.Senders(backendsOf(have), joins.joins, nil)
	return delta, err
}

const shrinkIgnoresBudgets = "when a pool shrinks, GKE picks the nodes, and in the end evicts their pods whatever the budgets"

func diffUpdate(want *layout.Unit, have *cloud.Unit, c comparison) cloud.Delta {
	r := recordOf(have)
	sizing, targets := zoneEdits(want.Zones, have)
	// GKE would delete the MIG of a dropped zone while it is still in a backend service. Such a change needs a successor.
	isLeft := func(b google.Backend) bool { return len(b.Services) > 0 && !slices.Contains(want.Zones, b.MIG.Zone) }
	if last := len(sizing) - 1; last >= 0 && sizing[last].DropsZones && slices.ContainsFunc(backendsOf(have), isLeft) {
		sizing[last].Effect = cloud.NeedsSuccessor
	}
	if edit := scalingEdit(have.Resource, scalingOf(r.pool), wantedScaling(want, c.policy).withRoomForUnread(have)); len(edit.Changes) > 0 {
		// The bounds change after the zones. Otherwise a total max would remove nodes from the zones that stay.
		sizing = append(sizing, edit)
	}
	edits := slices.Concat(c.edits(have.Resource), sizing)
	slices.SortStableFunc(edits, func(a, b cloud.Edit) int { return int(a.Effect - b.Effect) })
	var replacement cloud.Replacement
	if r.rollUnfinished {
		replacement = cloud.BySuccessor // GKE has no call to resume a roll once the pool has the new settings
	}
	return cloud.Delta{
		Replacement: replacement,
		Unit:        have.Resource, Edits: edits, Sizing: cloud.ByResize, ZoneTargets: targets, Surge: surge(have),
		PlatformRoll: "GKE rolls the nodes itself, with no canary, and honours disruption budgets for an hour at most",
		Outdated:     have.Outdated, Warnings: warnings(have, edits), EvictsPods: evictingTaint(edits), IgnoresBudgets: shrinkIgnoresBudgets,
	}
}

// evictingTaint returns the value of cloud.Delta.EvictsPods. GKE applies a new taint to the running nodes.
func evictingTaint(edits []cloud.Edit) string {
	for _, edit := range edits {
		for _, c := range edit.Changes {
			if c.Field == "taints" && strings.HasSuffix(c.To, ":"+string(fleet.NoExecute)) {
				return cloud.EvictingTaint(c.To)
			}
		}
	}
	return ""
}

func scalingEdit(pool cloud.Resource, from, to scaling) cloud.Edit {
	return cloud.Edit{Action: cloud.Update, Resource: pool, Part: partAutoscaling, Changes: from.changesTo(to), SetsBounds: true, StartsScaler: to.on && !from.on}
}

// surge returns how many extra nodes an upgrade that is under way may have made.
func surge(have *cloud.Unit) int {
	switch settings := ptr.Deref(recordOf(have).pool.UpgradeSettings); {
	case !have.Busy || have.Outdated == 0:
		return 0
	case settings.Strategy != "" && settings.Strategy != strategySurge:
		return have.Target / 2
	default:
		return int(settings.MaxSurge) * len(have.Zones)
	}
}

func diffCreate(want *layout.Unit, c comparison, predecessors []*cloud.Unit) cloud.Delta {
	pool, targets := cloud.Resource{Kind: kindPool, Name: want.Name}, map[string]int{}
	var changes cloud.Changes
	changes.Add("zones", "", strings.Join(want.Zones, ", "))
	changes.Add("size", "", strconv.Itoa(boundsPerZone(want).Min*len(want.Zones)))
	var later []cloud.Edit
	if edit := scalingEdit(pool, scaling{}, wantedScaling(want, c.policy)); len(predecessors) > 0 && edit.StartsScaler {
		later = append(later, edit)
	} else {
		changes = append(changes, edit.Changes...)
	}
	for _, d := range c.differences {
		changes = append(changes, changeOf(d))
	}
	for _, zone := range want.Zones {
		targets[zone] = 0
	}
	return cloud.Delta{
		Unit: pool, Edits: append([]cloud.Edit{{Action: cloud.Create, Resource: pool, Changes: changes}}, later...),
		Sizing: cloud.ByResize, ZoneTargets: targets,
		// GKE's own pods do not run in a sandbox, so it needs an ordinary pool first.
		ApplyLast: sandboxOf(c.merged) != "",
	}
}

func sandboxOf(pool *doc.Node) string { return pool.Get("config", "sandboxConfig", "type").String() }

func diffDelete(have *cloud.Unit) cloud.Delta {
	r, leave := recordOf(have), google.LeaveEdits(have.Name, backendsOf(have))
	// A cluster with sandboxed pools must keep an ordinary one.
	delta := cloud.Delta{Unit: have.Resource, Edits: append(leave, cloud.Edit{Action: cloud.Delete, Resource: have.Resource}), ApplyLast: sandboxOf(r.document) == ""}
	switch {
	case have.Deleting:
	case len(leave) > 0:
		delta.IgnoresBudgets = "the nodes of a pool in a backend service are deleted by name, which passes over PodDisruptionBudgets"
	case !ptr.Deref(r.pool.NodeDrainConfig).RespectPdbDuringNodePoolDeletion:
		delta.IgnoresBudgets = "GKE ignores PodDisruptionBudgets when it deletes a pool; to honour them, set gke.respectPDBs and apply before you remove the pool"
	}
	return delta
}

// widened returns the zones that a pool has while it moves: the wanted zones, and the old zones that still have nodes.
// An old zone without nodes is left out, because it would only make the operation fail again.
func widened(zones []string, have *cloud.Unit) []string {
	occupied := slices.DeleteFunc(slices.Clone(have.Zones), func(zone string) bool { return have.ByZone[zone].Machines == 0 })
	return slicesx.SortedSet(slices.Concat(occupied, zones))
}

// zoneEdits returns edits that add zones before they drop any, so that old nodes go only after new ones run.
// It also returns each zone's size after the edits.
func zoneEdits(zones []string, have *cloud.Unit) (edits []cloud.Edit, targets map[string]int) {
	add := func(drops bool, from, to []string) {
		var changes cloud.Changes
		if changes.Add("zones", strings.Join(from, ", "), strings.Join(to, ", ")) {
			edits = append(edits, cloud.Edit{
				Action: cloud.Update, Resource: have.Resource, Part: "zones " + changes[0].To, Changes: changes.Gradually(),
				AddsZones: !drops, DropsZones: drops,
			})
		}
	}
	add(false, have.Zones, widened(zones, have))
	add(true, widened(zones, have), zones)

	// It is only a guess that GKE sizes a new zone like the others. The executor checks the real size before any node goes.

	targets = map[string]int{}
	for _, zone := range zones {
		if targets[zone] = recordOf(have).targets[zone]; !slices.Contains(have.Zones, zone) {
			targets[zone] = have.SizeOfNewZone()
		}
	}
	return edits, targets
}

func warnings(have *cloud.Unit, edits []cloud.Edit) []string {
	var list []string
	rolls := slices.DeleteFunc(slices.Clone(edits), func(e cloud.Edit) bool { return e.Effect != cloud.Rolls })
	if len(rolls) > 1 && have.Machines() > 0 {
		list = append(list, fmt.Sprintf("GKE takes one kind of change at a time, so these changes roll the nodes of %s %d times", have.Name, len(rolls)))
	}
	if have.Busy {
		list = append(list, fmt.Sprintf("GKE is in the middle of an operation on %s, so its size may include surge nodes; apply waits for it", have.Name))
	}
	// Do not warn of a stockout or quota error. If it still lasts, it is reported as the unit's Problem.
	if verdict := verdictOn(recordOf(have)); verdict != nil && verdict.Kind == cloud.Other {
		list = append(list, fmt.Sprintf("GKE reports an error on %s: %s", have.Name, verdict.Message))
	}
	return list
}
