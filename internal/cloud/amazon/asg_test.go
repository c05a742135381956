package amazon_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	autoscalerTag = "k8s.io/cluster-autoscaler/"
	nodeTag       = autoscalerTag + "node-template/"
	targetGroup   = "'arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/t%d/1'"
	twoZones      = "zones: [us-east-1a, us-east-1b]"
)

func autoscalerTags(g *amazon.Group) fleet.Labels {
	tags := g.TagValues()
	maps.DeleteFunc(tags, func(key, _ string) bool { return !strings.HasPrefix(key, autoscalerTag) })
	return tags
}

func suspended(g *amazon.Group) (names []string) {
	for _, p := range g.SuspendedProcesses {
		names = append(names, *p.ProcessName)
	}
	return names
}

func spotCount(machines []sim.Machine) (n int) {
	for _, m := range machines {
		if m.Spot {
			n++
		}
	}
	return n
}

func TestClusterInAnyNumberOfZones(t *testing.T) {
	for _, dealt := range []string{"aaaaa", "ababa", "abcab", "abcda"} {
		t.Run(dealt, func(t *testing.T) {
			w := newWorld(t)
			var zones []string
			for _, letter := range dealt {
				zones = slicesx.SortedSet(append(zones, "us-east-1"+string(letter)))
			}
			p := w.apply(strings.Replace(bareAWS, "cluster: main", "cluster: main, requireOneNode: true", 1) + `
defaults: {zones: [` + amazon.Join(zones) + `], machineTypes: [m5.large], image: ami-1}
groups:
  - {name: control, role: control-plane, size: 5, spot: {onDemandBase: 2}}
  - {name: apps, sizePerZone: {min: 0, max: 3}, disk: {sizeGB: 32}, labels: {pool: apps}, taints: ["a=b:NoSchedule", "c:NoExecute"]}
  - {name: batch, sizePerZone: {min: 0, max: 3}}
  - {name: jump, role: bastion, size: {min: 0, max: 1}}
`)
			equal(w, "machines", p.MachineCounts().After, 6)
			equal(w, "groups", len(must(w.api.Groups(w.Context()))), 5+2*len(zones)+1)
			for i, letter := range dealt {
				name := fmt.Sprintf("shop-control-%d-us-east-1%c", i, letter)
				member := w.machines(name)[0]
				equal(w, name, fmt.Sprint(member.Zone, member.Spot), fmt.Sprint("us-east-1"+string(letter), i >= 2))
				equal(w, "tags of "+name, autoscalerTags(w.group(name)), nil)
			}
			for i, zone := range zones {
				g := w.group("shop-apps-" + zone)
				equal(w, "the first zone has the one node", *g.MinSize == 1, i == 0)
				equal(w, "subnet", *g.VPCZoneIdentifier, "subnet-"+zone[len(zone)-1:])
				equal(w, "mark", amazon.MarkIn(g.TagValues()), cloud.Mark{Fleet: "shop", Group: "apps", Slot: zone, Generation: 1})
				equal(w, "tags", autoscalerTags(g), fleet.Labels{
					autoscalerTag + "enabled": "true", autoscalerTag + "main": "owned",
					nodeTag + "label/pool": "apps", nodeTag + "label/drover/group": "apps",
					nodeTag + "taint/a": "b:NoSchedule", nodeTag + "taint/c": ":NoExecute",
					nodeTag + "resources/ephemeral-storage": "32Gi",
				})
			}
			jump := w.group("shop-jump")
			equal(w, "the bastion's zones", slicesx.SortedSet(jump.AvailabilityZones), zones)
			equal(w, "the bastion's tags", autoscalerTags(jump), nil)
			equal(w, "the bastion's processes", suspended(jump), nil)
		})
	}
}

