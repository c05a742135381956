package simulation

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// judgeHarms is promise 4. Only a write can cut a machine off: the cloud by itself ends machines in good order.
func (r *referee) judgeHarms(harms []sim.Harm, by actor) {
	for _, harm := range harms {
		i := slices.IndexFunc(r.units, func(u *unit) bool { return names(harm.Group, u.Name) })
		if run := r.recordOf(by.sent); run != nil && i >= 0 && !r.grantRace(by.sent, r.units[i].group) {
			r.fail("promise 4: by run %d (%s), %s of %s %s", run.id, by.sent.method(), harm.Machine, harm.Group, harm.Kind)
		}
	}
}

// noteAttachments notes what a unit is to have: its group's load balancer, and its predecessors' hooks.
func (r *referee) noteAttachments(u *unit) {
	u.balanced = u.balanced || len(u.Balancers) > 0 ||
		u.isNew() && slices.ContainsFunc(r.units, func(other *unit) bool { return other.group == u.group && other.balanced })
	u.hooked = u.hooked || len(u.Hooks) > 0 ||
		u.isNew() && slices.ContainsFunc(r.doubles(u), func(other *unit) bool { return other.hooked })
}

func (r *referee) checkAttachments(u *unit) {
	if u.balanced && len(u.Balancers) == 0 {
		r.fail("promise 4: %s is left outside the group's load balancer", u.Name)
	}
	if u.hooked && len(u.Hooks) == 0 {
		r.fail("promise 4: %s is left without its predecessors' hook", u.Name)
	}
}

// checkWentBack is the end of promise 3. It judges a run that nothing has disturbed, and whose new machines never serve.
func (r *referee) checkWentBack(run *record) {
	for _, u := range r.units {
		g, _ := run.file.group(u.group)
		worked := slices.ContainsFunc(r.machines, func(m *machine) bool { return m.unit == u && r.serves(m, time.Now()) })
		rolled := slices.ContainsFunc(r.unitsIn(u.group), func(other *unit) bool { return run.plan.shows("roll", other.Name) })
		canGoBack := worked && run.plan.shows("roll", u.Name) || u.Target == 0 && run.retemplated[u] && u.maker != run
		if g.broken && u.stays() && rolled && canGoBack && r.recipes[u.Template].broken {
			r.fail("promise 3: run %d leaves %s on a template whose machines do not serve", run.id, u.Name)
		}
	}
}
