package simulation

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// history is a few edits of one fleet, each applied in a world that misbehaves.
type history struct {
	*world
	*referee
	// file is the newest, and applied the last that a run saw through.
	file, applied file
	runs          []*run
	started       int
	weather       weather
	// poll is the first pause of the runs. A short one sees more states, and a long one makes waits cheap.
	poll time.Duration
	// dry holds the zones that are out of stock.
	dry []string
}

const quickPoll, slowPoll = 3 * time.Second, 20 * time.Second

// weather is how often each mishap strikes, in percent of requests or of writes.
type weather struct {
	load, preemption, stockout, refusal float64
	lostReply, kill, rival              float64
}

// begin returns a history in which the file has been applied.
func begin(w *world, f file) *history {
	h := &history{world: w, referee: newReferee(w), file: f, poll: slowPoll}
	h.before, h.after = h.interfere, h.judge
	h.addStranger()
	h.settle("the first apply")
	return h
}

func play(t testing.TB, seed uint64) *history {
	w := newWorld(t, seed, 3)
	h := begin(w, w.newFile())
	for range 1 + h.rng.IntN(3) {
		h.playLoad()
		h.rest(2 * bootTime)
		h.takeStock(h.file)
		if previous := h.file; previous.String() != h.applied.String() && h.chance(40) {
			h.setFile(h.applied)
		} else {
			h.setFile(h.edit(previous))
		}
		h.storm()
		if h.failed() {
			return h
		}
	}
	h.file.groups = slices.Clone(h.file.groups)
	for i := range h.file.groups {
		h.file.groups[i].broken = false
	}
	h.setFile(h.file)
	h.settle("the last apply")
	return h
}

// addStranger has another fleet make a unit, which no run of this one may touch.
func (h *history) addStranger() {
	theirs := file{name: "other", platform: h.file.platform, groups: []group{{name: stranger, layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 1, Max: 1}, surge: 1}}}
	before, after := h.before, h.after
	h.before, h.after = func(*request) {}, func(*request) {}
	r := h.newRun(0, theirs)
	r.pace.Poll, r.pace.MaxPoll = bootTime, bootTime
	h.must(r.finish())
	h.before, h.after = before, after
}

func (h *history) setFile(f file) {
	h.log("file:\n%s", f.String()[strings.Index(f.String(), "  - {"):])
	h.noteEdit(h.file, f)
	h.file = f
}

func (h *history) launch() *run {
	h.started++
	r := h.newRun(h.started, h.file)
	r.approve = h.approve
	r.options.NoDrain = r.options.NoDrain || !h.applied.drains()
	r.pace.Poll, r.pace.MaxPoll = h.poll, min(12*h.poll, 2*time.Minute)
	h.runs = append(h.runs, r)
	h.noteStart(r, len(slices.DeleteFunc(slices.Clone(h.runs), func(r *run) bool { return r.ctx.Err() != nil || r.ended.Load() })))
	h.allowForUpdaters(r.file)
	return r
}

// allowForUpdaters grants what the manual concedes: the cloud's updater knows no
// Node, so a batch of old machines may go while as many new ones are joining.
func (h *history) allowForUpdaters(f file) {
	for _, g := range f.groups {
		if a := h.accounts[g.name]; a != nil && f.hasCluster && g.autoscaler {
			a.leeway = max(a.leeway, max(g.surge, len(g.zones))+g.missing)
		}
	}
}

// storm applies the file while things go wrong.
func (h *history) storm() {
	some := func(percent float64) float64 { return pick(h.world, 0, 0, percent) }
	h.weather = weather{load: some(5), preemption: some(2), stockout: some(2), refusal: some(6), lostReply: some(20), kill: some(12), rival: some(10)}
	if h.chance(10) {
		h.setStock(pick(h.world, 'a', 'b'))
	}
	h.runs, h.poll = nil, pick(h.world, quickPoll, slowPoll, slowPoll, slowPoll, slowPoll)
	r := h.launch()
	r.options.NoRoll = h.chance(5)
	if r.file.onGoogle() && h.chance(5) {
		h.hideScope(r)
	}
	r.start()
	h.serve(func() bool { return slices.ContainsFunc(h.runs, func(r *run) bool { return !r.ended.Load() }) })
	h.must(h.control.ClearFaults(context.Background()))
	for _, r := range h.runs {
		h.log("run %d ended: %v", r.id, r.err)
		r.kill()
	}
	h.weather = weather{}
	if len(h.runs) == 1 && r.err == nil && !r.options.NoRoll && r.result != nil {
		h.checkDone(r)
		h.applied = h.file
	}
}

// settle wants one run in a calm world to finish whatever is left.
func (h *history) settle(what string) {
	for _, zone := range h.dry {
		h.must(h.control.ClearStockout(context.Background(), sim.Stockout{Zone: zone}))
	}
	h.dry, h.runs, h.poll = nil, nil, slowPoll
	h.rest(10 * bootTime)
	h.resume(what)
}

