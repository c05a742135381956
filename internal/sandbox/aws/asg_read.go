package aws

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

type groupView struct {
	groupSettings
	launchConfig
	AutoScalingGroupName, AutoScalingGroupARN, Status     string
	MinSize, MaxSize, DesiredCapacity                     int
	CreatedTime                                           time.Time
	VPCZoneIdentifier                                     *string
	AvailabilityZones, LoadBalancerNames, TargetGroupARNs []string
	TrafficSources                                        []trafficSource
	SuspendedProcesses                                    []suspendedProcess
	EnabledMetrics                                        []enabledMetric
	Tags                                                  []groupTag
	Instances                                             []memberView
	Operator                                              *operator
	WarmPoolConfiguration                                 *warmPoolSettings
	WarmPoolSize                                          *int
}

type trafficSource struct{ Identifier, Type string }

type suspendedProcess struct{ ProcessName, SuspensionReason string }

func (r *region) viewGroup(g *group, withInstances bool) groupView {
	v := groupView{
		groupSettings: g.Settings, launchConfig: g.Launch,
		AutoScalingGroupName: g.Name, AutoScalingGroupARN: g.ARN, CreatedTime: g.Created,
		MinSize: g.Min, MaxSize: g.Max, DesiredCapacity: g.Desired, Operator: g.Operator, Tags: g.viewTags(),
		// Guess: AWS does not return these lists in the order in which they were sent.
		VPCZoneIdentifier: new(strings.Join(reordered(g.Subnets), ",")), AvailabilityZones: reordered(g.Zones),
		LoadBalancerNames: reordered(g.LoadBalancers), TargetGroupARNs: reordered(g.TargetGroups),
	}
	if pool := g.WarmPool; pool != nil {
		v.WarmPoolConfiguration, v.WarmPoolSize = &pool.warmPoolSettings, new(len(pool.Warmed))
	}
	if g.deleting() {
		v.Status = "Delete in progress"
	}
	for _, name := range g.LoadBalancers {
		v.TrafficSources = append(v.TrafficSources, trafficSource{name, "elb"})
	}
	for _, arn := range g.TargetGroups {
		v.TrafficSources = append(v.TrafficSources, trafficSource{arn, "elbv2"})
	}
	for _, process := range g.Suspended {
		v.SuspendedProcesses = append(v.SuspendedProcesses, suspendedProcess{process, "User suspended"})
	}
	for _, metric := range g.Metrics {
		v.EnabledMetrics = append(v.EnabledMetrics, enabledMetric{metric, metricsGranularity})
	}
	if withInstances {
		v.Instances = convert(g.Members, r.viewMember)
		slices.SortFunc(v.Instances, func(a, b memberView) int { return strings.Compare(a.InstanceID, b.InstanceID) })
	}
	return v
}

type memberView struct {
	InstanceID, InstanceType, ImageID, AvailabilityZone, AutoScalingGroupName string
	LifecycleState, HealthStatus, WeightedCapacity                            string
	ProtectedFromScaleIn                                                      bool
	LaunchTemplate                                                            templateRef
}

func (r *region) viewMember(i *instance) memberView {
	v := memberView{
		InstanceID: i.ID, InstanceType: i.Type, ImageID: i.Image, AvailabilityZone: i.Zone,
		LifecycleState: i.lifecycleState(r.now), HealthStatus: "Healthy",
		ProtectedFromScaleIn: i.Protected, LaunchTemplate: i.Template,
	}
	if i.Weight > 0 {
		v.WeightedCapacity = strconv.Itoa(i.Weight)
	}
	return v
}

func (i *instance) lifecycleState(now time.Time) string {
	switch {
	case !i.DetachedAt.IsZero():
		return "Detaching"
	case !i.alive() && i.held(now):
		return "Terminating:Wait"
	case !i.alive():
		return "Terminating"
	case i.held(now):
		return "Pending:Wait"
	case i.arrived(now):
		return "InService"
	}
	return "Pending"
}

type autoScalingFilter struct {
	Name   string
	Values []string
}

type describeGroupsInput struct {
	autoScalingPage
	AutoScalingGroupNames []string
	Filters               []autoScalingFilter
	IncludeInstances      *bool
}

type groupsOutput struct {
	AutoScalingGroups []groupView
	NextToken         string
}

func (r *region) describeGroups(in describeGroupsInput) (*groupsOutput, error) {
	if limit := min(max(valueOr(in.MaxRecords, 0), 50), 100); len(in.AutoScalingGroupNames) > limit {
		return nil, validationError("The number of group names that may be passed in is limited to %d", limit)
	}
	// Guess: an unknown name is left out without an error.
	groups := where(sortedValues(r.Groups), func(g *group) bool { return selected(in.AutoScalingGroupNames, g.Name) })
	for _, filter := range in.Filters {
		if _, known := tags(nil).filterValues(filter.Name); !known {
			return nil, validationError("Filter type %s is not correct. Allowed Filter types are: tag-key, tag-value, tag:<key>", filter.Name)
		}
		// Guess: the limit.
		if len(filter.Values) > 5 {
			return nil, validationError("The number of values in a filter is limited to 5")
		}
		groups = where(groups, func(g *group) bool {
			values, _ := g.Tags.filterValues(filter.Name)
			return slices.ContainsFunc(values, func(value string) bool { return selected(filter.Values, value) })
		})
	}
	groups, next, err := paginate(r, groups, func(g *group) string { return g.Name }, in.page(), pageSizes{1, 50, 100})
	views := convert(groups, func(g *group) groupView { return r.viewGroup(g, valueOr(in.IncludeInstances, true)) })
	return &groupsOutput{views, next}, err
}

type describeMembersInput struct {
	autoScalingPage
	InstanceIDs []string
}

type membersOutput struct {
	AutoScalingInstances []memberView
	NextToken            string
}

func (r *region) describeMembers(in describeMembersInput) (*membersOutput, error) {
	if len(in.InstanceIDs) > 50 {
		return nil, validationError("The number of instance ids that may be passed in is limited to 50")
	}
	var members []*instance
	for _, g := range r.Groups {
		members = append(members, where(g.Members, func(i *instance) bool { return selected(in.InstanceIDs, i.ID) })...)
	}
	members, next, err := paginate(r, members, func(i *instance) string { return i.ID }, in.page(), pageSizes{1, 50, 50})
	views := convert(members, func(i *instance) memberView {
		v := r.viewMember(i)
		v.AutoScalingGroupName, v.HealthStatus = i.Group, "HEALTHY" // This call alone answers in capitals.
		return v
	})
	return &membersOutput{views, next}, err
}
