// Package kubelet registers the sandbox's machines as Nodes in a real Kubernetes control plane, and pretends to run their
// pods. It also acts as the cloud's node controller, and drains nodes as GKE and EKS do.
package kubelet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	// tick is how often the machines are polled, since the sandbox sends no events.
	tick        = 100 * time.Millisecond
	requestTime = 15 * time.Second
	// quietTime is the minimum time between two calls to Options.Note.
	quietTime = 10 * time.Second
	byNode    = "node"
)

// Options configure a Kubelet.
type Options struct {
	// Sandbox identifies this sandbox among others that use the cluster. Its Nodes are labelled with a hash of it, so a
	// later run with the same value takes them over.
	Sandbox string
	// Hosts lists the machines that run.
	Hosts func(context.Context) ([]sim.Host, error)
	// Note is called with errors, at most once in quietTime. Run never stops because of an error.
	Note func(error)
}

// Kubelet plays kubelet for all machines of one sandbox.
type Kubelet struct {
	api *kubeapi.Client

	options Options
	owner   string
	nodes   cache.Store
	pods    cache.Indexer
	// seats is keyed by Node name. An entry stays until its machine, its Node and its pods are all gone.
	seats    map[string]*seat
	lastNote time.Time

	mu      sync.Mutex
	vacated map[string]bool
}

// Open connects to the cluster of a kubeconfig's current context, which must be
// on loopback.
func Open(ctx context.Context, kubeconfig string) (*Kubelet, error) {
	api, err := kubeapi.Open(kubeapi.Source{File: kubeconfig, LoopbackOnly: true})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	if _, err := api.Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, fmt.Errorf("list nodes at %s: %w", api.Server, kubeapi.WithoutURL(err))
	}
	return &Kubelet{api: api, seats: map[string]*seat{}}, nil
}

// Server is the API server's address.
func (k *Kubelet) Server() string { return k.api.Server }

// Vacated reports whether a draining machine's Node is gone, or is cordoned and has no pods left to evict. It is meant for
// sim.World.Vacated.
func (k *Kubelet) Vacated(providerID string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.vacated[providerID]
}

// Run keeps Nodes and pods in step with the machines until ctx ends.
func (k *Kubelet) Run(ctx context.Context, options Options) {
	k.options, k.owner = options, fmt.Sprintf("%.8x", sha256.Sum256([]byte(options.Sandbox)))
	nodes := informer(k.api.Nodes(), &corev1.Node{}, ownerLabel+"="+k.owner, nil)
	pods := informer(k.api.Pods(metav1.NamespaceAll), &corev1.Pod{}, "", cache.Indexers{
		byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
	})
	k.nodes, k.pods = nodes.GetStore(), pods.GetIndexer()
	var informers crash.WaitGroup
	defer informers.Wait()
	for _, i := range []cache.SharedIndexInformer{nodes, pods} {
		informers.Go(func() { i.RunWithContext(ctx) })
	}
	for ctx.Err() == nil {
		if err := k.turn(ctx, nodes.HasSynced() && pods.HasSynced()); err != nil && ctx.Err() == nil && time.Since(k.lastNote) > quietTime {
			k.lastNote = time.Now()
			options.Note(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(tick):
		}
	}
}

func (k *Kubelet) turn(ctx context.Context, synced bool) error {
	if !synced {
		return nil
	}
	hosts, err := k.options.Hosts(ctx)
	if err != nil {
		return err
	}
	return k.sync(ctx, hosts)
}

// Clear deletes the sandbox's Nodes and their pods. Call it after Run returns, if the machines will not outlive the process.
func (k *Kubelet) Clear(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	err := k.api.Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: ownerLabel + "=" + k.owner})
	for name, s := range k.seats {
		if err == nil && s.machine != "" {
			err = k.deletePods(ctx, k.podsOn(name))
		}
	}
	if err != nil {
		return fmt.Errorf("remove the sandbox's nodes at %s: %w", k.api.Server, kubeapi.WithoutURL(err))
	}
	return nil
}

type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func informer[L runtime.Object](from source[L], example runtime.Object, labels string, indexers cache.Indexers) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = labels
			return from.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = labels
			return from.Watch(ctx, options)
		},
	}, example, 0, indexers)
}
