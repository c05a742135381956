package amazon_test

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const threeZones = "zones: [us-east-1a, us-east-1b, us-east-1c]"

func TestZonesRollOnlyWhereAWSMovesMachines(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	grown := w.grow("shop-web", 4)
	equal(w, "replaced by a new zone", w.apply(web(onAWS, twoZones)).MachineCounts().Replaced, 0)
	equal(w, "machines", w.machines("shop-web"), grown)

	rebalanced := w.plan(web(onAWS, threeZones, "aws: {suspendProcesses: []}"))
	equal(w, "replaced by a new zone with AZRebalance", rebalanced.MachineCounts().Replaced, 4)
	equal(w, "replaced by leaving a zone", w.apply(web(onAWS, "zones: [us-east-1b]")).MachineCounts().Replaced, 4)
	equal(w, "subnets", *w.group("shop-web").VPCZoneIdentifier, "subnet-b")
}

func TestAZoneIsLeftByHandoverWhileAZRebalanceIsSuspended(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, threeZones))
	grown := w.grow("shop-web", 6)

	w.NoRoll = true
	w.contains(warnings(w.apply(web(onAWS, twoZones, "size: {min: 1, max: 12}"))), "defers a change that needs a successor")
	equal(w, "max", *w.group("shop-web").MaxSize, 12)
	equal(w, "machines", w.machines("shop-web"), grown)

	w.NoRoll = false
	w.apply(web(onAWS, twoZones))
	equal(w, "the successor's machines", len(w.machines("shop-web-g2")), 6)
	equal(w, "suspended", suspended(w.group("shop-web-g2")), []string{"AZRebalance"})
}

func TestAZoneWithoutMachinesIsDroppedInPlace(t *testing.T) {
	for from, to := range map[string]string{threeZones: twoZones, "zones: [us-east-1a, us-east-1c]": "zones: [us-east-1a]"} {
		t.Run(to, func(t *testing.T) {
			w := newWorld(t)
			w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: "us-east-1c"}))
			w.apply(web(onAWS, from))
			grown := w.grow("shop-web", 6)
			equal(w, "replaced", w.apply(web(onAWS, to)).MachineCounts().Replaced, 0)
			equal(w, "machines", w.machines("shop-web"), grown)
		})
	}
}

// emptiedByMax has a machine in each of two zones, and returns a file that keeps the
// second zone. Its lower max makes AWS end the machine in the first.
func emptiedByMax(w *world, options string) string {
	w.apply(web(onAWS, options, twoZones))
	w.grow("shop-web", 2)
	return web(onAWS, options, "zones: [us-east-1b]", "size: {min: 0, max: 1}")
}

func TestAZoneIsDroppedThoughALowerMaxEmptiesItFirst(t *testing.T) {
	for name, lostReply := range map[string]bool{"answered": false, "unanswered": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			file := emptiedByMax(w, "aws: {suspendProcesses: []}")
			if lostReply {
				w.inject(sandbox.FaultLostReply, "UpdateAutoScalingGroup", 1)
			}
			w.apply(file)
			equal(w, "subnets", *w.group("shop-web").VPCZoneIdentifier, "subnet-b")
			equal(w, "figures", w.result.Machines, apply.MachineCounts{Kept: 1, Lost: 1})
		})
	}
}

// afterUpdate calls itself after each update of a group.
type afterUpdate func()

func (f afterUpdate) RoundTrip(r *http.Request) (*http.Response, error) {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("Action=UpdateAutoScalingGroup")) {
		defer f()
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestDroppingAnEmptiedZoneUndoesNobodyElsesChange(t *testing.T) {
	w := newWorld(t)
	file := emptiedByMax(w, "aws: {suspendProcesses: [], healthCheckGrace: 30s}")
	w.options.Transport = afterUpdate(sync.OnceFunc(func() {
		must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("shop-web"), HealthCheckGracePeriod: new(int32(777))}))
	}))
	_, failures := w.try(file)
	w.contains(failures, "did not show a change to healthCheckGrace", "plan again")
	equal(w, "grace", *w.group("shop-web").HealthCheckGracePeriod, 777)
}

func TestARunIsNotDoneWhileAnEmptiedZoneLeavesAZRebalanceSuspended(t *testing.T) {
	w := newWorld(t)
	file := emptiedByMax(w, "aws: {}")
	w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: "us-east-1b"}))
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("shop-web"), VPCZoneIdentifier: new("subnet-b")}))
	_, failures := w.try(file)
	w.contains(failures, "suspendProcesses", "plan again")
	w.apply(file)
}

func TestResumingAZRebalanceRollsWhileADroppedZoneHasMachines(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, twoZones))
	w.grow("shop-web", 4)
	// As a run leaves it that stops between its two writes.
	w.held.Store(true)
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("shop-web"), VPCZoneIdentifier: new("subnet-a")}))
	equal(w, "replaced", w.plan(web(onAWS)).MachineCounts().Replaced, 4)
}

func TestTheOldFileUndoesAFailedHandoverOutOfAZone(t *testing.T) {
	w := newWorld(t)
	w.options.Pace.LaunchFailureTimeout, w.options.Pace.ReadLag = time.Second, 0
	old := web(onAWS, threeZones)
	w.apply(old)
	grown := w.grow("shop-web", 6)
	for _, zone := range []string{"us-east-1a", "us-east-1b"} {
		w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: zone}))
	}
	_, failures := w.try(web(onAWS, twoZones))
	w.contains(failures, "shop-web-g2")

	w.apply(old)
	equal(w, "machines", w.machines("shop-web"), grown)
	equal(w, "groups", len(must(w.api.Groups(w.Context()))), 1)
}
