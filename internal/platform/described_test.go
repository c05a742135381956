package platform_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/testkit/accept"
)

var places = map[string]string{
	"gce": "gce: {project: demo, region: us-west1}\ndefaults: {zones: [us-west1-a, us-west1-b], machineTypes: [e2-small], image: projects/p/global/images/one}\n",
	"aws": "aws: {region: us-east-1, subnets: {private: {tags: {tier: private}}}}\ndefaults: {zones: [us-east-1a, us-east-1b], machineTypes: [m5.large], image: ami-1}\n",
}

// estate is a sandbox on virtual time, which starts on 1 January 2000.
type estate struct {
	*testing.T
	server   *sandbox.Server
	parallel int
	observe  func(apply.Event)
}

func onVirtualTime(t *testing.T, test func(*estate)) {
	synctest.Test(t, func(t *testing.T) {
		server, err := sandbox.New(sandbox.Options{BootTime: 2 * time.Minute})
		e := &estate{T: t, server: server}
		e.ok(err)
		test(e)
	})
}

func (e *estate) ok(err error) {
	if e.Helper(); err != nil {
		e.Fatal(err)
	}
}

func (e *estate) tryPlan(place, groups string) (*apply.Executor, *plan.Plan, error) {
	e.Helper()
	fleets, report := platform.Load([]string{"-"}, strings.NewReader("apiVersion: drover/v1\nkind: Fleet\nname: f\n"+place+"groups: ["+groups+"]"))
	if report.Failed() {
		e.Fatal(report.Diagnostics())
	}
	provider, err := platform.Open(e.Context(), fleets[0], cloud.Options{Endpoint: "http://127.0.0.1:1", Transport: e.server, Pace: cloud.CloudPace})
	e.ok(err)
	planner := &plan.Planner{Fleet: fleets[0], Differ: provider, Options: plan.Options{NoDrain: true}}
	executor := &apply.Executor{Provider: provider, Planner: planner, Pace: cloud.CloudPace, Parallel: e.parallel, Observe: e.observe}
	p, err := executor.Prepare(e.Context())
	if err == nil && len(p.Refusals) > 0 {
		err = fmt.Errorf("%s", p.Refusals)
	}
	return executor, p, err
}

func (e *estate) apply(place, groups string) *plan.Plan {
	e.Helper()
	executor, p, err := e.tryPlan(place, groups)
	e.ok(err)
	for _, outcome := range executor.Run(e.Context(), accept.AsPlanned(p)).Outcomes {
		e.ok(outcome.Err)
	}
	return p
}

// wantAt goes on to a time, and wants the fleet's units at these sizes, with nothing to plan.
func (e *estate) wantAt(when, place, groups string, sizes ...int) {
	e.Helper()
	at, err := time.Parse(time.RFC3339, when)
	e.ok(err)
	time.Sleep(time.Until(at))
	units, _, err := e.server.Survey(e.Context())
	e.ok(err)
	var got []int
	for _, u := range units {
		got = append(got, u.Target)
	}
	_, p, err := e.tryPlan(place, groups)
	if e.ok(err); !slices.Equal(got, sizes) || len(p.Steps()) > 0 {
		e.Errorf("at %s: want sizes %v and no step, got %v and %v", when, sizes, got, p.Steps())
	}
}

func (e *estate) callAWS(form string) {
	e.Helper()
	request, err := http.NewRequestWithContext(e.Context(), http.MethodPost, "http://127.0.0.1:1/", strings.NewReader(strings.Join(strings.Fields(form), "&")))
	e.ok(err)
	reply, err := e.server.RoundTrip(request)
	e.ok(err)
	body, err := io.ReadAll(reply.Body)
	if e.ok(errors.Join(err, reply.Body.Close())); reply.StatusCode != http.StatusOK {
		e.Fatalf("%s", body)
	}
}

// New York's clocks went forward in the night to Sunday 2 April 2000, and back in that to 29 October.
func TestAGroupSleepsAcrossAChangeOfTheClocks(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		const web = "{name: web, layout: per-zone, size: 5, schedules: [{name: night, cron: 0 20 * * SAT, duration: 12h, max: 1, timeZone: America/New_York}]}"
		aws := places["aws"]
		e.apply(aws, web)
		e.wantAt("2000-04-01T19:55:00-05:00", aws, web, 3, 2)
		e.wantAt("2000-04-01T20:01:00-05:00", aws, web, 1, 0)
		e.wantAt("2000-04-02T07:55:00-04:00", aws, web, 1, 0)
		e.wantAt("2000-04-02T08:01:00-04:00", aws, web, 3, 2)
		e.wantAt("2000-10-29T07:55:00-05:00", aws, web, 1, 0)
		e.wantAt("2000-10-29T08:01:00-05:00", aws, web, 3, 2)
	})
}

