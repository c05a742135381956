package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
)

// Differ is the pure part of a cloud.Provider. It is called for several groups at once.
type Differ interface {
	Capabilities() cloud.Capabilities
	Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error)
}

// Options shape a plan.
type Options struct {
	// Groups, if not empty, are the only groups to plan.
	Groups []string
	// Prune deletes groups that have left the file.
	Prune bool
	// NoRoll leaves outdated machines, and defers the changes that would replace any.
	NoRoll bool
	// NoDrain accepts that nodes are replaced without being drained.
	NoDrain bool
	// EvictAll has drains evict pods that nothing would start again, or that ask to stay.
	EvictAll bool
	// IgnoreBalancers accepts that old machines go whatever load balancers make of the new.
	IgnoreBalancers bool
	// AllowLeftBehind accepts that a successor lacks something that hung on its predecessors.
	AllowLeftBehind bool
	// AllowProtected accepts that machines which are protected from scale-in go with their unit.
	AllowProtected bool
	// Destroy deletes every unit of the fleet.
	Destroy bool
	// OnRequest means that the user has explicitly asked to replace machines, which overrides rollout.paused.
	OnRequest bool
}

// Planner plans one fleet.
type Planner struct {
	Fleet  *fleet.Fleet
	Differ Differ
	// HasCluster means that drover can drain the fleet's nodes.
	HasCluster bool
	// ClusterErr says why drover cannot reach the cluster, although the file names a context.
	ClusterErr error
	// Nodes are the cluster's nodes. They are read only to estimate the size of a zone that does not answer.
	Nodes []nodes.Node
	// total is the size that `drover scale` asks for. It is set only while scaleInMove plans a group.
	total *int
	Options
}

// Selects reports whether a group is to be planned.
func (o Options) Selects(group string) bool {
	return len(o.Groups) == 0 || slices.Contains(o.Groups, group)
}

// LeavesMachines reports whether --no-roll or rollout.paused forbids replacing a group's machines. g is
// nil for a group that has left the file.
func (o Options) LeavesMachines(g *fleet.Group) bool {
	return o.NoRoll || g != nil && g.Rollout.Paused && !o.OnRequest
}

// leftBy names the flag or key that makes LeavesMachines true.
func (o Options) leftBy() string {
	if o.NoRoll {
		return "--no-roll"
	}
	return "rollout.paused"
}

// Purpose returns what a read must fetch for Plan.
func (o Options) Purpose() cloud.Purpose {
	if o.Destroy {
		return cloud.ForInventory
	}
	return cloud.ForPlan
}

// Plan compares the fleet with a snapshot. If any group cannot be planned, it
// returns the reasons for all such groups and no plan.
func (p *Planner) Plan(snapshot *cloud.Snapshot) (*Plan, error) {
	out := &Plan{Fleet: p.Fleet}
	var failures []error
	// An unread unit may use any of its group's dependencies, so only wholly read groups are swept. A group that has left
	// the file may have units in any zone, so every unread zone counts against it.
	whollyRead := map[string]bool{}
	groups := match(p.Fleet, snapshot.Units, snapshot.Unread, p.total == nil)
	p.warnOfUnusedZones(out, groups, snapshot.Unread)
	var selected []*MatchedGroup
	for _, matched := range groups {
		whollyRead[matched.Name] = len(matched.Unread) == 0
		if matched.Spec == nil {
			out.Left = append(out.Left, matched.Name)
		}
		switch {
		case !p.Selects(matched.Name):
		case matched.Spec == nil && !p.Prune && !p.Destroy:
			out.warnOfLeftGroup(matched)
		default:
			selected = append(selected, matched)
		}
	}
	planned, errsOf := p.groups(selected)
	for i, matched := range selected {
		group, errs := planned[i], errsOf[i]
		for _, message := range distinct(errs) {
			failures = append(failures, fmt.Errorf("group %s: %s", matched.Name, message))
		}
		p.checkSenders(group)
		p.order(out, group)
		for _, warning := range matched.Warnings {
			if !p.Destroy {
				out.Warnings = append(out.Warnings, "group "+matched.Name+": "+warning)
			}
		}
		if len(group.Units)+len(group.Unknown) > 0 || !p.Destroy {
			out.Groups = append(out.Groups, group)
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	if p.ClusterErr != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("the cluster is not contacted, so a machine counts as healthy once it runs: %v", p.ClusterErr))
	}
	out.nodeRoles = nodeRolesOf(snapshot)
	out.gatherWarnings()
	out.Sweep = slices.DeleteFunc(p.sweep(snapshot, out.Groups), func(s Step) bool { return len(snapshot.Unread) > 0 && !whollyRead[s.Group] })
	return out, nil
}

// groups plans each group by itself, on every core. The results are in the same order.
func (p *Planner) groups(matched []*MatchedGroup) ([]*Group, [][]error) {
	groups, errs := make([]*Group, len(matched)), make([][]error, len(matched))
	crash.OnEveryCore(len(matched), func(i int) { groups[i], errs[i] = p.group(matched[i]) })
	return groups, errs
}

