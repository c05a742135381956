package google

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Balancers moves traffic from some MIGs of a region to others.
type Balancers struct {
	MIGs
	// CopiesPorts means that no file says which named ports a MIG has, so a successor gets its predecessors'.
	CopiesPorts bool

	client *http.Client
	// serving holds the machines that a target pool has found healthy, so that each is asked about once.
	serving cloud.Recent[bool]

	mu          sync.Mutex
	detachments []*detachment
}

// NewBalancers makes no request.
func NewBalancers(ctx context.Context, o cloud.Options, migs MIGs) (*Balancers, error) {
	client, _, err := NewClient(ctx, o, computePath, computeOverride)
	return &Balancers{MIGs: migs, client: client}, err
}

// Backend is a MIG that load balancers may point at, and its target size.
type Backend struct {
	MIG  cloud.Resource
	Size int
	// Unit is the one that the MIG belongs to.
	Unit  *cloud.Unit
	Ports []*compute.NamedPort
}

// group returns the link of the instance group that stands for a MIG.
func (b *Balancers) group(backend Backend) string {
	link := Link{Project: b.Project, Scope: "regions/" + b.Region, Kind: "instanceGroups", Name: backend.MIG.Name}
	if backend.MIG.Zone != "" {
		link.Scope = "zones/" + backend.MIG.Zone
	}
	return link.String()
}

func (b *Balancers) among(backends []Backend, group string) bool {
	return slices.ContainsFunc(backends, func(backend Backend) bool { return SameLink(b.group(backend), group) })
}

// split parts backends into those that a service has and those that it lacks.
func (b *Balancers) split(service *compute.BackendService, backends []Backend) (has, lacks []Backend) {
	for _, backend := range backends {
		if slices.ContainsFunc(service.Backends, func(entry *compute.Backend) bool { return SameLink(b.group(backend), entry.Group) }) {
			has = append(has, backend)
		} else {
			lacks = append(lacks, backend)
		}
	}
	return has, lacks
}

// owed returns the new backends that a service, one of those of the old, has yet to get. A unit that
// takes its machines back, and still has a service, needs none that a sibling had to itself.
func (b *Balancers) owed(service *compute.BackendService, services []*compute.BackendService, old, next []Backend) []Backend {
	has, lacks := b.split(service, next)
	predecessors := slicesx.Map(old, func(backend Backend) *cloud.Unit { return backend.Unit })
	return slices.DeleteFunc(lacks, func(backend Backend) bool {
		isServed := slices.ContainsFunc(services, func(other *compute.BackendService) bool {
			in, _ := b.split(other, []Backend{backend})
			return len(in) > 0
		})
		return len(has) > 0 && isServed && backend.Unit.TakesBackFrom(predecessors)
	})
}

// servicesOf returns the global and regional backend services that have any of the
// backends, or had them until Detach.
func (b *Balancers) servicesOf(ctx context.Context, backends []Backend) ([]*compute.BackendService, error) {
	services, err := ListAll(ctx, b.Pace, "list backend services", b.Region, func(ctx context.Context, token string) (page Page[*compute.BackendService], _ error) {
		list, err := b.API.BackendServices.AggregatedList(b.Project).Context(ctx).Do(PageToken(token)...)
		if err != nil {
			return page, err
		}
		page.Next, page.Unreachables, page.Warning = list.NextPageToken, list.Unreachables, ptr.Deref(list.Warning).Code
		for scope, part := range list.Items {
			page.Add(scope, part.BackendServices, ptr.Deref(part.Warning).Code)
		}
		return page, nil
	})
	if cloud.KindOf(err) == cloud.Denied {
		return nil, fmt.Errorf("a handover needs the permission compute.backendServices.list, to find the load balancers that send traffic to the old machines: %w", err)
	}
	slices.SortFunc(services, func(a, b *compute.BackendService) int { return strings.Compare(a.SelfLink, b.SelfLink) })
	detachments := b.detachmentsOf(backends)
	return slices.DeleteFunc(services, func(service *compute.BackendService) bool {
		has, _ := b.split(service, backends)
		return len(has) == 0 && !slices.ContainsFunc(detachments, func(d *detachment) bool { return d.service.SelfLink == service.SelfLink })
	}), err
}

