package google

import (
	"context"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// detachment is what a backend service was like when backends were taken out of
// it. The service keeps no trace of them, not even while their connections end.
type detachment struct {
	service  *compute.BackendService
	backends []Backend
	entries  []*doc.Node
	// healthy is how many of the backends' machines the service found healthy.
	healthy int
	// since is when a read first showed the service without them.
	since time.Time
}

// Detach takes the backends out of every service.
func (b *Balancers) Detach(ctx context.Context, old []Backend) error {
	services, err := b.servicesOf(ctx, old)
	if err != nil {
		return err
	}
	for _, service := range services {
		has, _ := b.split(service, old)
		if len(has) == 0 {
			continue // an earlier try has worked
		}
		healthy, err := b.countHealthy(ctx, service, has)
		if err != nil {
			return err
		}
		isOld := func(entry *doc.Node) bool { return b.among(old, entry.Get("group").String()) }
		err = b.edit(ctx, service, func(entries []*doc.Node) []*doc.Node {
			// The reply may be lost, so this is remembered before the request is sent.
			b.remember(&detachment{service: service, backends: has, entries: slicesx.Filter(entries, isOld), healthy: healthy})
			return slices.DeleteFunc(entries, isOld)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Reattach puts the backends back as they were before Detach, or else beside the new ones.
func (b *Balancers) Reattach(ctx context.Context, old, next []Backend) error {
	if len(b.detachmentsOf(old)) == 0 && len(next) > 0 {
		return b.Attach(ctx, next, old)
	}
	for _, d := range b.detachmentsOf(old) {
		err := b.edit(ctx, d.service, func(entries []*doc.Node) []*doc.Node {
			isOld := func(entry *doc.Node) bool { return b.among(d.backends, entry.Get("group").String()) }
			return append(slices.DeleteFunc(entries, isOld), d.entries...)
		})
		if err != nil {
			return err
		}
		b.mu.Lock()
		b.detachments = slices.DeleteFunc(b.detachments, func(other *detachment) bool { return other == d })
		b.mu.Unlock()
	}
	return nil
}

// noteDetached starts the clock of each detachment that the services now show.
func (b *Balancers) noteDetached(services []*compute.BackendService, old []Backend) {
	for _, d := range b.detachmentsOf(old) {
		stillThere := slices.ContainsFunc(services, func(service *compute.BackendService) bool {
			has, _ := b.split(service, d.backends)
			return service.SelfLink == d.service.SelfLink && len(has) > 0
		})
		if stillThere {
			d.since = time.Time{}
		} else if d.since.IsZero() {
			d.since = time.Now()
		}
	}
}

// draining names a service that may still hold connections to backends that Detach
// took out of it. Compute does not report that, so it goes by the service's timeout.
func (b *Balancers) draining(old []Backend) string {
	for _, d := range b.detachmentsOf(old) {
		timeout := time.Duration(ptr.Deref(d.service.ConnectionDraining).DrainingTimeoutSec) * time.Second
		timeout = min(timeout, b.Pace.LaunchFailureTimeout)
		if sizeOf(d.backends) > 0 && (d.since.IsZero() || time.Since(d.since) < timeout) {
			return "backend service " + d.service.Name
		}
	}
	return ""
}

func (b *Balancers) remember(d *detachment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.detachments = slices.DeleteFunc(b.detachments, func(earlier *detachment) bool {
		return earlier.service.SelfLink == d.service.SelfLink && earlier.concerns(d.backends)
	})
	b.detachments = append(b.detachments, d)
}

func (b *Balancers) detachmentsOf(backends []Backend) []*detachment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slicesx.Filter(b.detachments, func(d *detachment) bool { return d.concerns(backends) })
}

func (d *detachment) concerns(backends []Backend) bool {
	return slices.ContainsFunc(backends, func(backend Backend) bool {
		return slices.ContainsFunc(d.backends, func(own Backend) bool { return own.MIG == backend.MIG })
	})
}
