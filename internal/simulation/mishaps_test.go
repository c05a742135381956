package simulation

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// weather is how often each mishap strikes, in percent.
type weather struct {
	// These are of requests.
	load, preemption, stockout, refusal, handEdit, wait float64
	// These are of writes.
	lostReply, kill, rival, successorLoss float64
}

func (w *world) newWeather() weather {
	some := func(percent float64) float64 {
		if *rough {
			return pick(w, 0, percent, percent)
		}
		return pick(w, 0, 0, percent)
	}
	return weather{
		load: some(5), preemption: some(2), stockout: some(2), refusal: some(6), handEdit: some(1.5), wait: some(3),
		lostReply: some(20), kill: some(12), rival: some(10), successorLoss: some(10),
	}
}

// interfere is what the world does between two requests.
func (h *history) interfere(r *request) {
	if h.failed() {
		r.run.kill()
		return
	}
	switch {
	case h.chance(h.weather.load):
		h.playLoad()
	case h.chance(h.weather.preemption):
		h.preempt()
	case h.chance(h.weather.stockout):
		h.setStock(pick(h.world, 'a', 'b', 'c'))
	case h.chance(h.weather.handEdit):
		h.editByHand()
	case h.chance(h.weather.wait / 2), r.kind == atPrompt && h.chance(10*h.weather.wait):
		h.hold(r, "the request")
	case r.kind == toCloud && h.chance(h.weather.refusal):
		h.counts.refusals, r.refused = h.counts.refusals+1, true
		h.must(h.control.Inject(context.Background(), sandbox.Fault{Kind: pick(h.world, sandbox.FaultThrottled, sandbox.FaultUnavailable), Times: 1}))
	}
}

// react is what the world does after a write.
func (h *history) react(r *request) {
	switch {
	case h.chance(h.weather.kill):
		h.stop(r.run)
	case h.chance(h.weather.rival):
		h.addRival()
	case h.chance(h.weather.successorLoss):
		h.later(time.Duration(h.rng.IntN(90))*time.Second, h.takeSuccessors)
	case h.chance(h.weather.lostReply):
		h.counts.lostReplies++
		h.log("the next write's reply is lost")
		h.must(h.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Times: 1}))
	}
}

func (h *history) stop(r *run) {
	h.counts.kills++
	if h.chance(20) {
		h.log("run %d gets Ctrl-C", r.id)
		r.interrupt()
	} else {
		h.log("run %d is killed", r.id)
		r.kill()
	}
	if h.started < 12 && h.chance(70) {
		h.launch().start()
	}
}

// addRival starts a run of the same file, of the one before it, or of a third.
func (h *history) addRival() {
	if len(h.runs) >= 3 {
		return
	}
	switch n := h.rng.IntN(100); {
	case n < 30:
		h.setFile(h.previous)
	case n < 45:
		h.change(release)
	case n < 60:
		h.setFile(h.edit(h.file))
	}
	h.counts.rivals++
	h.launch().start()
}

// hold delays a request or its reply for 20 seconds to 5 minutes, while the world goes on.
func (h *history) hold(r *request, what string) {
	seconds := 20 + h.rng.IntN(pick(h.world, 40, 280))
	r.delay = time.Duration(seconds) * time.Second
	if run := h.recordOf(r); run != nil {
		run.hindered = true
	}
	h.counts.waits++
	h.log("run %d waits %s for %s: %.120s", r.run.id, r.delay, what, clutter.ReplaceAllString(r.text, ""))
	mishaps := []func(){h.playLoad, h.playLoad, h.preempt, h.editByHand, h.takeSuccessors, h.addRival}
	for range h.rng.IntN(3) {
		h.later(time.Duration(1+h.rng.IntN(seconds-1))*time.Second, pick(h.world, mishaps...))
	}
}

// playLoad moves an elastic unit as an autoscaler would.
func (h *history) playLoad() {
	h.survey()
	g := pick(h.world, h.file.groups...)
	units := h.unitsOf(g.name)
	if len(units) == 0 || !g.unitBounds().Elastic() {
		return
	}
	u := pick(h.world, units...)
	size := g.unitBounds().Clamp(u.Target + pick(h.world, -1, 1, 1, 2, 3))
	if len(h.dry) > 0 && len(u.Machines) < u.Target && h.chance(50) {
		size = g.unitBounds().Clamp(u.Target - 1) // cluster-autoscaler gives up on a machine that does not come
	}
	h.moveTo(u, size)
}

// moveTo reports whether the unit has moved. The cloud's own bounds may not be the file's yet.
func (h *history) moveTo(seen sim.Unit, size int) bool {
	h.survey()
	u := h.unitNamed(seen.Name)
	editInFlight := u.edit != nil && !u.edit.landed
	if size == u.Target || u.Deleting || editInFlight || h.control.Scale(context.Background(), u.Name, size) != nil {
		return false
	}
	h.counts.moves++
	h.log("an autoscaler takes %s from %d to %d", u.Name, u.Target, size)
	h.noteMove(u, size-u.Target)
	h.surveyAfter(actor{outsider: autoscalerMove})
	return true
}

// preempt takes one of a group's spot machines.
func (h *history) preempt() {
	h.survey()
	g := pick(h.world, h.file.groups...)
	if running := filter(h.machinesOf(g.name), func(m *machine) bool { return m.Spot && m.Running }); len(running) > 0 {
		h.take(pick(h.world, running...))
	}
}

