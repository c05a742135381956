package google

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// KindService is the kind of a backend service.
const KindService = "backend-service"

// Service is a backend service as it was listed.
type Service struct {
	*compute.BackendService
	// entries are the service's backends as JSON documents, in which a capacityScaler of 0 differs from an unset one.
	entries []*doc.Node
}

func (s *Service) resource() cloud.Resource {
	return cloud.Resource{Kind: KindService, Name: s.Name, Zone: s.Region[strings.LastIndex(s.Region, "/")+1:]}
}

// Services finds and edits the backend services that send to the MIGs of a region.
type Services struct {
	MIGs
	client  *http.Client
	listing singleflight.Group
	// putOff means that this is a preview, which lists no services and asks for no health until Find is called.
	putOff bool

	mu     sync.Mutex
	listed []*Service
	// listedAt is when the request for listed began. editedAt is when this process last changed a service.
	listedAt, editedAt time.Time
	// denied is set if the first list failed for lack of a permission.
	denied error
}

// NewServices returns the Services of the region of migs. It makes no request.
func NewServices(ctx context.Context, o cloud.Options, migs MIGs) (*Services, error) {
	client, _, err := NewClient(ctx, o, computePath, computeOverride)
	return &Services{MIGs: migs, client: client, putOff: o.Preview}, err
}

// List returns the project's backend services. Only a list shows which services have a given MIG, so the result
// is cached for a short while. It is empty if the caller lacks the permission to list.
func (s *Services) List(ctx context.Context) ([]*Service, error) {
	if s.putOff {
		return nil, nil
	}
	oldest := time.Now().Add(-10 * s.Pace.FreshFor)
	// A list that is already in flight may have begun before the last edit. In that case a second list is needed.
	for range 2 {
		if services, recent := s.recent(oldest); recent {
			return services, nil
		}
		if _, err, _ := s.listing.Do("", func() (any, error) { return nil, s.list(ctx) }); err != nil {
			return nil, err
		}
	}
	services, _ := s.recent(oldest)
	return services, nil
}

// Find makes the list that a preview has put off, and refreshes the snapshot's units that have a load balancer.
// It does nothing and returns false if the list was not put off. It must not run concurrently with any other call.
func (s *Services) Find(ctx context.Context, snapshot *cloud.Snapshot, isBalanced func(*cloud.Unit, []*Service) bool, provider cloud.Provider) (bool, error) {
	if !s.putOff {
		return false, nil
	}
	s.putOff = false
	services, err := s.List(ctx)
	if err != nil {
		return false, err
	}
	reads, ctx := crash.WithContext(ctx)
	reads.SetLimit(mostHealthReads)
	for i, u := range snapshot.Units {
		if isBalanced(u, services) {
			reads.Go(func() error {
				fresh, err := provider.Refresh(ctx, u.Resource)
				snapshot.Units[i] = cmp.Or(fresh, u)
				return err
			})
		}
	}
	return true, reads.Wait()
}

// recent returns the cached list, and whether it can be used: it began no earlier than oldest and the last edit, or listing is denied.
func (s *Services) recent(oldest time.Time) ([]*Service, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := !s.listedAt.Before(s.editedAt) && !s.listedAt.Before(oldest)
	return s.listed, recent || s.denied != nil
}

func (s *Services) list(ctx context.Context) error {
	began := time.Now()
	services, err := ListAll(ctx, s.Pace, "list backend services", s.Region, s.page)
	_, err = UnreadZones(err) // backend services are never zonal
	slices.SortFunc(services, func(a, b *Service) int { return strings.Compare(a.SelfLink, b.SelfLink) })
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.listed, s.listedAt = services, began
	case cloud.KindOf(err) == cloud.Denied && s.listedAt.IsZero():
		s.denied, err = err, nil
	}
	return err
}

func (s *Services) page(ctx context.Context, token string) (page Page[*Service], _ error) {
	request := Raw{Client: s.client, Method: http.MethodGet, URL: s.API.BasePath + "projects/" + url.PathEscape(s.Project) + "/aggregated/backendServices", PageToken: token}
	document, err := request.Document(ctx).Do()
	if err != nil {
		return page, err
	}
	list, err := doc.Decode[compute.BackendServiceAggregatedList](document)
	if err != nil {
		return page, err
	}
	page.Next, page.Unreachables, page.Warning = list.NextPageToken, list.Unreachables, ptr.Deref(list.Warning).Code
	for scope, part := range list.Items {
		var services []*Service
		for i, service := range document.Get("items", scope, "backendServices").Elements() {
			services = append(services, &Service{part.BackendServices[i], service.Get("backends").Elements()})
		}
		page.Add(scope, services, ptr.Deref(part.Warning).Code)
	}
	return page, nil
}

// Unchecked returns the value of cloud.Delta.Unchecked: why the services could not be listed, or "".
func (s *Services) Unchecked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.denied == nil {
		return ""
	}
	return "drover lacks the permission compute.backendServices.list, and cannot tell whether a load balancer sends to it"
}

// Having returns those of the services that have the MIG as a backend.
func (s *Services) Having(services []*Service, mig cloud.Resource) []*Service {
	return slicesx.Filter(services, func(service *Service) bool { return s.entryOf(service.entries, mig) != nil })
}

// group returns the link of the instance group that stands for a MIG.
func (s *Services) group(mig cloud.Resource) string {
	link := Link{Project: s.Project, Scope: "regions/" + s.Region, Kind: "instanceGroups", Name: mig.Name}
	if mig.Zone != "" {
		link.Scope = "zones/" + mig.Zone
	}
	return link.String()
}

func (s *Services) entryOf(entries []*doc.Node, mig cloud.Resource) *doc.Node {
	for _, entry := range entries {
		if group := entry.Get("group").String(); strings.HasSuffix(group, "/"+mig.Name) && SameLink(s.group(mig), group) {
			return entry
		}
	}
	return nil
}

// edit replaces a service's backends and nothing else. It works on the JSON document, because the client's
// types would drop a capacityScaler of 0 and so send traffic to a drained backend again.
func (s *Services) edit(ctx context.Context, service cloud.Resource, change func([]*doc.Node) []*doc.Node) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.editedAt = time.Now()
	}()
	link := Link{Project: s.Project, Scope: "global", Kind: "backendServices", Name: service.Name}
	if service.Zone != "" {
		link.Scope = "regions/" + service.Zone
	}
	what, request := "update "+service.String(), Raw{Client: s.client, Method: http.MethodGet, URL: s.API.BasePath + link.String()}
	live, err := Read(ctx, s.Pace, "get "+service.String(), request.Document)
	if err == nil {
		request.Method = http.MethodPatch
		request.Body = doc.Obj(doc.Fields{"fingerprint": live.Get("fingerprint"), "backends": doc.Of(change(live.Get("backends").Elements())...)})
		err = s.Mutate(ctx, what, request.Operation)
	}
	if Status(err) == http.StatusPreconditionFailed || cloud.KindOf(err) == cloud.NotFound {
		return Conflict(what, errors.Unwrap(err))
	}
	return err
}
