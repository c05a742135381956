package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	behindSampleWeb = "aws: {targetGroups: [sample-web]}"
	sampleWebARN    = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/sample-web/0123456789abcdef"
)

// plainAWS has groups that are not nodes, so that nothing needs a drain.
func plainAWS() subject {
	s := subjectNamed("aws")
	s.header = strings.NewReplacer("kubernetes: {cluster: main}\n", "", `, userData: "{{drover.labels}} {{drover.taints}}"`, "").Replace(s.header)
	return s
}

func (w *world) machinesIn(zone string) (machines int) {
	for _, u := range w.units("web") {
		machines += len(slices.DeleteFunc(u.Machines, func(m sim.Machine) bool { return m.Zone != zone }))
	}
	return machines
}

func TestABalancerOfOneZoneIsNotEmptiedUnannounced(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), plainAWS()
	const web = "name: web, size: {min: 2, max: 8}"
	w.apply(s.fleet(web))
	w.callAWS("AttachLoadBalancerTargetGroups", "AutoScalingGroupName=shop-web-us-east-1a TargetGroupARNs.member.1="+sampleWebARN)
	w.eventually("the machine is passed", func() bool { return w.status().Groups[0].Running == 2 })
	const refusal = "target group sample-web will send to none of the group's machines"
	wantText(t, w.run(1, "apply", "--yes", "--evacuate", "us-east-1a").String(), refusal)
	w.write(s.fleet(web + ", zones: [us-east-1b]"))
	wantText(t, w.run(1, "apply", "--yes").String(), refusal)
	w.run(0, "apply", "--yes", "--allow-left-behind")
}

func TestAShrinkKeepsTheMachinesThatServe(t *testing.T) {
	t.Parallel()
	inOutage := func(t *testing.T, size string) (*world, subject) {
		t.Parallel()
		w, s := newWorld(t, quick), plainAWS()
		w.apply(s.fleet("name: web, size: " + size + ", " + behindSampleWeb))
		w.run(0, "scale", "web", "4")
		must(t, w.sandbox.Outage(t.Context(), "us-east-1a", true))
		return w, s
	}
	t.Run("apply", func(t *testing.T) {
		w, s := inOutage(t, "{min: 2, max: 4}")
		w.write(s.fleet("name: web, size: 1, " + behindSampleWeb))
		if w.run(1, "apply", "--yes", "--allow-loss", "--timeout=1s"); w.machinesIn("us-east-1b") != 2 {
			t.Errorf("%d machines are left in the zone that serves, want both", w.machinesIn("us-east-1b"))
		}
	})
	t.Run("scale", func(t *testing.T) {
		w, _ := inOutage(t, "{min: 0, max: 8}")
		if w.run(0, "scale", "web", "2", "--allow-loss"); w.machinesIn("us-east-1b") != 2 {
			t.Errorf("%d machines are left in the zone that serves, want both", w.machinesIn("us-east-1b"))
		}
	})
}

func TestAPruneStopsIfTheGroupOfAnotherFleetStopsServing(t *testing.T) {
	t.Parallel()
	w, from, to := newWorld(t, quick), plainAWS(), plainAWS()
	to.fleetName = "other"
	const kept = "name: kept, size: 0"
	heir := "---\n" + to.fleet("name: heir, size: 1, zones: [us-east-1b], "+behindSampleWeb)
	w.apply(from.fleet(kept, "name: web, size: 1, zones: [us-east-1a], "+behindSampleWeb) + heir)
	w.write(from.fleet(kept) + heir)
	w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled, Call: "UpdateAutoScalingGroup"})
	w.tap.take()
	prune := w.start("apply", "--yes", "--prune", "--allow-loss", "--timeout=3s")
	w.eventually("the removal is throttled", func() bool {
		return slices.ContainsFunc(w.tap.take(), func(r request) bool { return strings.Contains(r.body, "Action=UpdateAutoScalingGroup") })
	})
	must(t, w.sandbox.Outage(t.Context(), "us-east-1b", true))
	prune.finish()
	wantText(t, prune.String(), "its machines stay, because other/heir is not running as planned")
}

