package output

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// machineStatus is one machine of a unit. A field is empty if the cloud did not report it.
type machineStatus struct {
	Name     string     `json:"name"`
	ID       string     `json:"id"`
	Node     string     `json:"node"`
	Zone     string     `json:"zone"`
	Type     string     `json:"type"`
	Spot     bool       `json:"spot"`
	Image    string     `json:"image"`
	Started  *time.Time `json:"started"`
	Outdated bool       `json:"outdated"`
	Serving  bool       `json:"serving"`
	// Reason says why the machine does not serve.
	Reason string `json:"reason"`
}

func machinesOf(f FleetStatus, u *cloud.Unit) []machineStatus {
	machines := []machineStatus{}
	for _, m := range ptr.Deref(u).Members {
		status := machineStatus{
			Name: m.Name, ID: m.ID, Node: f.Nodes[m.ProviderID].Name, Zone: m.Zone, Type: m.Type, Spot: m.Spot, Image: m.Image,
			Outdated: m.Outdated, Serving: m.State == cloud.Healthy, Reason: whyNotServing(m, u),
		}
		if !m.Started.IsZero() {
			status.Started = new(m.Started.UTC().Truncate(time.Second))
		}
		machines = append(machines, status)
	}
	return machines
}

func whyNotServing(m cloud.Machine, u *cloud.Unit) string {
	switch m.State {
	case cloud.Starting:
		return "it is starting, or fails its health check"
	case cloud.Failed:
		return "it could not be started: " + u.Problem.String()
	case cloud.Leaving:
		return "it is being removed"
	}
	return m.Why
}

// machines lists a group's machines. Each takes two lines, so that a long name still fits a narrow terminal.
func (p *page) machines(g groupStatus, now time.Time) {
	for _, u := range g.Units {
		for _, m := range ptr.Deref(u.Machines) {
			state, facts := green("serves"), []string{m.Zone, m.Type}
			if !m.Serving {
				state = red("does not serve") + ": " + Plain(m.Reason)
			}
			if m.Started != nil {
				facts = append(facts, map[bool]string{true: "spot", false: "on demand"}[m.Spot], m.Image, age(now.Sub(*m.Started))+" old")
			}
			if m.Outdated {
				facts = append(facts, "outdated")
			}
			if m.Node != "" && m.Node != m.Name {
				facts = append(facts, "node "+m.Node)
			}
			p.line("    %s  %s", Plain(m.Name), state)
			p.line("      %s", faint(Plain(strings.Join(slicesx.Without(facts, []string{""}), ", "))))
		}
	}
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}
