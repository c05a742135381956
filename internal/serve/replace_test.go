package serve_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

const rolled = web + ", disk: {sizeGB: 77}"

// balanced is AWS behind a load balancer, where a roll raises the size and detaches nothing.
var balanced = subject{"aws-balanced", strings.Replace(aws.header, "defaults: {", "defaults: {aws: {loadBalancers: [ingress]}, ", 1), aws.region, aws.zone}

// during calls step every few seconds while a file is applied.
func (w *world) during(f *fleet.Fleet, step func()) error {
	done := make(chan error, 1)
	go func() { done <- w.run(f) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(3 * time.Second):
			step()
		}
	}
}

func live(g autoscaler.Group) []string {
	return slices.Concat(g.IDs(autoscaler.Running), g.IDs(autoscaler.Creating))
}

func TestARollsMachinesAreAllAccountedFor(t *testing.T) {
	on(t, func(w *world) {
		id, surged := w.grown(web, 3).ID, false
		w.must(w.during(w.fleet(rolled), func() {
			g := w.group("web")
			w.want(len(live(g)) <= g.Target && g.Max-g.Target == 12-3 && len(g.Failures()) == 0, "got %+v", g)
			for _, instance := range live(g) {
				owner, err := w.GroupOf(instance)
				w.want(owner == id && err == nil, "%s is in %q: %v", instance, owner, err)
			}
			surged = surged || g.Target > 3
		}))
		w.settle()
		w.wantTarget("web", 3)
		w.want(surged && len(w.takeCalls(true)) == 0, "the roll was not seen, or the server wrote")
	}, gce, aws, balanced)
}

// midRoll calls act once, when a roll has started a new machine beside the old ones.
func (w *world) midRoll(size int, act func(id string, old []string, fresh string)) {
	before, acted := w.grown(web, size), false
	w.must(w.during(w.fleet(rolled), func() {
		old, now := live(before), live(w.group("web"))
		if i := slices.IndexFunc(now, func(id string) bool { return !slices.Contains(old, id) }); !acted && i >= 0 && len(now) > size {
			act(before.ID, old, now[i])
			acted = true
		}
	}))
	w.want(acted, "the roll was never seen")
	w.settle()
}

func (w *world) wantMachines(size int) {
	w.Helper()
	w.wantTarget("web", size)
	_, hosts := w.truth("web")
	w.want(len(hosts) == size, "want %d machines, got %v", size, hosts)
}

func TestDeletingTheMachineThatIsBeingReplacedCostsNoPlace(t *testing.T) {
	on(t, func(w *world) {
		w.midRoll(1, func(id string, old []string, _ string) {
			w.must(w.Delete(id, old[0]))
			w.want(w.group("web").Target == 1, "got %+v", w.group("web"))
			w.must(w.Delete(id, old[0]))
		})
		w.wantMachines(1)
	}, gce, aws, balanced)
}

func TestDeletingAReplacementCostsNoPlace(t *testing.T) {
	on(t, func(w *world) {
		w.midRoll(2, func(id string, _ []string, fresh string) {
			if err := w.Delete(id, fresh); w.name == "aws" {
				w.wantRefusal(err, codes.FailedPrecondition, "replacement")
			} else {
				w.must(err)
			}
		})
		w.wantMachines(2)
	}, gce, aws, balanced)
}

func TestGrowthDuringARollIsKept(t *testing.T) {
	on(t, func(w *world) {
		w.midRoll(2, func(id string, _ []string, _ string) {
			before := w.group("web").Target
			w.must(w.Increase(id, 2))
			w.want(w.group("web").Target == before+2, "want %d, got %+v", before+2, w.group("web"))
		})
		w.wantMachines(4)
	}, gce, aws, balanced)
}

func TestGrowthToTheMaxDuringARollIsKept(t *testing.T) {
	on(t, func(w *world) {
		w.midRoll(11, func(id string, _ []string, _ string) { w.must(w.Increase(id, 1)) })
		w.wantMachines(12)
		w.want(w.group("web").Max == 12, "got %+v", w.group("web"))
	}, balanced)
}

func TestDeletingAnotherMachineDuringARollCostsOnePlace(t *testing.T) {
	on(t, func(w *world) {
		w.midRoll(3, func(id string, old []string, _ string) { w.must(w.Delete(id, slices.Max(old))) })
		w.wantMachines(2)
	}, balanced)
}

func TestARollsFailedMachinesAreNotTheAutoscalers(t *testing.T) {
	on(t, func(w *world) {
		old := live(w.grown(web, 2))
		w.must(w.control.Stockout(w.Context(), sim.Stockout{Zone: w.zone}))
		err := w.during(w.fleet(rolled), func() {
			g := w.group("web")
			w.want(len(g.Failures()) == 0 && slices.Equal(g.IDs(autoscaler.Running), old), "got %+v", g)
		})
		w.want(err != nil, "the roll found machines")
	}, gce, aws, balanced)
}

func TestGrowthGoesToTheSuccessor(t *testing.T) {
	on(t, func(w *world) {
		before := w.grown(web+", layout: regional", 3)
		next, grew := w.fleet(web+", layout: per-zone"), false
		// Until there is a successor, the unit that there is can grow.
		w.reload(next, nil)
		w.want(w.group("web").Max == 12, "got %+v", w.group("web"))
		w.must(w.during(next, func() {
			groups := w.groups("web")
			i := slices.IndexFunc(groups, func(g autoscaler.Group) bool { return g.ID == before.ID })
			if grew || len(groups) < 2 {
				return
			}
			old, successor := groups[i], groups[1-i]
			w.want(old.Max == old.Target && successor.Max == 12 && strings.Contains(successor.ID, w.zone), "got %+v", groups)
			w.wantRefusal(w.Increase(old.ID, 1), codes.FailedPrecondition, "its max is 3")
			w.must(w.Increase(successor.ID, 2))
			grew = true
		}))
		w.settle()
		w.want(grew, "both units were never offered")
		w.wantMachines(5)
	}, gce, aws)
}
