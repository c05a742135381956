package cloud

import (
	"maps"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
)

// Resolved holds what a fleet's image families and aliases stand for. The first
// answer for each stands, so a saved plan's are kept whatever has been published since.
type Resolved struct {
	mu      sync.Mutex
	answers fleet.Labels
}

// NewResolved starts from the given answers, which may be nil.
func NewResolved(answers fleet.Labels) *Resolved {
	r := &Resolved{answers: fleet.Labels{}}
	maps.Copy(r.answers, answers)
	return r
}

// Keep returns the answer that stands for a name, given the cloud's. A nil Resolved keeps none.
func (r *Resolved) Keep(name, answer string) string {
	if r == nil {
		return answer
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.answers[name]; !known {
		r.answers[name] = answer
	}
	return r.answers[name]
}

// Answers returns all that stand.
func (r *Resolved) Answers() fleet.Labels {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.answers)
}
