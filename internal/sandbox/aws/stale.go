package aws

import (
	"encoding/json"
	"slices"
	"time"
)

// snapshot is the whole state just before a write.
type snapshot struct {
	at    time.Time
	state json.RawMessage
}

func (s *Service) rememberForStaleReads() error {
	s.dropOldSnapshots()
	if s.StaleReads == 0 {
		return nil
	}
	state, err := s.Save()
	if err != nil {
		return err
	}
	s.history = append(s.history, snapshot{s.world.Now(), state})
	return nil
}

// visibleRegions returns the state that a read sees: the present state, without the writes that are younger than StaleReads.
func (s *Service) visibleRegions() (regions, error) {
	s.dropOldSnapshots()
	if len(s.history) == 0 {
		return s.regions, nil
	}
	stale, err := loadRegions(s.history[0].state)
	if err != nil {
		return nil, err
	}
	for name := range stale {
		stale.open(name, s.world).advance()
	}
	return stale, nil
}

func (s *Service) dropOldSnapshots() {
	horizon := s.world.Now().Add(-s.StaleReads)
	s.history = slices.DeleteFunc(s.history, func(old snapshot) bool { return !old.at.After(horizon) })
}