// Attach adds the new backends to every service that has an old one.
func (b *Balancers) Attach(ctx context.Context, old, next []Backend) error {
	services, err := b.servicesOf(ctx, old)
	if err != nil {
		return err
	}
	if err := b.copyPorts(ctx, services, old, next); err != nil {
		return err
	}
	for _, service := range services {
		if owed := b.owed(service, services, old, next); len(owed) > 0 {
			has, _ := b.split(service, next)
			if err := b.edit(ctx, service, func(entries []*doc.Node) []*doc.Node { return b.widen(entries, old, slices.Concat(has, owed)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadTraffic wants each service to find all the new machines healthy, or as many as it does old ones.
func (b *Balancers) ReadTraffic(ctx context.Context, backendsOf func(...*cloud.Unit) []Backend, predecessors, successors []*cloud.Unit) (cloud.Traffic, error) {
	old, next := backendsOf(predecessors...), backendsOf(successors...)
	services, err := b.servicesOf(ctx, old)
	if err != nil {
		return cloud.Traffic{}, err
	}
	traffic := cloud.Traffic{Draining: map[cloud.Resource]string{}, Attached: map[cloud.Resource]bool{}}
	if lacksPorts, err := b.checkPorts(services, old, next); lacksPorts || err != nil {
		return cloud.Traffic{Unattached: true}, err
	}
	for _, service := range services {
		if len(b.owed(service, services, old, next)) > 0 {
			return cloud.Traffic{Unattached: true}, nil
		}
		attached, _ := b.split(service, old)
		for _, backend := range attached {
			traffic.Attached[backend.Unit.Resource] = true
		}
	}
	for _, service := range services {
		serving, _ := b.split(service, next)
		if traffic.Unhealthy, err = b.checkService(ctx, service, old, serving); traffic.Unhealthy != "" || err != nil {
			return traffic, err
		}
	}
	for _, u := range predecessors {
		b.noteDetached(services, backendsOf(u))
		if name := b.draining(backendsOf(u)); name != "" {
			traffic.Draining[u.Resource] = name
		}
	}
	return traffic, nil
}

// checkService says how a service falls short, or returns "".
func (b *Balancers) checkService(ctx context.Context, service *compute.BackendService, old, next []Backend) (string, error) {
	healthy, err := b.countHealthy(ctx, service, next)
	if healthy >= sizeOf(next) || err != nil {
		return "", err
	}
	// Standby machines fail their check by design, and a service that nothing points at checks none.
	has, lacks := b.split(service, old)
	before, err := b.countHealthy(ctx, service, has)
	for _, d := range b.detachmentsOf(lacks) {
		if d.service.SelfLink == service.SelfLink {
			before += d.healthy
		}
	}
	if healthy >= before || err != nil {
		return "", err
	}
	return fmt.Sprintf("backend service %s finds %d of %d new machines healthy", service.Name, healthy, min(sizeOf(next), before)), nil
}

func sizeOf(backends []Backend) (size int) {
	for _, backend := range backends {
		size += backend.Size
	}
	return size
}

// groupLimits are the settings of a backend that hold for its whole group. A
// regional MIG takes only those whose names end in PerInstance.
var groupLimits = []string{"maxRate", "maxConnections", "maxInFlightRequests"}

// widen adds each new backend that is missing, as a copy of the first old one.
// Between them the new ones take as much traffic as the old.
func (b *Balancers) widen(entries []*doc.Node, old, next []Backend) []*doc.Node {
	models := slices.DeleteFunc(slices.Clone(entries), func(entry *doc.Node) bool { return !b.among(old, entry.Get("group").String()) })
	for _, backend := range next {
		if len(models) == 0 || slices.ContainsFunc(entries, func(entry *doc.Node) bool { return SameLink(b.group(backend), entry.Get("group").String()) }) {
			continue
		}
		entry := models[0].Clone()
		entry.Set(doc.Text("https://www.googleapis.com/compute/v1/"+b.group(backend)), "group")
		for _, name := range groupLimits {
			if entry.Get(name) == nil {
				continue
			}
			total := 0
			for _, model := range models {
				limit, _ := strconv.Atoi(model.Get(name).String()) // one that is unset adds nothing
				total += limit
			}
			shares := len(next)
			if backend.MIG.Zone == "" {
				entry.Remove(name)
				name, shares = name+"PerInstance", max(sizeOf(next), 1)
			}
			entry.Set(doc.Int((total+shares-1)/shares), name)
		}
		entries = append(entries, entry)
	}
	return entries
}

// edit replaces a service's backends and nothing else. It works on the service
// as a document, or a backend that was drained with capacityScaler 0 would come back.
func (b *Balancers) edit(ctx context.Context, service *compute.BackendService, change func([]*doc.Node) []*doc.Node) error {
	link, _ := ParseLink(service.SelfLink) // it comes from the server
	link.Project = b.Project
	what, request := "update backend service "+service.Name, Raw{Client: b.client, Method: http.MethodGet, URL: b.API.BasePath + link.String()}
	live, err := Read(ctx, b.Pace, "get backend service "+service.Name, request.Document)
	if err == nil {
		request.Method = http.MethodPatch
		request.Body = doc.Obj(doc.Fields{"fingerprint": live.Get("fingerprint"), "backends": doc.Of(change(live.Get("backends").Elements())...)})
		err = b.Mutate(ctx, what, request.Operation)
	}
	if Status(err) == http.StatusPreconditionFailed || cloud.KindOf(err) == cloud.NotFound {
		return Conflict(what, errors.Unwrap(err))
	}
	return err
}