func TestAnEmptyNodeGroupGetsNoTemplateThatFailedElsewhere(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("eks")
	const web = "name: web, size: {min: 0, max: 8}"
	w.apply(s.fleet(web))
	w.run(0, "scale", "web", "1")
	for _, zone := range s.zones {
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: zone}))
	}
	w.write(s.fleet(web + ", disk: {sizeGB: 50}, rollout: {soak: 1s}"))
	w.tap.take()
	w.run(1, "apply", "--yes", "--no-drain", "--timeout=1s")
	if slices.ContainsFunc(w.tap.take(), func(r request) bool { return strings.HasSuffix(r.url, "/update-version") }) {
		t.Error("the empty node group has been given the new template")
	}
}

func TestAGKEHandoverKeepsASizeThatDoesNotDivideByItsZones(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gke")
	const web = "name: web, size: {min: 2, max: 4}"
	w.apply(s.fleet(web))
	w.run(0, "scale", "web", "4")
	moved := w.apply(s.fleet(web+", spot: true, zones: [us-west1-a, us-west1-b, us-west1-c]"), "--no-drain")
	wantText(t, moved.String(), "Done. Machines: 0 kept, 0 added, 4 replaced, 0 lost")
	w.wantEmptyPlan()
}

func TestASuccessorServesOnlyBehindItsLoadBalancer(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("eks")
	const web = "name: web, size: 1, zones: [us-east-1a]"
	w.apply(s.fleet(web))
	const ofNodeGroup = "Filters.member.1.Name=tag:eks:nodegroup-name Filters.member.1.Values.member.1=web-us-east-1a"
	backing := w.callAWS("DescribeAutoScalingGroups", ofNodeGroup).Get("DescribeAutoScalingGroupsResult", "AutoScalingGroups", "0", "AutoScalingGroupName").String()
	w.callAWS("AttachLoadBalancerTargetGroups", "AutoScalingGroupName="+backing+" TargetGroupARNs.member.1="+sampleWebARN)
	w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "AttachLoadBalancerTargetGroups"})
	w.write(s.fleet(web + ", spot: true"))
	w.run(1, "apply", "--yes", "--no-drain")
	wantText(t, w.run(0, "status").String(), "no load balancer sends to it yet", "its handover is not finished", "1 running, 0 missing")
}

func TestAZoneThatRollsAndShrinksWaitsForOneThatIsDown(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), plainAWS()
	w.apply(s.fleet("name: web, size: 4, " + behindSampleWeb))
	must(t, w.sandbox.Outage(t.Context(), "us-east-1b", true))
	w.write(s.fleet("name: web, size: 2, userData: v2, " + behindSampleWeb))
	if w.run(1, "apply", "--yes", "--allow-loss", "--timeout=1s"); w.machinesIn("us-east-1a") != 2 {
		t.Errorf("%d machines are left in the zone that serves, want both", w.machinesIn("us-east-1a"))
	}
}

func TestScaleDoesNotEmptyABalancerUnannounced(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), plainAWS()
	w.apply(s.fleet("name: web, size: {min: 0, max: 8}"))
	w.run(0, "scale", "web", "2")
	w.callAWS("AttachLoadBalancerTargetGroups", "AutoScalingGroupName=shop-web-us-east-1b TargetGroupARNs.member.1="+sampleWebARN)
	w.eventually("the machine is passed", func() bool { return w.status().Groups[0].Running == 2 })
	wantText(t, w.run(1, "scale", "web", "1", "--allow-loss").String(), "will send to none of the group's machines")
}

func TestAnEmptyUnitGoesBackIfItsFirstMachinesDoNotServe(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), plainAWS()
	const web = "name: web, zones: [us-east-1a], " + behindSampleWeb
	w.apply(s.fleet(web + ", size: {min: 0, max: 2}"))
	w.write(s.fleet(web + ", size: {min: 1, max: 2}, userData: never-serves"))
	wantText(t, w.run(1, "apply", "--yes", "--timeout=2s").String(), "goes back to the template that worked")
}

