// Package nodes is what the executor needs of a Kubernetes cluster. It holds no
// client, so that the core builds without one.
package nodes

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Cluster is one fleet's cluster. Its methods may be called from many goroutines. They retry transient
// errors for a short while, and then fail.
type Cluster interface {
	// Nodes returns the nodes of these provider ids, by id, and leaves out those
	// that do not exist. It is cheap to call often, shows this Cluster's own
	// writes, and fails rather than answer for a server that it cannot reach.
	Nodes(ctx context.Context, providerIDs []string) (map[string]Node, error)

	// All returns every node, on the same terms.
	All(ctx context.Context) ([]Node, error)
	// Mark gives the node exactly these marks. A cordon or shield that someone
	// else set is left alone. A node that is gone is no error.
	Mark(ctx context.Context, node Node, marks Marks) error

	// Drain cordons the node, takes it out of the cluster's load balancers and evicts its pods,
	// and returns once they have gone or the node has. It retries a refused eviction until ctx
	// ends, and then returns a *BlockedError. It calls report whenever the pods left change.
	Drain(ctx context.Context, node Node, report func(left []Pod)) error

	// Settle gives a drained node's connections time to end, and waits, within a limit, for its volumes to detach.
	Settle(ctx context.Context, node Node) error

	// Forget deletes the Node of a machine that is recreated under the same name. Otherwise the old Node's Ready condition
	// would count for the new machine.
	Forget(ctx context.Context, node Node) error

	// Outlook predicts what would hinder a drain of these nodes now.
	Outlook(ctx context.Context, on []Node) (Outlook, error)

	// Schedule reads every node and pod.
	Schedule(ctx context.Context) (Schedule, error)
}

// Outlook is what some nodes' pods mean for a drain.
type Outlook struct {
	// Refused has one pod for each PodDisruptionBudget that would refuse an eviction now.
	Refused []Pod
	// Guarded are the pods that no drain evicts unless it is told to evict all.
	Guarded []Pod
	// EmptyDirs counts the pods that would lose an emptyDir volume.
	EmptyDirs int
}

// Schedule is one read of where pods run and could run. It makes no request.
type Schedule interface {
	// Stranded returns a pod that would have nowhere to go if these nodes went, or nil.
	Stranded(leaving []Node) *Pod
}

// Node is a Kubernetes node.
type Node struct {
	Name, UID, ProviderID string
	// Zone, Group and Pool are from its labels. Pool names a GKE node pool.
	Zone, Group, Pool string
	Ready             bool
	// AwaitsGPU means that its labels name a GPU which it does not offer to pods yet.
	AwaitsGPU bool
	// ReadySince is zero unless the node is Ready.
	ReadySince time.Time
	Marks      Marks
	// CordonedByOthers means that it has a cordon which is not among its Marks.
	CordonedByOthers bool
	// Noticed means that a termination handler has tainted it, because the cloud is about to take its machine back.
	Noticed bool
}

// Marks are what drover has put on a node. The node itself records them, so
// that a later run can take them off.
type Marks struct {
	// Old is a soft taint, which steers new pods to other nodes.
	Old bool
	// Cordoned keeps new pods off. Taking it off also ends a drain's exclusion from load balancers.
	Cordoned bool
	// Shielded keeps cluster-autoscaler from removing a new node that is still empty.
	Shielded bool
}

// Pod is a pod that has yet to leave its node.
type Pod struct {
	Namespace, Name string
	// Budgets name the PodDisruptionBudgets that refuse its eviction.
	Budgets []string
	// Reason is set if something other than a budget keeps it.
	Reason string
}

func (p Pod) String() string {
	text := fmt.Sprintf("pod %s in namespace %s", p.Name, p.Namespace)
	if len(p.Budgets) > 0 {
		text += ", under budget " + strings.Join(p.Budgets, " and ")
	}
	if p.Reason != "" {
		text += " (" + p.Reason + ")"
	}
	return text
}

// BlockedError is a drain that ran out of time.
type BlockedError struct {
	Node string
	// Left holds the pods that are still on the node. Those whose eviction was refused come first.
	Left []Pod
}

func (e *BlockedError) Error() string {
	const most = 3
	var pods []string
	for _, pod := range e.Left[:min(len(e.Left), most)] {
		pods = append(pods, pod.String())
	}
	if more := len(e.Left) - most; more > 0 {
		pods = append(pods, fmt.Sprintf("%d more", more))
	}
	return fmt.Sprintf("node %s still has %s", e.Node, strings.Join(pods, "; "))
}
