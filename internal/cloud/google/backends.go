package google

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/slicesx"
)

// Backend is a MIG that backend services may send traffic to. For a MIG that does not exist yet, only the zone may be known.
type Backend struct {
	MIG   cloud.Resource
	Size  int
	Ports []*compute.NamedPort
	// Services are the backend services that had the MIG as a backend when it was read.
	Services []*Service
}

func (b Backend) isIn(service *Service) bool {
	return slices.ContainsFunc(b.Services, func(own *Service) bool { return own.SelfLink == service.SelfLink })
}

// servicesOf returns the services that have any of the backends, each once.
func servicesOf(backends []Backend) (services []*Service) {
	for _, backend := range backends {
		services = append(services, slicesx.Filter(backend.Services, func(s *Service) bool { return !(Backend{Services: services}).isIn(s) })...)
	}
	return services
}

// Senders returns the value of cloud.Unit.Senders or, given the joins still to be made, of cloud.Delta.Senders.
// A service sends nothing to a backend whose capacityScaler is 0, so such a backend does not count.
func (s *Services) Senders(own []Backend, joins []Join, pools []string) (senders []string) {
	add := func(service *Service, entry *doc.Node) {
		if capacityOf(entry) > 0 {
			senders = append(senders, "backend service "+service.Name)
		}
	}
	for _, backend := range own {
		for _, service := range backend.Services {
			add(service, s.entryOf(service.entries, backend.MIG))
		}
	}
	for _, join := range joins {
		for _, entry := range join.entries {
			add(join.service, entry)
		}
	}
	return append(senders, slicesx.Map(pools, func(pool string) string { return "target pool " + path.Base(pool) })...)
}

func backendField(unit string) string { return "backends." + unit }

// LeaveEdits returns the edits that take a unit out of its backend services, which would otherwise block its deletion.
// They need an empty unit: Google drains connections when a machine is deleted, but not when a group is taken out of a service.
func LeaveEdits(unit string, own []Backend) []cloud.Edit {
	return slicesx.Map(servicesOf(own), func(service *Service) cloud.Edit {
		return cloud.Edit{
			Action: cloud.Update, Resource: service.resource(), Part: unit, NeedsEmptyUnit: true,
			Changes: []cloud.Change{{Field: backendField(unit), From: "present", To: "removed, once its machines have gone"}},
		}
	})
}

// Leave carries out one of LeaveEdits.
func (s *Services) Leave(ctx context.Context, service cloud.Resource, own []Backend) error {
	return s.edit(ctx, service, func(entries []*doc.Node) []*doc.Node {
		for _, backend := range own {
			leaving := s.entryOf(entries, backend.MIG)
			entries = slices.DeleteFunc(entries, func(entry *doc.Node) bool { return entry == leaving })
		}
		return entries
	})
}
