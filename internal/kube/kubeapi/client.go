// Package kubeapi is a client of the few Kubernetes resources that drover uses.
// It stands in for client-go's typed clients, each of which links every API
// group and registers it at start-up.
package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/debug"
)

const pageSize = 500

var coreVersion = corev1.SchemeGroupVersion

// setUp builds the scheme at the first Open, so that commands that use no cluster do not pay for it.
var setUp = sync.OnceValue(func() *runtime.Scheme {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, policyv1.AddToScheme, coordinationv1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
})

// Client talks to one API server. It neither retries nor limits its rate.
type Client struct {
	// Server is the server's address, without credentials.
	Server string

	http                       *http.Client
	parameters                 runtime.ParameterCodec
	core, policy, coordination rest.Interface
}

// Open reads the kubeconfig, and makes no request.
func Open(source Source) (*Client, error) {
	scheme := setUp()
	config, err := source.load()
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, debug.UserAgent(), rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return debug.Sender(next.RoundTrip) })
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	server.User = nil
	c := &Client{Server: server.String(), parameters: runtime.NewParameterCodec(scheme)}
	group := func(path string, version schema.GroupVersion) rest.Interface {
		var client *rest.RESTClient
		if err == nil {
			config.APIPath, config.GroupVersion = path, &version
			client, err = rest.RESTClientForConfigAndClient(config, c.http)
		}
		return noRetries{client}
	}
	c.http, err = rest.HTTPClientFor(config)
	if err == nil && config.ExecProvider != nil {
		// client-go waits for a credential plugin whatever a request's context says.
		c.http.Transport = cloud.Interruptible(c.http.Transport)
	}
	c.core = group("/api", coreVersion)
	c.policy = group("/apis", policyv1.SchemeGroupVersion)
	c.coordination = group("/apis", coordinationv1.SchemeGroupVersion)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's settings for %s: %w", c.Server, err)
	}
	return c, nil
}

// Disconnect closes the idle connections. The next request makes a new one.
func (c *Client) Disconnect() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// Nodes is the client of nodes.
func (c *Client) Nodes() Resource[*corev1.Node, *corev1.NodeList] {
	return Resource[*corev1.Node, *corev1.NodeList]{c.core, c.parameters, "", "nodes"}
}

// Pods is the client of a namespace's pods, or with "" of all.
func (c *Client) Pods(namespace string) Resource[*corev1.Pod, *corev1.PodList] {
	return Resource[*corev1.Pod, *corev1.PodList]{c.core, c.parameters, namespace, "pods"}
}

// Services is the client of a namespace's Services.
func (c *Client) Services(namespace string) Resource[*corev1.Service, *corev1.ServiceList] {
	return Resource[*corev1.Service, *corev1.ServiceList]{c.core, c.parameters, namespace, "services"}
}

// Budgets is the client of a namespace's PodDisruptionBudgets, or with "" of all.
func (c *Client) Budgets(namespace string) Resource[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return Resource[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList]{c.policy, c.parameters, namespace, "poddisruptionbudgets"}
}

// Leases is the client of a namespace's leases.
func (c *Client) Leases(namespace string) Resource[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return Resource[*coordinationv1.Lease, *coordinationv1.LeaseList]{c.coordination, c.parameters, namespace, "leases"}
}

// Evict asks to evict the pod, identified by its UID. If a newer pod has taken its name, the error is a conflict.
func (c *Client) Evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	return c.core.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).Do(ctx).Error()
}

// EachPage lists page by page, and returns the resource version of the whole.
func EachPage[L metav1.ListInterface](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions, visit func(L)) (string, error) {
	options.Limit = pageSize
	for {
		page, err := list(ctx, options)
		if err != nil {
			return "", err
		}
		visit(page)
		if options.Continue, options.ResourceVersion = page.GetContinue(), ""; options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// WithoutURL drops the request's URL from an error: it is long, and may hold a credential.
func WithoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

// noRetries turns off client-go's own retries, which would sleep through a Retry-After up to ten times.
type noRetries struct{ rest.Interface }

func (n noRetries) Get() *rest.Request    { return n.Interface.Get().MaxRetries(0) }
func (n noRetries) Post() *rest.Request   { return n.Interface.Post().MaxRetries(0) }
func (n noRetries) Put() *rest.Request    { return n.Interface.Put().MaxRetries(0) }
func (n noRetries) Delete() *rest.Request { return n.Interface.Delete().MaxRetries(0) }

func (n noRetries) Patch(kind types.PatchType) *rest.Request {
	return n.Interface.Patch(kind).MaxRetries(0)
}
