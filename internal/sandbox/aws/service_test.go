package aws_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/drover-project/drover/internal/sandbox/aws"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestCallsAreNamed(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0)
	c.group("web")
	c.parameter("/image")
	c.nodegroup("first-nodes")
	equal(t, "calls", c.calls, []sim.Call{
		{Name: "ec2.CreateLaunchTemplate", Write: true},
		{Name: "autoscaling.CreateAutoScalingGroup", Write: true},
		{Name: "autoscaling.DescribeAutoScalingGroups"},
		{Name: "ssm.GetParameter"},
		{Name: "eks.DescribeNodegroup"},
	})
}

func TestOtherCloudsRequestsAreNotMatched(t *testing.T) {
	c := newCloud(t)
	for _, path := range []string{"/", "/compute/v1/projects/p/zones", "/v1/projects/p/locations/l/clusters/c", "/api/v1/nodes"} {
		if call, matched := c.fake.Match(httptest.NewRequest(http.MethodPost, path, nil), []byte("{}")); matched {
			t.Errorf("%s matched as %v", path, call)
		}
	}
}

func TestUnknownActionsFailLoudly(t *testing.T) {
	c := newCloud(t)
	refused(t, errorOf(c.asg.DescribeAccountLimits(ctx, nil)), "InvalidAction", "autoscaling.DescribeAccountLimits")
	refused(t, errorOf(c.ec2.DescribeVpcs(ctx, nil)), "InvalidAction", "ec2.DescribeVpcs")
	refused(t, errorOf(c.ssm.DescribeParameters(ctx, nil)), "UnknownOperationException", "ssm.DescribeParameters")
	refused(t, errorOf(c.eks.ListClusters(ctx, nil)), "UnknownOperationException", "GET /clusters")
}

func TestMalformedFormsAreRefused(t *testing.T) {
	c := newCloud(t)
	for _, fields := range []string{"MaxRecords=many", "AutoScalingGroupNames=web", "A..B=1", "%3Cb%3E=1", "X=%zz", "IncludeInstances=perhaps"} {
		reply := httptest.NewRecorder()
		c.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("Action=DescribeAutoScalingGroups&Version=2011-01-01&"+fields)))
		equal(t, fields, reply.Code, http.StatusBadRequest)
	}
}

func TestRefusalsAreWordedByEachProtocol(t *testing.T) {
	c := newCloud(t)
	calls := map[string]func() error{
		"autoscaling": func() error { return errorOf(c.asg.DescribeAutoScalingGroups(ctx, nil)) },
		"ec2":         func() error { return errorOf(c.ec2.DescribeLaunchTemplates(ctx, nil)) },
		"eks":         func() error { return errorOf(c.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("shop")})) },
		"ssm": func() error {
			return errorOf(c.ssm.PutParameter(ctx, &ssm.PutParameterInput{Name: new("/a"), Value: new("b")}))
		},
	}
	for _, test := range []struct {
		service        string
		why            sim.Refusal
		status         int
		code, fragment string
	}{
		{"autoscaling", sim.Throttled, 400, "Throttling", "Rate exceeded"},
		{"autoscaling", sim.Unavailable, 503, "ServiceUnavailable", ""},
		{"autoscaling", sim.Denied, 403, "AccessDenied", "autoscaling:DescribeAutoScalingGroups"},
		{"ec2", sim.Throttled, 503, "RequestLimitExceeded", ""},
		{"ec2", sim.Unavailable, 503, "Unavailable", ""},
		{"ec2", sim.Denied, 403, "UnauthorizedOperation", "ec2:DescribeLaunchTemplates"},
		{"eks", sim.Throttled, 429, "TooManyRequestsException", ""},
		{"eks", sim.Unavailable, 503, "ServiceUnavailableException", ""},
		{"eks", sim.Denied, 403, "AccessDeniedException", "eks:DescribeCluster"},
		{"ssm", sim.Throttled, 400, "ThrottlingException", ""},
		{"ssm", sim.Unavailable, 500, "InternalServerError", ""},
		{"ssm", sim.Denied, 400, "AccessDeniedException", "ssm:PutParameter"},
	} {
		c.locked(func() { c.refusal = test.why })
		err := calls[test.service]()
		refused(t, err, test.code, test.fragment)
		response, _ := errors.AsType[*awshttp.ResponseError](err)
		equal(t, test.code, response.HTTPStatusCode(), test.status)
	}
	equal(t, "resources", c.resources(), nil)
}

func TestARetryAfterALostReplyCollides(t *testing.T) {
	c := newCloud(t)
	c.template("base", plainData())
	c.locked(func() { c.loseReplies = true })
	refused(t, c.tryCreate("web", 1), "ServiceUnavailable", "")
	c.locked(func() { c.loseReplies = false })
	if err := c.tryCreate("web", 1); !errors.As(err, new(*asg.AlreadyExistsFault)) {
		t.Errorf("got %v, want AlreadyExistsFault", err)
	}
}

func TestRegionsAreApart(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1)
	other := c.in("us-west-2")
	equal(t, "groups", len(must(other.asg.DescribeAutoScalingGroups(ctx, nil)).AutoScalingGroups), 0)
	equal(t, "templates", len(must(other.ec2.DescribeLaunchTemplates(ctx, nil)).LaunchTemplates), 0)
	subnets := must(other.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{subnetA}})).Subnets
	equal(t, "zone", *subnets[0].AvailabilityZone, "us-west-2a")
}

