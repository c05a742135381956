// Package kube reads, marks and drains the nodes of a real Kubernetes cluster.
package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

// mostEvictions bounds the evictions in flight, over all nodes.
const mostEvictions = 32

// Options configure a Cluster.
type Options struct {
	// Pace says how long temporary errors are retried. The default is cloud.CloudPace.
	Pace cloud.Pace
	// LoopbackOnly refuses a server that is not on loopback, a proxy, and
	// credentials that come from a plugin.
	LoopbackOnly bool
	// InCluster takes the pod's service account in place of a context.
	InCluster bool
	// EvictAll has drains evict guarded pods too.
	EvictAll bool
}

// Cluster is a nodes.Cluster. Its errors are *cloud.Error.
type Cluster struct {
	api       *kubeapi.Client
	pace      cloud.Pace
	evictAll  bool
	cache     nodeCache
	feed      feed
	evictions *semaphore.Weighted
}

var _ nodes.Cluster = (*Cluster)(nil)

// Open finds the named context in KUBECONFIG or the default file. It makes no request.
func Open(contextName string, options Options) (*Cluster, error) {
	api, err := kubeapi.Open(kubeapi.Source{Context: contextName, LoopbackOnly: options.LoopbackOnly, InCluster: options.InCluster})
	if err != nil {
		return nil, err
	}
	c := &Cluster{api: api, pace: options.Pace, evictAll: options.EvictAll, evictions: semaphore.NewWeighted(mostEvictions)}
	if c.pace.Retry == 0 {
		c.pace = cloud.CloudPace
	}
	c.feed.turn = semaphore.NewWeighted(1)
	c.feed.lifetime, c.feed.close = context.WithCancel(context.Background())
	return c, nil
}

// Close stops the watch and closes idle connections. Calls may still be under way.
func (c *Cluster) Close() {
	c.feed.close()
	c.api.Disconnect()
}

// replyTime is how long a server may take before it counts as hanging.
func (c *Cluster) replyTime() time.Duration { return c.pace.Retry / 4 }

// once makes one request and classifies its error.
func once[T any](ctx context.Context, c *Cluster, call string, request func(context.Context) (T, error)) (T, error) {
	result, err := cloud.OnceWithin(ctx, call, c.replyTime(), request)
	if apierrors.IsUnauthorized(err) {
		// client-go refreshes its token after a 401, but still returns the error. Try once more with the new token.
		result, err = cloud.OnceWithin(ctx, call, c.replyTime(), request)
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, c.failure(call, cloud.Other, ctx.Err())
	case cloud.IsSilence(err):
		c.api.Disconnect()
		return result, c.failure(call, cloud.Unavailable, errors.Unwrap(err))
	}
	return result, c.failure(call, kindOf(err), kubeapi.WithoutURL(err))
}

// retry repeats an attempt for as long as the Cluster's Pace allows for its errors.
func retry[T any](ctx context.Context, c *Cluster, attempt func(context.Context) (T, error)) (T, error) {
	waiter := c.pace.Waiter()
	for {
		result, err := attempt(ctx)
		if err == nil {
			return result, nil
		}
		if !waiter.ShouldRetry(ctx, err) {
			if errors.Is(ctx.Err(), context.Canceled) {
				err = ctx.Err()
			}
			return result, err
		}
	}
}

// ask makes a request, and retries temporary errors.
func ask[T any](ctx context.Context, c *Cluster, call string, request func(context.Context) (T, error)) (T, error) {
	return retry(ctx, c, func(ctx context.Context) (T, error) { return once(ctx, c, call, request) })
}

// listAll reads every page of a list, and retries temporary errors for each page.
func listAll[L metav1.ListInterface](ctx context.Context, c *Cluster, call string, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions, visit func(L)) error {
	_, err := kubeapi.EachPage(ctx, func(ctx context.Context, options metav1.ListOptions) (L, error) {
		return ask(ctx, c, call, func(ctx context.Context) (L, error) { return list(ctx, options) })
	}, options, visit)
	return err
}

func (c *Cluster) failure(call string, kind cloud.Kind, cause error) error {
	return &cloud.Error{Kind: kind, Call: call + " at " + c.api.Server, Cause: cause}
}

func kindOf(err error) cloud.Kind {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return cloud.Other
		}
		if utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) {
			return cloud.Unavailable
		}
		return cloud.TransportKind(err)
	}
	switch code := status.Status().Code; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return cloud.Denied
	case code == http.StatusNotFound:
		return cloud.NotFound
	case code == http.StatusConflict, code == http.StatusGone:
		return cloud.Conflict
	case code == http.StatusTooManyRequests:
		return cloud.Throttled
	case code >= http.StatusInternalServerError:
		return cloud.Unavailable
	}
	return cloud.Invalid
}
