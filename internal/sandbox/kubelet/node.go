package kubelet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	ownerLabel  = "sandbox.drover/owner"
	machineNote = "sandbox.drover/machine"
	// brokenNote records the neverReady marker on the Node, since the template that holds the marker may be deleted.
	brokenNote = "sandbox.drover/never-ready"

	// The markers that a machine's image name or user data may hold.
	neverReady = "never-ready"
	neverJoins = "never-joins"

	leaseInterval = 10 * time.Second
	leaseSeconds  = 40
	mostPods      = 110
)

func hasMarker(host *sim.Host, marker string) bool {
	return strings.Contains(host.Image, marker) || slices.ContainsFunc(host.Startup, func(text string) bool { return strings.Contains(text, marker) })
}

func newNode(host *sim.Host, owner string) *corev1.Node {
	architecture := "amd64"
	if host.ARM {
		architecture = "arm64"
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(int64(host.MilliCPU), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(host.MemoryMiB)<<20, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(mostPods, resource.DecimalSI),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
	if host.GPUs > 0 {
		capacity["nvidia.com/gpu"] = *resource.NewQuantity(int64(host.GPUs), resource.DecimalSI)
	}
	ready := !hasMarker(host, neverReady)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: host.NodeName, Labels: map[string]string{}, Annotations: map[string]string{machineNote: host.ID}},
		Spec:       corev1.NodeSpec{ProviderID: host.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable(host, capacity), Conditions: conditions(ready),
			NodeInfo: corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: architecture, OSImage: host.Image},
		},
	}
	if !ready {
		node.Annotations[brokenNote] = "true"
	}
	settingsOf(host).applyTo(node)
	hostname, _, _ := strings.Cut(host.NodeName, ".")
	maps.Copy(node.Labels, map[string]string{
		ownerLabel: owner, corev1.LabelHostname: hostname, corev1.LabelOSStable: "linux", corev1.LabelArchStable: architecture,
		corev1.LabelTopologyRegion: host.Region, corev1.LabelTopologyZone: host.Zone, corev1.LabelInstanceTypeStable: host.Type,
	})
	return node
}

func readyStatus(ready bool) (status corev1.ConditionStatus, reason string) {
	if ready {
		return corev1.ConditionTrue, "KubeletReady"
	}
	return corev1.ConditionFalse, "KubeletNotReady"
}

func conditions(ready bool) []corev1.NodeCondition {
	status, reason := readyStatus(ready)
	now := metav1.Now()
	return []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: status, Reason: reason, Message: "played by the drover sandbox",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}
}

func conditionOf(node *corev1.Node) corev1.ConditionStatus {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status
		}
	}
	return corev1.ConditionUnknown
}

// renewLease sends the Node's heartbeat. The Node owns its Lease, so the Lease is garbage-collected with it.
func (k *Kubelet) renewLease(ctx context.Context, s *seat, node *corev1.Node) error {
	if time.Since(s.renewed) < leaseInterval {
		return nil
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())},
	}
	patch, err := json.Marshal(lease)
	if err != nil {
		return err
	}
	leases := k.api.Leases(corev1.NamespaceNodeLease)
	if _, err = leases.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}); apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err == nil {
		s.renewed = time.Now()
	}
	return err
}

// allocatable subtracts what a real node reserves. The kernel takes 4% of the memory. The kubelet takes 70 millicores, 500
// MiB, and 100 MiB for its eviction threshold. At most half of the memory is reserved.
func allocatable(host *sim.Host, capacity corev1.ResourceList) corev1.ResourceList {
	left := capacity.DeepCopy()
	left[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(host.MilliCPU-70), resource.DecimalSI)
	left[corev1.ResourceMemory] = *resource.NewQuantity(int64(max(host.MemoryMiB*96/100-600, host.MemoryMiB/2))<<20, resource.BinarySI)
	return left
}
