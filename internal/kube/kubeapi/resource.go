package kubeapi

import (
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Object is a pointer to a Kubernetes object.
type Object interface {
	runtime.Object
	GetName() string
}

// Resource is the client of one kind of object, whose list is L. It stands in
// for client-go's gentype, which links its fakes, OpenAPI and server-side apply.
type Resource[T Object, L runtime.Object] struct {
	client            rest.Interface
	parameters        runtime.ParameterCodec
	namespace, plural string
}

func (r Resource[T, L]) address(request *rest.Request, options runtime.Object) *rest.Request {
	request = request.NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.plural)
	if options == nil {
		return request
	}
	if list, ok := options.(*metav1.ListOptions); ok && list.TimeoutSeconds != nil {
		request = request.Timeout(time.Duration(*list.TimeoutSeconds) * time.Second)
	}
	return request.VersionedParams(options, r.parameters)
}

func fetch[T runtime.Object](ctx context.Context, request *rest.Request) (T, error) {
	reply := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	return reply, request.Do(ctx).Into(reply)
}

// Get reads one object.
func (r Resource[T, L]) Get(ctx context.Context, name string, options metav1.GetOptions) (T, error) {
	return fetch[T](ctx, r.address(r.client.Get(), &options).Name(name))
}

// List reads one page.
func (r Resource[T, L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	return fetch[L](ctx, r.address(r.client.Get(), &options))
}

// Watch follows changes.
func (r Resource[T, L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.address(r.client.Get(), &options).Watch(ctx)
}

// Create makes an object.
func (r Resource[T, L]) Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error) {
	return fetch[T](ctx, r.address(r.client.Post(), &options).Body(object))
}

// Update replaces an object.
func (r Resource[T, L]) Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error) {
	return fetch[T](ctx, r.address(r.client.Put(), &options).Name(object.GetName()).Body(object))
}

// UpdateStatus replaces an object's status.
func (r Resource[T, L]) UpdateStatus(ctx context.Context, object T, options metav1.UpdateOptions) (T, error) {
	return fetch[T](ctx, r.address(r.client.Put(), &options).Name(object.GetName()).SubResource("status").Body(object))
}

// Patch changes a part of an object.
func (r Resource[T, L]) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions) (T, error) {
	return fetch[T](ctx, r.address(r.client.Patch(kind), &options).Name(name).Body(patch))
}

// Delete removes one object.
func (r Resource[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return r.address(r.client.Delete(), nil).Name(name).Body(&options).Do(ctx).Error()
}

// DeleteCollection removes the objects that a list would hold.
func (r Resource[T, L]) DeleteCollection(ctx context.Context, options metav1.DeleteOptions, list metav1.ListOptions) error {
	return r.address(r.client.Delete(), &list).Body(&options).Do(ctx).Error()
}
