package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

// referee holds drover to its promises. It judges by the sandbox's state, the
// requests on the wire and what drover prints, and by nothing else.
//
// It keeps a ledger of every unit and machine, an account of what each group is
// owed, and a record of each run. After every survey it brings the ledger up to
// date and judges each change by who made it.
type referee struct {
	w *world
	ledger
	accounts map[string]*account
	records  []*record
	// changes are what others have done to a group, as one run or another sees it.
	changes []change
	faults  []string
	// hiddenScope is the zone or the region that the cloud leaves out of its lists, or "".
	hiddenScope string
}

// A run that goes beyond these is taken to go on for ever. Its requests are counted anew whenever it removes a machine that is
// older than the run, since there are only so many of those.
const (
	mostRequests = 20_000
	longestRun   = 12 * time.Hour
)

// actor is who has just acted on the sandbox. The zero value is the cloud by itself.
type actor struct {
	// sent is a run's write.
	sent *request
	// outsider is the autoscaler, a preemption or a hand edit.
	outsider changeKind
}

func newReferee(w *world, f file) *referee {
	r := &referee{w: w, ledger: newLedger(f), accounts: map[string]*account{}}
	w.look = r.look
	return r
}

func (r *referee) fail(format string, args ...any) {
	fault := fmt.Sprintf(format, args...)
	if *ignore != "" && regexp.MustCompile(*ignore).MatchString(fault) {
		r.w.log("IGNORED %s", fault)
		return
	}
	r.w.logState(r.describe())
	r.w.log("BROKEN %s", fault)
	r.faults = append(r.faults, fault)
}

func (r *referee) failed() bool { return len(r.faults) > 0 }

// look judges what has happened since the last survey.
func (r *referee) look(by actor) {
	r.update(r.w.units, r.w.cluster)
	if by.sent != nil {
		r.noteWrite(by.sent)
	}
	r.judgeDepartures(r.w.takeDepartures(), by)
	r.judgeHarms(r.w.harms, by)
	r.w.harms = nil
	for _, u := range r.units {
		r.judgeUnit(u, by)
	}
	for _, group := range r.groups {
		if a := r.accounts[group]; a != nil {
			r.settleAccount(a, by)
		}
	}
	for _, run := range r.records {
		if run.live() {
			r.follow(run)
		}
	}
	r.forgetGone()
	r.w.logState(r.describe())
}

// noteRequest takes in a request that the cloud or the cluster has just handled.
func (r *referee) noteRequest(sent *request) {
	if run := r.recordOf(sent); run != nil && !r.failed() {
		run.hindered = run.hindered || sent.refused || r.hiddenScope != ""
		if run.requests++; run.requests > mostRequests || time.Since(run.began) > longestRun {
			r.fail("promise 11: run %d does not end, after %d requests in %s", run.id, run.requests, time.Since(run.began))
		}
	}
	switch {
	case sent.kind != toCloud:
	case sent.call.Write:
		r.checkWrite(sent)
		r.w.surveyAfter(actor{sent: sent})
	default:
		r.noteRead(sent)
	}
}

// record is what the referee knows of one run.
type record struct {
	*run
	began    time.Time
	requests int
	// hindered means that the cloud has refused one of its requests, held one up, or answered in part.
	hindered bool
	// reads are the run's latest reads of units.
	reads  []read
	groups map[string]*groupRecord
	// retemplated holds the units that it has given its template. A second change puts the earlier one back.
	retemplated map[*unit]bool
	// made and deleted hold the names of the units that it has made and deleted.
	made, deleted map[string]bool
	// mayResize holds the units that it has had a reason to give a size.
	mayResize map[*unit]bool
	// lowest holds the lowest size that each unit has had since the run began.
	lowest map[*unit]int
	// served holds the units that have served what they should since the run last changed their machines.
	served map[*unit]bool
}

// groupRecord is what the referee knows of one run's work on one group.
type groupRecord struct {
	// lossLeft is the part of the plan's loss that no removal has used yet.
	lossLeft int
	// keeps is the fewest machines that the file's bounds had room for while the run planned.
	keeps int
	// grown is how far the autoscaler has raised the group since the run began.
	grown int
	// removed are the machines that the run has removed, and lost how many of them lowered what is owed.
	removed []*machine
	lost    int
	wrote   bool
	// starts are the group's states up to the run's first write, and ends those since its last.
	starts, ends []roster
}

func (r *record) live() bool { return !r.ended.Load() && r.ctx.Err() == nil }

func (r *record) group(name string) *groupRecord {
	if r.groups[name] == nil {
		r.groups[name] = &groupRecord{keeps: unlimited}
	}
	return r.groups[name]
}

// watch has the referee follow a run that is about to start.
func (r *referee) watch(run *run) {
	rec := &record{
		run: run, began: time.Now(), groups: map[string]*groupRecord{},
		made: map[string]bool{}, deleted: map[string]bool{}, mayResize: map[*unit]bool{}, served: map[*unit]bool{},
		lowest: map[*unit]int{}, retemplated: map[*unit]bool{},
	}
	if slices.ContainsFunc(r.records, (*record).live) {
		r.excuseUnevenZones()
	}
	r.records = append(r.records, rec)
	r.follow(rec)
	run.planned = func() { r.notePlan(rec) }
	run.closed = func() { r.checkClosing(rec) }
}

// recordOf returns nil for a process that prints no plan, such as serve.
func (r *referee) recordOf(sent *request) *record {
	if sent == nil {
		return nil
	}
	if i := slices.IndexFunc(r.records, func(rec *record) bool { return rec.run == sent.run }); i >= 0 {
		return r.records[i]
	}
	return nil
}

// follow notes the states that a run may have seen.
func (r *referee) follow(run *record) {
	for _, name := range r.groups {
		g := run.group(name)
		r.noteRoster(g, name)
		if a := r.accounts[name]; a != nil && run.plan == nil {
			g.keeps = min(g.keeps, a.owed, r.roomFor(run.file, name, time.Now()))
		}
	}
	for _, u := range r.units {
		if lowest, seen := run.lowest[u]; !seen || u.size() < lowest {
			run.lowest[u] = u.size()
		}
		r.noteReasonToResize(run, u)
		r.noteCapacity(run, u)
	}
}
