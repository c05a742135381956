package eksctl

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/importer/trial"
)

// eksctl's defaults.
const (
	defaultCount       = 2
	defaultMachineType = "m5.large"
	defaultVolumeSize  = 80
	defaultVolumeType  = "gp3"
	defaultIOPS        = 100
)

// nodeGroup holds the state for converting one eksctl node group.
type nodeGroup struct {
	*fields
	cluster *cluster
	fleet   *fleet.Fleet
	result  *importer.Result

	// base holds what the group cannot do without. settings are optional: one that fails validation is dropped with a note.
	base     fleet.Group
	settings trial.Settings
}

func (g *nodeGroup) managed() bool { return g.fleet.Platform() == fleet.EKS }

func (g *nodeGroup) note(field, format string, args ...any) {
	g.result.Notef(g.fleet, g.base.Name, field, format, args...)
}

// block returns the path of a key in the group's aws or eks block.
func (g *nodeGroup) block(key string) string { return string(g.fleet.Platform()) + "." + key }

// options returns the base group's EC2 settings, from its eks or aws block.
func (g *nodeGroup) options() *fleet.EC2Settings {
	if g.managed() {
		return &g.base.EKS.EC2Settings
	}
	return &g.base.AWS.EC2Settings
}

// ec2 adds an optional setting that changes the EC2 settings in the group's eks or aws block.
func (g *nodeGroup) ec2(key string, apply func(*fleet.EC2Settings)) {
	g.settings.Add(key, func(out *fleet.Group) {
		if g.managed() {
			apply(&out.EKS.EC2Settings)
		} else {
			apply(&out.AWS.EC2Settings)
		}
	})
}

func (g *nodeGroup) add() {
	// One of eksctl's groups is one Auto Scaling group over all its zones.
	g.base.Layout, g.base.Blanks = fleet.Regional, []string{"machineTypes"}
	g.readSize()
	g.readPlace()
	machineTypes := g.readMachines()
	g.readBoot(machineTypes)
	g.readNodes()
	g.readDisk()
	g.readTemplate()
	g.readSecurityGroups()
	if g.managed() {
		g.readManaged()
	} else {
		g.readSelfManaged()
	}
	if g.report.Failed() {
		return
	}
	outcome, err := trial.Fit(g.fleet, g.base, g.settings)
	if err != nil {
		g.report.Errorf(g.at, "cannot import group %s: %v", g.base.Name, err)
		return
	}
	for _, refusal := range outcome.Refused {
		g.note("", "%s is not carried over: %s", refusal.Key, refusal.Reason)
	}
	if rest := g.rest(); len(rest) > 0 {
		g.note("", "not carried over: %s", strings.Join(rest, ", "))
	}
	g.fleet.Groups = append(g.fleet.Groups, outcome.Group)
}

// readSize reads the bounds. A missing bound defaults to desiredCapacity, as in eksctl.
func (g *nodeGroup) readSize() {
	desired, size := g.count("desiredCapacity"), &fleet.Size{}
	size.Min = g.countOr("minSize", *cmp.Or(desired, new(defaultCount)))
	size.Max = *cmp.Or(desired, &size.Min)
	if g.managed() {
		size.Max = max(size.Max, 1)
	}
	size.Max = g.countOr("maxSize", size.Max)
	g.base.Size = size
	switch {
	case desired != nil && (*desired < size.Min || *desired > size.Max):
		g.report.Errorf(g.at.At("desiredCapacity"), "desiredCapacity %d lies outside minSize and maxSize", *desired)
	case size.Min > size.Max:
		g.report.Errorf(g.at.At("maxSize"), "maxSize %d is below minSize, which is %d", size.Max, size.Min)
	case desired != nil && *desired != size.Min:
		g.note("size", "desiredCapacity is not kept, so a new group starts at min; `drover scale %s %d` sets it", g.base.Name, *desired)
	}
}

func (g *nodeGroup) readMachines() []string {
	key := "instancesDistribution.instanceTypes"
	if g.managed() {
		key = "instanceTypes"
	}
	machineTypes := lowerAll(g.texts(key))
	if len(machineTypes) > 0 && g.at.Text("instanceType") == "mixed" {
		g.get("instanceType")
	} else if len(machineTypes) == 0 && g.has("instanceType") {
		key, machineTypes = "instanceType", []string{lower(g.text("instanceType"))}
	}
	switch {
	case len(machineTypes) > 0:
	case g.has("instanceSelector"):
		g.note("machineTypes", "eksctl looks these up from instanceSelector; plan needs them, and `eksctl create nodegroup --dry-run` prints them")
	case g.has("launchTemplate"):
		g.note("machineTypes", "these are in the launch template; plan needs them")
	default:
		machineTypes = []string{defaultMachineType}
	}
	g.settings.Add(key, func(out *fleet.Group) { out.MachineTypes = machineTypes })
	return machineTypes
}

