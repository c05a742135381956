package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
)

func regionalOnAWS() subject {
	s := subjectNamed("aws")
	s.extra = "layout: regional"
	return s
}

func TestDoneMeansTheMinimumOfAScheduleThatIsOn(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	w.apply(s.fleet(group("web", 1, 4)))
	for _, zone := range s.zones {
		w.run(0, "sandbox", "stockout", zone)
	}
	began := time.Now().UTC().Add(-time.Hour).Hour()
	w.write(s.fleet(group("web", 1, 4, fmt.Sprintf("schedules: [{name: day, cron: '0 %d * * *', duration: 8h, min: 5}]", began))))
	for range 2 {
		wantText(t, w.run(1, "apply", "--yes", "--no-drain", "--timeout", "500ms").stderr.String(), "of 5 machines", "stockout")
	}
}

func TestAnEmptyGroupGetsNewWarmMachines(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	const pool = "aws: {warmPool: {min: 2}}"
	w.apply(s.fleet(group("web", 0, 2, pool)))
	wantText(t, w.apply(s.fleet(group("web", 0, 2, pool, "disk: {sizeGB: 40}"))).stdout.String(), "warmPool.machines")
	w.run(0, "scale", "web", "2")
	w.wantEmptyPlan()
}

func TestALossCountsAllTheWeightThatRuns(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	w.makeLaunchTemplate("old", "boot", "ImageId=ami-1")
	const policy = " MixedInstancesPolicy.LaunchTemplate."
	w.callAWS("CreateAutoScalingGroup", "AutoScalingGroupName=old MinSize=1 MaxSize=20 DesiredCapacity=9 VPCZoneIdentifier=subnet-0000000a"+
		policy+"LaunchTemplateSpecification.LaunchTemplateName=old"+policy+"LaunchTemplateSpecification.Version=1"+
		policy+"Overrides.member.1.InstanceType=m5.xlarge"+policy+"Overrides.member.1.WeightedCapacity=4")
	w.eventually("three machines run", func() bool {
		machines := w.units("old")[0].Machines
		return len(machines) == 3 && machines[2].Running
	})
	w.write(s.fleet(group("web", 1, 10, "adopt: [old]")))
	wantText(t, w.run(3, "scale", "web", "8", "--max-loss", "1", "--no-drain").stdout.String(), "4 lost")
	wantText(t, w.run(0, "destroy", "--yes", "--allow-loss", "--no-drain").stdout.String(), "Done. Machines: 0 kept, 0 added, 0 replaced, 12 lost")
}

func TestMachinesAreNotSaidToServeIfTheirBalancerCannotBeAsked(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "DescribeTargetHealth"})
	w.write(s.fleet(group("web", 1, 4, "aws: {targetGroups: [sample-web]}")))
	wantText(t, w.run(1, "apply", "--yes", "--no-drain").stderr.String(), "may not serve", "--ignore-balancers")
	wantText(t, w.run(0, "scale", "web", "4").stdout.String(), "cannot ask its load balancers")
	wantText(t, w.run(0, "status").stdout.String(), "group web: its machines may not serve", "cannot ask its load balancers")
}

func TestTheOldMachinesCountBeforeAHandover(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), regionalOnAWS()
	w.apply(s.fleet(group("web", 2, 8)))
	s.extra = "layout: per-zone"
	w.write(s.fleet(group("web", 3, 8)))
	wantText(t, w.run(0, "status").stdout.String(), "4 running, 2 missing")
}