func TestAGCEScheduleFollowsTheClocks(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		const web = "{name: web, layout: per-zone, size: {min: 0, max: 9}, schedules: [{name: day, cron: 0 8 * * *, duration: 10h, min: 5, timeZone: America/New_York}]}"
		gce := places["gce"]
		e.apply(gce, web)
		e.wantAt("2000-04-01T07:55:00-05:00", gce, web, 0, 0)
		e.wantAt("2000-04-01T08:05:00-05:00", gce, web, 3, 2)
		e.wantAt("2000-04-02T07:55:00-04:00", gce, web, 0, 0)
		e.wantAt("2000-04-02T08:05:00-04:00", gce, web, 3, 2)
		e.wantAt("2000-04-02T18:05:00-04:00", gce, web, 0, 0)
	})
}

func TestAScheduleStartsDuringARoll(t *testing.T) {
	const balanced = ", aws: {targetGroups: [sample-web]}"
	for name, c := range map[string]struct {
		platform, size, bound, more string
		during, after               int
	}{
		"gce grows":                     {"gce", "{min: 4, max: 9}", "min: 8", "", 8, 4},
		"aws grows":                     {"aws", "{min: 4, max: 9}", "min: 8", "", 8, 8},
		"aws sleeps":                    {"aws", "4", "max: 0", "", 0, 4},
		"aws grows behind a balancer":   {"aws", "{min: 4, max: 8}", "min: 8", balanced, 8, 8},
		"aws shrinks behind a balancer": {"aws", "4", "max: 2", balanced, 2, 4},
		"aws sleeps behind a balancer":  {"aws", "4", "max: 0", balanced, 0, 4},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(e *estate) {
				web := fmt.Sprintf("{name: web, size: %s, rollout: {maxSurge: 1}, schedules: [{name: s, cron: 0 12 * * *, duration: 4h, %s}]%s}", c.size, c.bound, c.more)
				old := places[c.platform]
				e.apply(old, web)
				e.wantAt("2000-01-01T11:57:00Z", old, web, 4)
				rolled := strings.NewReplacer("images/one", "images/two", "ami-1", "ami-2").Replace(old)
				if e.apply(rolled, web); time.Now().Hour() != 12 {
					e.Fatalf("want the roll to end in the schedule's first hour, and it ends at %s", time.Now())
				}
				e.wantAt("2000-01-01T15:00:00Z", rolled, web, c.during)
				e.wantAt("2000-01-01T17:00:00Z", rolled, web, c.after)
			})
		})
	}
}

func TestAScheduleEndsNoMachineThatARollStillNeeds(t *testing.T) {
	for bound, least := range map[string]int{"min: 1": 3, "max: 2": 2} {
		onVirtualTime(t, func(e *estate) {
			web := "{name: web, size: 3, rollout: {maxSurge: 1}, aws: {targetGroups: [sample-web]}, schedules: [{name: s, cron: 0 12 * * *, duration: 4h, " + bound + "}]}"
			e.apply(places["aws"], web)
			e.wantAt("2000-01-01T11:59:00Z", places["aws"], web, 3)
			var rolling sync.WaitGroup
			rolling.Go(func() { e.apply(strings.Replace(places["aws"], "ami-1", "ami-2", 1), web) })
			for range 60 {
				time.Sleep(10 * time.Second)
				units, _, err := e.server.Survey(e.Context())
				e.ok(err)
				serves := func(m sim.Machine) bool { return m.Running && !m.Passes.IsZero() && !m.Passes.After(time.Now()) }
				if serving := slicesx.Count(units[0].Machines, serves); serving < least {
					t.Errorf("with %s, %d serve at %s", bound, serving, time.Now())
				}
			}
			rolling.Wait()
		})
	}
}

func TestShorteningAScheduleWakesTheGroupAtOnce(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		web, aws := "{name: web, size: 2, schedules: [{name: night, cron: 0 20 * * *, duration: 10h, max: 0}]}", places["aws"]
		e.apply(aws, web)
		e.wantAt("2000-01-01T21:00:30Z", aws, web, 0)
		web = strings.Replace(web, "10h", "1h", 1)
		e.apply(aws, web)
		e.wantAt("2000-01-01T21:10:00Z", aws, web, 2)
	})
}

func TestADroppedScheduleDoesNotEmptyAHandover(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		web, aws := "{name: web, layout: per-zone, size: 4, schedules: [{name: night, cron: 0 20 * * *, duration: 10h, max: 2}]}", places["aws"]
		e.apply(aws, web)
		e.wantAt("2000-01-01T19:59:00Z", aws, web, 2, 2)
		if _, _, err := e.tryPlan(aws, "{name: web, layout: regional, size: 4}"); err == nil || !strings.Contains(err.Error(), "would still shrink") {
			t.Errorf("without the schedule, got %v", err)
		}
		if _, _, err := e.tryPlan(aws, strings.Replace(web, "per-zone", "regional", 1)); err != nil {
			t.Errorf("with the schedule, got %v", err)
		}
	})
}

