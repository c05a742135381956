package amazon_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// refreshes words shop-web's instance refreshes, newest first.
func (w *world) refreshes() (list []string) {
	out := must(w.asg.DescribeInstanceRefreshes(w.Context(), &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: new("shop-web")}))
	for _, r := range out.InstanceRefreshes {
		list = append(list, fmt.Sprint(r.Status, " ", *r.Preferences.MinHealthyPercentage, "-", *r.Preferences.MaxHealthyPercentage))
	}
	return list
}

func TestDriveIsIdempotentAndRestartsForNewLimits(t *testing.T) {
	w := newWorld(t)
	text := w.outdate(plainAWS(), 8)
	w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: "us-east-1a"}))
	provider, _ := w.open(text)
	roller, u := provider.(cloud.Roller), w.look(provider, "shop-web")
	for range 2 {
		w.ok(roller.SetUpdater(w.Context(), u, &cloud.UpdaterLimits{Surge: 1}))
	}
	equal(w, "updater active for a later run", w.status(text, "shop-web").CloudUpdaterActive, true)
	equal(w, "refreshes", w.refreshes(), []string{"InProgress 100-112"})

	wider := &cloud.UpdaterLimits{Surge: 4, Unavailable: 1}
	equal(w, "while it is cancelled", cloud.KindOf(roller.SetUpdater(w.Context(), u, wider)), cloud.Busy)
	w.pass(time.Second)
	w.ok(roller.SetUpdater(w.Context(), u, wider))
	for range 2 {
		w.ok(roller.SetUpdater(w.Context(), u, nil))
	}
	w.pass(time.Second)
	equal(w, "refreshes", w.refreshes(), []string{"Cancelled 88-150", "Cancelled 100-112"})
	equal(w, "updater active", w.look(provider, "shop-web").CloudUpdaterActive, false)
}

func TestFailedRefreshSaysWhy(t *testing.T) {
	w := newWorld(t)
	text := w.outdate(plainAWS(), 2)
	must(w.asg.SuspendProcesses(w.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: new("shop-web"), ScalingProcesses: []string{"InstanceRefresh"}}))
	w.contains(warnings(w.plan(text)), "InstanceRefresh process is suspended")
	provider, _ := w.open(text)
	w.ok(provider.(cloud.Roller).SetUpdater(w.Context(), w.look(provider, "shop-web"), &cloud.UpdaterLimits{Surge: 1}))
	w.pass(2 * time.Hour)
	w.contains(w.status(text, "shop-web").Problem.String(), "the instance refresh failed: Timed out")
}

func TestSomeoneElsesRefreshIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	text := w.outdate(plainAWS(), 2)
	w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: "us-east-1a"}))
	must(w.asg.StartInstanceRefresh(w.Context(), &autoscaling.StartInstanceRefreshInput{
		AutoScalingGroupName: new("shop-web"), Preferences: &types.RefreshPreferences{SkipMatching: new(true)},
	}))
	p := w.plan(text)
	equal(w, "steps", steps(p), "")
	w.contains(warnings(p), "that drover did not start")
	provider, _ := w.open(text)
	w.ok(provider.(cloud.Roller).SetUpdater(w.Context(), w.look(provider, "shop-web"), nil))
	equal(w, "refreshes", w.refreshes(), []string{"InProgress 90-100"})
}

func TestProtectedMachinesAreSpared(t *testing.T) {
	for name, platform := range map[string]string{"surge": onAWS, "refresh": plainAWS()} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			text := w.outdate(platform, 4)
			must(w.asg.SetInstanceProtection(w.Context(), &autoscaling.SetInstanceProtectionInput{
				AutoScalingGroupName: new("shop-web"), InstanceIds: []string{w.machines("shop-web")[0].ID}, ProtectedFromScaleIn: new(true),
			}))
			equal(w, "replaced", w.apply(text).MachineCounts().Replaced, 3)
			w.machines("shop-web")
			equal(w, "counts", counts(w.status(text, "shop-web")), "target 4, surplus 0, running 4, outdated 1, spare 0")
		})
	}
}

func TestAdoptedGroupRollsOnlyForTheFile(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{}, autoscaling.CreateAutoScalingGroupInput{})
	w.machines("old")
	must(w.ec2.CreateLaunchTemplateVersion(w.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: new("old"), SourceVersion: new("1"), LaunchTemplateData: &ec2types.RequestLaunchTemplateData{KeyName: new("theirs")},
	}))
	w.settled(adopting())

	// Other types in a policy change no template, and a later run must still know to roll.
	w.NoRoll = true
	w.apply(adopting("machineTypes: [m6i.large, m6a.large]"))
	w.NoRoll = false
	equal(w, "replaced", w.apply(adopting("machineTypes: [m6i.large, m6a.large]")).MachineCounts().Replaced, 4)

	w.NoRoll = true
	w.apply(adopting("machineTypes: [m6i.large, m6a.large]", "aws: {keyPair: ours}"))
	w.NoRoll = false
	equal(w, "replaced by going back", w.apply(adopting("machineTypes: [m6i.large, m6a.large]", "aws: {keyPair: theirs}")).MachineCounts().Replaced, 0)
	equal(w, "template", w.group("old").Template().String(), "old version $Latest")
}