func (g *nodeGroup) readNodes() {
	tags := maps.Clone(g.cluster.tags)
	if !g.managed() && g.base.AWS.Bootstrap == "" {
		tags["kubernetes.io/cluster/"+g.cluster.name] = "owned"
	}
	if prefix, name := g.text("instancePrefix"), g.text("instanceName"); prefix+name != "" {
		tags["Name"] = strings.TrimPrefix(prefix+"-"+cmp.Or(name, g.cluster.name+"-"+g.at.Text("name")+"-Node"), "-")
	}
	maps.Copy(tags, g.labels("tags"))
	g.settings.AddLabels("labels", g.labels("labels"), func(out *fleet.Group) *fleet.Labels { return &out.Labels })
	for _, taint := range g.readTaints() {
		g.settings.Add("taint "+taint.Key, func(out *fleet.Group) { out.Taints = append(out.Taints, taint) })
	}
	g.settings.AddLabels("tags", tags, func(out *fleet.Group) *fleet.Labels { return &out.Tags })
	// Marked as read and ignored, because drover always tags an elastic group with its labels and taints.
	g.flag("propagateASGTags")
}

// readTaints reads both forms of taints: a list, and a map from key to "value:Effect".
func (g *nodeGroup) readTaints() []fleet.Taint {
	var taints []fleet.Taint
	if g.has("taints") && g.at.At("taints").IsMap() {
		byKey := g.labels("taints")
		for _, key := range byKey.Keys() {
			value, effect, found := strings.Cut(byKey[key], ":")
			if !found {
				value, effect = "", value
			}
			taints = append(taints, fleet.Taint{Key: key, Value: value, Effect: fleet.TaintEffect(effect)})
		}
		return taints
	}
	for i, item := range g.items("taints") {
		in := newFields(item, "a taint", g.report)
		taints = append(taints, fleet.Taint{Key: in.text("key"), Value: in.text("value"), Effect: fleet.TaintEffect(in.text("effect"))})
		g.noteRest(fmt.Sprintf("taints[%d]", i), in)
	}
	return taints
}

func (g *nodeGroup) noteRest(owner string, in *fields) {
	if rest := in.rest(); len(rest) > 0 {
		g.note("", "not carried over from %s: %s", owner, strings.Join(rest, ", "))
	}
}

func (g *nodeGroup) readManaged() {
	if g.is("spot", true) {
		g.base.Spot = &fleet.Spot{Enabled: true}
	}
	role, unavailable, repair := g.text("iam.instanceRoleARN"), g.count("updateConfig.maxUnavailable"), g.flag("nodeRepairConfig.enabled")
	if role == "" {
		g.note("eks.nodeRole", "eksctl makes the nodes' IAM role; plan needs the ARN of one")
	}
	g.settings.Add("iam.instanceRoleARN", func(out *fleet.Group) { out.EKS.NodeRole = role })
	g.settings.Add("updateConfig.maxUnavailable", func(out *fleet.Group) { out.Rollout.MaxUnavailable = fleet.Machines(unavailable) })
	g.base.EKS.AutoRepair = repair
	if g.has("launchTemplate") {
		g.note("", "launch template %s is not read: drover makes its own, so copy the image, disk, user data and the rest from it", g.text("launchTemplate.id"))
	}
}

func (g *nodeGroup) readSelfManaged() {
	profile, balancers, targets := g.text("iam.instanceProfileARN"), g.texts("classicLoadBalancerNames"), g.texts("targetGroupARNs")
	if profile == "" {
		g.note("aws.instanceProfile", "eksctl makes the nodes' instance profile; they need one whose role may join the cluster")
	} else {
		g.note("aws.instanceProfile", "`eksctl delete nodegroup` may take this role's access to the cluster away from drover's nodes too; give them a role of their own")
	}
	g.settings.Add("iam.instanceProfileARN", func(out *fleet.Group) { out.AWS.InstanceProfile = profile })
	g.settings.Add("classicLoadBalancerNames", func(out *fleet.Group) { out.AWS.LoadBalancers = balancers })
	g.settings.Add("targetGroupARNs", func(out *fleet.Group) { out.AWS.TargetGroups = fleet.References(targets) })
	for _, process := range g.texts("asgSuspendProcesses") {
		g.settings.Add("asgSuspendProcesses "+process, func(out *fleet.Group) {
			out.AWS.SuspendProcesses = append(out.AWS.SuspendProcesses, fleet.Process(process))
		})
	}
	g.readDistribution()
}

func (g *nodeGroup) readDistribution() {
	const key = "instancesDistribution."
	g.base.AWS.CapacityRebalance = g.flag(key + "capacityRebalance")
	percent := g.countOr(key+"onDemandPercentageAboveBaseCapacity", 100)
	if percent >= 100 {
		return
	}
	base, price, strategy := g.countOr(key+"onDemandBaseCapacity", 0), g.number(key+"maxPrice"), g.text(key+"spotAllocationStrategy")
	if g.has(key + "spotInstancePools") {
		strategy = cmp.Or(strategy, string(fleet.LowestPrice)) // pools apply only to this strategy
	}
	// An on-demand base above the maximum size has the same effect as a base equal to it.
	g.base.Spot = &fleet.Spot{Enabled: true, OnDemandPercent: percent, OnDemandBase: min(base, g.base.Size.Max)}
	g.settings.Add(key+"maxPrice", func(out *fleet.Group) {
		out.Spot = new(*out.Spot)
		out.Spot.MaxPrice = price
	})
	g.settings.Add(key+"spotAllocationStrategy", func(out *fleet.Group) { out.AWS.SpotStrategy = fleet.SpotStrategy(strategy) })
}