func TestScaleKeepsToTheBounds(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1)
	c.scale("web", 4)
	equal(t, "machines", machines(c, "web", running), map[bool]int{true: 1, false: 3})
	found, err := c.fake.Scale("web", 11)
	if !found || err == nil || !strings.Contains(err.Error(), "0 to 10") {
		t.Errorf("above max: got %v, %v", found, err)
	}
	if found, err := c.fake.Scale("nobody", 1); found || err != nil {
		t.Errorf("unknown unit: got %v, %v", found, err)
	}
}

// busyCloud has a refresh, a roll, a stockout and a deletion under way.
func busyCloud(t *testing.T) *cloud {
	c := newCloud(t)
	c.stockOut(sim.Stockout{Zone: zoneA, SpotOnly: true})
	c.create("web", 3)
	c.create("doomed", 1)
	c.create("starved", 1, inZoneA, mixed(allSpot(), "m5.large"))
	c.template("nodes", nodeData())
	c.activeNodegroup("pool", withTemplate("nodes"))
	c.addVersion("nodes", nodeData())
	c.addVersion("base", plainData())
	must(c.roll("pool", "nodes", "2"))
	must(c.refresh("web", launchFirst(), ref("base", "2")))
	must(c.asg.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("doomed"), ForceDelete: new(true)}))
	return c
}

func TestALoadedStateCarriesOn(t *testing.T) {
	kept, reloaded := busyCloud(t), newCloud(t)
	reloaded.now, reloaded.world.Stockouts = kept.now, kept.world.Stockouts
	must(0, reloaded.fake.Load(must(kept.fake.Save())))
	for _, gap := range []time.Duration{0, operation, boot, boot, 365 * 24 * time.Hour} {
		reloaded.locked(func() {
			state := must(reloaded.fake.Save())
			reloaded.fake = aws.New(reloaded.world)
			must(0, reloaded.fake.Load(state))
		})
		kept.wait(gap)
		reloaded.wait(gap)
		equal(t, "state after "+gap.String(), string(must(reloaded.fake.Save())), string(must(kept.fake.Save())))
	}
	equal(t, "refreshed", reloaded.versions("web"), map[string]int{"2": 3})
	equal(t, "rolled", *reloaded.nodegroup("pool").LaunchTemplate.Version, "2")
	equal(t, "resources", reloaded.resources(), []string{
		"auto-scaling-group/starved", "auto-scaling-group/web", "cluster/shop",
		"launch-template/base", "launch-template/nodes", "nodegroup/first-nodes", "nodegroup/pool",
	})

	if reloaded.fake.Load([]byte("{")) == nil {
		t.Error("a torn state loaded")
	}
	must(0, reloaded.fake.Load(nil))
	equal(t, "resources when emptied", reloaded.resources(), nil)
}

func TestChangesGrowsWithTheState(t *testing.T) {
	c := busyCloud(t)
	steps := []func(){
		func() { must(c.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{"subnet-77"}})) },
		func() { must(c.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("other")})) },
		func() { must(c.in("us-west-2").ec2.DescribeInstances(ctx, nil)) },
		func() { c.addVersion("base", plainData()) },
		func() { c.scale("starved", 0) },
		func() { c.wait(aWhile) },
		func() { c.wait(2 * time.Hour) },
	}
	for i, step := range steps {
		before := c.fake.Changes()
		step()
		if c.fake.Changes() <= before {
			t.Errorf("step %d was not counted", i)
		}
	}
	before := c.fake.Changes()
	c.group("web")
	c.wait(time.Hour)
	equal(t, "changes at rest", c.fake.Changes(), before)
}

func TestAWorldWithoutDelaysSettlesAtOnce(t *testing.T) {
	c := newCloud(t)
	c.world.BootTime, c.world.OperationTime = 0, 0
	must(0, c.tryCreate("web", 4))
	c.addVersion("base", plainData())
	must(c.refresh("web", launchFirst(), ref("base", "2")))
	equal(t, "versions", c.versions("web"), map[string]int{"2": 4})
	must(c.createNodegroup("pool"))
	equal(t, "status", c.nodegroup("pool").Status, "ACTIVE")
}

func TestARegionHoldsFiveHundredGroups(t *testing.T) {
	c := newCloud(t)
	for _, name := range numbered("g%03d", 500) {
		must(0, c.tryCreate(name, 1))
	}
	refused(t, c.tryCreate("more", 1), "LimitExceeded", "500")
	for _, test := range []struct {
		size  *int32
		pages int
	}{{nil, 10}, {n32(100), 5}} {
		pages, names := 0, map[string]bool{}
		for p := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.asg, &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: test.size}); p.HasMorePages(); pages++ {
			for _, g := range must(p.NextPage(ctx)).AutoScalingGroups {
				names[*g.AutoScalingGroupName] = true
			}
		}
		equal(t, "pages and groups", [2]int{pages, len(names)}, [2]int{test.pages, 500})
	}
	c.wait(boot)
	if allocations := testing.AllocsPerRun(10, c.fake.Advance); allocations > 2 {
		t.Errorf("an idle Advance makes %v allocations", allocations)
	}
}
