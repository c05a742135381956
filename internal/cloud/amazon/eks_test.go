package amazon_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

var cluster = new("main")

func (w *world) nodegroup(name string) *types.Nodegroup {
	return must(w.eks.DescribeNodegroup(w.Context(), &eks.DescribeNodegroupInput{ClusterName: cluster, NodegroupName: &name})).Nodegroup
}

func (w *world) backing(name string) *amazon.Group {
	return w.group(*w.nodegroup(name).Resources.AutoScalingGroups[0].Name)
}

var scalingConfig = regexp.MustCompile(`"scalingConfig":(\{[^}]*\})`)

func (w *world) sizesSent() (sizes []string) {
	for _, body := range w.sent("UpdateNodegroupConfig") {
		sizes = append(sizes, scalingConfig.FindStringSubmatch(body)[1])
	}
	return sizes
}

func TestNodeGroupsInAnyNumberOfZones(t *testing.T) {
	all := []string{"us-east-1a", "us-east-1b", "us-east-1c", "us-east-1d"}
	for count := 1; count <= len(all); count++ {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			w := newWorld(t)
			p := w.apply(web(onEKS, "zones: ["+amazon.Join(all[:count])+"]", "layout: per-zone", "size: {min: 4, max: 12}", "spot: true",
				"machineTypes: [c7g.large, c6g.large]", "disk: {sizeGB: 50}", "labels: {pool: a}", "taints: ['a=b:NoSchedule']", "tags: {team: a}"))
			w.contains(steps(p), "update backing-asg/web-us-east-1a")
			total := 0
			for _, zone := range all[:count] {
				n, g := w.nodegroup("web-"+zone), w.backing("web-"+zone)
				equal(w, "node group", fmt.Sprintln(n.Status, n.AmiType, n.CapacityType, n.Labels, n.Taints[0].Effect, n.Tags["team"], g.AvailabilityZones),
					"ACTIVE AL2023_ARM_64_STANDARD SPOT map[drover/group:web pool:a] NO_SCHEDULE a ["+zone+"]\n")
				equal(w, "scale-from-zero tags", autoscalerTags(g), fleet.Labels{
					autoscalerTag + "enabled": "true", autoscalerTag + "main": "owned", nodeTag + "label/pool": "a",
					nodeTag + "label/drover/group": "web", nodeTag + "taint/a": "b:NoSchedule", nodeTag + "resources/ephemeral-storage": "50Gi",
				})
				equal(w, "the mark of the Auto Scaling group", amazon.MarkIn(g.TagValues()), cloud.Mark{})
				w.contains(w.json(g.Name()), `"HttpTokens":"required"`, `"Encrypted":true`, `"VolumeSize":50`, `"AssociatePublicIpAddress":false`)
				total += spotCount(w.machines("web-" + zone))
			}
			equal(w, "spot machines", total, 4)
		})
	}
}

func TestNodeGroupSettingsComeAndGo(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS))
	must(w.eks.TagResource(w.Context(), &eks.TagResourceInput{ResourceArn: w.nodegroup("web").NodegroupArn, Tags: fleet.Labels{"theirs": "a"}}))
	must(w.eks.UpdateNodegroupConfig(w.Context(), &eks.UpdateNodegroupConfigInput{
		ClusterName: cluster, NodegroupName: new("web"), Labels: &types.UpdateLabelsPayload{AddOrUpdateLabels: fleet.Labels{"theirs": "a"}},
	}))
	grown := w.grow("web", 5)
	describe := func() string {
		n := w.nodegroup("web")
		return fmt.Sprintln(n.Labels, len(n.Taints), *n.UpdateConfig.MaxUnavailable, ptr.Deref(ptr.Deref(n.NodeRepairConfig).Enabled),
			n.Tags["team"]+n.Tags["theirs"], w.backing("web").TagValues()["team"], len(autoscalerTags(w.backing("web"))))
	}
	before := describe()

	w.apply(web(onEKS, "labels: {pool: a}", "taints: ['a=b:NoSchedule', 'c:NoExecute']", "tags: {team: x}", "rollout: {maxUnavailable: 3}", "eks: {autoRepair: true}"))
	equal(w, "settings", describe(), "map[drover/group:web pool:a theirs:a] 2 3 true xa x 6\n")
	w.apply(web(onEKS, "taints: ['a=z:NoSchedule']"))
	equal(w, "the taint's value", *w.nodegroup("web").Taints[0].Value, "z")
	w.apply(web(onEKS))
	equal(w, "settings that left the file", describe(), before)
	equal(w, "machines", w.machines("web"), grown)
}

