package sim

import (
	"strings"
	"time"
)

// neverServes is a marker for image names and user data. A machine that has it runs, but fails every health check.
const neverServes = "never-serves"

// NeverServes reports whether any of the texts, such as an image name or user data, contains the neverServes marker.
func NeverServes(texts ...string) bool {
	return strings.Contains(strings.Join(texts, " "), neverServes)
}

// BootedAt returns when a machine can first answer a request, given when it began to run.
func (w *World) BootedAt(running time.Time) time.Time { return running.Add(w.BootTime / 2) }

// PassesAt returns when a machine first passes a load balancer's health check. running is when the machine began to run,
// and joined is when its unit was attached to the load balancer.
func (w *World) PassesAt(running, joined time.Time) time.Time {
	from := w.BootedAt(running)
	if joined.After(from) {
		from = joined
	}
	return from.Add(w.BootTime / 4)
}

// Harm records a machine that was removed without draining its connections or running its termination hooks.
type Harm struct {
	// Group is the same as Departure.Group. Machine is the machine's name.
	Group, Machine string
	Kind           HarmKind
}

// HarmKind says what went wrong. It is worded to follow the machine's name in a sentence.
type HarmKind string

// The kinds of Harm.
const (
	Dropped      HarmKind = "is cut off while a load balancer sends to it or drains it"
	SkippedHooks HarmKind = "ends before its termination hooks have run"
)

// ReportHarm calls w.Harmed, if it is set.
func (w *World) ReportHarm(h Harm) {
	if w.Harmed != nil {
		w.Harmed(h)
	}
}
