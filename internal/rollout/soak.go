package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// soak is the time for which the first new machines must keep serving, while every old one stays.
type soak struct {
	// canaries are the machines that served when it began.
	canaries names
	until    time.Time
	passed   bool
}

// wait takes the new machines of a View in which all that have been ordered serve. It returns nil once the soak is over.
func (s *soak) wait(length time.Duration, now time.Time, machines []cloud.Machine) *Wait {
	if s.passed || length == 0 {
		return nil
	}
	// A canary that an autoscaler has taken away has proved nothing, so another starts over.
	if !slices.ContainsFunc(machines, s.canaries.has) {
		s.canaries, s.until = namesOf(slicesx.Filter(machines, IsHealthy)), now.Add(length)
	}
	if s.passed = len(s.canaries) == 0 || !now.Before(s.until); s.passed {
		return nil
	}
	return &Wait{For: fmt.Sprintf("the canary must serve for %s", length), Until: s.until}
}

// check fails a roll whose canary has stopped serving.
func (s *soak) check(machines []cloud.Machine) error {
	if i := slices.IndexFunc(machines, func(m cloud.Machine) bool { return s.canaries.has(m) && m.Exists() && isUnhealthy(m) }); i >= 0 && !s.passed {
		return &cloud.NewMachinesError{Cause: errors.New("the canary stopped serving during its soak: " + whyUnhealthy(machines[i]))}
	}
	return nil
}
