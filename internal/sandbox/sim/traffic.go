package sim

import (
	"strings"
	"time"
)

// neverServes in a machine's image name or user data makes it run, and fail every health check.
const neverServes = "never-serves"

// NeverServes reports whether an image name or user data has that marker.
func NeverServes(texts ...string) bool {
	return strings.Contains(strings.Join(texts, " "), neverServes)
}

// BootedAt is when a machine that runs since then can answer a request.
func (w *World) BootedAt(running time.Time) time.Time { return running.Add(w.BootTime / 2) }

// PassesAt is when a load balancer, which has had the machine's unit since joined, first passes it.
func (w *World) PassesAt(running, joined time.Time) time.Time {
	from := w.BootedAt(running)
	if joined.After(from) {
		from = joined
	}
	return from.Add(w.BootTime / 4)
}

// Harm is a machine that did not leave in good order.
type Harm struct {
	// Group is as in a Departure, and Machine is a name.
	Group, Machine string
	Kind           HarmKind
}

// HarmKind ends a sentence about the machine.
type HarmKind string

// The kinds of Harm.
const (
	Dropped      HarmKind = "is cut off while a load balancer sends to it or drains it"
	SkippedHooks HarmKind = "ends before its termination hooks have run"
)

// ReportHarm tells Harmed, if that is set.
func (w *World) ReportHarm(h Harm) {
	if w.Harmed != nil {
		w.Harmed(h)
	}
}
