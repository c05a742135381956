// Package compute fakes the part of Compute Engine's v1 API that managed
// instance groups need.
//
// A write takes effect at once and returns an unfinished operation. Until the operation is done, the resource refuses
// other writes, no machine starts, and a deleted resource still exists.
package compute

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Service is the fake Compute API. It implements sim.Service.
type Service struct {
	world *sim.World
	// now is the simulated time. During Advance it is the time of the current event, which can be earlier than present.
	now, present time.Time
	agenda       agenda
	changes      uint64

	serial      uint64
	templates   table[*template]
	groups      table[*group]
	autoscalers table[*autoscaler]
	unmanaged   table[*unmanagedGroup]
	backends    table[*backendService]
	pools       table[*targetPool]
	images      table[*image]
	operations  table[*operation]
	// instances are the machines that exist, in a group or abandoned.
	instances table[*machine]
	// subnetNetworks remembers the network that a subnet was first named with.
	subnetNetworks map[ref]ref

	// Indexes, so that no request has to look at every resource.
	templatesByID map[wire.Int64]*template
	// templateUsers holds the groups that have ever used a template.
	templateUsers   map[ref]map[ref]bool
	autoscalerOf    map[ref]*autoscaler
	operationsByAge []*operation
	requestIDs      map[string]*operation
	// busy holds the unfinished operation of each resource that has one.
	busy             map[ref]*operation
	machinesInRegion map[string]int
}

// New returns an empty Compute API.
func New(world *sim.World) *Service {
	return &Service{
		world:            world,
		subnetNetworks:   map[ref]ref{},
		templatesByID:    map[wire.Int64]*template{},
		templateUsers:    map[ref]map[ref]bool{},
		autoscalerOf:     map[ref]*autoscaler{},
		requestIDs:       map[string]*operation{},
		busy:             map[ref]*operation{},
		machinesInRegion: map[string]int{},
	}
}

// Match claims everything under /compute/v1/.
func (s *Service) Match(r *http.Request, _ []byte) (sim.Call, bool) {
	if !strings.HasPrefix(r.URL.Path, apiRoot) && r.URL.Path != BillingPath {
		return sim.Call{}, false
	}
	m, req, ok := findMethod(r)
	if !ok {
		return sim.Call{Name: "compute.unknown", Write: r.Method != http.MethodGet}, true
	}
	return sim.Call{Name: req.call, Write: m.write != nil}, true
}

// Serve answers a request.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte) {
	reply, err := s.answer(r, body)
	wire.Respond(w, reply, err)
}

func (s *Service) answer(r *http.Request, body []byte) (wire.Reply, error) {
	m, req, ok := findMethod(r)
	if !ok {
		return nil, refusal(http.StatusBadRequest, "badRequest", "The drover sandbox does not implement %s %s.", r.Method, r.URL.Path)
	}
	req.query, req.body, req.trouble = r.URL.Query(), body, sim.TroubleIn(r.Context())
	if err := req.ref.checkScope(); err != nil {
		return nil, err
	}
	for _, zone := range s.world.Outages {
		if req.trouble.Unreachable = append(req.trouble.Unreachable, "zones/"+zone); req.ref.scope == "zones/"+zone {
			return nil, refusal(http.StatusServiceUnavailable, "backendError", "The zone '%s' is currently unavailable.", zone)
		}
	}
	if m.write != nil {
		return s.runWrite(m.write, req)
	}
	return m.read(s, req)
}

// Refuse answers with an injected error.
func (s *Service) Refuse(w http.ResponseWriter, r *http.Request, _ []byte, why sim.Refusal) {
	var err *wire.Error
	switch why {
	case sim.Throttled:
		err = refusal(http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded")
		err.Domain = "usageLimits"
		err.Info = &wire.ErrorInfo{Reason: "RATE_LIMIT_EXCEEDED", Domain: "googleapis.com"}
	case sim.Denied:
		call, _ := s.Match(r, nil)
		err = refusal(http.StatusForbidden, "forbidden", "Required '%s' permission for '%s'", call.Name, strings.TrimPrefix(r.URL.Path, apiRoot))
	default:
		err = refusal(http.StatusServiceUnavailable, "backendError", "The service is currently unavailable.")
	}
	wire.Respond(w, nil, err)
}

// Advance runs every event that has come due, each at its own simulated time.
func (s *Service) Advance() {
	s.present = s.world.Now().UTC()
	for {
		next, ok := s.agenda.popDue(s.present)
		if !ok {
			break
		}
		s.now = next.at
		next.run()
		s.changes++
	}
	s.now = s.present
	s.pruneOperations()
}

// Changes implements sim.ChangeCounter.
func (s *Service) Changes() uint64 { return s.changes }

// Units lists the groups that are not part of a node pool.
func (s *Service) Units() []sim.Unit {
	var units []sim.Unit
	for _, g := range s.groups.all() {
		if !g.Backing {
			units = append(units, s.simUnit(g))
		}
	}
	slices.SortStableFunc(units, func(a, b sim.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// Scale sets a group's target size as load would. Where groups share a name,
// "ZONE/NAME" or "REGION/NAME" picks one.
func (s *Service) Scale(unit string, total int) (bool, error) {
	var found []*group
	for _, g := range s.groups.all() {
		if unit == g.Ref.name || unit == g.Ref.location()+"/"+g.Ref.name {
			found = append(found, g)
		}
	}
	if len(found) == 0 {
		return false, nil
	}
	g := found[0]
	if len(found) > 1 {
		return true, fmt.Errorf("%d groups are named %s; pick one with its location, as in %s/%s", len(found), unit, g.Ref.location(), g.Ref.name)
	}
	if total > g.sizeLimit() {
		return true, fmt.Errorf("%s cannot hold more than %d machines", unit, g.sizeLimit())
	}
	if a := s.activeAutoscaler(g); a != nil {
		low, high := a.bounds()
		if total < low || total > high {
			return true, fmt.Errorf("the autoscaler of %s keeps it between %d and %d machines; cannot scale it to %d", unit, low, high, total)
		}
		if a.onlyGrows() && total < g.targetSize() {
			return true, fmt.Errorf("the autoscaler of %s only scales out; cannot shrink it from %d machines to %d", unit, g.targetSize(), total)
		}
	}
	s.setTargetSize(g, total)
	s.reconcile(g)
	return true, nil
}

// Resources lists the resources that clients have made. It leaves out the groups and templates of node pools, and machines
// that are still in a group.
func (s *Service) Resources() []string {
	var names []string
	add := func(r ref, listed bool) {
		if listed {
			names = append(names, r.kind+"/"+r.name)
		}
	}
	for _, t := range s.templates.all() {
		add(t.Ref, !t.Backing)
	}
	for _, g := range s.groups.all() {
		add(g.Ref, !g.Backing)
	}
	for _, a := range s.autoscalers.all() {
		add(a.Ref, true)
	}
	for _, p := range s.pools.all() {
		add(p.Ref, true)
	}
	for _, g := range s.unmanaged.all() {
		add(g.Ref, true)
	}
	for _, b := range s.backends.all() {
		add(b.Ref, b.Ref.name != sampleService)
	}
	for _, i := range s.images.all() {
		add(i.Ref, true)
	}
	for _, m := range s.instances.all() {
		add(m.Ref, m.group == nil)
	}
	slices.Sort(names)
	return names
}
