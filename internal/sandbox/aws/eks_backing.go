package aws

import (
	"maps"
	"strconv"
	"time"
)

// patience is how long EKS waits for instances that fail to launch, before it fails a creation or a roll.
func (r *region) patience() time.Duration { return r.world.OperationTime + 20*r.world.BootTime }

// desiredLag is how long desiredSize trails the Auto Scaling group.
func (r *region) desiredLag() time.Duration { return r.world.OperationTime + 5*r.world.BootTime }

// addBackingGroup makes the launch template and the Auto Scaling group behind a
// node group. They get EKS's tags and none of the user's.
func (r *region) addBackingGroup(n *nodegroup, image nodeImage) {
	spec := n.Spec
	g := r.newGroup(n.Group)
	g.Owner = &owner{n.Cluster, spec.NodegroupName}
	g.Min, g.Max, g.Desired = *spec.ScalingConfig.Min, *spec.ScalingConfig.Max, *spec.ScalingConfig.Desired
	g.Subnets, g.Zones = sortedSet(spec.Subnets), sortedSet(convert(spec.Subnets, r.subnetZone))
	identity := tags{"eks:cluster-name": n.Cluster, "eks:nodegroup-name": spec.NodegroupName}
	// Guess: the spelling of the discovery tags.
	g.Tags = tags{
		"k8s.io/cluster-autoscaler/enabled":      "true",
		"k8s.io/cluster-autoscaler/" + n.Cluster: "owned",
		"kubernetes.io/cluster/" + n.Cluster:     "owned",
	}
	maps.Copy(g.Tags, identity)
	for key := range g.Tags {
		g.Propagated[key] = true
	}
	g.Settings.CapacityRebalance = new(spec.CapacityType == "SPOT")

	t := r.addTemplate(n.Template, image.Data)
	t.Tags, t.MadeByEKS = identity, true
	g.Launch = spec.launchConfig(t)
	r.Groups[g.Name] = g
}

// launchConfig returns the backing group's configuration, which uses the newest version of t, the template that EKS owns.
func (s nodegroupSpec) launchConfig(t *template) launchConfig {
	mixed := &mixedPolicy{InstancesDistribution: distribution{
		OnDemandAllocationStrategy: "prioritized", SpotAllocationStrategy: "price-capacity-optimized",
		OnDemandBaseCapacity: new(0), OnDemandPercentageAboveBaseCapacity: new(100),
	}}
	if s.CapacityType == "SPOT" {
		mixed.InstancesDistribution.OnDemandPercentageAboveBaseCapacity = new(0)
	}
	mixed.LaunchTemplate.LaunchTemplateSpecification = &templateRef{t.key(), strconv.Itoa(t.latest().Number)}
	mixed.LaunchTemplate.Overrides = convert(s.InstanceTypes, func(name string) override { return override{InstanceType: name} })
	return launchConfig{MixedInstancesPolicy: mixed}
}

// backingGroupGone is called once a node group's Auto Scaling group is gone. It completes the node group's deletion. If
// someone deleted the Auto Scaling group directly, it marks the node group DEGRADED instead.
func (r *region) backingGroupGone(o owner) {
	nodegroups := r.Clusters[o.Cluster].Nodegroups
	n := nodegroups[o.Nodegroup]
	if n.Status == nodegroupDeleting {
		delete(nodegroups, o.Nodegroup)
		delete(r.Templates, n.Template)
		return
	}
	missing := issue{"AutoScalingGroupNotFound", "AutoScalingGroup " + n.Group + " not found", []string{n.Group}}
	if u := n.runningUpdate(); u != nil {
		n.endUpdate(u, r.now, &updateError{"Unknown", missing.Message})
	}
	n.Status, n.Issues = nodegroupDegraded, []issue{missing}
}

// nodegroup returns the node group that owns the turn's Auto Scaling group, or nil.
func (t *turn) nodegroup() *nodegroup {
	if t.g.Owner == nil {
		return nil
	}
	return t.Clusters[t.g.Owner.Cluster].Nodegroups[t.g.Owner.Nodegroup]
}

func (t *turn) rollingNodegroup() bool {
	n := t.nodegroup()
	return n != nil && n.runningUpdate() != nil && n.runningUpdate().Roll != nil
}

func (t *turn) stepNodegroup() {
	n := t.nodegroup()
	if n == nil {
		return
	}
	switch n.Status {
	case nodegroupCreating:
		t.stepCreation(n)
	case nodegroupUpdating:
		t.stepUpdate(n, n.runningUpdate())
	case nodegroupActive, nodegroupDegraded:
		n.Status, n.Issues = nodegroupActive, t.launchIssues()
		if len(n.Issues) > 0 {
			n.Status = nodegroupDegraded
		}
	}
	if !t.rollingNodegroup() {
		t.syncDesired(n)
	}
}

const launchFailures = "AsgInstanceLaunchFailures"

func (t *turn) launchIssues() []issue {
	if t.g.Shortage.Message == "" {
		return nil
	}
	return []issue{{launchFailures, t.g.Shortage.Message, []string{t.g.Name}}}
}

func (t *turn) stepCreation(n *nodegroup) {
	n.Issues = t.launchIssues()
	switch {
	case !t.reached(n.Created.Add(t.world.OperationTime)):
	case capacity(t.g.inService(t.now)) >= t.g.Desired:
		n.Status, n.Modified = nodegroupActive, t.now
	case len(n.Issues) > 0 && t.reached(n.Created.Add(t.patience())):
		n.Status, n.Modified = nodegroupCreateFailed, t.now
	}
}

// syncDesired copies the Auto Scaling group's desired capacity to the node group's desiredSize, after desiredLag.
func (t *turn) syncDesired(n *nodegroup) {
	sizes := n.Spec.ScalingConfig
	if *sizes.Desired == t.g.Desired {
		n.SyncAt = time.Time{}
		return
	}
	if n.SyncAt.IsZero() {
		n.SyncAt = t.now.Add(t.desiredLag())
	}
	if t.reached(n.SyncAt) {
		sizes.Desired, n.SyncAt = new(t.g.Desired), time.Time{}
	}
}
