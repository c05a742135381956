package aws_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/sandbox/aws"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	boot      = 10 * time.Second
	operation = 2 * time.Second
	// aWhile is long enough for any chain of steps that can finish.
	aWhile = 30 * time.Minute

	zoneA, zoneB     = "eu-west-1a", "eu-west-1b"
	subnetA, subnetB = "subnet-0000000a", "subnet-0000000b"
	image            = "ami-0123456789abcdef0"
)

var ctx = context.Background()

type clients struct {
	asg *autoscaling.Client
	ec2 *ec2.Client
	eks *eks.Client
	ssm *ssm.Client
}

// cloud is a fake behind a server, with the real clients and a clock to move.
type cloud struct {
	clients
	t      *testing.T
	server *httptest.Server

	mu    sync.Mutex
	now   time.Time
	world *sim.World
	fake  *aws.Service
	calls []sim.Call
	// refusal, if set, answers every request; after the write if loseReplies is.
	refusal     sim.Refusal
	loseReplies bool
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{t: t, now: time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)}
	c.world = &sim.World{Now: func() time.Time { return c.now }, BootTime: boot, OperationTime: operation}
	c.fake = aws.New(c.world)
	c.server = httptest.NewServer(c)
	t.Cleanup(c.server.Close)
	c.clients = c.in("eu-west-1")
	return c
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fake.Advance()
	call, matched := c.fake.Match(r, body)
	c.calls = append(c.calls, call)
	switch {
	case !matched:
		http.NotFound(w, r)
	case c.loseReplies:
		c.fake.Serve(httptest.NewRecorder(), r, body)
		c.fake.Refuse(w, r, body, sim.Unavailable)
	case c.refusal != "":
		c.fake.Refuse(w, r, body, c.refusal)
	default:
		c.fake.Serve(w, r, body)
	}
}

// ownBodies copies each request's body. The SDK closes its own as soon as the
// reply starts, which can make net/http drop the connection under that reply.
type ownBodies struct{ client *http.Client }

func (o ownBodies) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil && r.ContentLength > 0 {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		r.Body = io.NopCloser(strings.NewReader(string(body)))
	}
	return o.client.Do(r)
}

func (c *cloud) in(region string) clients {
	config := sdk.Config{
		Region: region, BaseEndpoint: &c.server.URL, HTTPClient: ownBodies{c.server.Client()},
		Retryer: func() sdk.Retryer { return sdk.NopRetryer{} },
		Credentials: sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) {
			return sdk.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	}
	return clients{autoscaling.NewFromConfig(config), ec2.NewFromConfig(config), eks.NewFromConfig(config), ssm.NewFromConfig(config)}
}

// locked runs a change to the fake or its world as the sandbox's server would.
func (c *cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fake.Advance()
	change()
	c.fake.Advance()
}

func (c *cloud) wait(d time.Duration) { c.locked(func() { c.now = c.now.Add(d) }) }

func (c *cloud) stockOut(stockouts ...sim.Stockout) {
	c.locked(func() { c.world.Stockouts = stockouts })
}

func (c *cloud) scale(unit string, total int) {
	c.t.Helper()
	c.locked(func() {
		if found, err := c.fake.Scale(unit, total); !found || err != nil {
			c.t.Fatalf("Scale(%s, %d) = %v, %v", unit, total, found, err)
		}
	})
}

func (c *cloud) unit(name string) (unit sim.Unit) {
	c.locked(func() {
		units := c.fake.Units()
		if at := slices.IndexFunc(units, func(u sim.Unit) bool { return u.Name == name }); at >= 0 {
			unit = units[at]
		}
	})
	return unit
}

func (c *cloud) resources() (names []string) {
	c.locked(func() { names = c.fake.Resources() })
	return names
}

// machines counts a unit's machines by one of their properties.
func machines[K comparable](c *cloud, unit string, by func(sim.Machine) K) map[K]int {
	return count(c.unit(unit).Machines, by)
}

func zone(m sim.Machine) string  { return m.Zone }
func spot(m sim.Machine) bool    { return m.Spot }
func running(m sim.Machine) bool { return m.Running }

// watch lets a while pass, and returns the fewest and most machines that ran.
func (c *cloud) watch(unit string) [2]int {
	n := machines(c, unit, running)[true]
	extremes := [2]int{n, n}
	for range aWhile / time.Second {
		c.wait(time.Second)
		n = machines(c, unit, running)[true]
		extremes = [2]int{min(extremes[0], n), max(extremes[1], n)}
	}
	return extremes
}

func count[T any, K comparable](items []T, by func(T) K) map[K]int {
	counts := map[K]int{}
	for _, item := range items {
		counts[by(item)]++
	}
	return counts
}

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

