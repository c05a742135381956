package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostLostCanaries is how often the canaries may disappear before the roll blames their template. An autoscaler may remove a
// good canary, but a cloud also removes a machine that fails its health check.
const mostLostCanaries = 2

// soak is the time for which the first new machines must keep serving, while every old one stays.
type soak struct {
	// canaries are the machines that served when it began.
	canaries names
	until    time.Time
	passed   bool
	lost     int
}

// wait starts or continues the soak. The caller passes the new machines, once all that were ordered serve. wait returns nil
// once the soak is over, and while there is no healthy machine to soak.
func (s *soak) wait(length time.Duration, now time.Time, machines []cloud.Machine) *Wait {
	if s.passed || length == 0 {
		return nil
	}
	if len(s.canaries) == 0 {
		s.canaries, s.until = namesOf(slicesx.Filter(machines, IsHealthy)), now.Add(length)
	}
	if len(s.canaries) == 0 {
		return nil
	}
	if s.passed = !now.Before(s.until); s.passed {
		return nil
	}
	return &Wait{For: fmt.Sprintf("the canary must serve for %s", length), Until: s.until}
}

// check fails a roll whose canary has stopped serving. If all the canaries have disappeared, the soak starts over with new
// ones. Call check before wait.
func (s *soak) check(machines []cloud.Machine) error {
	if s.passed || len(s.canaries) == 0 {
		return nil
	}
	left := slicesx.Filter(machines, func(m cloud.Machine) bool { return s.canaries.has(m) && m.Exists() })
	if i := slices.IndexFunc(left, isUnhealthy); i >= 0 {
		return &cloud.NewMachinesError{Cause: errors.New("the canary stopped serving during its soak: " + whyUnhealthy(left[i]))}
	}
	if len(left) == 0 {
		s.canaries, s.lost = nil, s.lost+1
	}
	if s.lost >= mostLostCanaries {
		return &cloud.NewMachinesError{Cause: fmt.Errorf("%d canaries in a row have gone during their soak", s.lost)}
	}
	return nil
}

// creditOlder skips the soak if a healthy machine has already run on the template for that long. So going
// back from a bad release needs no soak.
func (s *soak) creditOlder(length time.Duration, v View, machines []cloud.Machine) {
	s.passed = s.passed || len(s.canaries) == 0 && slices.ContainsFunc(machines, func(m cloud.Machine) bool {
		started, known := v.StartTimes[m.Name]
		return IsHealthy(m) && m.Replaces == "" && known && v.Now.Sub(started) >= length
	})
}
