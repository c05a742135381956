package simulation

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// concede lowers what groups are owed where a write meets a limit that docs/safety.md names.
func (r *referee) concede(sent *request) {
	if a := r.accounts[r.terminatedAgain(sent)]; a != nil && a.shrunk {
		a.floor, a.disturbed = a.floor-1, time.Now()
	}
	for name, a := range r.accounts {
		a.surged = a.surged || strings.Contains(sent.text, name) && strings.Contains(sent.text, "/createInstances")
		if a.undrained && setsZones(sent) && leavesOut(sent, r.unitsOf(name)) {
			a.rezoning = sent
		}
		if !setsBounds(sent) || !strings.Contains(sent.text, name) {
			continue
		}
		if a.shrunk && (a.undrained || !r.file.hasCluster) {
			a.floor -= a.bootingBeyond(sent)
		}
		if r.file.platform == fleet.EKS || a.shrunk {
			a.bounded, a.landed = time.Now(), time.Now().Add(latency)
			if r.file.platform == fleet.EKS {
				a.landed = a.bounded.Add(operationTime)
			}
			a.concedeGrowth()
		}
	}
}

// termination is a request that takes a machine from an Auto Scaling group.
type termination struct {
	*request
	at    time.Time
	group string
}

// terminatedAgain names the group of a machine that another run has removed within one round trip.
func (r *referee) terminatedAgain(sent *request) string {
	if !strings.Contains(sent.text, "ShouldDecrementDesiredCapacity=true") {
		return ""
	}
	if last := r.terminated; last.request != nil && last.text == sent.text && last.run != sent.run && time.Since(last.at) <= latency {
		return last.group
	}
	r.terminated = termination{request: sent, at: time.Now()}
	for name, a := range r.accounts {
		for _, u := range a.units {
			if slices.ContainsFunc(u.Machines, func(m sim.Machine) bool { return names(sent.text, m.ID) }) {
				r.terminated.group = name
			}
		}
	}
	return ""
}

// setsBounds reports whether a request may give a group on AWS a lower size.
func setsBounds(r *request) bool {
	return strings.Contains(r.text, "&MaxSize=") || strings.Contains(r.text, "/update-config") && strings.Contains(r.text, "scalingConfig")
}

func setsZones(r *request) bool {
	return strings.HasSuffix(r.call.Name, "UpdateAutoScalingGroup") && strings.Contains(r.text, "&VPCZoneIdentifier=")
}

// leavesOut reports whether the unit that a request names has a machine outside the request's zones.
func leavesOut(r *request, units []sim.Unit) bool {
	return slices.ContainsFunc(units, func(u sim.Unit) bool {
		return names(r.text, u.Name) && slices.ContainsFunc(u.Machines, func(m sim.Machine) bool { return !names(r.text, m.Zone) })
	})
}

var maxField = regexp.MustCompile(`(?:&MaxSize=|"maxSize":)(\d+)`)

// bootingBeyond counts the booting machines that a request's max has no room for.
func (a *account) bootingBeyond(sent *request) int {
	match := maxField.FindStringSubmatch(sent.text)
	i := slices.IndexFunc(a.units, func(u sim.Unit) bool { return names(sent.text, u.Name) })
	if match == nil || i < 0 {
		return 0
	}
	size, _ := strconv.Atoi(match[1]) // it is all digits
	return booting(a.units[i], min(size, a.units[i].Target))
}

// booting counts the machines that AWS is starting beyond a size. When it is
// lowered to that, AWS may keep those, and end as many more that run.
func booting(u sim.Unit, size int) int {
	starting := slices.DeleteFunc(slices.Clone(u.Machines), func(m sim.Machine) bool { return m.Running })
	return min(len(starting), max(len(u.Machines)-size, 0))
}

type move struct {
	at    time.Time
	delta int
}

// concedeGrowth grants the races that the manual names: growth between the last read and
// the end of an update is cut off by a lower bound, and on EKS by any.
func (a *account) concedeGrowth() {
	a.growth = slices.DeleteFunc(a.growth, func(m move) bool {
		raced := !m.at.Before(a.bounded.Add(-latency)) && !m.at.After(a.landed)
		if raced {
			a.floor, a.size = a.floor-m.delta, -1
		}
		return raced
	})
}