func (h *history) resume(what string) {
	r := h.launch()
	if err := r.finish(); err != nil {
		h.fail("promise 6: %s fails: %v", what, err)
		return
	}
	h.checkDone(r)
	h.rest(3 * bootTime)
	again := h.launch()
	again.approve = func(*run) bool { return false }
	if err := again.finish(); err != nil {
		h.fail("promise 5: the plan after %s fails: %v", what, err)
	} else if steps := again.plan.Steps(); len(steps) > 0 {
		h.fail("promise 5: the plan after %s has steps: %v", what, steps)
	}
	// After a stockout AWS evens out the zones, with one extra machine at a time.
	for range 60 {
		if slices.ContainsFunc(h.units, func(u sim.Unit) bool { return len(u.Machines) > u.Target }) {
			h.rest(bootTime)
		}
	}
	h.checkRest(h.file)
	h.applied = h.file
}

// interfere is what the world does between two requests.
func (h *history) interfere(r *request) {
	if setsBounds(r) {
		h.survey() // what they cost depends on the machines that are booting
	}
	if h.checkCapacity(); h.failed() {
		r.run.kill()
		return
	}
	ctx := context.Background()
	switch {
	case h.chance(h.weather.load):
		h.playLoad()
	case h.chance(h.weather.preemption):
		h.preempt()
	case h.chance(h.weather.stockout):
		h.setStock(pick(h.world, 'a', 'b', 'c'))
	case r.call.Name != "" || r.text == "approve":
	case h.chance(h.weather.refusal):
		h.counts.refusals++
		h.must(h.control.Inject(ctx, sandbox.Fault{Kind: pick(h.world, sandbox.FaultThrottled, sandbox.FaultUnavailable), Times: 1}))
	}
}

// judge checks a request, and then lets the world react to a write.
func (h *history) judge(r *request) {
	if !r.call.Write {
		if *showReads {
			h.log("run %d reads %.400s", r.run.id, r.text)
		}
		return
	}
	h.counts.writes++
	h.log("run %d: %.400s", r.run.id, r.text)
	h.surveyWrite()
	h.checkWrite(r)
	h.checkCapacity()
	switch {
	case h.chance(h.weather.kill):
		h.counts.kills++
		h.log("run %d is killed", r.run.id)
		if r.run.kill(); h.started < 12 && h.chance(70) {
			h.launch().start()
		}
	case len(h.runs) < 3 && h.chance(h.weather.rival):
		if h.chance(40) {
			h.change(release)
		}
		h.counts.rivals++
		h.launch().start()
	case h.chance(h.weather.lostReply):
		h.counts.lostReplies++
		h.log("the next write's reply is lost")
		h.must(h.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Times: 1}))
	}
}

// surveyWrite shows a replay what a write has done.
func (h *history) surveyWrite() {
	if h.survey(); *histories == 1 {
		h.log("  %s", h.describe())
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
	h.moveTo(g, u, size)
}

func (h *history) moveTo(g group, u sim.Unit, size int) {
	if size == u.Target || h.control.Scale(context.Background(), u.Name, size) != nil {
		return // the cloud's own bounds may not be the file's yet
	}
	h.counts.moves++
	h.log("an autoscaler takes %s from %d to %d", u.Name, u.Target, size)
	healthy := len(h.healthy(g.name))
	h.survey()
	h.noteLoad(g.name, size-u.Target, healthy-len(h.healthy(g.name)))
}

func (h *history) preempt() {
	h.survey()
	g := pick(h.world, h.file.groups...)
	var running []*node
	for _, u := range h.unitsOf(g.name) {
		for _, m := range u.Machines {
			if n := h.cluster.byMachine[m.ID]; n != nil && m.Spot {
				running = append(running, n)
			}
		}
	}
	if len(running) == 0 {
		return
	}
	victim := pick(h.world, running...)
	url, body := endpoint+"/", "Action=TerminateInstances&Version=2016-11-15&InstanceId.1="+victim.UID
	if parts := strings.Split(victim.ProviderID, "/"); h.file.onGoogle() {
		url, body = endpoint+"/compute/v1/projects/demo-project/zones/"+parts[3]+"/instances/"+parts[4]+"/simulateMaintenanceEvent", ""
	}
	call, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader(body))
	h.must(err)
	call.Header.Set("Authorization", "Bearer any")
	call.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if reply, err := h.cloud.RoundTrip(call); err == nil {
		h.must(reply.Body.Close())
	}
	h.counts.preemptions++
	h.log("%s is preempted", victim.Name)
	h.notePreemption(g.name, victim)
	h.survey()
}

func (h *history) setStock(letter rune) {
	zone := h.file.zone(letter)
	if i := slices.Index(h.dry, zone); i >= 0 {
		h.log("%s has stock again", zone)
		h.dry = slices.Delete(h.dry, i, i+1)
		h.must(h.control.ClearStockout(context.Background(), sim.Stockout{Zone: zone}))
		return
	}
	h.counts.stockouts++
	h.log("%s runs out of stock", zone)
	h.dry = append(h.dry, zone)
	h.must(h.control.Stockout(context.Background(), sim.Stockout{Zone: zone}))
}

// hideScope makes every list of the run incomplete.
func (h *history) hideScope(r *run) {
	scope := pick(h.world, "regions/us-west1", "zones/us-west1-a")
	h.log("%s is unreachable", scope)
	h.must(h.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: scope}))
	r.approve = func(*run) bool {
		h.fail("promise 6: a plan was made from lists that lack %s", scope)
		return false
	}
}
