// The tests of both AWS adapters share one package, because linking the EC2 SDK is slow.
package amazon_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/cloud/eks"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/testkit/accept"
)

const (
	header  = "apiVersion: drover/v1\nkind: Fleet\nname: shop\n"
	subnets = "subnets: {private: {us-east-1a: subnet-a, us-east-1b: subnet-b, us-east-1c: subnet-c, us-east-1d: subnet-d}}"
	role    = "arn:aws:iam::123456789012:role/nodes"

	bareAWS = header + "aws: {region: us-east-1, " + subnets + "}\nkubernetes: {cluster: main}\n"
	onAWS   = bareAWS + "defaults: {zones: [us-east-1a], layout: regional, machineTypes: [m5.large], image: ami-1}\ngroups:\n"
	bareEKS = header + "eks: {region: us-east-1, cluster: main, nodeRole: '" + role + "', " + subnets + "}\n"
	onEKS   = bareEKS + "defaults: {zones: [us-east-1a], layout: regional, machineTypes: [m5.large]}\ngroups:\n"
)

// web returns a fleet with one elastic group. The fields are parts of a flow map.
func web(platform string, fields ...string) string {
	if !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, "size") }) {
		fields = append(fields, "size: {min: 1, max: 9}")
	}
	return platform + "  - {name: web, " + strings.Join(fields, ", ") + "}\n"
}

func load(text string) ([]*fleet.Fleet, *fleet.Report) {
	fleets, report := fleet.Load([]string{"-"}, strings.NewReader(text))
	for _, f := range fleets {
		if f.Platform() == fleet.EKS {
			eks.Validate(f, report)
		} else {
			asg.Validate(f, report)
		}
	}
	return fleets, report
}

// world is a sandbox, with clients to play its other users.
type world struct {
	*testing.T
	control sandbox.Client
	options cloud.Options
	plan.Options

	api        *amazon.API
	asg        *autoscaling.Client
	ec2        *ec2.Client
	eks        *ekssdk.Client
	ssm        *ssm.Client
	cloudwatch *cloudwatch.Client

	// atPrompt, if set, is called between a plan and its run.
	atPrompt func()
	// result is the last run's.
	result *apply.Result

	// While held, the sandbox's clock moves only when the test moves it.
	held  atomic.Bool
	clock atomic.Int64
	// step is added to each tick, where a test has long waits to sit out.
	step atomic.Int64
}

// tick is how far the sandbox's clock moves with each request, so that no test
// depends on how fast it runs.
const tick = 10 * time.Millisecond

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, Options: plan.Options{NoDrain: true}}
	harmed := func(h sim.Harm) { t.Errorf("%s of %s %s", h.Machine, h.Group, h.Kind) }
	running := must(sandbox.Start("127.0.0.1:0", sandbox.Options{BootTime: 10 * tick, OperationTime: 2 * tick, Now: w.now, Harmed: harmed}))
	t.Cleanup(func() { w.ok(running.Close()) })
	w.control = sandbox.Client{URL: running.URL}
	w.options = cloud.Options{Endpoint: running.URL, Pace: cloud.Pace{Poll: time.Millisecond, MaxPoll: 2 * time.Millisecond, Retry: time.Minute, ReadLag: 6 * time.Second, LaunchFailureTimeout: time.Minute}}
	cfg := must(amazon.Config(t.Context(), "us-east-1", w.options))
	w.api, w.ec2, w.eks, w.ssm = amazon.NewAPI(cfg, w.options.Pace), ec2.NewFromConfig(cfg), ekssdk.NewFromConfig(cfg), ssm.NewFromConfig(cfg)
	w.asg, w.cloudwatch = w.api.AutoScaling, cloudwatch.NewFromConfig(cfg)
	return w
}

func (w *world) now() time.Time {
	if !w.held.Load() {
		w.pass(tick + time.Duration(w.step.Load()))
	}
	return time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(w.clock.Load()))
}