func TestRaisingMinAboveTheLiveSizeIsOneCall(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS))
	w.apply(web(onEKS, "size: {min: 4, max: 9}"))
	equal(w, "sizes", w.sizesSent(), []string{`{"desiredSize":4,"minSize":4}`})
	equal(w, "machines", len(w.machines("web")), 4)

	p := w.apply(web(onEKS, "size: {min: 1, max: 2}"))
	equal(w, "lost", p.MachineCounts().Lost, 2)
	w.contains(warnings(p), "disruption budgets")
	equal(w, "machines", len(w.machines("web")), 2)
}

func TestLaggingDesiredSizeNeverShrinksAGrownGroup(t *testing.T) {
	raised := web(onEKS, "size: {min: 3, max: 9}")
	t.Run("it catches up", func(t *testing.T) {
		w := newWorld(t)
		w.apply(web(onEKS))
		w.ok(w.control.Scale(w.Context(), "web", 7))
		equal(w, "desiredSize", *w.nodegroup("web").ScalingConfig.DesiredSize, 1)
		w.apply(raised)
		equal(w, "sizes", w.sizesSent(), []string{`{"minSize":3}`})
		equal(w, "machines", len(w.machines("web")), 7)
	})
	t.Run("it does not", func(t *testing.T) {
		w := newWorld(t)
		w.apply(web(onEKS))
		w.held.Store(true)
		w.ok(w.control.Scale(w.Context(), "web", 7))
		w.options.Pace.Retry = -time.Second // no patience at all
		provider, planner := w.open(raised)
		must(provider.Read(w.Context(), cloud.ForPlan))
		have := must(provider.Refresh(w.Context(), cloud.Resource{Name: "web"}))
		job := cloud.Job{Want: &layout.Units(planner.Fleet, nil)[0], Have: have, Size: have.Target}
		job.Edit = must(provider.Diff(job.Want, have)).Edits[0]
		equal(w, "the first try", cloud.KindOf(provider.Write(w.Context(), job)), cloud.Conflict)
		w.held.Store(false)
		w.ok(provider.Write(w.Context(), job))
		equal(w, "sizes", w.sizesSent(), []string{`{"desiredSize":7,"minSize":3}`})
	})
	t.Run("it grows after the read", func(t *testing.T) {
		w := newWorld(t)
		w.apply(web(onEKS))
		bounded := web(onEKS, "size: {min: 1, max: 8}")
		provider, planner := w.open(bounded)
		must(provider.Read(w.Context(), cloud.ForPlan))
		have := must(provider.Refresh(w.Context(), cloud.Resource{Name: "web"}))
		job := cloud.Job{Want: &layout.Units(planner.Fleet, nil)[0], Have: have, Size: have.Target}
		job.Edit = must(provider.Diff(job.Want, have)).Edits[0]
		w.ok(w.control.Scale(w.Context(), "web", 7))
		equal(w, "the write", cloud.KindOf(provider.Write(w.Context(), job)), cloud.Conflict)
		equal(w, "sizes", len(w.sizesSent()), 0)
	})
}