func TestGroupSettingsComeAndGo(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, twoZones))
	grown := w.grow("shop-web", 6)
	equal(w, "suspended by default", suspended(w.group("shop-web")), []string{"AZRebalance"})

	name := new("shop-web")
	w.ok(w.api.Tag(w.Context(), w.group(*name), amazon.MapEdit{Put: fleet.Labels{"theirs": "kept"}}))
	must(w.asg.SuspendProcesses(w.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: []string{"ScheduledActions"}}))
	must(w.asg.AttachLoadBalancers(w.Context(), &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: []string{"theirs"}}))
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: name, DefaultCooldown: amazon.Int32(77)}))
	w.settled(web(onAWS, twoZones))
	describe := func() string {
		g := w.group(*name)
		return fmt.Sprintln(*g.HealthCheckType, *g.HealthCheckGracePeriod, ptr.Deref(g.CapacityRebalance), g.TerminationPolicies, *g.DefaultCooldown,
			slicesx.SortedSet(g.LoadBalancerNames), len(g.TargetGroupARNs), suspended(g), len(g.Tags))
	}
	before := describe()

	w.apply(web(onAWS, twoZones, "tags: {team: a, empty: ''}", "aws: {healthCheck: ELB, capacityRebalance: true, terminationPolicies: [OldestInstance], "+
		"suspendProcesses: [AZRebalance, InstanceRefresh], loadBalancers: [front], targetGroups: ["+numbered(targetGroup, 12)+"]}"))
	equal(w, "settings", describe(), "ELB 300 true [OldestInstance] 77 [front theirs] 12 [AZRebalance InstanceRefresh ScheduledActions] 11\n")
	equal(w, "updates", w.sent("UpdateAutoScalingGroup"), []string{"Action=UpdateAutoScalingGroup&AutoScalingGroupName=shop-web&CapacityRebalance=true&" +
		"HealthCheckGracePeriod=300&HealthCheckType=ELB&TerminationPolicies.member.1=OldestInstance&Version=2011-01-01"})

	w.apply(web(onAWS, twoZones))
	equal(w, "settings that left the file", describe(), before)
	equal(w, "machines", w.machines(*name), grown)

	// The claims went with the settings, so this is someone else's now.
	w.ok(w.api.Tag(w.Context(), w.group(*name), amazon.MapEdit{Put: fleet.Labels{"team": "b"}}))
	w.settled(web(onAWS, twoZones))
}

func TestBoundsDragTheSizeWithoutCarryingIt(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	w.grow("shop-web", 6)
	p := w.apply(web(onAWS, "size: {min: 1, max: 4}"))
	equal(w, "lost", p.MachineCounts().Lost, 2)
	equal(w, "why", p.Steps()[0].Why, "the new bounds drag the size from 6 to 4")
	equal(w, "writes", w.sent("DesiredCapacity"), nil)
	equal(w, "updates", w.sent("UpdateAutoScalingGroup"), []string{"Action=UpdateAutoScalingGroup&AutoScalingGroupName=shop-web&MaxSize=4&Version=2011-01-01"})

	w.apply(web(onAWS, "size: 5"))
	equal(w, "machines", len(w.machines("shop-web")), 5)
	equal(w, "a fixed group's discovery tags", autoscalerTags(w.group("shop-web")), nil)
}

func TestWhatACreateCannotCarryIsPlannedAndFoundAgain(t *testing.T) {
	text := web(onAWS, twoZones, "tags: {"+numbered("k%02d: v", 40)+"}", "autoscaler: {cpu: 0.5}", "aws: {targetGroups: ["+numbered(targetGroup, 12)+"]}")
	for _, call := range []string{"CreateOrUpdateTags", "SuspendProcesses", "AttachLoadBalancerTargetGroups", "PutScalingPolicy"} {
		t.Run(call, func(t *testing.T) {
			w := newWorld(t)
			w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: call, Times: 1}))
			p, failures := w.try(text)
			w.contains(steps(p), "update asg/shop-web", "tags.k39", "suspendProcesses", "create scaling-policy/shop-web-cpu")
			w.contains(failures, "denied")
			equal(w, "mark", amazon.MarkIn(w.group("shop-web").TagValues()).Group, "web")

			w.apply(text)
			g := w.group("shop-web")
			equal(w, "the rest", fmt.Sprint(len(g.Tags), len(g.TargetGroupARNs), suspended(g), len(w.policies())), "49 12 [AZRebalance] 1")
		})
	}
}

