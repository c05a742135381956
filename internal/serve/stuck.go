package serve

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

// stuckAfter is how long the autoscaler's attempts to delete a failed place may fail before the place counts as stuck. It is well below
// the autoscaler's maximum node provision time.
const stuckAfter = 5 * time.Minute

// noteStuck records the empty places that a deletion has left behind. If the deletion succeeded, the unit's minimum kept them, and they
// are stuck at once. If it failed, they are stuck after stuckAfter.
//
// The view reports a stuck place as starting instead of failed. The autoscaler takes a failure that outlasts its provision time for a
// wrong size, and then aborts every loop, for all groups.
func (s *Server) noteStuck(u *unit, providerIDs []string, failed bool) {
	from := time.Now()
	if failed {
		from = from.Add(stuckAfter)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := false
	for _, id := range providerIDs {
		if earlier, known := u.stuck[id]; u.lacks(id) && (!known || from.Before(earlier)) {
			u.stuck[id], changed = from, true
		}
	}
	if changed {
		s.publish()
	}
}

// lacks reports whether the id is that of a place without a machine.
func (u *unit) lacks(providerID string) bool {
	return slices.Contains(u.placeholders, providerID) ||
		slices.ContainsFunc(u.seen.Members, func(m cloud.Machine) bool { return m.ProviderID == providerID && m.State == cloud.Failed })
}

// stuckPlaces returns which places are stuck now. It forgets the places that have been filled or given up.
func (u *unit) stuckPlaces() map[string]bool {
	maps.DeleteFunc(u.stuck, func(id string, _ time.Time) bool { return !u.lacks(id) })
	places := make(map[string]bool, len(u.stuck))
	for id, from := range u.stuck {
		places[id] = !from.After(time.Now())
	}
	return places
}
