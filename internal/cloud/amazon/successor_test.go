package amazon_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	front = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/1"
	back  = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/back/1"
)

func (w *world) describePolicies() (list []string) {
	for _, p := range w.policies() {
		config := p.TargetTrackingConfiguration
		list = append(list, fmt.Sprintf("%s/%s %v on=%t in=%t", *p.AutoScalingGroupName, *p.PolicyName, *config.TargetValue, *p.Enabled, !*config.DisableScaleIn))
	}
	return list
}

func TestHoldIsSeenAndReleasedByALaterRun(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{}, autoscaling.CreateAutoScalingGroupInput{})
	w.track("old", "cpu", types.MetricTypeASGAverageCPUUtilization)
	w.track("old", "net", types.MetricTypeASGAverageNetworkIn)
	before := w.describePolicies()
	for _, text := range []string{adopting(), adopting("autoscaler: {}")} {
		provider, _ := w.open(text)
		u := w.look(provider, "old")
		equal(w, "scaler", u.Scaler, cloud.Scaling)
		w.ok(provider.(cloud.ScaleInBlocker).BlockScaleIn(w.Context(), u, true))
		equal(w, "policies", w.describePolicies(), []string{"old/cpu 40 on=true in=false", "old/net 40 on=true in=false"})
		equal(w, "scaler for a later run", w.status(text, "old").Scaler, cloud.ScaleInBlocked)

		for _, step := range w.apply(text).Steps() {
			equal(w, "starts the scaler", step.StartsScaler, true)
		}
		equal(w, "policies once released", w.describePolicies(), before)
	}
}

func TestSuccessorsOfAnAdoptedGroupKeepItsSettings(t *testing.T) {
	w := newWorld(t)
	tags := []types.Tag{{Key: new("k8s.io/cluster-autoscaler/node-template/label/topology.kubernetes.io/zone"), Value: new("us-east-1a")}}
	for i := range 22 {
		tags = append(tags, types.Tag{Key: new(fmt.Sprint("theirs-", i)), Value: new("x"), PropagateAtLaunch: new(false)})
	}
	w.makeOld(ec2types.RequestLaunchTemplateData{KeyName: new("theirs"), EbsOptimized: new(true)}, autoscaling.CreateAutoScalingGroupInput{
		Tags: tags, TargetGroupARNs: []string{front}, LoadBalancerNames: []string{"classic"},
		HealthCheckType: new("ELB"), DefaultCooldown: amazon.Int32(77), TerminationPolicies: []string{"OldestInstance"},
	})
	w.track("old", "cpu", types.MetricTypeASGAverageCPUUtilization)
	w.track("old", "net", types.MetricTypeASGAverageNetworkIn)
	w.machines("old")

	perZone := strings.Replace(adopting("size: {min: 2, max: 9}", "autoscaler: {cooldown: 1m}"), "regional", "per-zone", 1)
	check := func(name, subnets string) {
		w.Helper()
		g := w.group(name)
		equal(w, "settings", fmt.Sprintln(slicesx.SortedSet(strings.Split(*g.VPCZoneIdentifier, ",")), *g.HealthCheckType, *g.DefaultCooldown, g.TerminationPolicies, g.LoadBalancerNames, g.TargetGroupARNs),
			subnets+" ELB 77 [OldestInstance] [classic] ["+front+"]\n")
		equal(w, "template", w.json(name), `{"EbsOptimized":true,"ImageId":"ami-1","InstanceInitiatedShutdownBehavior":"","InstanceType":"m5.large","KeyName":"theirs"}`)
		theirs := slices.DeleteFunc(g.Tags, func(t types.TagDescription) bool {
			return *t.Value != "x" && *t.Value != "us-east-1a" || *t.PropagateAtLaunch
		})
		equal(w, "their tags", len(slices.DeleteFunc(theirs, func(t types.TagDescription) bool { return strings.HasPrefix(*t.Key, "drover/") })), 22)
	}
	equal(w, "a warning of extras that it lacks", strings.Contains(warnings(w.apply(perZone)), "does not get them"), false)
	check("shop-web-us-east-1b-g2", "[subnet-0b]")
	equal(w, "machines", len(w.machines("shop-web-us-east-1a-g2"))+len(w.machines("shop-web-us-east-1b-g2")), 4)
	w.settled(strings.Replace(perZone, "adopt: [old]", "machineTypes: [m5.large]", 1))

	w.apply(strings.Replace(perZone, "per-zone", "regional", 1))
	check("shop-web-g3", "[subnet-0a subnet-0b]")
	equal(w, "suspended", suspended(w.group("shop-web-g3")), []string{"AZRebalance"})
	equal(w, "policies", w.describePolicies(), []string{"shop-web-g3/cpu 40 on=true in=true", "shop-web-g3/net 40 on=true in=true"})
	equal(w, "warm-up", *w.policies()[0].EstimatedInstanceWarmup, 60)
}