func TestForeignTagsCountTowardTheLimit(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, "tags: {"+numbered("k%d: v", 40)+"}"))
	w.ok(w.api.Tag(w.Context(), w.group("shop-web"), amazon.MapEdit{Put: fleet.Labels{"x": "", "y": ""}}))
	w.refuses(web(onAWS, "tags: {"+numbered("k%d: v", 41)+"}"), "would have 51 tags")
}

func (w *world) policies() []types.ScalingPolicy {
	return must(w.asg.DescribePolicies(w.Context(), &autoscaling.DescribePoliciesInput{})).ScalingPolicies
}

func (w *world) track(group, name string, metric types.MetricType) {
	must(w.asg.PutScalingPolicy(w.Context(), &autoscaling.PutScalingPolicyInput{
		AutoScalingGroupName: &group, PolicyName: &name, PolicyType: new("TargetTrackingScaling"),
		TargetTrackingConfiguration: &types.TargetTrackingConfiguration{
			TargetValue: new(40.0), PredefinedMetricSpecification: &types.PredefinedMetricSpecification{PredefinedMetricType: metric},
		},
	}))
}

func TestTargetTracking(t *testing.T) {
	w := newWorld(t)
	describe := func() (list []string) {
		for _, p := range w.policies() {
			c := p.TargetTrackingConfiguration
			list = append(list, fmt.Sprint(*p.PolicyName, " ", *c.TargetValue, amazon.Int(p.EstimatedInstanceWarmup), *p.Enabled, *c.DisableScaleIn))
		}
		return list
	}
	w.apply(web(onAWS))
	w.track("shop-web", "network", types.MetricTypeASGAverageNetworkIn)
	const theirs = "network 40 0 true false"
	for _, step := range [][2]string{
		{"{cpu: 0.57, cooldown: 2m, mode: only-scale-out}", "57 120 true true"},
		{"{mode: off}", "60 0 false false"},
		{"{}", "60 0 true false"},
	} {
		w.apply(web(onAWS, "autoscaler: "+step[0]))
		equal(w, step[0], describe(), []string{theirs, "shop-web-cpu " + step[1]})
	}
	w.contains(w.status(web(onAWS, "autoscaler: {}"), "shop-web").ResizeOverridden, "will move the size again")
	w.apply(web(onAWS))
	equal(w, "without an autoscaler", describe(), []string{theirs})
}

func TestSpotSplitRollsAndCanBeDeferred(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	grown := w.grow("shop-web", 6)
	spot := web(onAWS, "size: {min: 1, max: 12}", "machineTypes: [m5.large, m5a.large]", "spot: {maxPrice: 0.5, onDemandBase: 2, onDemandPercent: 25}")

	w.NoDrain = false
	w.contains(strings.Join(w.plan(spot).Refusals, "\n"), "not drained")
	w.NoRoll = true
	w.contains(warnings(w.apply(spot)), "defers", "spot: false → true")
	equal(w, "max", *w.group("shop-web").MaxSize, 12)
	equal(w, "machines", w.machines("shop-web"), grown)

	w.NoRoll, w.NoDrain = false, true
	equal(w, "replaced", w.apply(spot).MachineCounts().Replaced, 6)
	equal(w, "spot machines", spotCount(w.machines("shop-web")), 3)
	d := w.group("shop-web").MixedInstancesPolicy.InstancesDistribution
	equal(w, "distribution", *d.SpotMaxPrice+" "+*d.SpotAllocationStrategy, "0.5 price-capacity-optimized")

	w.NoRoll = true
	w.apply(web(onAWS))
	equal(w, "the cap while leaving spot is deferred", *w.group("shop-web").MixedInstancesPolicy.InstancesDistribution.SpotMaxPrice, "0.5")

	w.NoRoll = false
	p := w.apply(web(onAWS, "machineTypes: [m5.large, m5a.large]", "spot: {onDemandBase: 2, onDemandPercent: 25}", "aws: {spotStrategy: lowest-price}"))
	equal(w, "replaced by a price and a strategy", p.MachineCounts().Replaced+p.MachineCounts().Outdated, 0)
	equal(w, "price", w.group("shop-web").MixedInstancesPolicy.InstancesDistribution.SpotMaxPrice, nil)

	w.apply(web(onAWS))
	equal(w, "spot machines in the end", spotCount(w.machines("shop-web")), 0)
}