// must is for calls whose failure is not the subject of the test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, code, fragment string) {
	t.Helper()
	got, ok := errors.AsType[smithy.APIError](err)
	if !ok || got.ErrorCode() != code || !strings.Contains(got.ErrorMessage(), fragment) {
		t.Errorf("got %v, want %s with %q", err, code, fragment)
	}
}

func contains(t *testing.T, text *string, fragment string) {
	t.Helper()
	if !strings.Contains(sdk.ToString(text), fragment) {
		t.Errorf("%q lacks %q", sdk.ToString(text), fragment)
	}
}

func n32(n int32) *int32 { return &n }

type templateData = ec2types.RequestLaunchTemplateData

func plainData() *templateData { return &templateData{ImageId: new(image), InstanceType: "m5.large"} }

func (c *cloud) template(name string, data *templateData) *ec2types.LaunchTemplate {
	return must(c.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data})).LaunchTemplate
}

func (c *cloud) addVersion(name string, data *templateData) int64 {
	in := &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: &name, LaunchTemplateData: data}
	return *must(c.ec2.CreateLaunchTemplateVersion(ctx, in)).LaunchTemplateVersion.VersionNumber
}

func ref(name, version string) *asg.LaunchTemplateSpecification {
	return &asg.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: &version}
}

type (
	createInput = autoscaling.CreateAutoScalingGroupInput
	updateInput = autoscaling.UpdateAutoScalingGroupInput
)

// tryCreate asks for a group over two zones with bounds 0 to 10, on the template "base".
func (c *cloud) tryCreate(name string, desired int32, edits ...func(*createInput)) error {
	if !slices.Contains(c.resources(), "launch-template/base") {
		c.template("base", plainData())
	}
	in := &createInput{
		AutoScalingGroupName: &name, MinSize: n32(0), MaxSize: n32(10), DesiredCapacity: &desired,
		LaunchTemplate: ref("base", "1"), VPCZoneIdentifier: new(subnetA + "," + subnetB),
	}
	for _, edit := range edits {
		edit(in)
	}
	return errorOf(c.asg.CreateAutoScalingGroup(ctx, in))
}

// create makes such a group and lets its machines boot.
func (c *cloud) create(name string, desired int32, edits ...func(*createInput)) {
	c.t.Helper()
	if err := c.tryCreate(name, desired, edits...); err != nil {
		c.t.Fatal(err)
	}
	c.wait(boot)
}

func inZoneA(in *createInput) { in.VPCZoneIdentifier = new(subnetA) }

func mixed(d asg.InstancesDistribution, types ...string) func(*createInput) {
	return func(in *createInput) {
		launch := &asg.LaunchTemplate{LaunchTemplateSpecification: in.LaunchTemplate}
		for _, name := range types {
			launch.Overrides = append(launch.Overrides, asg.LaunchTemplateOverrides{InstanceType: &name})
		}
		in.LaunchTemplate, in.MixedInstancesPolicy = nil, &asg.MixedInstancesPolicy{LaunchTemplate: launch, InstancesDistribution: &d}
	}
}

func (c *cloud) update(name string, in updateInput) (*autoscaling.UpdateAutoScalingGroupOutput, error) {
	in.AutoScalingGroupName = &name
	return c.asg.UpdateAutoScalingGroup(ctx, &in)
}

// group returns nil if there is none.
func (c *cloud) group(name string) *asg.AutoScalingGroup {
	groups := must(c.asg.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups
	if len(groups) == 0 {
		return nil
	}
	return &groups[0]
}

// sizes returns min, desired and max.
func (c *cloud) sizes(name string) [3]int32 {
	g := c.group(name)
	return [3]int32{*g.MinSize, *g.DesiredCapacity, *g.MaxSize}
}

func (c *cloud) states(name string) map[string]int {
	return count(c.group(name).Instances, func(i asg.Instance) string { return string(i.LifecycleState) })
}

func (c *cloud) versions(name string) map[string]int {
	return count(c.group(name).Instances, func(i asg.Instance) string { return *i.LaunchTemplate.Version })
}

func (c *cloud) ids(name string) []string {
	var ids []string
	for _, m := range c.unit(name).Machines {
		ids = append(ids, m.ID)
	}
	return ids
}

func (c *cloud) activities(name string) []asg.Activity {
	return must(c.asg.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &name})).Activities
}

func (c *cloud) terminate(id string, decrement bool) (*autoscaling.TerminateInstanceInAutoScalingGroupOutput, error) {
	return c.asg.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement})
}

func (c *cloud) protect(name string, ids ...string) {
	must(c.asg.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &name, InstanceIds: ids, ProtectedFromScaleIn: new(true)}))
}

func groupTag(group, key, value string) asg.Tag {
	return asg.Tag{ResourceId: &group, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: new(true)}
}

func (c *cloud) groupTags(name string) map[string]string {
	tags := map[string]string{}
	for _, tag := range c.group(name).Tags {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}