func TestSuccessorKeepsThePinAndDropsWhatLeftTheFile(t *testing.T) {
	w := newWorld(t)
	w.publish("/linux", "ami-1")
	w.apply(web(onAWS, twoZones, "image: ssm:/linux", "tags: {team: a}", "autoscaler: {}", "aws: {keyPair: admin, capacityRebalance: true, targetGroups: ['"+back+"']}"))
	w.ok(w.api.AttachBalancers(w.Context(), "shop-web", []amazon.Balancer{front}))
	w.publish("/linux", "ami-2")

	w.apply(web(onAWS, twoZones, "image: ssm:/linux", "layout: per-zone"))
	const name = "shop-web-us-east-1a-g2"
	g, data := w.group(name), w.data(name)
	equal(w, "successor", fmt.Sprintln(*data.ImageId, data.KeyName, ptr.Deref(g.CapacityRebalance), g.TagValues()["team"] != "", g.TargetGroupARNs, suspended(g)),
		"ami-1 <nil> false false ["+front+"] []\n")
	equal(w, "policies", w.describePolicies(), nil)
}

func TestBalancersDecideHealthWhateverTheHealthCheck(t *testing.T) {
	for _, balancer := range []amazon.Balancer{front, "classic"} {
		t.Run(string(balancer), func(t *testing.T) {
			w := newWorld(t)
			text := web(onAWS, "size: 2")
			w.apply(text)
			w.held.Store(true)
			w.ok(w.api.AttachBalancers(w.Context(), "shop-web", []amazon.Balancer{balancer}))
			equal(w, "healthy before the balancer says so", w.status(text, "shop-web").Running, 0)
			w.pass(time.Second)
			equal(w, "healthy afterwards", w.status(text, "shop-web").Running, 2)
		})
	}
}

func TestWhatEKSFixesIsHandedOver(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"spot: false", "machineTypes: [m6i.large]", "[m6i.large] ON_DEMAND AL2023_x86_64_STANDARD"},
		{"spot: false", "machineTypes: [m7g.large]", "AL2023_ARM_64_STANDARD"},
		{"eks: {amiType: BOTTLEROCKET_x86_64}", "machineTypes: [m7g.large]", "AL2023_ARM_64_STANDARD"},
		{"eks: {version: '1.32'}", "spot: true", "SPOT AL2023_x86_64_STANDARD 1.32"},
		{"spot: false", twoZones, "[subnet-a subnet-b]"},
		{"spot: false", "image: ami-1, userData: join", "CUSTOM"},
		{"image: ami-1, userData: join", "spot: false", "AL2023_x86_64_STANDARD 1.34"},
		{"spot: false", "eks: {amiType: BOTTLEROCKET_x86_64}", `"DeviceName":"/dev/xvdb"`},
		{"spot: false", "eks: {nodeRole: 'arn:aws:iam::1:role/to'}", "role/to"},
	} {
		t.Run(c.from+" to "+c.to, func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onEKS, c.from))
			w.grow("web", 3)
			equal(w, "replaced", w.apply(web(onEKS, c.to)).MachineCounts().Replaced, 3)
			n, data := w.nodegroup("web-g2"), w.json(w.backing("web-g2").Name())
			w.contains(fmt.Sprintln(n.InstanceTypes, n.CapacityType, n.AmiType, *n.Version, slicesx.SortedSet(n.Subnets), *n.NodeRole, data), c.want)
			equal(w, "disks", strings.Count(data, "DeviceName"), 1)
			equal(w, "machines", len(w.machines("web-g2")), 3)
		})
	}
}

