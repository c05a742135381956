package simulation

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// shift is a history of someone on call: one group of a known size, whose zones fail, are left and come back, and whose
// machines are replaced by hand. None of that may cost capacity, so its judge is simpler than the referee, and stricter.
type shift struct {
	*world
	file file
	// owed is the group's size. floor is how many machines have served at once, up to that, since a zone last went down.
	owed, floor int
	down        string
	runs        []*run
	started     int
	// mishaps is how often a request meets one, in percent.
	mishaps float64
	faults  []string
	// unfinished counts the changes in a row that were left unfinished. Each may have started a full set of machines.
	unfinished int
	// mayLose is the most that a plan may show as lost, and mustLose the least that the next one must.
	mayLose, mustLose int
	// overGuessed is how many machines the group may have gained, because the size of a zone had to be guessed.
	overGuessed int
	// joined and drained are by machine id, as of the last survey.
	joined, drained map[string]bool
	// hadStockout means that AWS may have had to start machines unevenly, and so may even the zones out.
	hadStockout bool
	// dry holds the zones that are out of stock. stockoutsLast means that they stay so until a calm apply is due.
	dry           []string
	stockoutsLast bool
	// broken holds the machines whose image never serves, by id.
	broken map[string]bool
	// departed holds the machines that have begun to leave. A unit lists them until their connections have ended.
	departed []sim.Departure
}

func (s *shift) fail(format string, args ...any) {
	s.log("BROKEN "+format, args...)
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
}

func (s *shift) failed() bool { return len(s.faults) > 0 }

func (s *shift) group() group { return s.file.groups[0] }

func (s *shift) machines() (all []sim.Machine) {
	for _, u := range s.units {
		if strings.Contains(u.Name, s.group().name) {
			all = append(all, u.Machines...)
		}
	}
	return all
}

// serving leaves out a node that has been drained, since its pods run elsewhere.
func (s *shift) serving() []sim.Machine {
	return filter(s.machines(), func(m sim.Machine) bool {
		i := slices.IndexFunc(s.hosts, func(h sim.Host) bool { return h.ID == m.ID })
		if i < 0 || !m.Running || s.hosts[i].Dark || s.group().balanced && !s.hosts[i].Receives {
			return false
		}
		n := s.cluster.byMachine[m.ID]
		return !s.file.hasCluster || n.Ready && !n.empty
	})
}

func (s *shift) byZone(machines []sim.Machine) map[string]int {
	counts := map[string]int{}
	for _, m := range machines {
		counts[m.Zone]++
	}
	return counts
}

// judge follows every survey.
func (s *shift) judge(actor) {
	serving := s.serving()
	s.logState(fmt.Sprintf("machines %v, serving %v", s.byZone(s.machines()), s.byZone(serving)))
	departures := s.takeDepartures()
	// After a stockout AWS evens out the zones unasked, also when no run is under way. Like a preemption, that is no run's removal.
	for _, d := range departures {
		if d.Cause == sim.Rebalanced && s.hadStockout && len(serving) < s.floor {
			s.floor--
		}
	}
	if len(serving) < s.floor && !s.failed() {
		s.fail("promise 3: %d machines serve, and %d did", len(serving), s.floor)
	}
	s.floor = max(s.floor, min(len(serving), s.owed))
	s.departed = append(s.departed, departures...)
	staying := count(s.machines(), func(m sim.Machine) bool {
		return !slices.ContainsFunc(s.departed, func(d sim.Departure) bool { return d.Machine.ID == m.ID })
	})
	if most := (2+s.unfinished)*s.owed + 3; staying > most && !s.failed() {
		s.fail("promise 10: there are %d machines for a group of %d", staying, s.owed)
	}
	for _, harm := range s.harms {
		s.fail("promise 4: %s %s", harm.Machine, harm.Kind)
	}
	for _, d := range departures {
		isHarmless := s.broken[d.Machine.ID] || d.Cause == sim.Rebalanced && s.hadStockout
		if d.Cause != sim.Ordered && !isHarmless && d.Machine.Zone != s.down && s.file.platform != fleet.EKS && (s.group().balanced || s.file.hasCluster) {
			s.fail("promise 4: the cloud itself has %s %s", d.Cause, d.Machine.Name)
		}
		if s.file.hasCluster && s.joined[d.Machine.ID] && !s.drained[d.Machine.ID] && d.Cause == sim.Ordered {
			s.fail("promise 4: %s goes without a drain", d.Machine.Name)
		}
	}
	s.harms = nil
	for _, host := range s.hosts {
		s.broken[host.ID] = isBroken(host)
	}
	for id, n := range s.cluster.byMachine {
		// A node that has only just joined has no pods.
		s.joined[id], s.drained[id] = n.Ready && time.Since(n.joined) > 3*bootTime, n.drained
	}
}

