package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// lockRequest also matches every deletion of a launch template, which goes by id.
var lockRequest = regexp.MustCompile(`[-.]lock\b|lock-token|DeleteLaunchTemplate`)

func (h *history) launchLocking() *run {
	r := h.launch()
	// A real run looks at the lock at least this often. The long pauses of other histories would outlast a lease.
	r.pace.Poll, r.pace.MaxPoll = pace.MaxPoll, pace.MaxPoll

	r.locks = true
	return r
}

func lockScenes() (scenes []scene) {
	for _, p := range platforms {
		// Without a cluster AWS rolls by instance refresh, whose warm-ups take ten times the requests.
		scenes = append(scenes, scene{p, p == fleet.AWS, regional, 4})
	}
	return scenes
}

func TestOfTwoOppositeAppliesUnderTheLockTheLaterWinsWhole(t *testing.T) {
	const pairsOnEachPlatform = 50
	inScenes(t, lockScenes(), func(t *testing.T, s scene) {
		for seed := range uint64(pairsOnEachPlatform) {
			rng := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must replay
			s.play(t, func(h *history) { h.raceOpposites(rng) })
			if t.Failed() {
				t.Fatalf("seed %d", seed)
			}
		}
	})
}

// raceOpposites starts a change, and at a random moment one that undoes it and may make another.
func (h *history) raceOpposites(rng *rand.Rand) {
	before, serving := h.file, len(h.serving("web", time.Now()))
	h.after = func(r *request) {
		if h.judge(r); len(h.serving("web", time.Now())) < serving-h.mayLack() {
			h.fail("capacity has dipped below %d", serving)
		}
	}
	if rng.IntN(2) == 0 {
		h.change(release)
	} else {
		h.callForSuccessor()
	}
	first, raisesMax := h.launchLocking(), rng.IntN(2) == 0
	first.start()
	// From the same instant to after the end, with most of them early.
	gap := time.Duration(rng.ExpFloat64() * float64([]time.Duration{time.Second, 5 * time.Minute}[rng.IntN(2)]))
	var second *run
	h.later(gap, func() {
		if h.setFile(before); raisesMax {
			h.change(func(g *group) { g.size.Max++ })
		}
		second = h.launchLocking()
		second.start()
	})
	h.serve(func() bool { return second == nil || h.applying() })
	if err := errors.Join(first.err, second.err); err != nil || h.failed() {
		h.fail("both should have worked: %v", err)
		return
	}
	// Runs that start within a plan and a write of each other have no order but that of the lock.
	winner := second
	if gap < time.Minute && first.plan.printed.After(second.plan.printed) {
		winner = first
	}
	h.after = h.judge
	h.setFile(winner.file)
	h.checkSettled(fmt.Sprint("run ", winner.id))
}

// mayLack is 1 where EKS rolls, which takes no less.
func (h *history) mayLack() int {
	if h.file.platform == fleet.EKS {
		return 1
	}
	return 0
}

// atEachLockRequest does something to a roll at each of its first requests for the lock, and at each of its last.
func atEachLockRequest(t *testing.T, harm func(h *history, r *run)) {
	const atEitherEnd = 8
	inScenes(t, lockScenes(), func(t *testing.T, s scene) {
		total := 0
		play := func(n int) {
			s.play(t, func(h *history) {
				h.change(release)
				first, seen := h.launchLocking(), 0
				h.before = func(r *request) {
					if h.interfere(r); r.run == first && lockRequest.MatchString(r.text) {
						if seen++; seen == n {
							harm(h, first)
						}
					}
				}
				first.start()
				h.awaitRuns()
				total = max(total, seen)
				h.wantLockWithin(2 * time.Minute)
			})
		}
		play(0)
		if total < 4 {
			t.Fatalf("only %d requests were for the lock, so none renewed it", total)
		}
		for n := 1; n <= total; n++ {
			if n <= atEitherEnd || n > total-atEitherEnd {
				play(n)
			}
		}
	})
}

// wantLockWithin wants the next change to start in time, and to finish.
func (h *history) wantLockWithin(d time.Duration) {
	h.before = h.interfere
	h.change(func(g *group) { g.size.Max++; g.release += 2 })
	began, next := time.Now(), h.launchLocking()
	if err := next.finish(); err != nil {
		h.fail("the next run fails: %v", err)
	} else if waited := next.plan.printed.Sub(began); waited > d {
		h.fail("the next run waited %s for the lock", waited)
	}
}

func TestAKillAtAnyRequestForTheLockLeavesItForLessThanTwoMinutes(t *testing.T) {
	atEachLockRequest(t, func(h *history, r *run) {
		h.later(time.Nanosecond, r.kill) // once the request has landed
	})
}

func TestALostReplyToAnyRequestForTheLockIsRiddenOut(t *testing.T) {
	atEachLockRequest(t, func(h *history, r *run) {
		h.must(h.control.Inject(h.t.Context(), sandbox.Fault{Kind: sandbox.FaultLostReply, Times: 1}))
		h.t.Cleanup(func() {
			if r.err != nil {
				h.t.Errorf("the run failed: %v", r.err)
			}
		})
	})
}

func TestARunThatCannotRenewItsLockStopsWritingBeforeItEnds(t *testing.T) {
	inScenes(t, lockScenes(), func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			h.change(release)
			r := h.launchLocking()
			var planned time.Time
			h.before = func(sent *request) {
				if h.interfere(sent); r.plan == nil {
					return
				}
				if planned = r.plan.printed; lockRequest.MatchString(sent.text) {
					h.must(h.control.Inject(h.t.Context(), sandbox.Fault{Kind: sandbox.FaultUnavailable, Times: 1}))
				}
			}
			h.after = func(sent *request) {
				if h.judge(sent); r.plan != nil && sent.call.Write && !lockRequest.MatchString(sent.text) && time.Since(planned) >= r.pace.Lease {
					h.fail("it has written %s after its lease ended", sent.method())
				}
			}
			r.start()
			h.awaitRuns()
			if r.err == nil {
				h.fail("it has finished without its lock")
			}
			h.after = h.judge
			h.wantLockWithin(2 * time.Minute)
		})
	})
}