func TestAnImageTypeThatHasLeftTheFileFollowsTheMachines(t *testing.T) {
	w := newWorld(t)
	for _, fields := range []string{"spot: false", "eks: {amiType: BOTTLEROCKET_x86_64}", "spot: false", "machineTypes: [m7g.large]"} {
		w.apply(web(onEKS, fields))
	}
	equal(w, "image type", w.nodegroup("web-g4").AmiType, ekstypes.AMITypesAl2023Arm64Standard)
}

func TestSuccessorOfAnAdoptedNodeGroupKeepsItsSettings(t *testing.T) {
	for name, template := range map[string]*ekstypes.LaunchTemplateSpecification{"none": nil, "foreign": {Name: new("theirs")}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			in := &eks.CreateNodegroupInput{
				ClusterName: cluster, NodegroupName: new("old"), NodeRole: new("arn:aws:iam::1:role/theirs"), Subnets: []string{"subnet-0a", "subnet-0b"},
				Version: new("1.33"), CapacityType: ekstypes.CapacityTypesSpot, Labels: fleet.Labels{"pool": "a"}, Tags: fleet.Labels{"team": "a"},
				Taints:       []ekstypes.Taint{{Key: new("jobs"), Effect: ekstypes.TaintEffectNoSchedule}},
				UpdateConfig: &ekstypes.NodegroupUpdateConfig{MaxUnavailablePercentage: amazon.Int32(50)}, LaunchTemplate: template,
			}
			if template == nil {
				in.InstanceTypes, in.RemoteAccess = []string{"c5.large"}, &ekstypes.RemoteAccessConfig{Ec2SshKey: new("admin")}
			} else {
				w.makeTemplate("theirs", ec2types.RequestLaunchTemplateData{InstanceType: "c5.large", KeyName: new("admin")})
			}
			release := *must(w.eks.CreateNodegroup(w.Context(), in)).Nodegroup.ReleaseVersion
			w.machines("old")
			w.publish("/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/release_version", "1.33.9-20261201")
			w.ok(w.api.AttachBalancers(w.Context(), w.backing("old").Name(), []amazon.Balancer{front}))
			w.ok(w.api.Tag(w.Context(), w.backing("old"), amazon.MapEdit{Put: fleet.Labels{"cost": "a"}}))

			w.apply(web(bareEKS+"groups:\n", "adopt: [old]", "layout: regional", "zones: [us-east-1b]", "disk: {sizeGB: 30}"))
			n, backing := w.nodegroup("web-g2"), w.backing("web-g2")
			equal(w, "node group", fmt.Sprintln(n.InstanceTypes, n.CapacityType, *n.NodeRole, n.Subnets, *n.ReleaseVersion, n.Labels, *n.Taints[0].Key, n.Tags["team"], *n.UpdateConfig.MaxUnavailablePercentage),
				"[c5.large] SPOT arn:aws:iam::1:role/theirs [subnet-0b] "+release+" map[drover/group:web pool:a] jobs a 50\n")
			equal(w, "Auto Scaling group", fmt.Sprintf("%v %s", backing.TargetGroupARNs, backing.TagValues()["cost"]), "["+front+"] a")
			w.contains(w.json(backing.Name()), `"KeyName":"admin"`, `"VolumeSize":30`)
		})
	}
}

func TestFailedNodeGroupGetsASuccessorOnlyWhenThatHelps(t *testing.T) {
	w := newWorld(t)
	stockout := sim.Stockout{Zone: "us-east-1a", MachineType: "m5.large"}
	w.ok(w.control.Stockout(w.Context(), stockout))
	_, failures := w.try(web(onEKS, "rollout: {timeout: 50ms}"))
	w.contains(failures, "stockout")
	w.machines("web")
	equal(w, "status", w.nodegroup("web").Status, ekstypes.NodegroupStatusCreateFailed)
	w.settled(web(onEKS))

	w.ok(w.control.ClearStockout(w.Context(), stockout))
	w.contains(steps(w.apply(web(onEKS, "labels: {pool: a}"))), "handover nodegroup/web", "CREATE_FAILED")
	equal(w, "status", w.nodegroup("web-g2").Status, ekstypes.NodegroupStatusActive)
}
