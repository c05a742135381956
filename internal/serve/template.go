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
	// ebsZoneLabel is the node label by which the EBS CSI driver ties a volume to its zone.
	ebsZoneLabel = "topology.ebs.csi.aws.com/zone"
)

// templateNode predicts the Node that the group's next machine would register.
func templateNode(g *nodeGroup, region string) *corev1.Node {
	from := g.node
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: layout.Fit("template-"+g.state.Name, 63)},
		Status: corev1.NodeStatus{
			Capacity:   capacityOf(from),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	node.Status.Allocatable = allocatableOf(from, g.state.Native.Platform())
	if g.isAnyZone() {
		// The autoscaler's default expander picks the group that wastes least. A slightly smaller capacity makes the any-zone group win
		// for pods that can run in any zone.
		node.Status.Capacity[corev1.ResourceMemory] = node.Status.Allocatable[corev1.ResourceMemory]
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
	if zones := g.state.Zones; len(zones) > 0 && !g.isAnyZone() {
		labels[corev1.LabelTopologyZone] = zones[0]
		if g.state.Native.Platform() == fleet.GCE {
			labels["topology.gke.io/zone"] = zones[0]
		} else {
			labels[ebsZoneLabel] = zones[0]
		}
	}
	declared, taints := from.Labels, from.Taints
	// Prefer the unit's own labels and taints, since its next machine gets those. Use the file's only if the unit declares none.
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

// allocatableOf estimates what a node can give to pods. It errs on the small side, because the autoscaler keeps adding nodes for a
// pod that fits the template but not the real node. The figures are Karpenter's share for the kernel, and what EKS's kubelet
// reserves on a node of that size.
func allocatableOf(from *cloud.Node, platform fleet.Platform) corev1.ResourceList {
	const evictionMiB, mostPodsPerCPU = 100, 15
	kernelMiB := from.MemoryMiB * 75 / 1000
	if platform == fleet.GCE {
		kernelMiB = from.MemoryMiB * 50 / 1000
	}
	reserved := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(60+5*from.CPUs), resource.DecimalSI),
		corev1.ResourceMemory: mebibytes(255 + 11*min(mostPodsPerCPU*from.CPUs, podsPerNode)),
	}
	maps.Copy(reserved, quantities(from.Reserved))
	memory := reserved[corev1.ResourceMemory]
	memory.Add(mebibytes(kernelMiB + evictionMiB))
	reserved[corev1.ResourceMemory] = memory

	allocatable := capacityOf(from)
	for name, kept := range reserved {
		left, has := allocatable[name]
		// An amount that the unit declares is allocatable in full, unless the unit also declares how much of it is reserved.
		if !has || from.Resources[string(name)] != "" && from.Reserved[string(name)] == "" {
			continue
		}
		if left.Sub(kept); left.Sign() < 0 {
			left.Set(0)
		}
		allocatable[name] = left
	}
	return allocatable
}

func mebibytes(n int) resource.Quantity {
	return *resource.NewQuantity(int64(n)<<20, resource.BinarySI)
}

func capacityOf(from *cloud.Node) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:   *resource.NewQuantity(podsPerNode, resource.DecimalSI),
		corev1.ResourceCPU:    *resource.NewQuantity(int64(from.CPUs), resource.DecimalSI),
		corev1.ResourceMemory: mebibytes(from.MemoryMiB),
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

// quantities parses resource quantities. It skips invalid ones, as cluster-autoscaler's built-in providers do.
func quantities(texts fleet.Labels) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range texts {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			list[corev1.ResourceName(name)] = quantity
		}
	}
	return list
}
