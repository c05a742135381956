package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/sandbox"
)

const awsRegion = "us-east-1"

// awsConfig leads an SDK client to the URL and reads nothing ambient.
func awsConfig(t testing.TB, url string) aws.Config {
	t.Helper()
	cfg, err := amazon.Config(t.Context(), awsRegion, cloud.Options{Endpoint: url})
	must(t, err)
	return cfg
}

// groupMaker makes Auto Scaling groups of 0 to 5 machines, as another tool
// would. A tag is KEY or KEY=VALUE.
type groupMaker func(name string, size int32, tags ...string)

func (w *world) groupMaker(image string) groupMaker {
	w.t.Helper()
	cfg, template := awsConfig(w.t, w.url), aws.String("theirs")
	_, err := ec2.NewFromConfig(cfg).CreateLaunchTemplate(w.t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: template, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: &image, InstanceType: "m5.large"},
	})
	must(w.t, err)
	client := autoscaling.NewFromConfig(cfg)
	return func(name string, size int32, tags ...string) {
		w.t.Helper()
		input := &autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: &name, MinSize: aws.Int32(0), MaxSize: aws.Int32(5), DesiredCapacity: &size, AvailabilityZones: awsZones[:1],
			LaunchTemplate: &asgtypes.LaunchTemplateSpecification{LaunchTemplateName: template, Version: aws.String("1")},
		}
		for _, tag := range tags {
			key, value, _ := strings.Cut(tag, "=")
			input.Tags = append(input.Tags, asgtypes.Tag{Key: &key, Value: &value, PropagateAtLaunch: aws.Bool(false)})
		}
		_, err := client.CreateAutoScalingGroup(w.t.Context(), input)
		must(w.t, err)
	}
}

type discovered struct {
	Name                   string
	Min, Max, Size         int
	MatchedBy              []string
	FoundByStockAutoscaler bool
}

func (w *world) discover(code int, format string, selectors ...string) *process {
	w.t.Helper()
	args := []string{"discover", "--region", awsRegion, "-o", format}
	for _, selector := range selectors {
		args = append(args, "--node-group-auto-discovery="+selector)
	}
	return w.run(code, args...)
}

func (w *world) wantDiscovered(want []discovered, selectors ...string) {
	w.t.Helper()
	var result struct {
		FormatVersion int
		Groups        []discovered
	}
	must(w.t, json.Unmarshal(w.discover(0, "json", selectors...).stdout.Bytes(), &result))
	if diff := cmp.Diff(want, result.Groups); diff != "" || result.FormatVersion != 1 {
		w.t.Fatalf("%v, in format %d: %s", selectors, result.FormatVersion, diff)
	}
}

// discoversTheUnion puts its groups on both sides of a full page of others.
func discoversTheUnion(w *world, create groupMaker) {
	const a, b, otherA = "asg:tag=taga=a", "asg:tag=tagb=b", "asg:tag=taga=other"
	create("a-only", 1, "taga=a")
	create("both", 2, "taga=a", "tagb=b")
	for i := range 100 {
		create(fmt.Sprint("filler-", i), 0, "tagb=no")
	}
	create("z-b-only", 0, "tagb=b")
	create("z-other", 0, "taga=other")
	w.tap.take()

	w.wantDiscovered([]discovered{
		{"a-only", 0, 5, 1, []string{a}, false},
		{"both", 0, 5, 2, []string{a, b}, true},
		{"z-b-only", 0, 5, 0, []string{b}, false},
	}, a, b)
	if requests := w.tap.take(); len(requests) != 2 {
		w.t.Fatalf("want one request for each of two pages, got %v", requests)
	}
	w.wantDiscovered([]discovered{
		{"a-only", 0, 5, 1, []string{a}, false},
		{"both", 0, 5, 2, []string{a}, false},
		{"z-other", 0, 5, 0, []string{otherA}, true},
	}, a, otherA)
	w.wantDiscovered([]discovered{{"both", 0, 5, 2, []string{a + ",tagb"}, true}}, a+",tagb")
	w.wantDiscovered([]discovered{}, a+",")
	w.wantNoWrites()
}

const anyImage = "ami-0123456789abcdef0"

func TestDiscoverUnion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Options{})
	discoversTheUnion(w, w.groupMaker(anyImage))

	w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled, Skip: 1, Times: 2})
	wantText(t, w.discover(0, "text", "asg:tag=taga=a", "asg:tag=tagb=b").stdout.String(), `
  GROUP     MIN  MAX  SIZE  MATCHED BY  STOCK AUTOSCALER
  a-only    0    5    1     1           misses it
  both      0    5    2     1, 2        finds it
  z-b-only  0    5    0     2           misses it

Found 3 groups. The stock autoscaler finds 1 and misses 2.
`)

	w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Skip: 1})
	if p := w.discover(1, "flags", "asg:tag=taga=a"); p.stdout.Len() > 0 || !strings.Contains(p.stderr.String(), "denied") {
		t.Fatalf("want only an error when the second page fails: %v", p)
	}
}

func TestDiscoverWarnings(t *testing.T) {
	t.Parallel()
	const prefix = "k8s.io/cluster-autoscaler/"
	w := newWorld(t, sandbox.Options{OperationTime: time.Hour})
	create := w.groupMaker(anyImage)
	create("ours", 0, prefix+"enabled=true", prefix+"prod=owned")
	create("paused", 0, prefix+"enabled=false", prefix+"prod=owned")
	create("theirs", 0, prefix+"enabled=true", prefix+"test=owned")
	create("going", 1, prefix+"prod=owned")
	_, err := autoscaling.NewFromConfig(awsConfig(w.t, w.url)).DeleteAutoScalingGroup(t.Context(),
		&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: aws.String("going"), ForceDelete: aws.Bool(true)})
	must(t, err)

	selectors := []string{"asg:tag=" + prefix + "enabled", "asg:tag=" + prefix + "prod"}
	warnings := []string{"outside cluster prod; cluster test has theirs", "enabled=false, but matched all the same: paused", "deleted, but matched all the same: going"}
	wantText(t, w.discover(0, "text", selectors...).stdout.String(), warnings...)
	wantText(t, w.discover(0, "json", selectors...).stdout.String(), warnings...)
	p := w.discover(0, "flags", selectors...)
	wantText(t, p.stderr.String(), warnings...)
	if p.stdout.String() != "--nodes=0:0:going\n--nodes=0:5:ours\n--nodes=0:5:paused\n--nodes=0:5:theirs\n" {
		t.Fatalf("want nothing but the flags from %v", p)
	}
}

func TestDiscoverFlagsSurviveAShell(t *testing.T) {
	t.Parallel()
	shell, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is absent")
	}
	w := newWorld(t, quick)
	create := w.groupMaker(anyImage)
	names := []string{"$(pwd)", "`pwd`", "a;pwd", "it's", `"a\b"`, "*", "{a,b}", "#!~&|<>", "'$HOME'", `a\`}
	var want strings.Builder
	for _, name := range slices.Sorted(slices.Values(names)) {
		create(name, 0, "on")
		want.WriteString("[--nodes=0:5:" + name + "]")
	}
	flags := w.discover(0, "flags", "asg:tag=on").stdout.String()
	read := exec.CommandContext(t.Context(), shell, "-c", "printf '[%s]' "+strings.ReplaceAll(flags, "\n", " "))
	read.Dir, read.Env = w.dir, w.env
	got, err := read.CombinedOutput()
	if must(t, err); string(got) != want.String() {
		t.Fatalf("want %s\nthe shell read %s\nfrom\n%s", &want, got, flags)
	}
}
