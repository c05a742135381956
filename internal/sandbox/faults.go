package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// FaultKind is a way for a request to go wrong.
type FaultKind string

// The faults that can be injected.
const (
	// FaultThrottled refuses the request as over a rate limit.
	FaultThrottled FaultKind = "throttled"
	// FaultUnavailable refuses the request with a server error.
	FaultUnavailable FaultKind = "unavailable"
	// FaultDenied refuses the request for lack of permission.
	FaultDenied FaultKind = "denied"
	// FaultLostReply applies the request and then drops the connection.
	FaultLostReply FaultKind = "lost-reply"
	// FaultUnreachable leaves Fault.Scope out of Compute's aggregated lists.
	FaultUnreachable FaultKind = "unreachable"
	// FaultOperation ends a Google operation with an error and changes nothing.
	FaultOperation FaultKind = "operation"
)

// Fault says which requests go wrong, and how.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Call selects the calls whose sim.Call name contains it, ignoring case. Empty matches every call.
	Call       string `json:"call,omitempty"`
	WritesOnly bool   `json:"writesOnly,omitempty"`
	ReadsOnly  bool   `json:"readsOnly,omitempty"`
	// Skip is how many matching requests are let through first.
	Skip int `json:"skip,omitempty"`
	// Times is how often the fault strikes; 0 means until it is cleared.
	Times int `json:"times,omitempty"`
	// Every, if above 1, strikes only each Nth match after the skipped ones.
	Every int `json:"every,omitempty"`
	// Scope is what FaultUnreachable hides: "zones/us-west1-b", "regions/us-west1".
	Scope string `json:"scope,omitempty"`
}

func (f Fault) validate() error {
	switch f.Kind {
	case FaultThrottled, FaultUnavailable, FaultDenied, FaultLostReply, FaultOperation:
	case FaultUnreachable:
		if f.Scope != "global" && !strings.HasPrefix(f.Scope, "zones/") && !strings.HasPrefix(f.Scope, "regions/") {
			return fmt.Errorf("an unreachable fault needs a scope such as zones/us-west1-b, not %q", f.Scope)
		}
	default:
		return fmt.Errorf("unknown fault kind %q", f.Kind)
	}
	if f.WritesOnly && f.ReadsOnly {
		return errors.New("a fault cannot set both writesOnly and readsOnly")
	}
	if f.Skip < 0 || f.Times < 0 || f.Every < 0 {
		return errors.New("a fault's skip, times and every cannot be negative")
	}
	return nil
}

func (f Fault) matches(call sim.Call) bool {
	isGoogle := strings.HasPrefix(call.Name, "compute.") || strings.HasPrefix(call.Name, "container.")
	switch {
	case f.WritesOnly && !call.Write, f.ReadsOnly && call.Write:
		return false
	case f.Kind == FaultUnreachable && !strings.HasSuffix(call.Name, ".aggregatedList"):
		return false
	case f.Kind == FaultOperation && (!call.Write || !isGoogle):
		return false
	}
	// Case is ignored so that "autoscalers.patch" also matches "regionAutoscalers.patch".
	return strings.Contains(strings.ToLower(call.Name), strings.ToLower(f.Call))
}

type armedFault struct {
	Fault
	matched, struck int
}

// strikes counts the call and reports whether the fault is due on it.
func (f *armedFault) strikes(call sim.Call) bool {
	if (f.Times > 0 && f.struck >= f.Times) || !f.matches(call) {
		return false
	}
	f.matched++
	if n := f.matched - f.Skip; n <= 0 || n%max(f.Every, 1) != 0 {
		return false
	}
	f.struck++
	return true
}

type faults []*armedFault

// mishap is the combined effect of the faults that strike one request.
type mishap struct {
	refusal   sim.Refusal
	loseReply bool
	trouble   sim.Trouble
}

// fire applies the faults to a call, in the order in which they were injected. Once a fault refuses the call, later faults
// neither strike it nor count it.
func (all faults) fire(call sim.Call) mishap {
	var m mishap
	for _, f := range all {
		if m.refusal != "" || !f.strikes(call) {
			continue
		}
		switch f.Kind {
		case FaultThrottled:
			m.refusal = sim.Throttled
		case FaultUnavailable:
			m.refusal = sim.Unavailable
		case FaultDenied:
			m.refusal = sim.Denied
		case FaultLostReply:
			m.loseReply = true
		case FaultUnreachable:
			m.trouble.Unreachable = append(m.trouble.Unreachable, f.Scope)
		case FaultOperation:
			m.trouble.FailOperation = true
		}
	}
	return m
}
