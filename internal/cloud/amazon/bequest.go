package amazon

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Heir describes a unit that inherits the attachments of other units: hooks, schedules, policies and the like.
type Heir struct {
	Want *layout.Unit
	// Have is nil until the unit exists.
	Have         *cloud.Unit
	Predecessors []*cloud.Unit
	// OfSibling means that the unit replaces nothing: it is a new zone's unit or a twin.
	// Predecessors then holds a sibling to copy from, which stays.
	OfSibling bool
	// Managed means that the unit is an EKS node group. EKS adds its own hooks, so those are not copied.
	// Target tracking policies are copied here, because the EKS adapter does not copy them itself.
	Managed bool
	// ManagedWarmPool means that the predecessors' warm pool is a setting of their node group, and is not copied here.
	ManagedWarmPool bool
	// NoWarmPool, if set, says why the unit cannot have a warm pool.
	NoWarmPool string
	// IsDeclared, if set, reports whether the fleet file declares an attachment, or did earlier. Such an attachment is not copied.
	// The path is one of the kinds below, followed by a name if the kind has names.
	IsDeclared func(path ...string) bool
}

// The kinds of attachment.
const (
	Hooks            = "hooks"
	ScheduledActions = "scheduledActions"
	Policies         = "policies"
	WarmPool         = "warmPool"
)

func (h Heir) declares(path ...string) bool { return h.IsDeclared != nil && h.IsDeclared(path...) }

// Bequest holds the predecessors' attachments that an Heir does not have yet.
type Bequest struct {
	Hooks []types.LifecycleHook
	// LeftBehind describes, for people, the attachments that cannot be copied.
	LeftBehind []string

	schedules []types.ScheduledUpdateGroupAction
	// topics holds the notification types for each SNS topic.
	topics   map[string][]string
	metrics  []string
	warmPool *types.WarmPoolConfiguration
	policies []inheritedPolicies
	// parked means that the heir already has inherited policies, which are still disabled.
	parked bool
}

// inheritedPolicies are the policies to copy from one predecessor.
type inheritedPolicies struct {
	from     string
	policies []types.ScalingPolicy
	attached attached
}

// eksHooks are the lifecycle hooks that EKS puts on every Auto Scaling group that it manages.
var eksHooks = []string{"Launch-LC-Hook", "Terminate-LC-Hook"}

// Bequest works out what the heir has yet to inherit. It uses earlier reads and makes no request.
// When a handover is undone, the older unit inherits nothing from its own successors.
func (a *Attachments) Bequest(heir Heir) Bequest {
	live := a.GroupOf(heir.Have)
	b := Bequest{topics: map[string][]string{}, parked: live.TagValues()[parkedTag] != ""}
	if heir.Have != nil && !heir.OfSibling {
		heir.Predecessors = slicesx.Filter(heir.Predecessors, func(u *cloud.Unit) bool { return u.Mark.Generation <= heir.Have.Mark.Generation })
	}
	// drover sets a twin's size itself, so a twin inherits no policies, schedules or warm pool.
	own, isTwin := a.of(live), layout.IsTwinSlot(heir.Want.Slot)
	for _, g := range a.GroupOf.staying(heir.Predecessors) {
		theirs := a.of(g)
		for _, permission := range theirs.denied {
			b.leave("any hooks, schedules, notifications or policies of %s that drover cannot read without the permission %s", g.Name(), permission)
		}
		for _, source := range g.TrafficSources {
			if aws.ToString(source.Type) == "vpc-lattice" {
				b.leave("the VPC Lattice target group %s", aws.ToString(source.Identifier))
			}
		}
		b.addHooks(heir, own.hooks, theirs.hooks)
		b.addReports(live, g, own, theirs)
		if !isTwin {
			b.addPolicies(heir, g.Name(), own, theirs)
		}
	}
	if isTwin {
		return b
	}
	s := a.shareOf(heir)
	b.addSchedules(s, own.schedules, slicesx.Map(s.from, func(g *Group) []types.ScheduledUpdateGroupAction {
		return slicesx.Filter(a.of(g).schedules, func(s types.ScheduledUpdateGroupAction) bool {
			return !heir.declares(ScheduledActions, aws.ToString(s.ScheduledActionName))
		})
	}))
	if !heir.ManagedWarmPool && !heir.declares(WarmPool) && ptr.Deref(live).WarmPoolConfiguration == nil {
		b.addWarmPool(s, heir.NoWarmPool)
	}
	return b
}