const project = "/compute/v1/projects/demo-project"

// take ends a machine behind drover's back. On Google it must be a spot machine that runs.
func (h *history) take(m *machine) {
	if h.file.onGoogle() {
		h.call(http.MethodPost, project+"/zones/"+m.Zone+"/instances/"+m.Name+"/simulateMaintenanceEvent", "")
	} else {
		h.call(http.MethodPost, "/", "Action=TerminateInstances&Version=2016-11-15&InstanceId.1="+m.ID)
	}
	h.counts.preemptions++
	h.log("%s of %s is preempted", m.Name, m.unit.Name)
	h.noteChange(change{kind: preemption, unit: m.unit})
	h.surveyAfter(actor{outsider: preemption})
}

// takeSuccessors empties the zones of a handover's successors, and takes their machines.
func (h *history) takeSuccessors() {
	victims := filter(h.machines, func(m *machine) bool {
		succeeds := len(h.predecessors(m.unit)) > 0
		return succeeds && m.Running && (m.Spot || !h.file.onGoogle())
	})
	if len(victims) > 0 {
		h.counts.successorLosses++
	}
	for _, m := range victims {
		if !slices.Contains(h.dry, m.Zone) {
			h.setStock(rune(m.Zone[len(m.Zone)-1]))
		}
	}
	for _, m := range victims {
		h.take(m)
	}
}

func (h *history) setStock(letter rune) {
	zone := h.file.zone(letter)
	if i := slices.Index(h.dry, zone); i >= 0 {
		h.log("%s has stock again", zone)
		h.dry = slices.Delete(h.dry, i, i+1)
		h.must(h.control.ClearStockout(context.Background(), sim.Stockout{Zone: zone}))
		h.survey() // what the cloud now does by itself is not the next request's doing
		return
	}
	h.counts.stockouts++
	h.log("%s runs out of stock", zone)
	h.dry = append(h.dry, zone)
	h.excuseUnevenZones()
	h.must(h.control.Stockout(context.Background(), sim.Stockout{Zone: zone}))
}

func (h *history) editByHand() {
	h.survey()
	if units := filter(h.unitsIn(h.file.groups[0].name), func(u *unit) bool { return u.Max > 0 && u.edit == nil }); len(units) > 0 {
		h.raiseMax(pick(h.world, units...), pick(h.world, 41, 43, 47, 53, 59))
	}
}

// raiseMax sets the max of a unit, or of its autoscaler, as a person in the cloud's console would.
func (h *history) raiseMax(u *unit, highest int) bool {
	var taken bool
	switch h.file.platform {
	case fleet.GCE:
		body := fmt.Sprintf(`{"name":%q,"autoscalingPolicy":{"maxNumReplicas":%d}}`, u.Name, highest)
		taken = h.call(http.MethodPatch, project+scopeOf(u.Name)+"/autoscalers?autoscaler="+u.Name, body)
	case fleet.GKE:
		g, _ := h.file.group(u.group)
		body := fmt.Sprintf(`{"autoscaling":{"enabled":true,"minNodeCount":%d,"maxNodeCount":%d}}`, g.size.Min, highest)
		taken = h.call(http.MethodPost, "/v1/projects/demo-project/locations/us-west1/clusters/main/nodePools/"+u.Name+":setAutoscaling", body)
	case fleet.AWS:
		taken = h.call(http.MethodPost, "/", fmt.Sprintf("Action=UpdateAutoScalingGroup&Version=2011-01-01&AutoScalingGroupName=%s&MaxSize=%d", u.Name, highest))
	case fleet.EKS:
		body := fmt.Sprintf(`{"scalingConfig":{"maxSize":%d,"desiredSize":%d}}`, highest, u.Target)
		taken = h.call(http.MethodPost, "/clusters/main/node-groups/"+u.Name+"/update-config", body)
	}
	if taken {
		h.counts.handEdits++
		h.log("the max of %s is set to %d by hand", u.Name, highest)
		u.edit = &handEdit{max: highest, at: time.Now(), atPlan: map[*record]int{}}
		h.noteChange(change{kind: editByHand, unit: u})
		h.surveyAfter(actor{outsider: editByHand})
	}
	return taken
}

// scopeOf returns the path of a MIG's zone or region.
func scopeOf(mig string) string {
	if zone := zoneInName.FindString(mig); strings.HasPrefix(zone, "us-west1") {
		return "/zones/" + zone
	}
	return "/regions/us-west1"
}

// hideScope makes every list of the run incomplete.
func (h *history) hideScope(r *run) {
	scope := pick(h.world, "regions/us-west1", "zones/us-west1-a")
	h.log("%s is unreachable", scope)
	h.must(h.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: scope}))
	r.planOnly, h.hiddenScope = true, path.Base(scope)
	r.planned = func() {
		if strings.HasPrefix(scope, "regions/") {
			h.fail("promise 9: a plan was made from lists that lack %s", scope)
		}
		for _, step := range r.plan.Steps {
			if strings.HasSuffix(step.Resource, path.Base(scope)) || strings.Contains(step.Resource, path.Base(scope)+"-g") {
				h.fail("promise 9: the plan would %s %s, which could not be read", step.Action, step.Resource)
			}
		}
	}
}
