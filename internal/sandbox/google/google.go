// Package google joins the fake Google APIs into one service, since a node
// pool's machines live in Compute.
package google

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/gke"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Service is the fake Google Cloud. It implements sim.Service and sim.ChangeCounter.
type Service struct {
	compute *compute.Service
	gke     *gke.Service
}

// New returns an empty Google Cloud.
func New(world *sim.World) *Service {
	c := compute.New(world)
	return &Service{compute: c, gke: gke.New(world, c)}
}

func (s *Service) api(r *http.Request) sim.Service {
	if strings.HasPrefix(r.URL.Path, "/compute/") || r.URL.Path == compute.BillingPath {
		return s.compute
	}
	return s.gke
}

// Match claims the paths of Compute and GKE.
func (s *Service) Match(r *http.Request, body []byte) (sim.Call, bool) {
	return s.api(r).Match(r, body)
}

// Serve answers a matched request.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte) {
	s.api(r).Serve(w, r, body)
}

// Refuse answers a matched request with an injected error.
func (s *Service) Refuse(w http.ResponseWriter, r *http.Request, body []byte, why sim.Refusal) {
	s.api(r).Refuse(w, r, body, why)
}

// Advance moves Compute first, because GKE's operations wait for its machines.
func (s *Service) Advance() {
	s.compute.Advance()
	s.gke.Advance()
}

// Changes implements sim.ChangeCounter.
func (s *Service) Changes() uint64 { return s.compute.Changes() + s.gke.Changes() }

// Units lists groups and node pools in name order.
func (s *Service) Units() []sim.Unit {
	units := append(s.compute.Units(), s.gke.Units()...)
	slices.SortStableFunc(units, func(a, b sim.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// Hosts implements sim.HostLister.
func (s *Service) Hosts() []sim.Host { return s.compute.Hosts() }

// Scale sets the total of a group or a node pool.
func (s *Service) Scale(unit string, total int) (bool, error) {
	if found, err := s.compute.Scale(unit, total); found {
		return true, err
	}
	return s.gke.Scale(unit, total)
}

// Reclaim implements sim.Reclaimer.
func (s *Service) Reclaim(zone string, keep int, notice time.Duration) {
	s.compute.Reclaim(zone, keep, notice)
}

// Resources lists the resources of both APIs.
func (s *Service) Resources() []string {
	names := append(s.compute.Resources(), s.gke.Resources()...)
	slices.Sort(names)
	return names
}

// Save returns the whole state.
func (s *Service) Save() (json.RawMessage, error) {
	computeState, err := s.compute.Save()
	if err != nil {
		return nil, err
	}
	gkeState, err := s.gke.Save()
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"compute":%s,"gke":%s}`, computeState, gkeState), nil
}

// Load replaces the whole state; nil empties it.
func (s *Service) Load(data json.RawMessage) error {
	var saved struct {
		Compute json.RawMessage `json:"compute"`
		GKE     json.RawMessage `json:"gke"`
	}
	if data != nil {
		if err := json.Unmarshal(data, &saved); err != nil {
			return err
		}
	}
	if err := s.compute.Load(saved.Compute); err != nil {
		return err
	}
	return s.gke.Load(saved.GKE)
}
