package serve_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const notice = 2 * time.Minute

// noticed serves one spot machine in a group of two zones, and gives it its notice. The other zone has spot.
func (w *world) noticed(fields string) (old sim.Host) {
	zones := map[string]string{"gce": "us-west1-a, us-west1-b", "aws": "us-east-1a, us-east-1b"}[w.name]
	w.serve(w.apply("name: web, size: 1, layout: regional, zones: [" + zones + "], " + fields))
	w.settle()
	old = w.hosts()[0]
	w.must(w.control.SpotStock(w.Context(), old.Zone, 0, notice))
	return old
}

func (w *world) hosts() []sim.Host {
	_, hosts, err := w.cloud.Survey(w.Context())
	w.must(err)
	return hosts
}

func TestANoticedMachineIsReplacedOnSpotBeforeItGoes(t *testing.T) {
	on(t, func(w *world) {
		old := w.noticed("spot: true")
		time.Sleep(notice - time.Second)
		w.want(len(w.hosts()) == 2, "want the old machine and a new one, got %+v", w.hosts())
		time.Sleep(3 * bootTime)
		target, _ := w.truth("web")
		w.want(target == 1 && len(w.hosts()) == 1 && w.hosts()[0].Zone != old.Zone, "the target is %d, with %+v", target, w.hosts())
	}, gce, aws)
}

func TestANoticedMachineStaysBehindItsLoadBalancerUntilAnotherServes(t *testing.T) {
	on(t, func(w *world) {
		old := w.noticed("spot: {fallback: true}, aws: {targetGroups: ['arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/0123456789abcdef']}")
		var receiving []sim.Host
		for range notice/time.Second - 1 {
			time.Sleep(time.Second)
			receiving = slices.DeleteFunc(w.hosts(), func(h sim.Host) bool { return !h.Receives })
			w.want(len(receiving) > 0, "no machine takes requests: %+v", w.hosts())
		}
		w.want(len(receiving) == 1 && receiving[0].ID != old.ID, "the old machine is about to go, and these take requests: %+v", receiving)
	}, aws)
}

func TestWithoutThePermissionToReadNoticesAMachineIsReplacedWhenItHasGone(t *testing.T) {
	on(t, func(w *world) {
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "ec2.DescribeSpotInstanceRequests"})
		old := w.noticed("spot: true")
		time.Sleep(notice + 2*bootTime)
		w.want(len(w.hosts()) == 1 && w.hosts()[0].ID != old.ID && !strings.Contains(w.logged(), "ERROR"), "got %+v and %s", w.hosts(), w.logged())
	}, aws)
}
