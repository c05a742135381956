package simulation

import (
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

var platforms = []fleet.Platform{fleet.GCE, fleet.AWS, fleet.GKE, fleet.EKS}

// scene is a group that has grown to a size, for a script to play on.
type scene struct {
	platform   fleet.Platform
	hasCluster bool
	group      group
	// size is that of each unit, or 0 to leave it at its minimum.
	size int
}

func (s scene) String() string {
	name := string(s.platform)
	for _, trait := range []struct {
		holds bool
		word  string
	}{{s.hasCluster, "nodes"}, {s.group.autoscaler, "autoscaled"}, {s.group.balanced, "balanced"}, {s.group.hooked, "hooked"}, {s.group.even, "even"}} {
		if trait.holds {
			name += "-" + trait.word
		}
	}
	return name
}

// play has the referee judge a script. Then one calm apply must finish what is left.
func (s scene) play(t *testing.T, script func(*history)) {
	synctest.Test(t, func(t *testing.T) {
		h := begin(newWorld(t, 1, 0), file{name: "shop", platform: s.platform, hasCluster: s.hasCluster, groups: []group{s.group}})
		for _, u := range h.unitsOf(s.group.name) {
			h.moveTo(u, max(s.size, u.Target))
		}
		h.rest(3 * bootTime)
		h.takeStock(h.file)
		h.runs = nil
		script(h)
		h.awaitRuns()
		h.before, h.after = h.interfere, h.judge
		if h.settle("the apply afterwards"); h.failed() {
			t.Errorf("%s\n%s", h.faults[0], h.story())
		}
	})
}

// atEveryWrite plays a script once for each write of a run. The script reports whether there was an n-th.
func (s scene) atEveryWrite(t *testing.T, script func(h *history, n int) bool) {
	n, reached := 0, true
	for reached && !t.Failed() {
		n++
		s.play(t, func(h *history) { reached = script(h, n) })
	}
	if n == 1 && !t.Failed() {
		t.Error("the script led to no write")
	}
}

func inScenes(t *testing.T, scenes []scene, test func(*testing.T, scene)) {
	for _, s := range scenes {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// handovers has a spot group of four on each platform, with cluster access and without.
func handovers() (scenes []scene) {
	g := regional
	g.spot = true
	for _, p := range platforms {
		scenes = append(scenes, scene{p, false, g, 4}, scene{p, true, g, 4})
	}
	return scenes
}

// behindBalancers has a spot group of four behind a load balancer: plain, of nodes, and under an autoscaler.
func behindBalancers() (scenes []scene) {
	g := regional
	g.spot, g.balanced = true, true
	for _, p := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		scenes = append(scenes, scene{p, false, g, 4}, scene{p, true, g, 4}, scene{p, false, scaled(g), 4})
	}
	return scenes
}

func (h *history) callForSuccessor() {
	if h.file.platform == fleet.AWS {
		h.change(toZones)
	} else {
		h.change(identity)
	}
}

// afterWrite calls do after a run's n-th write to the cloud. The result says whether there was one.
func (h *history) afterWrite(r *run, n int, do func(*request)) (reached *bool) {
	reached = new(bool)
	h.after = func(sent *request) {
		if h.judge(sent); sent.run == r && sent.kind == toCloud && sent.call.Write {
			if n--; n == 0 {
				*reached = true
				do(sent)
			}
		}
	}
	return reached
}

// throttle refuses the requests that match for a while from the first of them, and calls meanwhile after 5 seconds.
func (h *history) throttle(matches *regexp.Regexp, d time.Duration, meanwhile func()) (began *time.Time) {
	began = new(time.Time)
	h.before = func(r *request) {
		if h.interfere(r); r.kind != toCloud || !matches.MatchString(r.text) {
			return
		}
		if began.IsZero() {
			*began = time.Now()
			h.later(5*time.Second, meanwhile)
		}
		if time.Since(*began) < d {
			h.must(h.control.Inject(h.t.Context(), sandbox.Fault{Kind: sandbox.FaultThrottled, Times: 1}))
		}
	}
	return began
}