func beginShift(t testing.TB, seed uint64) *shift {
	w := newWorld(t, seed, 0)
	f := file{name: "shop", platform: pick(w, platforms...), hasCluster: w.chance(50)}
	g := group{name: "web", layout: pick(w, fleet.PerZone, fleet.PerZone, fleet.Regional), zones: pick(w, "ab", "abc", "abc"), surge: pick(w, 1, 2)}
	each := pick(w, 1, 2, 3)
	if g.size = (fleet.Size{Min: each, Max: each}); w.chance(60) {
		g.size = fleet.Size{Min: 1, Max: each + pick(w, 1, 2)}
	}
	if w.chance(60) {
		g.total = fleet.Size{Min: g.size.Min * len(g.zones), Max: g.size.Max * len(g.zones)}
	}
	g.balanced = !f.platform.InCluster() && w.chance(40)
	g.hooked = f.platform == fleet.AWS && w.chance(20)
	g.autoscaler = !f.platform.InCluster() && g.size.Elastic() && !f.hasCluster && w.chance(50)
	g.even, g.adopts = g.layout == fleet.Regional && w.chance(30), w.chance(15)
	f.groups = []group{g}
	return openShift(w, f, func(units int) int {
		size := each * len(g.zones) / units
		if units > 1 && g.size.Elastic() {
			size = g.size.Clamp(size + pick(w, -1, 0, 0, 1))
		}
		return size
	})
}

// openShift applies the file. sizeOfNext then gives the size of each of the group's units in turn.
func openShift(w *world, f file, sizeOfNext func(units int) int) *shift {
	g := f.groups[0]
	s := &shift{world: w, file: w.addUnmarkedUnits(f), joined: map[string]bool{}, drained: map[string]bool{}, broken: map[string]bool{}}
	s.log("the file has\n%s", s.file)
	w.must(s.launch().finish())
	w.survey()
	around := &history{world: w, file: s.file}
	units := filter(w.units, func(u sim.Unit) bool { return strings.Contains(u.Name, g.name) })
	if g.balanced {
		around.addBalancer(units)
	}
	if g.hooked {
		around.addHooks(units)
	}
	for _, u := range units {
		size := sizeOfNext(len(units))
		if s.owed += size; size != u.Target {
			w.must(w.control.Scale(context.Background(), u.Name, size))
		}
	}
	w.rest(5 * bootTime)
	w.look, w.before, w.after = s.judge, s.interfere, s.hear
	w.survey()
	return s
}

func (s *shift) launch() *run {
	s.started++
	r := s.newRun(s.started, s.file)
	r.pace.Poll, r.pace.MaxPoll = quickPoll, 10*quickPoll
	r.planned = func() {
		s.log("run %d (evacuating %v) plans: %s", r.id, r.file.evacuate, r.plan)
		if lost := r.plan.group("web").MachinesLost; lost > s.mayLose || lost < s.mustLose {
			s.fail("promise 2: run %d plans a loss of %d, and should show %d to %d", r.id, lost, s.mustLose, s.mayLose)
			r.kill()
		}
		s.mustLose = 0
	}
	r.closed = func() {
		if s.log("run %d closes: %s", r.id, r.closing.line); r.closing.lost > s.mayLose && len(s.runs) == 1 {
			s.fail("promise 11: run %d reports a loss", r.id)
		}
	}
	s.runs = append(s.runs, r)
	return r
}

func (s *shift) interfere(r *request) {
	switch {
	case s.failed():
		r.run.kill()
	case r.kind == toCloud && s.chance(s.mishaps/3):
		s.must(s.control.Inject(context.Background(), sandbox.Fault{Kind: pick(s.world, sandbox.FaultThrottled, sandbox.FaultUnavailable), Times: 1}))
	case s.chance(s.mishaps / 10):
		r.delay = time.Duration(20+s.rng.IntN(100)) * time.Second
	}
}