func TestAZoneReturnsTogetherWithANewTemplate(t *testing.T) {
	t.Parallel()
	for name, block := range map[string]string{"plain": behindSampleWeb, "warm pool": "aws: {warmPool: {min: 2}}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), plainAWS()
			web := "name: web, size: {min: 2, max: 12}, " + block
			w.apply(s.fleet(web))
			w.run(0, "apply", "--yes", "--evacuate", "us-east-1a")
			wantText(t, w.apply(s.fleet(web+", userData: v2")).String(), "Done. Machines: 0 kept, 0 added, 2 replaced, 0 lost")
			w.wantEmptyPlan()
		})
	}
}

func TestAMIGJoinsItsFirstTargetPoolTogetherWithARoll(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce-autoscaled")
	w.callAPI(http.MethodPost, "/compute/v1/projects/demo-project/regions/us-west1/targetPools", `{"name": "checked", "healthChecks": ["projects/demo-project/global/httpHealthChecks/alive"]}`)
	w.apply(s.fleet(group("web", 1, 2)))
	rolled := w.apply(s.fleet(group("web", 1, 2, "disk: {sizeGB: 50}, gce: {targetPools: [checked]}")))
	wantText(t, rolled.String(), "Done. Machines: 0 kept, 0 added, 2 replaced, 0 lost")
}

func TestAFailedChangeKeepsTheMachinesOfATwinAndTheirPlaces(t *testing.T) {
	t.Parallel()
	const size, zoneA, spot = "size: {min: 0, max: 2}", "zones: [us-east-1a]", "spot: {fallback: true}"
	for name, c := range map[string]struct {
		fields []string
		flags  []string
	}{
		"a new zone":   {[]string{"name: web", size, "zones: [us-east-1a, us-east-1b]", spot}, nil},
		"a new name":   {[]string{"name: www", size, zoneA, spot}, []string{"--prune", "--allow-loss"}},
		"no more spot": {[]string{"name: web", size, zoneA}, []string{"--allow-loss"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), plainAWS()
			must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-east-1a", SpotOnly: true}))
			before := s.fleet(strings.Join([]string{"name: web", size, zoneA, spot}, ", "))
			w.apply(before)
			must(t, w.sandbox.Scale(t.Context(), "shop-web-us-east-1a", 2))
			must(t, w.sandbox.Scale(t.Context(), "shop-web-us-east-1a-fallback", 2))
			w.eventually("the twin's machines run", func() bool { return w.status().Groups[0].Running == 2 })

			must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-east-1a"}))
			w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "CreateAutoScalingGroup"})
			w.write(s.fleet(strings.Join(c.fields, ", ")))
			w.run(1, append([]string{"apply", "--yes", "--timeout=1s"}, c.flags...)...)
			w.write(before)
			units := w.units("web")
			wantEqual(t, "units", 2, len(units))
			for _, u := range units {
				wantEqual(t, "the target of "+u.Name, 2, u.Target)
			}
		})
	}
}

func TestALowerMaxKeepsTheStandInsThatStartedAtThePrompt(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), plainAWS()
	const web = "name: web, zones: [us-east-1a], spot: {fallback: {max: 8}}"
	w.apply(s.fleet(web + ", size: {min: 0, max: 4}"))
	w.write(s.fleet(web + ", size: {min: 0, max: 1}"))
	p := w.approveLate(func() {
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-east-1a", SpotOnly: true}))
		must(t, w.sandbox.Scale(t.Context(), "shop-web-us-east-1a", 3))
		must(t, w.sandbox.Scale(t.Context(), "shop-web-us-east-1a-fallback", 3))
		w.eventually("the twin's machines run", func() bool { return w.status().Groups[0].Running == 3 })
	}, "apply")
	wantText(t, p.String(), "the step would lose 2 machines, and the plan showed 0")
}
