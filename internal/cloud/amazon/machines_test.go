package amazon_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/accept"
)

// look reads a unit afresh as the executor does, and wants Read to agree.
func (w *world) look(provider cloud.Provider, name string) *cloud.Unit {
	w.Helper()
	w.held.Store(true)
	defer w.held.Store(false)
	units := must(provider.Read(w.Context(), cloud.ForPlan)).Units
	listed := units[slices.IndexFunc(units, func(u *cloud.Unit) bool { return u.Name == name })]
	u := must(provider.Refresh(w.Context(), listed.Resource))
	equal(w, "members by Read", listed.Members, u.Members)
	equal(w, "counts by Read", counts(listed), counts(u))
	return u
}

func counts(u *cloud.Unit) string {
	return fmt.Sprintf("target %d, surplus %d, running %d, outdated %d, spare %d", u.Target, u.Surplus, u.Running, u.Outdated, u.Spare)
}

func detached(u *cloud.Unit) []cloud.Machine {
	return slices.DeleteFunc(slices.Clone(u.Members), func(m cloud.Machine) bool { return !m.Detached })
}

func (w *world) inject(kind sandbox.FaultKind, call string, times int) {
	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: kind, Call: call, Times: times}))
}

// outdate makes a unit of so many machines, all outdated, and returns the file that outdated them.
func (w *world) outdate(platform string, size int) string {
	fixed := fmt.Sprint("size: ", size)
	w.apply(web(platform, fixed))
	text := web(platform, fixed, "image: ami-2")
	w.NoRoll = true
	w.apply(text)
	w.NoRoll = false
	return text
}

// surged leaves a roll of shop-web with two of its three machines detached.
func (w *world) surged() (string, cloud.Provider) {
	text := w.outdate(onAWS, 3)
	provider, _ := w.open(text)
	u := w.look(provider, "shop-web")
	w.ok(provider.(cloud.Roller).Surge(w.Context(), cloud.Order{Have: u, Machines: u.Members[:2]}))
	w.machines("shop-web")
	return text, provider
}

func TestRemoveDecrementsOnceAndLowersTheMinimum(t *testing.T) {
	for unit, platform := range map[string]string{"shop-web": onAWS, "web": onEKS} {
		t.Run(unit, func(t *testing.T) {
			w := newWorld(t)
			text := web(platform, "size: 4")
			w.apply(text)
			provider, _ := w.open(text)
			u := w.look(provider, unit)
			equal(w, "provider id", u.Members[0].ProviderID, "aws:///us-east-1a/"+u.Members[0].Name)

			victims, kept := u.Members[:2], u.Members[2:]
			if platform == onEKS {
				equal(w, "after the wait for a lower minimum", cloud.KindOf(provider.Remove(w.Context(), cloud.Order{Have: u, Machines: victims})), cloud.Stale)
				u = w.look(provider, unit)
			}
			w.inject(sandbox.FaultLostReply, "TerminateInstanceInAutoScalingGroup", 1)
			equal(w, "a lost reply", cloud.KindOf(provider.Remove(w.Context(), cloud.Order{Have: u, Machines: victims})), cloud.Unavailable)
			stale := w.look(provider, unit)
			stale.Members = u.Members
			w.ok(provider.Remove(w.Context(), cloud.Order{Have: stale, Machines: victims}))
			rival, _ := w.open(text)
			w.ok(rival.Remove(w.Context(), cloud.Order{Have: u, Machines: victims}))

			w.machines(unit)
			u = w.look(provider, unit)
			equal(w, "members", u.Members, kept)
			equal(w, "target and min", [2]int{u.Target, u.Bounds.Min}, [2]int{2, 0})
		})
	}
}

func TestSurgeShowsEachDetachedMachineOnce(t *testing.T) {
	w := newWorld(t)
	text := w.outdate(onAWS, 25)
	provider, _ := w.open(text)
	roller, u := provider.(cloud.Roller), w.look(provider, "shop-web")
	order := cloud.Order{Have: u, Machines: u.Members[:22]}

	w.inject(sandbox.FaultDenied, "DetachInstances", 1)
	equal(w, "refused", cloud.KindOf(roller.Surge(w.Context(), order)), cloud.Denied)
	equal(w, "tagged and still attached", w.look(provider, "shop-web").Members, u.Members)

	w.held.Store(true)
	w.ok(roller.Surge(w.Context(), order))
	u = w.look(provider, "shop-web")
	equal(w, "while detaching", fmt.Sprint(counts(u), "; ", len(u.Members)), "target 25, surplus 22, running 25, outdated 25, spare 22; 47")
	equal(w, "on a stale read", cloud.KindOf(roller.Surge(w.Context(), order)), cloud.Conflict)

	w.machines("shop-web")
	later, _ := w.open(text)
	u = w.look(later, "shop-web")
	equal(w, "in a later run", counts(u), "target 25, surplus 22, running 47, outdated 25, spare 22")
	for range 2 {
		w.ok(later.Remove(w.Context(), cloud.Order{Have: u, Machines: detached(u)}))
	}
	equal(w, "once removed", counts(w.look(later, "shop-web")), "target 25, surplus 0, running 25, outdated 3, spare 0")
}