func (s *shift) hear(r *request) {
	if !r.call.Write {
		return
	}
	s.logRequest(r)
	switch s.surveyAfter(actor{sent: r}); {
	case s.chance(s.mishaps):
		s.log("run %d is killed", r.run.id)
		r.run.kill()
	case s.chance(s.mishaps):
		s.must(s.control.Inject(context.Background(), sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Times: 1}))
	}
}

// try runs something in a world that misbehaves, and reports whether it was done.
func (s *shift) try(shape func(*run)) bool {
	s.runs, s.mishaps = nil, pick(s.world, 0.0, 5, 15)
	r := s.launch()
	shape(r)
	r.start()
	s.await()
	s.mishaps = 0
	return r.err == nil
}

func (s *shift) await() {
	s.serve(func() bool { return slices.ContainsFunc(s.runs, func(r *run) bool { return !r.ended.Load() }) })
	s.must(s.control.ClearFaults(context.Background()))
	for _, r := range s.runs {
		if r.kill(); r.err != nil {
			s.log("run %d ended with: %.400v", r.id, r.err)
		}
	}
	s.events = nil
	s.rest(pick(s.world, time.Second, time.Minute))
}

// finish wants a calm apply to do whatever is left, and the next to have nothing to do.
func (s *shift) finish(what string) {
	if s.runs = nil; s.failed() {
		return
	}
	s.restock()
	if err := s.launch().finish(); err != nil && !s.failed() {
		s.fail("promise 9: the apply after %s fails: %v", what, err)
	}
	s.rest(5 * bootTime)
	again := s.launch()
	again.planOnly = true
	if err := again.finish(); !s.failed() && (err != nil || len(again.plan.Steps) > 0) {
		s.fail("promise 8: the plan after %s is not empty: %v", what, err)
	}
	if serving := len(s.serving()); !s.failed() && serving < s.owed-s.unknowable() {
		s.fail("promise 11: after %s, %d machines serve, of %d", what, serving, s.owed)
	}
}

// unknowable is how far off the size of a zone that does not answer may be taken to be.
func (s *shift) unknowable() int {
	hasNodes := s.file.hasCluster && s.file.platform == fleet.GCE
	if s.down != "" && s.file.onGoogle() && s.group().size.Elastic() && s.group().layout == fleet.PerZone && !hasNodes {
		return 2
	}
	return 0
}

func (s *shift) setOutage(zone string, down bool) {
	s.log("%s is down: %t", zone, down)
	s.must(s.control.Outage(context.Background(), zone, down))
	if s.down = ""; down {
		s.down, s.floor = zone, 0
	}
	s.rest(pick(s.world, time.Second, 5*bootTime))
}

func (s *shift) wantGone(what string, machines []sim.Machine, gone bool) {
	for _, m := range machines {
		if stays := slices.ContainsFunc(s.machines(), func(now sim.Machine) bool { return now.ID == m.ID }); stays == gone && !s.failed() {
			s.fail("after %s, %s of %s is still there: %t", what, m.Name, m.Zone, stays)
		}
	}
}

// evacuate leaves a zone, which may be down, and comes back.
func (s *shift) evacuate() {
	before, zone := s.machines(), s.file.zone(pick(s.world, []rune(s.group().zones)...))
	if s.chance(50) {
		s.setOutage(zone, true)
	}
	if sizes := s.byZone(before); s.unknowable() > 0 {
		// All that a run can know of the zone is the size of the others.
		s.overGuessed = slices.Max(slices.Collect(maps.Values(sizes))) - sizes[zone]
	}
	home := s.file
	s.file.evacuate = []string{zone}
	away := s.file
	done := s.try(func(*run) {
		if s.down == "" && s.chance(20) {
			s.later(time.Duration(s.rng.IntN(240))*time.Second, func() {
				s.file = home
				s.launch().start()
			})
		}
	})
	s.file = away
	raced := len(s.runs) > 1
	if done || s.down != "" || s.chance(70) {
		s.finish("the evacuation")
		handsOver := s.group().layout == fleet.Regional && (s.file.platform == fleet.GCE || s.file.platform == fleet.EKS)
		if !handsOver && !raced {
			s.wantGone("the evacuation", filter(before, func(m sim.Machine) bool { return m.Zone != zone }), false)
		}
		if s.down != "" && s.chance(50) {
			s.setOutage(zone, false)
			s.finish("the end of the outage")
		}
		if left := s.byZone(s.machines())[zone]; left > 0 && (s.down == "" || !s.file.onGoogle()) && !s.failed() {
			s.fail("%s still has %d machines", zone, left)
		}
	}
	if s.down != "" {
		s.setOutage(zone, false)
	}
	s.file = home
	s.try(func(*run) {})
	s.finish("the return")
	was, now := s.byZone(before), s.byZone(s.machines())
	// Where the cloud places the machines, it starts them evenly, whatever the zones had.
	evenedOut := s.group().layout == fleet.Regional && s.file.platform != fleet.GKE && len(now) == len(s.group().zones) && skew(now) <= 1
	if !s.failed() && len(s.machines()) == s.owed && !maps.Equal(was, now) && !evenedOut {
		s.fail("promise 6: the zones had %v, and have %v", was, now)
	}
}

