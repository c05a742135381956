package cloud

import (
	"maps"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
)

// Resolved maps a fleet's image families and aliases to images.
// The first answer for each name is kept, so a saved plan keeps its images even if newer ones have been published since.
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

// Keep records the cloud's answer for a name unless there is one already, and returns the recorded answer.
// A nil Resolved returns the cloud's answer.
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

// Answers returns a copy of the recorded answers.
func (r *Resolved) Answers() fleet.Labels {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.answers)
}
