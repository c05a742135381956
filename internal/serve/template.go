package serve

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

const (
	// podsPerNode is the kubelet's default.
	podsPerNode = 110
	gpuResource = "nvidia.com/gpu"
	// ebsZoneLabel is what volumes of the EBS driver are tied to.
	ebsZoneLabel = "topology.ebs.csi.aws.com/zone"
)

// templateNode imagines a group's next node. One of several zones is put in the first.
func templateNode(g *nodeGroup, region string) *corev1.Node {
	from := g.node
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: layout.Fit("template-"+g.state.Name, 63)},
		Status: corev1.NodeStatus{
			Capacity:   capacityOf(from),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	for name, reserved := range quantities(from.Reserved) {
		if left, has := node.Status.Allocatable[name]; has && left.Cmp(reserved) >= 0 {
			left.Sub(reserved)
			node.Status.Allocatable[name] = left
		}
	}

	labels := fleet.Labels{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelTopologyRegion: region}
	if from.Windows {
		labels[corev1.LabelOSStable] = "windows"
	}
	if from.ARM {
		labels[corev1.LabelArchStable] = "arm64"
	}
	if from.MachineType != "" {
		labels[corev1.LabelInstanceTypeStable] = from.MachineType
	}
	if zones := g.state.Zones; len(zones) > 0 {
		labels[corev1.LabelTopologyZone] = zones[0]
		if g.state.Native.Platform() == fleet.GCE {
			labels["topology.gke.io/zone"] = zones[0]
		} else {
			labels[ebsZoneLabel] = zones[0]
		}
	}
	declared, taints := from.Labels, from.Taints
	// What the unit declares is what it would start. The file speaks for one that declares nothing.
	if len(declared)+len(taints) == 0 && g.want != nil {
		declared, taints = g.want.NodeLabels(), g.want.Group.Taints
	}
	maps.Copy(labels, declared)
	node.Labels = labels
	for _, t := range taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return node
}

func capacityOf(from *cloud.Node) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:   *resource.NewQuantity(podsPerNode, resource.DecimalSI),
		corev1.ResourceCPU:    *resource.NewQuantity(int64(from.CPUs), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(from.MemoryMiB)<<20, resource.BinarySI),
	}
	if from.GPUs > 0 {
		capacity[gpuResource] = *resource.NewQuantity(int64(from.GPUs), resource.DecimalSI)
	}
	if from.DiskGB > 0 {
		capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(int64(from.DiskGB)<<30, resource.BinarySI)
	}
	maps.Copy(capacity, quantities(from.Resources))
	return capacity
}

// quantities skips what is no quantity, as the stock providers do.
func quantities(texts fleet.Labels) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range texts {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			list[corev1.ResourceName(name)] = quantity
		}
	}
	return list
}