func TestTemplateRollsAndReleaseStaysPinned(t *testing.T) {
	w := newWorld(t)
	w.NoDrain = false
	perZone := "layout: per-zone"
	w.apply(web(onEKS, perZone))
	const unit = "web-us-east-1a"
	grown, first := w.grow(unit, 4), w.nodegroup(unit)
	newer := *first.Version + ".2-20260601"
	w.publish("/aws/service/eks/optimized-ami/"+*first.Version+"/amazon-linux-2023/x86_64/standard/recommended/release_version", newer)
	releases := func() string {
		return *w.nodegroup(unit).ReleaseVersion + " " + *w.nodegroup("web-us-east-1b").ReleaseVersion
	}
	text := web(onEKS, perZone, twoZones, "disk: {sizeGB: 40}")

	w.NoRoll = true
	w.contains(warnings(w.apply(text)), "defers", "image "+newer+" is newer")
	equal(w, "machines", w.machines(unit), grown)

	w.NoRoll = false
	equal(w, "replaced", w.apply(text).MachineCounts().Replaced, 4)
	rolled := w.machines(unit)
	equal(w, "machines after the roll", fmt.Sprint(len(rolled), rolled[0].ID == grown[0].ID), "4 false")
	equal(w, "releases", releases(), *first.ReleaseVersion+" "+*first.ReleaseVersion)

	w.options.Images = cloud.UpgradeImages
	w.apply(text)
	equal(w, "upgraded", releases(), newer+" "+newer)
	w.contains(steps(w.plan(web(onEKS, perZone, twoZones, "eks: {releaseVersion: "+*first.ReleaseVersion+"}"))), "handover nodegroup/"+unit)
	w.refuses(web(onEKS, perZone, twoZones, "eks: {version: '1.99'}"), "upgrade the cluster first")
}

func TestVersionFollowsOnlyTheFile(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS, "eks: {version: '1.32'}"))
	w.settled(web(onEKS))
	w.refuses(web(onEKS, "eks: {version: '1.33'}"), "only to the cluster's version")
	for _, version := range []string{"1.34", "1.33"} {
		equal(w, "replaced", w.apply(web(onEKS, "eks: {version: '"+version+"'}")).MachineCounts().Replaced, 1)
		equal(w, "version", *w.nodegroup("web").Version, version)
	}
}

func TestSurgeOfARollIsNoDrift(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS, "size: 2", "eks: {version: '1.32'}"))
	w.held.Store(true)
	must(w.eks.UpdateNodegroupVersion(w.Context(), &eks.UpdateNodegroupVersionInput{ClusterName: cluster, NodegroupName: new("web")}))
	w.pass(3 * tick)
	equal(w, "the surged size", *w.backing("web").DesiredCapacity, 4)
	p := w.plan(web(onEKS, "size: 2"))
	equal(w, "plan", fmt.Sprint(steps(p), p.MachineCounts().Now, p.MachineCounts().Lost), "2 0")
}

func TestAMaxRaisedByHandInMidRollHidesNoMachines(t *testing.T) {
	w := newWorld(t)
	const size = "size: {min: 1, max: 4}"
	w.apply(web(onEKS, size, "eks: {version: '1.32'}"))
	w.grow("web", 3)
	w.held.Store(true)
	must(w.eks.UpdateNodegroupVersion(w.Context(), &eks.UpdateNodegroupVersionInput{ClusterName: cluster, NodegroupName: new("web")}))
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: w.backing("web").AutoScalingGroupName, MaxSize: new(int32(40))}))
	equal(w, "machines", w.plan(web(onEKS, size)).MachineCounts().Now, 3)
}

func TestAFileThatIsRevertedInMidRollSaysSo(t *testing.T) {
	w := newWorld(t)
	old := web(onEKS, "size: 2", "eks: {version: '1.32'}")
	w.apply(old)
	w.held.Store(true)
	must(w.eks.UpdateNodegroupVersion(w.Context(), &eks.UpdateNodegroupVersionInput{ClusterName: cluster, NodegroupName: new("web")}))
	w.pass(3 * tick)
	w.contains(warnings(w.plan(old)), "EKS is replacing the nodes of web", "plan again")
}

func TestFailedRollKeepsTheNodesAndSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS))
	before, text, stockout := w.machines("web"), web(onEKS, "disk: {sizeGB: 40}"), sim.Stockout{Zone: "us-east-1a"}
	w.ok(w.control.Stockout(w.Context(), stockout))
	_, failures := w.try(text)
	w.contains(failures, "stockout", "NodeCreationFailure")
	equal(w, "machines", w.machines("web"), before)

	w.ok(w.control.ClearStockout(w.Context(), stockout))
	w.apply(text)
	equal(w, "versions", len(w.versions("main.web")), 2)
}

func TestCustomImageAndBottlerocket(t *testing.T) {
	w := newWorld(t)
	text := web(onEKS, "image: ami-1", "userData: 'join {{drover.labels}}'") + "  - {name: rocket, size: 1, disk: {sizeGB: 60}, eks: {amiType: BOTTLEROCKET_x86_64}}\n"
	w.apply(text)
	equal(w, "type", w.nodegroup("web").AmiType, types.AMITypesCustom)
	w.contains(w.json(w.backing("rocket").Name()), `"DeviceName":"/dev/xvdb"`)
	equal(w, "replaced", w.apply(strings.Replace(text, "ami-1", "ami-2", 1)).MachineCounts().Replaced, 1)
	equal(w, "image", *w.data(w.backing("web").Name()).ImageId, "ami-2")
}

func TestAdoptedNodeGroupGetsNoDefaults(t *testing.T) {
	w := newWorld(t)
	must(w.eks.CreateNodegroup(w.Context(), &eks.CreateNodegroupInput{
		ClusterName: cluster, NodegroupName: new("old"), NodeRole: new("arn:aws:iam::1:role/theirs"), Subnets: []string{"subnet-0a"},
		InstanceTypes: []string{"m5.large"}, CapacityType: types.CapacityTypesSpot, Labels: fleet.Labels{"pool": "a"},
		UpdateConfig: &types.NodegroupUpdateConfig{MaxUnavailablePercentage: amazon.Int32(50)},
	}))
	machines := w.machines("old")
	w.settled(web(onEKS, "adopt: [old]", "size: {min: 1, max: 2}", "labels: {pool: a}", "disk: {sizeGB: 20}"))
	w.contains(steps(w.plan(web(onEKS, "adopt: [old]", "disk: {sizeGB: 30}"))), "handover nodegroup/old [{disk.sizeGB 20 30}")

	equal(w, "steps", steps(w.apply(web(onEKS, "adopt: [old]", "labels: {pool: b}"))), "update nodegroup/old [{max 2 9} {labels.pool a b}]\n")
	equal(w, "their percentage", *w.nodegroup("old").UpdateConfig.MaxUnavailablePercentage, 50)
	equal(w, "machines", w.machines("old"), machines)
}

func TestThePlanWarnsBeforeTheLastNodeGroupOfARoleGoes(t *testing.T) {
	w := newWorld(t)
	const own = "eks: {nodeRole: 'arn:aws:iam::1:role/own'}"
	w.apply(web(onEKS, own) + "  - {name: other, size: 1, " + own + "}\n")
	w.Prune = true
	equal(w, "a warning while one is left", strings.Contains(warnings(w.plan(web(onEKS, own))), "role/own"), false)
	w.contains(warnings(w.plan(web(onEKS))), "no node group with the role arn:aws:iam::1:role/own is left")
}

func TestANodeGroupForANewZoneJoinsItsSiblingsLoadBalancers(t *testing.T) {
	w := newWorld(t)
	const perZone, size = "layout: per-zone", "sizePerZone: 1"
	w.apply(web(onEKS, perZone, size))
	w.ok(w.api.AttachBalancers(w.Context(), w.backing("web-us-east-1a").Name(), []amazon.Balancer{front}))
	w.contains(steps(w.apply(web(onEKS, perZone, size, twoZones))), "target group front")
	equal(w, "target groups", w.backing("web-us-east-1b").TargetGroupARNs, []string{front})
}
