// Package google joins the fake Google APIs into one service, since a node
// pool's machines live in Compute.
package google

import (
	"encoding/json"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Service is the fake Google Cloud. It implements sim.Service.
type Service struct{ *compute.Service }

// New returns an empty Google Cloud.
func New(world *sim.World) *Service { return &Service{compute.New(world)} }

type state struct {
	Compute json.RawMessage `json:"compute"`
}

// Save returns the whole state.
func (s *Service) Save() (json.RawMessage, error) {
	saved, err := s.Service.Save()
	if err != nil {
		return nil, err
	}
	return json.Marshal(state{Compute: saved})
}

// Load replaces the whole state; nil empties it.
func (s *Service) Load(data json.RawMessage) error {
	var saved state
	if data != nil {
		if err := json.Unmarshal(data, &saved); err != nil {
			return err
		}
	}
	return s.Service.Load(saved.Compute)
}
