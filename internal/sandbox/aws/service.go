// Package aws is the sandbox's fake of Auto Scaling, EC2, SSM and EKS. It speaks
// their wire protocols, refuses what they refuse, and moves on the world's clock.
//
// docs/contributing/sandbox-aws.md lists the behaviour that AWS does not document. In the code, a comment that starts with
// "Guess:" marks such behaviour.
package aws

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Service is AWS, with all its accounts and regions. It is not safe for
// concurrent use.
type Service struct {
	world   *sim.World
	regions regions

	// changes counts write requests and loads. Each region counts its other changes itself.
	changes uint64

	// advanced is the time of the last Advance. The fields below are the world's capacity limits at that time.
	advanced  time.Time
	stockouts []sim.Stockout
	outages   []string
	quotas    map[string]int
}

var (
	_ sim.Service       = (*Service)(nil)
	_ sim.ChangeCounter = (*Service)(nil)
)

// New returns an empty account.
func New(world *sim.World) *Service {
	return &Service{world: world, regions: regions{}}
}

// Match implements sim.Service.
func (s *Service) Match(r *http.Request, body []byte) (sim.Call, bool) {
	x := recognize(r, body)
	if x == nil {
		return sim.Call{}, false
	}
	return x.call(), true
}

// Serve implements sim.Service.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte) {
	x := recognize(r, body)
	if x == nil {
		http.NotFound(w, r)
		return
	}
	reply, err := s.run(x, signedScope(r).regionKey())
	if err != nil {
		x.writeError(w, asAPIError(err))
		return
	}
	x.writeReply(w, reply)
}

func (s *Service) run(x exchange, regionName string) (any, error) {
	if !x.call().Write {
		return x.run(s.regions.open(regionName, s.world))
	}
	s.changes++
	r := s.regions.open(regionName, s.world)
	defer r.advance()
	return x.run(r)
}

// Refuse implements sim.Service.
func (s *Service) Refuse(w http.ResponseWriter, r *http.Request, body []byte, why sim.Refusal) {
	x := recognize(r, body)
	if x == nil {
		http.NotFound(w, r)
		return
	}
	x.writeError(w, x.refusals().word(why, x.call()))
}

// Advance implements sim.Service.
func (s *Service) Advance() {
	// The service is not told when the capacity limits change. So it compares them with those at the previous call, and
	// treats a change as having happened then.
	restocked := s.advanced.IsZero() || !slices.Equal(s.stockouts, s.world.Stockouts) || !slices.Equal(s.outages, s.world.Outages) || !maps.Equal(s.quotas, s.world.Quotas)
	for name := range s.regions {
		r := s.regions.open(name, s.world)
		if restocked {
			for _, g := range r.Groups {
				g.wake(later(g.Stepped, s.advanced))
			}
		}
		r.advance()
	}
	if restocked {
		s.stockouts, s.outages, s.quotas = slices.Clone(s.world.Stockouts), slices.Clone(s.world.Outages), maps.Clone(s.world.Quotas)
	}
	s.advanced = s.world.Now()
}

// Changes implements sim.ChangeCounter.
func (s *Service) Changes() uint64 {
	total := s.changes + uint64(len(s.regions))
	for _, r := range s.regions {
		total += r.changes
	}
	return total
}

// Save implements sim.Service.
func (s *Service) Save() (json.RawMessage, error) {
	return json.Marshal(s.regions)
}

// Load implements sim.Service.
func (s *Service) Load(state json.RawMessage) error {
	loaded, err := loadRegions(state)
	if err != nil {
		return err
	}
	s.changes = s.Changes() + 1
	s.regions, s.advanced = loaded, time.Time{}
	return nil
}

func loadRegions(state json.RawMessage) (regions, error) {
	var loaded regions
	if len(state) > 0 {
		if err := json.Unmarshal(state, &loaded); err != nil {
			return nil, fmt.Errorf("read the sandbox's AWS state: %w", err)
		}
	}
	if loaded == nil {
		loaded = regions{}
	}
	return loaded, nil
}
