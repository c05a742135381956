package kube

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

const listNodes = "list nodes"

// feed keeps the cache current with one list and a watch. A dead watch looks like a quiet one, so every read of the cache first checks
// that the server still answers.
type feed struct {
	lifetime context.Context
	close    context.CancelFunc

	// checks counts the checks that have begun. A caller that waited for its turn reuses the result of any check that began meanwhile.
	checks atomic.Uint64
	// turn guards the rest.
	turn        *semaphore.Weighted
	lastCheck   uint64
	lastErr     error
	stopWatch   context.CancelFunc
	watchIsOver chan struct{}
}

// Nodes implements nodes.Cluster.
func (c *Cluster) Nodes(ctx context.Context, providerIDs []string) (map[string]nodes.Node, error) {
	return retry(ctx, c, func(ctx context.Context) (map[string]nodes.Node, error) {
		if err := c.checkFeed(ctx); err != nil {
			return nil, err
		}
		return c.cache.find(providerIDs), nil
	})
}

// All implements nodes.Cluster.
func (c *Cluster) All(ctx context.Context) ([]nodes.Node, error) {
	if _, err := c.Nodes(ctx, nil); err != nil {
		return nil, err
	}
	return c.cache.all(), nil
}

func (c *Cluster) checkFeed(ctx context.Context) error {
	f := &c.feed
	earlier := f.checks.Load()
	if err := f.turn.Acquire(ctx, 1); err != nil {
		return c.failure(listNodes, cloud.Other, err)
	}
	defer f.turn.Release(1)
	if f.lastCheck > earlier {
		return f.lastErr
	}
	check := f.checks.Add(1)
	err := c.refresh(ctx)
	if ctx.Err() == nil {
		f.lastCheck, f.lastErr = check, err
	}
	return err
}

func (c *Cluster) refresh(ctx context.Context) error {
	f := &c.feed
	if f.watching() {
		// Probe the server by listing a name that no node has, which costs it a single look-up.
		_, err := c.listNodesOnce(ctx, metav1.ListOptions{FieldSelector: "metadata.name=drover.invalid"})
		if err != nil && ctx.Err() == nil && cloud.KindOf(err) != cloud.Throttled {
			f.stopWatch()
			<-f.watchIsOver
			c.api.Disconnect()
		}
		if err != nil || f.watching() {
			return err
		}
	}
	begun, listed := time.Now(), map[string]entry{}
	version, err := kubeapi.EachPage(ctx, c.listNodesOnce, metav1.ListOptions{}, func(page *corev1.NodeList) {
		for i := range page.Items {
			e := entryOf(&page.Items[i])
			listed[e.UID] = e
		}
	})
	if err != nil {
		return err
	}
	c.cache.replace(listed, begun)

	watchCtx, stop := context.WithCancel(f.lifetime)
	over := make(chan struct{})
	f.stopWatch, f.watchIsOver = stop, over
	crash.Go(func() {
		defer close(over)
		defer stop()
		for version != "" {
			version = c.watchFrom(watchCtx, version)
		}
	})
	return nil
}

func (f *feed) watching() bool {
	select {
	case <-f.watchIsOver:
		return false
	default:
		return f.watchIsOver != nil
	}
}

func (c *Cluster) listNodesOnce(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	return once(ctx, c, listNodes, func(ctx context.Context) (*corev1.NodeList, error) { return c.api.Nodes().List(ctx, options) })
}

// watchFrom runs one short watch, and returns the resource version from which to continue. It returns "" unless the server ended the
// watch at its timeout. A server that went away may come back with a different history, so only a new list can then be trusted.
func (c *Cluster) watchFrom(ctx context.Context, version string) string {
	seconds := max(1, int64(c.replyTime().Seconds()))
	span := time.Duration(seconds) * time.Second
	due := time.Now().Add(span * 9 / 10)
	ctx, cancel := context.WithTimeout(ctx, span*3/2)
	defer cancel()
	events, err := c.api.Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: &seconds, AllowWatchBookmarks: true})
	if err != nil {
		return ""
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		if !isNode {
			return ""
		}
		switch version = node.ResourceVersion; event.Type {
		case watch.Added, watch.Modified:
			c.cache.watched(entryOf(node))
		case watch.Deleted:
			c.cache.watchedDeletion(string(node.UID))
		}
	}
	if ctx.Err() != nil || time.Now().Before(due) {
		return ""
	}
	return version
}