func TestTheResultCountsEachMachineThatWentOnce(t *testing.T) {
	const rebalanced = "aws: {suspendProcesses: []}"
	w := newWorld(t)
	w.apply(web(onAWS, rebalanced, threeZones))
	w.grow("shop-web", 6)

	w.apply(web(onAWS, rebalanced, twoZones))
	equal(w, "replaced for a zone", w.result.Machines, apply.MachineCounts{Kept: 4, Replaced: 2})

	w.contains(warnings(w.apply(web(onAWS, rebalanced, twoZones, "image: ami-2", "spot: {onDemandPercent: 50}"))), "no canary")
	equal(w, "replaced by AWS and then by drover", w.result.Machines, apply.MachineCounts{Replaced: 6})
}

func TestARollAfterAWSsOwnSaysThatMachinesStopFirst(t *testing.T) {
	const noSurge = "rollout: {maxSurge: 0, maxUnavailable: 2}"
	w := newWorld(t)
	w.apply(web(onAWS, noSurge))
	all := w.plan(web(onAWS, noSurge, "image: ami-2", "spot: true")).Steps()
	w.contains(all[len(all)-1].Why, "still outdated", "each stops before its new one starts")
}

func TestMachinesAreRemovedInTheOrderGiven(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	w.grow("shop-web", 3)
	members := w.status(web(onAWS), "shop-web").Members
	removal := must(w.api.PlanRemoval(w.Context(), "shop-web", []cloud.Machine{members[2], members[0]}))
	equal(w, "order", []string{*removal.Machines[0].InstanceId, *removal.Machines[1].InstanceId}, []string{members[2].Name, members[0].Name})
}

func TestStockoutOutlastsALoweredSize(t *testing.T) {
	for unit, text := range map[string]string{"shop-web": web(onAWS), "web": web(onEKS)} {
		t.Run(unit, func(t *testing.T) {
			w := newWorld(t)
			w.apply(text)
			state := func() string {
				u := w.status(text, unit)
				return fmt.Sprint(u.Target, u.Running, u.Failed, " ", ptr.Deref(u.Problem).Kind, " ", ptr.Deref(u.Problem).Zone)
			}
			stockout := sim.Stockout{Zone: "us-east-1a"}
			w.ok(w.control.Stockout(w.Context(), stockout))
			w.grow(unit, 4)
			equal(w, "short", state(), "4 1 3 stockout us-east-1a")
			equal(w, "machines that a plan counts", w.plan(text).MachineCounts().Now, 1)
			w.grow(unit, 1)
			equal(w, "after the autoscaler gave up", state(), "1 1 0 stockout us-east-1a")
			w.ok(w.control.ClearStockout(w.Context(), stockout))
			w.grow(unit, 2)
			equal(w, "after a launch", state(), "2 2 0  ")
		})
	}
}

func TestPlanOfFiveHundredGroupsTakesFewRequests(t *testing.T) {
	w := newWorld(t)
	text := onAWS + strings.ReplaceAll(numbered("  - {name: g%d; size: {min: 0; max: 1}; autoscaler: {}; image: 'ssm:/linux'}\n", 500), ", ", "")
	text = strings.ReplaceAll(text, ";", ",")
	w.apply(text)
	w.ok(w.control.ClearRequests(w.Context()))
	w.settled(text)
	// Five pages each of groups and policies, three each of templates and versions, the alias, its image, detached machines, and the account.
	equal(w, "requests", len(must(w.control.Requests(w.Context()))), 20)
}
