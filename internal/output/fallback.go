package output

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// fallbackStatus describes the machines of a group that run on demand because spot is unavailable.
type fallbackStatus struct {
	Machines int `json:"machines"`
	Max      int `json:"max"`
	// Reason is empty, and Since nil, while no machine is on fallback.
	Reason string     `json:"reason"`
	Since  *time.Time `json:"since"`

	// covered counts the running fallback machines that stand in for a missing spot machine.
	covered int
}

func fallbackOf(f FleetStatus, g *plan.MatchedGroup) *fallbackStatus {
	if !slices.ContainsFunc(g.Matches, plan.Match.IsTwin) {
		return nil
	}
	out, open, onDemand := &fallbackStatus{}, map[string]int{}, map[string]int{}
	for _, m := range g.Matches {
		have := ptr.Deref(m.Have)
		if !m.IsTwin() {
			if open[m.Slot] += max(have.Target-have.Running, 0); have.Failed > 0 && out.Reason == "" && have.Problem != nil {
				out.Reason = "spot " + have.Problem.Brief()
			}
			if slices.ContainsFunc(have.Members, func(m cloud.Machine) bool { return m.Noticed }) {
				out.Reason = cmp.Or(out.Reason, "spot machines have an interruption notice")
			}
			continue
		}
		out.Machines += m.Have.Machines()
		if onDemand[layout.SpotSlot(m.Slot)] += have.Running; m.Want != nil {
			out.Max = m.Want.Group.FallbackMax()
		}
	}
	for slot, running := range onDemand {
		out.covered += min(running, open[slot])
	}
	if out.Machines == 0 {
		return &fallbackStatus{Max: out.Max}
	}
	out.Reason = cmp.Or(out.Reason, "waiting to return to spot")
	if since, known := f.FallbackSince[g.Name]; known {
		out.Since = new(since.UTC().Truncate(time.Second))
	}
	return out
}

// missing counts the machines that the group should run but does not. A running fallback machine makes up for a spot one.
func (g groupStatus) missing() int {
	count, oldTarget, oldRunning := -ptr.Deref(g.Fallback).covered, 0, 0
	for _, u := range g.Units {
		if u.superseded {
			oldTarget, oldRunning = oldTarget+u.Target, oldRunning+u.Running
			continue
		}
		// An evacuated unit is never short, since its remaining machines are surplus. An unknown unit is compared only
		// with its target and not with its min, unless it exists and the group is evacuating a zone.
		if isEvacuated := u.Max == 0 && len(g.Evacuated) > 0 && !g.Moving; !u.Fallback && !isEvacuated && (!u.Unknown || len(g.Evacuated) > 0 && u.Exists) {
			count += max(u.Target, u.Min, u.Running) - u.Running
		} else if u.Unknown && !isEvacuated {
			count += max(u.Target-u.Running, 0)
		}
	}
	// The two sides of a handover stand for the same machines, so a machine on either side counts for both.
	return max(count-oldRunning, oldTarget-g.Running, 0)
}

func (p *page) fallback(status *fallbackStatus) {
	if status == nil || status.Machines == 0 {
		return
	}
	text := fmt.Sprintf("%d on fallback (max %d)", status.Machines, status.Max)
	if status.Since != nil {
		text += " since " + status.Since.Format(time.RFC3339)
	}
	p.line("    %s: %s", yellow(text), Plain(status.Reason))
}
