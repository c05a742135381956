package check

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	targetSize  = "target_size"
	minReplicas = "autoscaling_policy[0].min_replicas"
	maxReplicas = "autoscaling_policy[0].max_replicas"
	scalingMode = "autoscaling_policy[0].mode"
)

func migGroups(inv inventory) []*group {
	before, after := links[*resource]{}, links[*resource]{}
	for _, a := range inv.of(zonalAutoscaler, regionalAutoscaler) {
		before.add(autoscalerTarget(a.before), a)
		// An unknown target is a group that the plan creates, unless it comes from a data source that reads an existing group.
		if a.outcome().at("target").unknown() && a.looksUpTarget() {
			after.add(autoscalerTarget(a.before), a)
		} else {
			after.add(autoscalerTarget(a.outcome()), a)
		}
	}
	var groups []*group
	for _, r := range inv.of(zonalMIG, regionalMIG) {
		g := &group{
			resource: r, noun: "group", size: targetSize, startsBy: targetSize, zones: oneZone,
			now: r.before.at(targetSize).count(), start: r.startValue(targetSize),
			id: googleIdentity(r.before, r.before.at("name").text()), newID: googleIdentity(r.after, r.after.at("name").text()),
		}
		if r.kept() {
			g.attach(g.activeAutoscaler(before, func(a *resource) value { return a.before }), g.activeAutoscaler(after, (*resource).outcome))
			g.rolledBy, g.rollFix = migRollers(r), "Check the pace in `update_policy`, or make its `type` OPPORTUNISTIC so that only new machines change."
		} else if a := g.activeAutoscaler(before, (*resource).outcome); a != nil && scalesIn(a.after) && a.after.at("target").unknown() {
			// The autoscaler will point at the successor, so its maximum limits that group.
			g.ceiling = &ceiling{holder: a, attribute: maxReplicas, max: a.after.at(maxReplicas).count()}
		}
		groups = append(groups, g)
	}
	return groups
}

// strayAutoscalers returns a note about autoscalers whose maximum is lowered but whose group is not in the plan. The size of
// such a group is unknown, so the loss cannot be worked out.
func strayAutoscalers(inv inventory, groups []*group) []string {
	migs := links[*group]{}
	for _, g := range groups {
		migs.add(g.id, g)
	}
	var addresses []string
	for _, a := range inv.of(zonalAutoscaler, regionalAutoscaler) {
		lowered := a.after.at(maxReplicas).count().below(a.before.at(maxReplicas).count())
		if lowered && scalesIn(a.after) && a.after.at(scalingMode).text() != "OFF" && len(migs.to(autoscalerTarget(a.before))) == 0 {
			addresses = append(addresses, a.Address)
		}
	}
	return note("`max_replicas` is lowered for a group that is not in this plan, so compare it with the running size yourself", addresses)
}

func (r *resource) looksUpTarget() bool { return r.inputs("target").followsCloud }

func googleIdentity(object value, name string) identity {
	id := identity{name: name}
	if location := cmp.Or(object.at("zone").text(), object.at("location").text(), object.at("region").text()); location != "" {
		id.location = path.Base(location)
	}
	if project := object.at("project"); !isProjectNumber(project.text()) {
		id.account = project.text()
	}
	return id
}

// isProjectNumber reports whether a project is given by number, or not at all. A number cannot be compared with a project ID.
func isProjectNumber(project string) bool { return strings.Trim(project, "0123456789") == "" }

// linkedIdentity returns the identity of what an attribute refers to by name, ID or URL. The project and the location default
// to those of the object that has the attribute.
func linkedIdentity(object value, attribute string) identity {
	parts := strings.Split(object.at(attribute).text(), "/")
	id := googleIdentity(object, parts[len(parts)-1])
	for i := len(parts) - 4; i >= 0; i -= 2 {
		switch next := parts[i+1]; parts[i] {
		case "zones", "regions", "locations":
			id.location = next
		case "projects":
			if !isProjectNumber(next) {
				id.account = next
			}
		}
	}
	return id
}

func autoscalerTarget(autoscaler value) identity { return linkedIdentity(autoscaler, "target") }

func (g *group) activeAutoscaler(all links[*resource], object func(*resource) value) *resource {
	for _, a := range all.to(g.id) {
		if (a.Type == regionalAutoscaler) == (g.Type == regionalMIG) && object(a).at(scalingMode).text() != "OFF" {
			return a
		}
	}
	return nil
}

// attach records the effect of a MIG's autoscalers on the group. old is the one that is active before the apply, and next the
// one that is active after it. Either may be nil.
func (g *group) attach(old, next *resource) {
	const owner = "an autoscaler"
	fixed := old != nil && fixedAt(old.before, minReplicas, maxReplicas) && old.before.at(maxReplicas).count() == g.now
	switch {
	case old != nil && !fixed:
		g.grownBy = owner
	case old == nil && g.grewOutside(targetSize):
		g.grownBy = outsideTerraform
	}

	// Terraform deletes an autoscaler before it updates the group, but updates an autoscaler only afterwards. So the old
	// autoscaler is still on during the resize, unless the plan destroys it.
	if g.Type == regionalMIG && old != nil && !old.destroyed() && len(g.changed(targetSize)) > 0 {
		g.refusal = new(g.warn(applyRefused,
			"`target_size` resizes a regional group whose autoscaler is on, which Google refuses (HTTP 412).", g.releaseSize(), targetSize))
	}
	if next == nil {
		return
	}
	policy := next.outcome()
	if !fixedAt(policy, minReplicas, maxReplicas) {
		g.scaledBy = owner
	}
	limit := policy.at(maxReplicas).count()
	inForce := old != nil && scalesIn(old.before) && old.before.at(maxReplicas).count() == limit
	if scalesIn(policy) && !inForce && !fixed {
		g.ceiling = &ceiling{holder: next, attribute: maxReplicas, max: limit, min: policy.at(minReplicas).count()}
	}
}

func scalesIn(autoscaler value) bool {
	return !slices.Contains([]string{"ONLY_UP", "ONLY_SCALE_OUT"}, autoscaler.at(scalingMode).text())
}

// fixedAt reports whether the attributes low and high are known and equal, which leaves an autoscaler nothing to decide.
func fixedAt(object value, low, high string) bool {
	limit := object.at(high).count()
	return limit.known && limit == object.at(low).count()
}

// migRollers returns the changed attributes that make a MIG roll its running machines.
func migRollers(r *resource) []string {
	const mode = "update_policy[0].type"
	policy := r.after.at("update_policy[0]")
	// REFRESH and NONE leave the machines running.
	gentle := func(action string) bool {
		return slices.Contains([]string{"NONE", "REFRESH"}, policy.at(action).text())
	}
	if r.after.at(mode).text() != "PROACTIVE" || gentle("most_disruptive_allowed_action") {
		return nil
	}
	rollers := r.changed("version")
	if !gentle("minimal_action") {
		rollers = append(rollers, r.changed("all_instances_config")...)
	}
	if outdated := r.before.at("status[0].version_target[0].is_reached").data == false; outdated {
		rollers = append(rollers, r.changed(mode)...)
	}
	return rollers
}