func (b *Bequest) leave(format string, args ...any) {
	if what := fmt.Sprintf(format, args...); !slices.Contains(b.LeftBehind, what) {
		b.LeftBehind = append(b.LeftBehind, what)
	}
}

func (b *Bequest) addHooks(heir Heir, own, theirs []types.LifecycleHook) {
	for _, hook := range theirs {
		name := aws.ToString(hook.LifecycleHookName)
		isNamesake := func(other types.LifecycleHook) bool { return aws.ToString(other.LifecycleHookName) == name }
		if !slices.ContainsFunc(slices.Concat(own, b.Hooks), isNamesake) && !heir.declares(Hooks, name) && (!heir.Managed || !slices.Contains(eksHooks, name)) {
			b.Hooks = append(b.Hooks, hook)
		}
	}
}

// addReports adds the notifications and the group metrics that the heir lacks.
func (b *Bequest) addReports(live, old *Group, own, theirs attached) {
	for _, n := range theirs.notifications {
		topic := aws.ToString(n.TopicARN)
		if !slices.ContainsFunc(own.notifications, func(other types.NotificationConfiguration) bool { return aws.ToString(other.TopicARN) == topic }) {
			b.topics[topic] = slicesx.SortedSet(append(b.topics[topic], aws.ToString(n.NotificationType)))
		}
	}
	for _, m := range old.EnabledMetrics {
		name := aws.ToString(m.Metric)
		if !slices.ContainsFunc(ptr.Deref(live).EnabledMetrics, func(other types.EnabledMetric) bool { return aws.ToString(other.Metric) == name }) {
			b.metrics = slicesx.SortedSet(append(b.metrics, name))
		}
	}
}

// addPolicies adds one predecessor's policies. It skips a policy that an earlier predecessor has too: per-zone
// units each have their own copy, and a successor that got them all would scale several times for one event.
func (b *Bequest) addPolicies(heir Heir, from string, own, theirs attached) {
	next := inheritedPolicies{from: from, attached: theirs}
	for _, policy := range theirs.policies {
		name := aws.ToString(policy.PolicyName)
		isEarlier := func(earlier inheritedPolicies) bool {
			return slices.ContainsFunc(earlier.attached.policies, func(other types.ScalingPolicy) bool {
				return aws.ToString(other.PolicyName) == name || actAlike(other, policy)
			})
		}
		isCopy := func(other types.ScalingPolicy) bool {
			return aws.ToString(other.PolicyName) == name && len(alarmNames(other)) >= len(alarmNames(policy))
		}
		switch {
		case heir.declares(Policies, name):
		case tracksTarget(policy) && !heir.Managed && (!heir.OfSibling || isFilesOwn(policy, from, heir)):
		case slices.ContainsFunc(b.policies, isEarlier), slices.ContainsFunc(own.policies, isCopy):
		case aws.ToString(policy.AdjustmentType) == "ExactCapacity" && !keepsLayout(heir):
			b.leave("scaling policy %s, whose exact sizes are for the old layout", name)
		case slices.ContainsFunc(alarmNames(policy), func(alarm string) bool { return theirs.alarms[alarm].AlarmName == nil }):
			b.leave("scaling policy %s, whose alarms cannot all be read", name)
		default:
			next.policies = append(next.policies, policy)
		}
	}
	b.policies = append(b.policies, next)
}

// isFilesOwn reports whether the file's autoscaler key manages the policy, or is about to.
func isFilesOwn(policy types.ScalingPolicy, group string, heir Heir) bool {
	metric := ptr.Deref(ptr.Deref(policy.TargetTrackingConfiguration).PredefinedMetricSpecification).PredefinedMetricType
	return aws.ToString(policy.PolicyName) == group+"-cpu" || metric == types.MetricTypeASGAverageCPUUtilization && heir.Want.Group.CPUTarget() > 0
}

// actAlike reports whether two policies make the same adjustment or track the same predefined metric, whatever their names.
func actAlike(a, b types.ScalingPolicy) bool {
	action := func(p types.ScalingPolicy) types.ScalingPolicy {
		tracked := ptr.Deref(ptr.Deref(p.TargetTrackingConfiguration).PredefinedMetricSpecification).PredefinedMetricType
		return types.ScalingPolicy{
			PolicyType: aws.String(aws.ToString(p.PolicyType) + string(tracked)), AdjustmentType: p.AdjustmentType,
			ScalingAdjustment: p.ScalingAdjustment, StepAdjustments: p.StepAdjustments,
		}
	}
	return reflect.DeepEqual(action(a), action(b))
}
