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

// Backend is a MIG that backend services may send to. One that is yet to be made has at least its zone.
type Backend struct {
	MIG   cloud.Resource
	Size  int
	Ports []*compute.NamedPort
	// Services are those that had it when it was read.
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

// Senders is for a cloud.Unit or, with the joins that it has yet to make, a cloud.Delta. A backend at capacityScaler 0 is sent nothing.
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

// LeaveEdits take a unit out of its backend services, which would keep it from being
// deleted. Google drains the connections of a machine that is deleted, and not those of a group that is taken out.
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
