package simulation

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

// checkBalancers wants drover to leave no load balancer without a serving machine while the group is owed some.
func (r *referee) checkBalancers(a *account, by actor) {
	var balanced []string
	for _, m := range r.serving(a.group, time.Now()) {
		if !m.Detached && m.unit.stays() {
			balanced = append(balanced, m.unit.Balancers...)
		}
	}
	emptied := slices.ContainsFunc(a.balanced, func(name string) bool { return !slices.Contains(balanced, name) })
	a.balanced = balanced
	run := r.recordOf(by.sent)
	if !emptied || run == nil {
		return
	}
	g, _ := run.file.group(a.group)
	units := r.unitsIn(a.group)
	mayBeDown := g.missing * max(count(units, func(u *unit) bool { return u.dipped }), 1)
	if g.autoscaler && g.surge == 0 && r.platform == fleet.GCE {
		mayBeDown = max(mayBeDown, len(g.zones)) // Google's updater takes at least one a zone
	}
	if a.owed > mayBeDown && !r.grantRace(by.sent, a.group) {
		r.fail("promise 3: run %d leaves the load balancer of %s no serving machine (%s), while %d are owed", run.id, a.group, by.sent.method(), a.owed)
	}
}

// checkConnectionsEnded wants a run that has taken a unit out of a load balancer to wait for its connections.
func (r *referee) checkConnectionsEnded(rm removal) {
	out := rm.unit.unbalanced
	if out == nil || out.run != rm.sent.run || len(rm.unit.Balancers) > 0 || rm.Detached {
		return
	}
	draining := connectionDraining
	if r.platform == fleet.AWS {
		draining = operationTime // all that the sandbox's target groups take
	}
	if waited := rm.at.Sub(out.handled); waited < draining {
		r.fail("promise 4: %s %s after it left its load balancer, whose connections take %s to end", rm, waited, draining)
	}
}
