package asg

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// declared compares, as one document, what the file declares besides a group's plain settings. The document holds the hooks, scheduled
// actions and policies by name, the warm pool, and the fields of aws.groupRaw. Each has the form of the AWS request that writes it.
var declared = doc.Settings{Name: "has", IsWhole: func(path []string) bool { return len(path) == 2 || path[0] == WarmPool }}

// The top-level keys of the declared document.
const (
	Hooks     = amazon.Hooks
	Schedules = amazon.ScheduledActions
	Policies  = amazon.Policies
	WarmPool  = amazon.WarmPool
	GroupRaw  = "groupRaw"
)

// The parts of the edits that write the declared document.
// Policies have their own edit, because a policy may shrink a unit that has no load yet.
// So has a warm pool that is added to an existing group, because it must not fill before the group has its new template.
const (
	partDeclared = "declared"
	partPolicies = "policies"
	partWarmPool = "warm pool"
)

// awsDefaults are the values that AWS fills in for unset fields. For a field of the group itself, sending this value unsets it.
var awsDefaults = doc.Defaults{
	"HeartbeatTimeout": "3600", "DefaultResult": "ABANDON", "PoolState": "Stopped", "MaxGroupPreparedCapacity": "-1", "ReuseOnScaleIn": "false",
	"Enabled": "true", "DisableScaleIn": "false", "ReturnData": "true", "Mode": "ForecastOnly", "MaxCapacityBreachBehavior": "HonorMaxCapacity",
	"DefaultCooldown": "300", "DefaultInstanceWarmup": "-1", "MaxInstanceLifetime": "0", "NewInstancesProtectedFromScaleIn": "false", "DeletionProtection": "none",
}

func documentOf[T any](value T) *doc.Node {
	n, _ := doc.From(&value) // the SDK's types always encode
	return n
}

func requestOf[T any](n *doc.Node) *T {
	in, _ := doc.Decode[T](n) // the document was made from this type, or conforms to it
	return in
}

// wantedDeclared returns the document that the file asks for. A wanted policy takes the name of an existing one for the same metric.
func wantedDeclared(u *layout.Unit, unit string, existing []types.ScalingPolicy) *doc.Node {
	return doc.Obj(doc.Fields{
		Hooks: wantedHooks(u.Group), Schedules: wantedActions(u), Policies: wantedPolicies(u.Group, unit, existing),
		WarmPool: wantedWarmPool(u), GroupRaw: groupPatch(u.Group, nil),
	})
}

func (r *record) declared() *doc.Node {
	live := doc.Obj(doc.Fields{WarmPool: liveWarmPool(r.group), GroupRaw: liveGroupRaw(r.group)})
	for _, hook := range r.hooks {
		live.Set(liveHook(hook), Hooks, aws.ToString(hook.LifecycleHookName))
	}
	for _, action := range r.actions {
		live.Set(liveAction(action), Schedules, aws.ToString(action.ScheduledActionName))
	}
	for _, policy := range slices.Concat(r.policies, r.predictive) {
		live.Set(livePolicy(pausesOf(r.group).undo(policy)), Policies, aws.ToString(policy.PolicyName))
	}
	return awsDefaults.Live(live)
}

// declaredPlan is the plan for a unit's declared document.
type declaredPlan struct {
	doc.Layer
	wanted *doc.Node
	// owners are the originals of the unit and of the units that it inherits from. They show what the file has declared before.
	owners []*doc.Originals
	// addsWarmPool means that the group exists, and is to get a warm pool.
	addsWarmPool bool
}

func planDeclared(p *unitPlan, r *record) declaredPlan {
	plan := declaredPlan{owners: []*doc.Originals{p.ledger.Originals}}
	plan.wanted = wantedDeclared(p.Want, p.unit.Name, slices.Concat(r.policies, recordOf(p.Origin).policies))
	if plan.wanted.Clone().Prune() && plan.wanted.Get(WarmPool) == nil && len(declared.Noted(p.ledger.Originals)) == 0 {
		return plan // most groups declare nothing, so skip encoding the live document
	}
	live := r.declared()
	plan.addsWarmPool = r.group != nil && live.Get(WarmPool) == nil && plan.wanted.Get(WarmPool) != nil
	if r.group == nil {
		live.Set(awsDefaults.Live(liveGroupRaw(p.base.group)), GroupRaw) // a successor is created with its origin's fields
	}
	plan.Layer = declared.Lay(p.ledger.Originals, live, awsDefaults.Drop(plan.wanted))
	return plan
}

// covers reports whether the file declares the item at a path, or did earlier. A new unit does not copy such an item from other units.
func (d declaredPlan) covers(path ...string) bool {
	return d.wanted.Get(path...) != nil || slices.ContainsFunc(d.owners, func(o *doc.Originals) bool { return declared.IsNoted(o, path...) })
}

// wrappers shortens the paths in a plan, by removing the steps that tell a reader nothing.
var wrappers = strings.NewReplacer("TargetTrackingConfiguration.", "", "PredefinedMetricSpecification.", "", "CustomizedMetricSpecification.", "")

func (d declaredPlan) changes(keys ...string) (changes cloud.Changes) {
	for _, diff := range d.Differences {
		key, _, _ := strings.Cut(diff.Path, ".")
		switch {
		case !slices.Contains(keys, key):
		case strings.HasSuffix(diff.Path, ".NotificationMetadata"):
			changes = append(changes, cloud.Hidden(diff.Path, diff.From, diff.To))
		default:
			changes.Add(wrappers.Replace(diff.Path), diff.From, diff.To)
		}
	}
	return changes
}