func TestAGroupWithNoZonesIsEvacuated(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		const place, web = "aws: {region: us-east-1, subnets: {private: {tags: {tier: private}}}}\n", "{name: web, layout: regional, size: 3, machineTypes: [m5.large], image: ami-1}"
		e.apply(place, web)
		p := e.apply(place+"evacuate: [us-east-1a]\n", web)
		if zones := p.Groups[0].Units[0].Want.Zones; !slices.Equal(zones, []string{"us-east-1b", "us-east-1c"}) || !p.Fleet.UsesZone("us-east-1a") || p.Fleet.UsesZone("us-east-1f") {
			t.Errorf("the unit is in %v, of the group's %v", zones, p.Fleet.Groups[0].Zones)
		}
	})
}

func TestASuccessorThatIsMadeAtNightSleepsAndWakes(t *testing.T) {
	onVirtualTime(t, func(e *estate) {
		web, aws := "{name: web, size: 4, schedules: [{name: night, cron: 0 20 * * *, duration: 10h, max: 2}]}", places["aws"]
		e.apply(aws, web)
		e.wantAt("2000-01-01T22:00:00Z", aws, web, 2)
		web = strings.Replace(web, "size", "layout: per-zone, size", 1)
		e.apply(aws, web)
		e.wantAt("2000-01-01T23:00:00Z", aws, web, 1, 1)
		e.wantAt("2000-01-02T07:00:00Z", aws, web, 2, 2)
		e.wantAt("2000-01-02T21:00:00Z", aws, web, 1, 1)
		web = "{name: web, layout: per-zone, size: 4}"
		e.apply(aws, web)
		e.wantAt("2000-01-03T21:00:00Z", aws, web, 2, 2)
	})
}

func TestNodeGroupsOfOneClusterRollInTurn(t *testing.T) {
	for parallel, want := range map[int]int{0: 1, 2: 2} {
		onVirtualTime(t, func(e *estate) {
			place, groups := places["aws"]+"kubernetes: {cluster: main}\n", "{name: a, size: 2}, {name: b, size: 2}, {name: c, size: 2}"
			e.apply(place, groups)
			var mu sync.Mutex
			began, first := map[string]time.Time{}, time.Now()
			e.parallel, e.observe = parallel, func(event apply.Event) {
				mu.Lock()
				defer mu.Unlock()
				if event.Kind == apply.Writing && event.Step.Action == cloud.Update && began[event.Step.Group].IsZero() {
					began[event.Step.Group] = time.Now()
				}
			}
			e.apply(strings.Replace(place, "ami-1", "ami-2", 1), groups)
			if atOnce := slicesx.Count(slices.Collect(maps.Values(began)), func(at time.Time) bool { return at.Sub(first) < time.Minute }); atOnce != want || len(began) != 3 {
				t.Errorf("with --parallel %d, the groups begin at %v", parallel, began)
			}
		})
	}
}

func TestAGroupIsAdoptedOnceItsStackHasGone(t *testing.T) {
	const tags = "Tags.member.1.Key=alpha.eksctl.io/nodegroup-name Tags.member.1.Value=ng Tags.member.2.Key=alpha.eksctl.io/cluster-name Tags.member.2.Value=main"
	onVirtualTime(t, func(e *estate) {
		e.callAWS("Version=2016-11-15 Action=CreateLaunchTemplate LaunchTemplateName=old LaunchTemplateData.ImageId=ami-1 LaunchTemplateData.InstanceType=m5.large")
		e.callAWS("Version=2011-01-01 Action=CreateAutoScalingGroup AutoScalingGroupName=old MinSize=2 MaxSize=2 VPCZoneIdentifier=subnet-000a " +
			"LaunchTemplate.LaunchTemplateName=old LaunchTemplate.Version=1 " + tags)
		const place, group = "aws: {region: us-east-1}\n", "{name: ng, adopt: [old], zones: [us-east-1a], size: 2}"
		if _, _, err := e.tryPlan(place, group); err == nil || !strings.Contains(err.Error(), "CloudFormation runs it") {
			e.Errorf("while its stack exists, got %v", err)
		}
		e.callAWS("Version=2010-05-15 Action=DeleteStack StackName=eksctl-main-nodegroup-ng")
		e.wantAt("2000-01-01T01:00:00Z", place, group, 2)
	})
}

func TestNodesFollowTheControlPlane(t *testing.T) {
	for place, versions := range map[string][2]string{
		"eks: {region: us-east-1, cluster: main, nodeRole: 'arn:aws:iam::1:role/n'}\ndefaults: {zones: [us-east-1a], machineTypes: [m5.large]}\n": {"eks", "1.33"},
		"gke: {project: demo, location: us-west1, cluster: main}\ndefaults: {zones: [us-west1-a], machineTypes: [e2-small]}\n":                    {"gke", "1.33"},
	} {
		onVirtualTime(t, func(e *estate) {
			group := func(version string) string {
				return fmt.Sprintf("{name: ng, size: 2, %s: {version: '%s'}}", versions[0], version)
			}
			e.apply(place, group(versions[1]))
			for _, want := range []int{2, 0} {
				if replaced := e.apply(place, group("control-plane")).MachineCounts().Replaced; replaced != want {
					t.Errorf("%s: %d nodes are replaced, want %d", versions[0], replaced, want)
				}
			}
		})
	}
}