// replace has one machine replaced, or all.
func (s *shift) replace() {
	before := s.machines()
	old := []sim.Machine{pick(s.world, before...)}
	shape := func(r *run) { r.replaces = []string{old[0].Name} }
	if s.chance(40) {
		old, shape = before, func(r *run) { r.rolls = true }
	}
	s.log("%d machines are to be replaced, first %s", len(old), old[0].Name)
	isNoted := func(u sim.Unit) bool { return slices.ContainsFunc(u.Notes, requestNote.MatchString) }
	if !s.try(shape) && !s.failed() && (s.chance(50) || len(old) > 1 || !slices.ContainsFunc(s.units, isNoted)) {
		r := s.launch()
		if shape(r); r.finish() != nil && !s.failed() {
			s.fail("promise 9: the same command does not finish it: %v", r.err)
		}
	}
	s.finish("the replacement")
	s.wantGone("the replacement", old, true)
	if len(old) == 1 {
		s.wantGone("the replacement", filter(before, func(m sim.Machine) bool { return m.ID != old[0].ID }), false)
	}
}

var (
	requestNote = regexp.MustCompile(`drover-ask-|drover/request`)
	notesOfWork = regexp.MustCompile(`drover[-/](ask|request|move|hold|surge|handover|evacuated)`)
)

// TestOnCallHistoriesThatOnceFailed replays a pool near its max in an outage, two whose note a kill had left on one MIG,
// and returns that were planned before a racing evacuation had grown a zone.
func TestOnCallHistoriesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{51878785800370, 51878785800394, 51878785800447, 258201043200065, 270816253600028, 337275602300181, 385119876400178} {
		synctest.Test(t, func(t *testing.T) {
			if s := playShift(t, seed); s.failed() {
				t.Errorf("seed %d: %s", seed, s.faults[0])
			}
		})
	}
}

func playShift(t testing.TB, seed uint64) *shift {
	s := beginShift(t, seed)
	for range 1 + s.rng.IntN(2) {
		if s.chance(65) {
			s.evacuate()
		} else {
			s.replace()
		}
		if s.failed() {
			break
		}
		if extra := len(s.machines()) - s.owed; extra < 0 || extra > s.overGuessed {
			s.fail("the group has %d machines, and had %d", len(s.machines()), s.owed)
		}

		s.owed, s.overGuessed = len(s.machines()), 0
		s.wantNoNotes()
	}
	return s
}

func (s *shift) wantNoNotes() {
	for _, u := range s.units {
		if i := slices.IndexFunc(u.Notes, notesOfWork.MatchString); i >= 0 {
			s.fail("promise 9: %s is left with the note %s", u.Name, u.Notes[i])
		}
	}
}

func TestOnCallHistories(t *testing.T) { playShifts(t, max(*histories*2/5, 1), playShift) }

func playShifts(t *testing.T, count uint64, play func(testing.TB, uint64) *shift) {
	const lanes = 4
	test := t.Name()
	for lane := range min(lanes, count) {
		t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + lane; seed < *firstSeed+count; seed += lanes {
				var s *shift
				synctest.Test(t, func(t *testing.T) { s = play(t, seed) })
				if count == 1 && (s.failed() || *showTrace) {
					t.Log(strings.Join(s.trace, "\n"))
				}
				if s.failed() {
					t.Errorf("seed %d (%s, %s): %.300s\nreplay it with: go test ./internal/simulation -run %s -histories 1 -seed %d", seed, s.file.platform, s.group().layout, s.faults[0], test, seed)
				}
			}
		})
	}
}