// edit returns the edit for everything but policies. For a new group it leaves out hooks and groupRaw, which the create call carries.
func (d declaredPlan) edit(group cloud.Resource, exists bool) []cloud.Edit {
	keys := []string{Schedules}
	if exists {
		keys = append(keys, Hooks, GroupRaw)
	}
	if !d.addsWarmPool {
		keys = append(keys, WarmPool)
	}
	changes := d.changes(keys...)
	if len(changes) == 0 {
		return nil
	}
	return []cloud.Edit{{Action: cloud.Update, Resource: group, Part: partDeclared, Changes: changes.Gradually()}}
}

func (d declaredPlan) warmPoolEdit(group cloud.Resource) []cloud.Edit {
	if changes := d.changes(WarmPool); d.addsWarmPool && len(changes) > 0 {
		return []cloud.Edit{{Action: cloud.Update, Resource: group, Part: partWarmPool, Changes: changes.Gradually()}}
	}
	return nil
}

func (d declaredPlan) policyEdit(group cloud.Resource) []cloud.Edit {
	if changes := d.changes(Policies); len(changes) > 0 {
		return []cloud.Edit{{Action: cloud.Update, Resource: group, Part: partPolicies, StartsScaler: true, Changes: changes.Gradually()}}
	}
	return nil
}

// addTo adds the hooks and the fields of groupRaw to the create call, so that they apply to the group's first machines.
func (d declaredPlan) addTo(in *autoscaling.CreateAutoScalingGroupInput) {
	for _, name := range d.Whole.Get(Hooks).Names() {
		if hook := d.Whole.Get(Hooks, name); hook.Kind == doc.Object {
			spec := requestOf[types.LifecycleHookSpecification](completeHook(hook))
			spec.LifecycleHookName = &name
			in.LifecycleHookSpecificationList = append(in.LifecycleHookSpecificationList, *spec)
		}
	}
	if raw := d.Patch.Get(GroupRaw); raw != nil {
		*in = *requestOf[autoscaling.CreateAutoScalingGroupInput](doc.Patch(documentOf(in), raw))
	}
}

// writeDeclared writes one part of the declared document. Each of its calls is safe to repeat.
func (p *Provider) writeDeclared(ctx context.Context, plan *unitPlan, part string) error {
	ctx = cloud.FreshUntil(ctx, time.Time{}) // there may be many calls, and none of them removes a machine
	group, patch := plan.unit.Name, plan.declared.Patch
	switch part {
	case partPolicies:
		return eachItem(ctx, group, patch.Get(Policies), p.putDeclaredPolicy, p.deletePolicy)
	case partWarmPool:
		return p.writeWarmPool(ctx, group, patch.Get(WarmPool))
	}
	if err := eachItem(ctx, group, patch.Get(Hooks), p.putHook, p.deleteHook); err != nil {
		return err
	}
	if err := eachItem(ctx, group, patch.Get(Schedules), p.putAction, p.deleteAction); err != nil {
		return err
	}
	if !plan.declared.addsWarmPool {
		if err := p.writeWarmPool(ctx, group, patch.Get(WarmPool)); err != nil {
			return err
		}
	}
	return p.writeGroupRaw(ctx, group, patch.Get(GroupRaw))
}

// eachItem deletes the null items, and then puts the others.
// Deletions come first because AWS refuses two policies for one metric, and two actions for one time.
func eachItem(ctx context.Context, group string, items *doc.Node,
	put func(ctx context.Context, group, name string, item *doc.Node) error, remove func(ctx context.Context, group, name string) error,
) error {
	for _, name := range items.Names() {
		if items.Get(name).Kind != doc.Null {
			continue
		}
		if err := remove(ctx, group, name); err != nil && cloud.KindOf(err) != cloud.NotFound {
			return err
		}
	}
	for _, name := range items.Names() {
		if item := items.Get(name); item.Kind != doc.Null {
			if err := put(ctx, group, name, item); err != nil {
				return err
			}
		}
	}
	return nil
}

// declares reports whether the file declares anything under a key for the unit's group, or did earlier.
func (p *Provider) declares(u *cloud.Unit, key string) bool {
	g := ptr.Deref(p.specs[p.owner.GroupOf(u)])
	noted := declared.Noted(amazon.LedgerOf(p.owner.GroupOf(u), tagsOf(u)).Originals)
	return key == Hooks && len(g.AWS.Hooks) > 0 || key == Schedules && len(g.Schedules) > 0 || key == Policies && g.Autoscaler != nil ||
		slices.ContainsFunc(noted, func(path []string) bool { return path[0] == key })
}

// readDeclared reads the hooks and scheduled actions of the units for which the file declares some, or did earlier.
// With all, it reads those of every unit.
func (p *Provider) readDeclared(ctx context.Context, units []*cloud.Unit, all bool) error {
	if scheduled := slicesx.Filter(units, func(u *cloud.Unit) bool { return all || p.declares(u, Schedules) }); len(scheduled) > 0 {
		only := ""
		if len(scheduled) == 1 {
			only = scheduled[0].Name
		}
		actions, err := p.api.ScheduledActions(ctx, only)
		if err != nil && cloud.KindOf(err) != cloud.NotFound {
			return err
		}
		byGroup := slicesx.GroupBy(actions, func(a types.ScheduledUpdateGroupAction) string { return aws.ToString(a.AutoScalingGroupName) })
		for _, u := range scheduled {
			recordOf(u).actions = byGroup[u.Name]
		}
	}
	return amazon.Each(ctx, slicesx.Filter(units, func(u *cloud.Unit) bool { return all || p.declares(u, Hooks) }), func(ctx context.Context, u *cloud.Unit) (err error) {
		if recordOf(u).hooks, err = p.api.Hooks(ctx, u.Name); cloud.KindOf(err) == cloud.NotFound {
			return nil
		}
		return err
	})
}