func (w *world) pass(d time.Duration) { w.clock.Add(int64(d)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T any](w *world, what string, got, want T) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func (w *world) open(text string) (cloud.Provider, *plan.Planner) {
	w.Helper()
	fleets, report := load(text)
	if report.Failed() {
		w.Fatal(report.Diagnostics())
	}
	open := asg.Open
	if fleets[0].Platform() == fleet.EKS {
		open = eks.Open
	}
	provider := must(open(w.Context(), fleets[0], w.options))
	return provider, &plan.Planner{Fleet: fleets[0], Differ: provider, Options: w.Options}
}

func (w *world) plan(text string) *plan.Plan {
	w.Helper()
	provider, planner := w.open(text)
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
	w.ok(err)
	plan.WarnOfLastRoles([]*plan.Plan{p})
	return p
}

func (w *world) refuses(text string, parts ...string) {
	w.Helper()
	provider, planner := w.open(text)
	_, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
	w.contains(fmt.Sprint(err), parts...)
}

// try applies a fleet, and returns the plan and the errors of the run.
func (w *world) try(text string) (*plan.Plan, string) {
	w.Helper()
	provider, planner := w.open(text)
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
	w.ok(err)
	if w.atPrompt != nil {
		w.atPrompt()
	}
	w.ok(w.control.ClearRequests(w.Context()))
	w.result = (&apply.Executor{Provider: provider, Planner: planner, Pace: w.options.Pace}).Run(w.Context(), accept.AsPlanned(p))
	w.ok(w.result.SweepErr)
	failures := ""
	for _, outcome := range w.result.Outcomes {
		if outcome.Err != nil {
			failures += outcome.Err.Error() + "\n"
		}
	}
	return p, failures
}

// apply wants the run to succeed and the next plan to be empty.
func (w *world) apply(text string) *plan.Plan {
	w.Helper()
	p, failures := w.try(text)
	equal(w, "failures", failures, "")
	w.settled(text)
	return p
}

func (w *world) settled(text string) {
	w.Helper()
	equal(w, "steps", steps(w.plan(text)), "")
}

// steps words a plan, a line for each step.
func steps(p *plan.Plan) string {
	text := ""
	for _, s := range p.Steps() {
		text += fmt.Sprintf("%s %s %v\n", s.Action, s.Resource, changesText(s.Changes))
	}
	return text
}

func warnings(p *plan.Plan) string { return strings.Join(p.Warnings, "\n") }

// sent returns the bodies of the last run's requests whose call holds the text.
func (w *world) sent(call string) (bodies []string) {
	for _, r := range must(w.control.Requests(w.Context())) {
		if r.Write && strings.Contains(r.Call, call) {
			bodies = append(bodies, r.Body)
		}
	}
	return bodies
}

// machines returns a unit's machines once whatever is under way has ended.
func (w *world) machines(unit string) []sim.Machine {
	w.Helper()
	must(w.control.Units(w.Context()))
	w.pass(time.Minute)
	for _, u := range must(w.control.Units(w.Context())) {
		if u.Name == unit {
			return u.Machines
		}
	}
	w.Fatalf("there is no unit %s", unit)
	return nil
}

func (w *world) grow(unit string, total int) []sim.Machine {
	w.Helper()
	w.ok(w.control.Scale(w.Context(), unit, total))
	return w.machines(unit)
}

func (w *world) status(text, unit string) *cloud.Unit {
	provider, _ := w.open(text)
	units := must(provider.Read(w.Context(), cloud.ForStatus)).Units
	return units[slices.IndexFunc(units, func(u *cloud.Unit) bool { return u.Name == unit })]
}

func (w *world) group(name string) *amazon.Group { return must(w.api.Groups(w.Context(), name))[0] }

func (w *world) versions(template string, versions ...string) []ec2types.LaunchTemplateVersion {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: &template, Versions: versions}
	return must(w.ec2.DescribeLaunchTemplateVersions(w.Context(), in)).LaunchTemplateVersions
}

// data returns the template version that an Auto Scaling group runs.
func (w *world) data(group string) *ec2types.ResponseLaunchTemplateData {
	ref := w.group(group).Template()
	return w.versions(ref.Name, ref.Version)[0].LaunchTemplateData
}

func (w *world) makeTemplate(name string, data ec2types.RequestLaunchTemplateData) {
	must(w.ec2.CreateLaunchTemplate(w.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &data}))
}

func (w *world) publish(parameter, value string) {
	must(w.ssm.PutParameter(w.Context(), &ssm.PutParameterInput{Name: &parameter, Value: &value, Overwrite: aws.Bool(true)}))
}

// numbered returns a list for a flow map or sequence.
func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func changesText(changes []cloud.Change) string {
	return fmt.Sprint(slicesx.Map(changes, func(c cloud.Change) string { return "{" + c.Field + " " + c.From + " " + c.To + "}" }))
}
