// Package gke fakes the node pools of Google Kubernetes Engine's v1 API. Their
// machines are groups in the fake Compute, one in each zone.
package gke

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Service is the fake GKE API. It implements sim.Service.
type Service struct {
	world   *sim.World
	compute *compute.Service
	now     time.Time
	changes uint64
	state   state
}

type state struct {
	Serial   uint64     `json:"serial,omitempty"`
	Clusters []*cluster `json:"clusters,omitempty"`
}

// New returns a GKE API with no clusters, whose machines live in c.
func New(world *sim.World, c *compute.Service) *Service {
	return &Service{world: world, compute: c}
}

// Match claims the paths under /v1/projects/ and /container/v1/.
func (s *Service) Match(r *http.Request, _ []byte) (sim.Call, bool) {
	if !strings.HasPrefix(r.URL.Path, "/v1/projects/") && !strings.HasPrefix(r.URL.Path, "/container/v1/") {
		return sim.Call{}, false
	}
	call := sim.Call{Name: "container.unknown", Write: r.Method != http.MethodGet}
	if m, _, ok := findMethod(r); ok {
		call.Name = "container.projects.locations." + m.name
	}
	return call, true
}

// Serve answers a request.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte) {
	reply, err := s.answer(r, body)
	wire.Respond(w, reply, err)
}

func (s *Service) answer(r *http.Request, body []byte) (wire.Reply, error) {
	m, req, ok := findMethod(r)
	if !ok {
		return nil, invalid("The drover sandbox does not implement %s %s.", r.Method, r.URL.Path)
	}
	req.body = body
	if err := s.resolve(&req); err != nil {
		return nil, err
	}
	if m.read != nil {
		return m.read(s, req)
	}
	c, err := m.write(s, req)
	if err != nil {
		return nil, err
	}
	return s.start(req.cluster, c, sim.TroubleIn(r.Context()).FailOperation)
}

// Refuse answers with an injected error.
func (s *Service) Refuse(w http.ResponseWriter, r *http.Request, _ []byte, why sim.Refusal) {
	err := refusal(http.StatusServiceUnavailable, "UNAVAILABLE", "backendError", "The service is currently unavailable.")
	switch why {
	case sim.Throttled:
		err = refusal(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "rateLimitExceeded", "Too many requests; try again later.")
	case sim.Denied:
		call, _ := s.Match(r, nil)
		err = refusal(http.StatusForbidden, "PERMISSION_DENIED", "forbidden", "Required %q permission(s).", call.Name)
	}
	wire.Respond(w, nil, err)
}

// Advance ends the operations that are over. Compute must have advanced first.
func (s *Service) Advance() {
	s.now = s.world.Now().UTC()
	for _, c := range s.state.Clusters {
		for _, op := range c.running() {
			s.progress(c, op)
		}
	}
}

// Changes implements sim.ChangeCounter.
func (s *Service) Changes() uint64 { return s.changes }

// Units lists the node pools.
func (s *Service) Units() []sim.Unit {
	var units []sim.Unit
	for _, c := range s.state.Clusters {
		for _, p := range c.Pools {
			nodes := s.nodes(p)
			_, high, _ := p.bounds()
			units = append(units, sim.Unit{
				Platform: "gke", Name: p.Name, Target: nodes.Target, Machines: nodes.Machines,
				TargetByZone: nodes.TargetByZone, Max: high, Notes: nodes.Ports, Deleting: p.Status == statusStopping,
			})
		}
	}
	slices.SortStableFunc(units, func(a, b sim.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// Scale divides a total among a pool's zones. If several clusters have a pool of that name, "CLUSTER/POOL" picks one.
func (s *Service) Scale(unit string, total int) (bool, error) {
	var found *pool
	for _, c := range s.state.Clusters {
		p := c.pool(strings.TrimPrefix(unit, c.Name+"/"))
		if p != nil && found != nil {
			return true, fmt.Errorf("several clusters have a pool named %s; pick one, as in %s/%s", unit, c.Name, p.Name)
		}
		if p != nil {
			found = p
		}
	}
	if found == nil {
		return false, nil
	}
	if found.Status == statusStopping {
		return true, fmt.Errorf("%s is being deleted", unit)
	}
	if limit := maxNodesPerZone * len(found.Locations); total > limit {
		return true, fmt.Errorf("%s cannot hold more than %d machines", unit, limit)
	}
	// A pool can be below its minimum. Load may then grow it to a size that is still below the minimum.
	if low, high, elastic := found.bounds(); elastic && (total > high || total < min(low, s.nodes(found).Target)) {
		return true, fmt.Errorf("the autoscaler of %s keeps it between %d and %d machines; cannot scale it to %d", unit, low, high, total)
	}
	s.spread(found, total)
	return true, nil
}

// Resources lists the clusters and their pools.
func (s *Service) Resources() []string {
	var names []string
	for _, c := range s.state.Clusters {
		names = append(names, "clusters/"+c.Name)
		for _, p := range c.Pools {
			names = append(names, "nodePools/"+p.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Save returns the whole state.
func (s *Service) Save() (json.RawMessage, error) { return json.Marshal(s.state) }

// Load replaces the whole state; nil empties it.
func (s *Service) Load(data json.RawMessage) error {
	var saved state
	if data != nil {
		if err := json.Unmarshal(data, &saved); err != nil {
			return err
		}
	}
	incomplete := func(p *pool) bool {
		return p == nil || len(p.Locations) == 0 || len(p.Locations) != len(p.InstanceGroupURLs)
	}
	for _, c := range saved.Clusters {
		if c == nil || slices.ContainsFunc(c.Pools, incomplete) || slices.Contains(c.Operations, nil) {
			return errors.New("a cluster is incomplete")
		}
	}
	s.state = saved
	s.changes++
	return nil
}