func TestRestoreRaisesTheTargetOnce(t *testing.T) {
	w := newWorld(t)
	text, provider := w.surged()
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new("shop-web"), MaxSize: amazon.Int32(9)}))
	u := w.look(provider, "shop-web")
	order := cloud.Order{Have: u, Machines: detached(u)}
	w.ok(provider.(cloud.Restorer).Restore(w.Context(), order))
	equal(w, "again", cloud.KindOf(provider.(cloud.Restorer).Restore(w.Context(), order)), cloud.Conflict)
	equal(w, "counts", counts(w.status(text, "shop-web")), "target 5, surplus 0, running 5, outdated 3, spare 0")
}

func TestDetachedMachinesGoWithTheirUnit(t *testing.T) {
	w := newWorld(t)
	text, _ := w.surged()
	w.Destroy = true
	equal(w, "lost", w.apply(text).MachineCounts().Lost, 5)
	equal(w, "what is left", must(w.control.Resources(w.Context())), nil)
}

func TestStraysOfAVanishedGroupAreReportedAndPruned(t *testing.T) {
	w := newWorld(t)
	w.surged()
	must(w.asg.DeleteAutoScalingGroup(w.Context(), &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("shop-web"), ForceDelete: new(true)}))
	w.pass(100 * tick)
	other := onAWS + "  - {name: other, size: 0}\n"
	w.contains(warnings(w.apply(other)), "shop-web:detached; machines: 2")

	w.Prune = true
	equal(w, "lost", w.apply(other).MachineCounts().Lost, 2)
	equal(w, "what is left", must(w.control.Resources(w.Context())), []string{"auto-scaling-group/shop-other", "launch-template/shop-other"})
}

func TestPlansDoWithoutThePermissionsOfRolls(t *testing.T) {
	w := newWorld(t)
	for _, call := range []string{"ec2.DescribeInstances", "DescribeInstanceRefreshes", "DescribePolicies", "DescribeTargetHealth"} {
		w.inject(sandbox.FaultDenied, call, 0)
	}
	balanced := "aws: {healthCheck: ELB, targetGroups: ['" + front + "']}"
	first, failures := w.try(web(onAWS, balanced))
	w.contains(warnings(first), "without ec2:DescribeInstances")
	w.contains(failures, "its machines run, and may not serve")
	// Only a roll that detaches machines needs EC2 to list them.
	w.contains(warnings(w.apply(web(onAWS, balanced, "image: ami-3"))), "lacks elasticloadbalancing:DescribeTargetHealth")
	before := w.machines("shop-web")
	_, failures = w.try(web(onAWS, "image: ami-2"))
	w.contains(failures, "list detached machines: denied")
	equal(w, "tags and detachments", slices.Concat(w.sent("ec2.CreateTags"), w.sent("DetachInstances")), nil)
	equal(w, "machines", w.machines("shop-web"), before)
}

func TestGoingBackHalfwayReplacesOnlyTheNewMachines(t *testing.T) {
	w := newWorld(t)
	_, provider := w.surged()
	u := w.look(provider, "shop-web")
	w.ok(provider.Remove(w.Context(), cloud.Order{Have: u, Machines: detached(u)}))
	u = w.look(provider, "shop-web")
	untouched := u.Members[slices.IndexFunc(u.Members, func(m cloud.Machine) bool { return m.Outdated })].Name

	equal(w, "replaced", w.apply(web(onAWS, "size: 3")).MachineCounts().Replaced, 2)
	equal(w, "versions", len(w.versions("shop-web")), 2)
	equal(w, "kept", slices.ContainsFunc(w.machines("shop-web"), func(m sim.Machine) bool { return m.ID == untouched }), true)
}

func TestRecreateKeepsTheSize(t *testing.T) {
	w := newWorld(t)
	provider, _ := w.open(w.outdate(onAWS, 2))
	u := w.look(provider, "shop-web")
	w.ok(provider.(cloud.Roller).Recreate(w.Context(), cloud.Order{Have: u, Machines: u.Members[:1]}))
	w.machines("shop-web")
	equal(w, "counts", counts(w.look(provider, "shop-web")), "target 2, surplus 0, running 2, outdated 1, spare 0")
	terminated := must(w.ec2.DescribeInstances(w.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{u.Members[0].Name}}))
	equal(w, "state", terminated.Reservations[0].Instances[0].State.Name, "terminated")
}

type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func TestRollsOnVirtualTimeWithoutASocket(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server := must(sandbox.New(sandbox.Options{}))
		w := &world{T: t, options: cloud.Options{Endpoint: "http://127.0.0.1:1", Transport: inProcess{server}, Pace: cloud.CloudPace}}
		w.NoDrain = true
		replaced := 0
		for _, image := range []string{"image: ami-1", "image: ami-2"} {
			provider, planner := w.open(web(onAWS, "size: 3", image))
			p := must((&apply.Executor{Provider: provider, Planner: planner}).Prepare(context.Background()))
			result := (&apply.Executor{Provider: provider, Planner: planner, Pace: cloud.CloudPace}).Run(context.Background(), accept.AsPlanned(p))
			w.ok(result.Outcomes[0].Err)
			replaced += result.Machines.Replaced
		}
		equal(w, "replaced", replaced, 3)
	})
}

func plainAWS() string { return strings.Replace(onAWS, "kubernetes: {cluster: main}\n", "", 1) }
