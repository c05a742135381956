package simulation

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// history is a few edits of one fleet, each applied in a world that misbehaves.
type history struct {
	*world
	*referee
	// file is the newest, previous the one before it, and applied the last that a run saw through.
	file, previous, applied file
	runs                    []*run
	started                 int
	weather                 weather
	// poll is the first pause of the runs. A short one sees more states, and a long one makes waits cheap.
	poll time.Duration
	// dry holds the zones that are out of stock.
	dry []string
	// bug is planted in every run after the first apply, if set.
	bug *bug
}

const quickPoll, slowPoll = 3 * time.Second, 20 * time.Second

// begin returns a history in which the file has been applied.
func begin(w *world, f file) *history {
	w.addStranger(f.platform)
	f = w.addUnmarkedUnits(f)
	h := &history{world: w, referee: newReferee(w, f), file: f, previous: f, poll: slowPoll}
	h.before, h.after = h.interfere, h.judge
	h.logFile(f)
	h.apply("the first apply")
	if f.groups[0].balanced && !h.failed() {
		h.addBalancer(h.unitsOf(f.groups[0].name))
	}
	if f.groups[0].hooked && !h.failed() {
		h.addHooks(h.unitsOf(f.groups[0].name))
	}
	h.checkSettled("the first apply")
	return h
}

func play(t testing.TB, seed uint64, planted *bug) *history {
	w := newWorld(t, seed, 3)
	h := begin(w, w.newFile())
	h.bug = planted
	for i := 1 + h.rng.IntN(3); i > 0 && !h.failed(); i-- {
		h.playLoad()
		h.rest(2 * bootTime)
		h.takeStock(h.file)
		if h.file.String() != h.applied.String() && h.chance(40) {
			h.setFile(h.applied)
		} else {
			h.setFile(h.edit(h.file))
		}
		h.storm()
	}
	if h.failed() {
		return h
	}
	h.takeStock(h.file)
	f := h.file
	f.groups = slices.Clone(f.groups)
	for i := range f.groups {
		f.groups[i].broken = false
	}
	h.setFile(f)
	h.settle("the last apply")
	return h
}

// addStranger has another fleet make a unit, which no run of this one may touch.
func (w *world) addStranger(platform fleet.Platform) {
	theirs := file{name: "other", platform: platform, groups: []group{{name: stranger, layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 1, Max: 1}, surge: 1}}}
	r := w.newRun(0, theirs)
	r.pace.Poll, r.pace.MaxPoll = bootTime, bootTime
	w.must(r.finish())
}

func (h *history) setFile(f file) {
	h.logFile(f)
	h.previous, h.file = h.file, f
}

func (h *history) logFile(f file) {
	text := f.String()
	h.log("the file for %s (cluster access: %t) has\n%s", f.platform, f.hasCluster, strings.TrimRight(text[strings.Index(text, "  - {"):], "\n"))
}

// launch returns a run of the newest file, which the referee watches.
func (h *history) launch() *run {
	h.started++
	r := h.newRun(h.started, h.file)
	r.options.NoDrain = r.options.NoDrain || !h.applied.drains() && h.applied.name != ""
	r.pace.Poll, r.pace.MaxPoll = h.poll, min(12*h.poll, 2*time.Minute)
	r.bug, h.runs = h.bug, append(h.runs, r)
	h.watch(r)
	h.log("run %d starts", r.id)
	return r
}

func (h *history) applying() bool {
	return slices.ContainsFunc(h.runs, func(r *run) bool { return !r.ended.Load() })
}

// storm applies the file while things go wrong.
func (h *history) storm() {
	h.weather = h.newWeather()
	if h.chance(10) {
		h.setStock(pick(h.world, 'a', 'b'))
	}
	if len(h.dry) > 0 {
		h.excuseUnevenZones()
	}
	h.runs, h.poll = nil, pick(h.world, quickPoll, slowPoll, slowPoll, slowPoll, slowPoll)
	r := h.launch()
	if r.options.NoRoll = h.chance(5); r.options.NoRoll {
		h.log("run %d has --no-roll", r.id)
	}
	if r.file.onGoogle() && h.chance(5) {
		h.hideScope(r)
	}
	r.start()
	calm := h.weather == weather{} && len(h.dry) == 0
	h.awaitRuns()
	if calm && r.plan != nil && !h.failed() && !r.options.NoRoll {
		h.checkWentBack(h.records[len(h.records)-1])
	}
	if len(h.runs) == 1 && r.err == nil && !r.planOnly && !r.options.NoRoll && !h.failed() {
		h.closeAccounts(r.file)
		h.applied = h.file
	}
}

// awaitRuns lets every run end, and then calms the world.
func (h *history) awaitRuns() {
	h.serve(h.applying)
	h.must(h.control.ClearFaults(context.Background()))
	for _, r := range h.runs {
		if r.kill(); r.err != nil && !h.failed() {
			h.log("run %d ended with: %.400v", r.id, token.ReplaceAllString(r.err.Error(), "TOKEN"))
		}
	}
	h.weather, h.events, h.hiddenScope = weather{}, nil, ""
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
	h.apply(what)
	h.checkSettled(what)
}

// apply wants one run to finish.
func (h *history) apply(what string) {
	if h.failed() {
		return
	}
	if err := h.launch().finish(); err != nil && !h.failed() {
		h.fail("promise 9: %s fails: %v", what, err)
	}
	if !h.failed() {
		h.closeAccounts(h.file)
	}
}

// checkSettled wants an empty plan, and nothing stray.
func (h *history) checkSettled(what string) {
	if h.failed() {
		return
	}
	h.rest(3 * bootTime)
	again := h.launch()
	again.planOnly = true
	if err := again.finish(); err != nil {
		h.fail("promise 8: the plan after %s fails: %v", what, err)
	} else if len(again.plan.Steps) > 0 {
		h.fail("promise 8: the plan after %s has steps: %v", what, again.plan.Steps)
	}
	// After a stockout AWS evens out the zones, with one extra machine at a time.
	for range 60 {
		if slices.ContainsFunc(h.units, func(u sim.Unit) bool { return len(u.Machines) > u.Target }) || h.outsideUnits() > 0 {
			h.rest(bootTime)
		}
	}
	h.checkRest(h.file)
	h.applied = h.file
}

// judge checks a request, and then lets the world react to it.
func (h *history) judge(r *request) {
	h.hear(r)
	if h.failed() {
		return
	}
	if r.call.Write {
		h.react(r)
	}
	if r.kind != atPrompt && r.run.ctx.Err() == nil && h.chance(h.weather.wait/2) {
		h.hold(r, "the reply to")
	}
}

// hear logs a request, and shows it to the referee.
func (h *history) hear(r *request) {
	if r.call.Write {
		h.counts.writes++
	}
	if r.call.Write || *showReads {
		h.logRequest(r)
	}
	h.noteRequest(r)
}