func (p *Planner) group(matched *MatchedGroup) (*Group, []error) {
	group := &Group{Name: matched.Name, Spec: matched.Spec}
	errs := matched.Unsafe
	if !p.Destroy {
		errs = slices.Concat(errs, matched.Unsupported)
	}
	if err := matched.checkWayOut(); err != nil && !p.Destroy {
		errs = append(slices.Clone(errs), err)
	}
	if len(errs) > 0 {
		return group, errs
	}
	collect := func(units []*Unit, err error) {
		if group.Units = append(group.Units, units...); err != nil {
			errs = append(errs, err)
		}
	}
	group.Unknown = matched.setUnknownAside()
	p.warnOfZones(matched, group)
	var moving *move
	if len(matched.Matches) > 0 {
		moving = p.planMove(matched)
	}
	var wanted []Match
	for _, m := range matched.Matches {
		if m.Want != nil && !p.Destroy {
			wanted = append(wanted, m)
		}
	}
	// Plan twins apart from the other units, because a twin takes over only from a twin.
	for _, twins := range []bool{false, true} {
		wanted := ofKind(wanted, twins)
		if former := ofKind(matched.formerLayout(), twins); len(former) > 0 && !p.Destroy {
			collect(p.slots(matched, wanted, former))
			continue
		}
		for _, m := range wanted {
			collect(p.slots(matched, []Match{matched.withStandIns(m)}, nil))
		}
	}
	for _, m := range matched.Matches {
		if m.Have != nil && (p.Destroy || m.Want == nil && !m.Superseded) {
			m.Want, m.Superseded = nil, false
			unit, err := p.unit(m, nil)
			collect([]*Unit{unit}, err)
		}
	}
	if len(errs) > 0 {
		return group, errs
	}
	if group.countTwins(); moving != nil {
		moving.complete(group)
	}
	if !p.Destroy {
		group.countDoublesAsMoved(matched)
	}
	return group, errs
}

// gatherWarnings copies the groups' and units' warnings to the plan. It lists each text once, with the groups that it applies to.
func (p *Plan) gatherWarnings() {
	const mostNames = 8
	var order []string
	groups, refused := map[string][]string{}, map[string]bool{}
	for _, g := range p.Groups {
		warnings := slices.Clone(g.warnings)
		for _, u := range g.Units {
			for _, refusal := range u.refusals {
				refused[refusal] = true
			}
			warnings = append(warnings, u.Warnings...)
		}
		for _, warning := range warnings {
			if groups[warning] == nil {
				order = append(order, warning)
			}
			groups[warning] = append(groups[warning], g.Name)
		}
	}
	for _, warning := range order {
		names := slices.Compact(groups[warning])
		subject := "groups " + strings.Join(names[:min(len(names), mostNames)], ", ")
		if len(names) == 1 {
			subject = "group " + names[0]
		} else if len(names) > mostNames {
			subject += fmt.Sprintf(" and %d more", len(names)-mostNames)
		}
		if refused[warning] {
			p.Refuse(subject + ": " + warning)
		} else {
			p.Warnings = append(p.Warnings, subject+": "+warning)
		}
	}
}

// Refuse notes a reason not to apply the plan.
func (p *Plan) Refuse(reason string) {
	p.Warnings, p.Refusals = append(p.Warnings, reason), append(p.Refusals, reason)
}

func (p *Plan) warnOfLeftGroup(g *MatchedGroup) {
	var names []string
	machines := 0
	for _, m := range g.Matches {
		if !m.Have.Deleting {
			names, machines = append(names, m.Name()), machines+m.Have.Machines()
		}
	}
	if len(names) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("group %s is not in the file but still exists (%s; machines: %d); --prune deletes it",
			g.Name, strings.Join(names, ", "), machines))
	}
}

// sweep finds the dependencies that no unit or machine uses once the plan is done.
func (p *Planner) sweep(snapshot *cloud.Snapshot, groups []*Group) []Step {
	used, planned := map[cloud.Resource]bool{}, map[*cloud.Unit]bool{}
	keep := func(resources []cloud.Resource) {
		for _, r := range resources {
			used[r] = true
		}
	}
	for _, g := range groups {
		for _, u := range g.Units {
			planned[u.Have] = true
			keep(u.uses)
			for _, step := range u.Steps {
				used[step.Resource] = true // a resource that a step acts on is not swept
			}
		}
	}
	for _, u := range snapshot.Units {
		if !planned[u] {
			keep(u.Uses)
			keep(u.MachinesUse)
		}
	}
	var steps []Step
	for _, dependency := range snapshot.Dependencies {
		if !used[dependency.Resource] && p.Selects(dependency.Group) {
			steps = append(steps, Step{Edit: cloud.Edit{Action: cloud.Delete, Resource: dependency.Resource}, Group: dependency.Group, Reason: Reason{CauseUnused, "nothing uses it"}})
		}
	}
	slices.SortFunc(steps, func(a, b Step) int { return strings.Compare(a.Resource.String(), b.Resource.String()) })
	return steps
}

func distinct(errs []error) []string {
	var messages []string
	for _, err := range errs {
		if !slices.Contains(messages, err.Error()) {
			messages = append(messages, err.Error())
		}
	}
	return messages
}
