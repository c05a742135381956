package amazon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
)

const (
	resourcePrefix = nodeTemplatePrefix + "resources/"
	// nodegroupLife is how long a node group's description is cached.
	// Its labels and taints can change, but each description costs a request.
	nodegroupLife = 10 * time.Minute
)

// launch is what a node takes from a launch template or configuration.
type launch struct {
	machineType string
	diskGB      int
}

// NodeOf describes a unit's next node from its launch settings, its node group and its tags.
func (w *Watch) NodeOf(ctx context.Context, u *cloud.Unit) (*cloud.Node, error) {
	g := w.groupOf(u)
	from, err := w.launchOf(ctx, g)
	if err != nil {
		return nil, err
	}
	types := g.MachineTypes()
	if len(g.Overrides()) == 0 && from.machineType != "" {
		types = []string{from.machineType}
	}
	node := &cloud.Node{DiskGB: from.diskGB, Labels: fleet.Labels{}, Resources: fleet.Labels{}}
	for _, name := range types {
		hardware, err := w.hardware.Get(name, func() (cloud.Hardware, error) { return w.readHardware(ctx, name) })
		if err != nil {
			return nil, err
		}
		node.MachineType, node.Hardware = types[0], node.Least(hardware)
	}
	n, err := w.Nodegroup(ctx, g)
	if err != nil {
		return nil, err
	}
	if n != nil {
		readNodegroup(node, n)
	}
	readTags(node, g.TagValues())
	if len(types) == 0 && (node.Resources["cpu"] == "" || node.Resources["memory"] == "") {
		return nil, fmt.Errorf("asg/%s names no instance type, so it needs the tags %scpu and %smemory", g.Name(), resourcePrefix, resourcePrefix)
	}
	return node, nil
}

func (w *Watch) launchOf(ctx context.Context, g *Group) (launch, error) {
	if name := aws.ToString(g.LaunchConfigurationName); name != "" {
		return w.configuration.Get(name, func() (from launch, _ error) {
			out, err := Get(ctx, w.api.Pace, "read launch configuration "+name, w.api.AutoScaling.DescribeLaunchConfigurations,
				&autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}})
			for _, found := range ptr.Deref(out).LaunchConfigurations {
				from.machineType = aws.ToString(found.InstanceType)
			}
			return from, err
		})
	}
	v, err := w.templates.Load(ctx, g.Template())
	from := launch{machineType: v.MachineType()}
	// Only drover's note tells which of several disks is the node's.
	for _, disk := range ptr.Deref(v).data.BlockDeviceMappings {
		if len(v.data.BlockDeviceMappings) == 1 || aws.ToString(disk.DeviceName) == ptr.Deref(v.note).root {
			from.diskGB = Int(ptr.Deref(disk.Ebs).VolumeSize)
		}
	}
	return from, err
}

func (w *Watch) readHardware(ctx context.Context, name string) (cloud.Hardware, error) {
	out, err := Get(ctx, w.api.Pace, "read instance type "+name, w.api.ec2.DescribeInstanceTypes,
		&ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(name)}})
	if len(ptr.Deref(out).InstanceTypes) == 0 {
		return cloud.Hardware{}, cmp.Or(err, fmt.Errorf("%s has no instance type %s", w.region, name))
	}
	return hardwareOf(out.InstanceTypes[0]), nil
}

func hardwareOf(t ec2types.InstanceTypeInfo) cloud.Hardware {
	hardware := cloud.Hardware{
		CPUs: Int(ptr.Deref(t.VCpuInfo).DefaultVCpus), MemoryMiB: int(aws.ToInt64(ptr.Deref(t.MemoryInfo).SizeInMiB)),
		ARM: slices.Contains(ptr.Deref(t.ProcessorInfo).SupportedArchitectures, ec2types.ArchitectureTypeArm64),
	}
	for _, gpu := range ptr.Deref(t.GpuInfo).Gpus {
		if strings.EqualFold(aws.ToString(gpu.Manufacturer), "NVIDIA") {
			hardware.GPUs += Int(gpu.Count)
		}
	}
	return hardware
}

type describedNodegroup struct {
	*ekstypes.Nodegroup
	at time.Time
	// tags are the Auto Scaling group's tags at the time. drover mirrors labels and taints there, so a change invalidates the cache.
	tags string
}

// Nodegroup returns the node group that an Auto Scaling group belongs to, or nil.
// If the read fails, it returns the cached description, if it has one.
func (w *Watch) Nodegroup(ctx context.Context, g *Group) (*ekstypes.Nodegroup, error) {
	tags := g.TagValues()
	cluster, name := tags[EKSClusterTag], tags[EKSNodegroupTag]
	if cluster == "" || name == "" {
		return nil, nil
	}
	w.mu.Lock()
	known := w.nodegroups[g.Name()]
	w.mu.Unlock()
	if time.Since(known.at) < nodegroupLife && known.tags == tags.String() {
		return known.Nodegroup, nil
	}
	out, err := Get(ctx, w.api.Pace, "read nodegroup/"+name, w.api.EKS.DescribeNodegroup, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
	if err != nil && cloud.KindOf(err) != cloud.NotFound {
		if known.Nodegroup != nil {
			err = nil
		}
		return known.Nodegroup, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodegroups[g.Name()] = describedNodegroup{ptr.Deref(out).Nodegroup, time.Now(), tags.String()}
	return ptr.Deref(out).Nodegroup, nil
}

func readNodegroup(node *cloud.Node, n *ekstypes.Nodegroup) {
	maps.Copy(node.Labels, n.Labels)
	node.Labels["eks.amazonaws.com/nodegroup"] = aws.ToString(n.NodegroupName)
	node.Labels["eks.amazonaws.com/capacityType"] = string(cmp.Or(n.CapacityType, ekstypes.CapacityTypesOnDemand))
	node.Taints = TaintsOf(*n)
	node.DiskGB, node.Windows = cmp.Or(node.DiskGB, Int(n.DiskSize)), osimage.Named(string(n.AmiType)) == osimage.Windows
	for name, amount := range osimage.Named(string(n.AmiType)).Resources {
		node.Resources[name] = amount
	}
}

func readTags(node *cloud.Node, tags fleet.Labels) {
	for _, key := range tags.Keys() {
		if label, ok := strings.CutPrefix(key, labelPrefix); ok {
			node.Labels[label] = tags[key]
		} else if name, ok := strings.CutPrefix(key, resourcePrefix); ok {
			node.Resources[name] = tags[key]
		} else if name, ok := strings.CutPrefix(key, taintPrefix); ok {
			if taint, ok := fleet.ParseTaint(name + "=" + tags[key]); ok && !slices.Contains(node.Taints, taint) {
				node.Taints = append(node.Taints, taint)
			}
		}
	}
}
