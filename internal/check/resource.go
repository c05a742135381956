package check

import (
	"encoding/json"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// The resource types that hold machines. The google-beta provider uses the same names.
const (
	zonalMIG     = "google_compute_instance_group_manager"
	regionalMIG  = "google_compute_region_instance_group_manager"
	gkePool      = "google_container_node_pool"
	gkeCluster   = "google_container_cluster"
	awsGroup     = "aws_autoscaling_group"
	eksNodeGroup = "aws_eks_node_group"
)

// eksCluster has no machines that a plan shows, but destroying it also costs its nodes.
const eksCluster = "aws_eks_cluster"

// The resource types which show that something scales a group.
const (
	zonalAutoscaler    = "google_compute_autoscaler"
	regionalAutoscaler = "google_compute_region_autoscaler"
	awsPolicy          = "aws_autoscaling_policy"
	awsSchedule        = "aws_autoscaling_schedule"
	awsGroupTag        = "aws_autoscaling_group_tag"
	awsScalingPlan     = "aws_autoscalingplans_scaling_plan"
	ecsProvider        = "aws_ecs_capacity_provider"
)

var (
	groupTypes   = []string{zonalMIG, regionalMIG, gkePool, gkeCluster, awsGroup, eksNodeGroup}
	serviceTypes = []string{"google_compute_backend_service", "google_compute_region_backend_service"}
	scalerTypes  = []string{zonalAutoscaler, regionalAutoscaler, awsPolicy, awsSchedule, awsGroupTag, awsScalingPlan, ecsProvider}
)

// resource is one object, and what the plan does to it.
type resource struct {
	tfjson.ResourceChange
	// before is the refreshed object and after the planned one. recorded is what the state held, and is set
	// only if the refresh found drift.
	recorded, before, after value
	// unplanned means that the object is only in the state, as after -target.
	unplanned bool
	config    *configuration
}

func (r *resource) does(action tfjson.Action) bool { return slices.Contains(r.Change.Actions, action) }

// abandoned means that the object leaves the state and stays in the cloud.
func (r *resource) abandoned() bool {
	return r.does(tfjson.ActionForget) || r.does(tfjson.ActionDelete) && r.before.at("deletion_policy").text() == "ABANDON"
}

// protection returns the attribute that makes the provider refuse a delete, or "". The provider reads it from the state, so
// lifting the protection in the same plan has no effect.
func (r *resource) protection() string {
	switch {
	case r.before.at("deletion_policy").text() == "PREVENT":
		return "deletion_policy"
	case r.before.at("deletion_protection").isTrue():
		return "deletion_protection"
	}
	return ""
}

func (r *resource) destroyed() bool {
	return r.does(tfjson.ActionDelete) && !r.abandoned() && r.protection() == ""
}

// kept means that the object exists, and the plan at most updates it.
func (r *resource) kept() bool {
	return r.before.exists() && (r.does(tfjson.ActionNoop) || r.does(tfjson.ActionUpdate))
}

// outcome is the object that the cloud holds after the apply.
func (r *resource) outcome() value {
	if r.after.exists() || r.destroyed() {
		return r.after
	}
	return r.before
}

// changed returns those of the attributes that the plan changes.
func (r *resource) changed(attributes ...string) []string {
	return slices.DeleteFunc(slices.Clone(attributes), func(path string) bool { return !differs(r.before.at(path), r.after.at(path)) })
}

// grewOutside reports whether the refresh found a size above the state's.
func (r *resource) grewOutside(size string) bool {
	return r.recorded.at(size).count().below(r.before.at(size).count())
}

// inventory is the resources that matter, by type.
type inventory map[string][]*resource

func (inv inventory) of(types ...string) []*resource {
	var all []*resource
	for _, name := range types {
		all = append(all, inv[name]...)
	}
	return all
}

// matters reports whether check looks at resources of the named type. Every mode but "data" counts, so that a plan with missing
// modes is not reported as safe.
func matters(mode tfjson.ResourceMode, name string) bool {
	return mode != tfjson.DataResourceMode && (name == eksCluster || slices.Contains(serviceTypes, name) || slices.Contains(groupTypes, name) || slices.Contains(scalerTypes, name))
}

func (p *Plan) inventory() (inventory, error) {
	inv, current, config := inventory{}, map[string]*resource{}, p.configuration()
	for _, c := range p.Changes {
		if !matters(c.Mode, c.Type) {
			continue
		}
		r := &resource{ResourceChange: c.ResourceChange, config: config}
		if json.Unmarshal(c.Change, &r.Change) != nil || r.Change == nil || !understood(r.Change.Actions) {
			return nil, fmt.Errorf("the change of %q is not in a form that this drover reads", c.Address)
		}
		r.before, r.after = value{data: r.Change.Before}, value{r.Change.After, r.Change.AfterUnknown}
		inv[r.Type] = append(inv[r.Type], r)
		if r.DeposedKey == "" {
			current[r.Address] = r
		}
	}
	for _, c := range p.Drift {
		var drift struct{ Before any }
		if r := current[c.Address]; r != nil && c.DeposedKey == "" && slices.Contains(slices.Concat(groupTypes, serviceTypes), r.Type) && json.Unmarshal(c.Change, &drift) == nil {
			r.recorded.data = drift.Before
		}
	}
	inv.addUnplanned(p.PriorState.Values.Root, current)
	return inv, nil
}

func understood(actions tfjson.Actions) bool {
	known := tfjson.Actions{tfjson.ActionNoop, tfjson.ActionCreate, tfjson.ActionUpdate, tfjson.ActionDelete, tfjson.ActionForget}
	return len(actions) > 0 && !slices.ContainsFunc(actions, func(a tfjson.Action) bool { return !slices.Contains(known, a) })
}

// addUnplanned adds the resources that are in the state but not in the plan, as after -target. An autoscaler still controls its
// group's size when the plan leaves it out.
func (inv inventory) addUnplanned(module stateModule, planned map[string]*resource) {
	for _, s := range module.Resources {
		var object value
		if !matters(s.Mode, s.Type) || s.DeposedKey != "" || planned[s.Address] != nil || json.Unmarshal(s.Values, &object.data) != nil {
			continue
		}
		change := tfjson.ResourceChange{Address: s.Address, Type: s.Type, Change: &tfjson.Change{Actions: tfjson.Actions{tfjson.ActionNoop}}}
		inv[s.Type] = append(inv[s.Type], &resource{ResourceChange: change, before: object, after: object, unplanned: true})
	}
	for _, child := range module.Children {
		inv.addUnplanned(child, planned)
	}
}

// identity is how a cloud tells objects apart. A part that the plan does not give is empty.
type identity struct{ account, location, name string }

func (id identity) matches(other identity) bool {
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	return id.name != "" && id.name == other.name && agree(id.account, other.account) && agree(id.location, other.location)
}

// links indexes items by the identity of the object that they refer to.
type links[T any] map[string][]link[T]

type link[T any] struct {
	to   identity
	from T
}

// add records that from refers to the object to. It skips an identity without a name: that matches nothing,
// and a plan may have thousands of them.
func (l links[T]) add(to identity, from T) {
	if to.name != "" {
		l[to.name] = append(l[to.name], link[T]{to, from})
	}
}

func (l links[T]) to(id identity) []T {
	var found []T
	for _, candidate := range l[id.name] {
		if candidate.to.matches(id) {
			found = append(found, candidate.from)
		}
	}
	return found
}
