package amazon_test

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// Each test here holds an adapter to a rule from AWS's own documents, and the sandbox with it.

func errorText[T any](_ T, err error) string { return fmt.Sprint(err) }

func TestMaxUnavailableStaysWithinEachUnitsMax(t *testing.T) {
	w := newWorld(t)
	unavailable := func(unit string) int { return amazon.Int(w.nodegroup(unit).UpdateConfig.MaxUnavailable) }
	sized := func(most int, fields ...string) string {
		return web(onEKS, append(fields, "layout: per-zone", twoZones, fmt.Sprintf("size: {min: 0, max: %d}", most), "rollout: {maxUnavailable: 3}")...)
	}
	for _, c := range []struct{ most, a, b int }{{5, 3, 2}, {9, 3, 3}, {3, 2, 1}} {
		w.apply(sized(c.most))
		equal(w, "maxUnavailable", []int{unavailable("web-us-east-1a"), unavailable("web-us-east-1b")}, []int{c.a, c.b})
	}
	w.apply(sized(3, "spot: true"))
	equal(w, "a successor's", unavailable("web-us-east-1b-g2"), 1)

	w.contains(errorText(w.eks.UpdateNodegroupConfig(w.Context(), &eks.UpdateNodegroupConfigInput{
		ClusterName: cluster, NodegroupName: new("web-us-east-1b-g2"), UpdateConfig: &ekstypes.NodegroupUpdateConfig{MaxUnavailable: amazon.Int32(2)},
	})), "max-unavailable must be within")
}

func TestSandboxRefusesWhatValidateDoes(t *testing.T) {
	w := newWorld(t)
	in := eks.CreateNodegroupInput{ClusterName: cluster, NodegroupName: new("a"), NodeRole: new(role), Subnets: []string{"subnet-a"}, Labels: fleet.Labels{"gpu": ""}}
	w.contains(errorText(w.eks.CreateNodegroup(w.Context(), &in)), "a key and a value of 1 to 63")

	w.makeTemplate("two", ec2types.RequestLaunchTemplateData{NetworkInterfaces: []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{
		{DeviceIndex: amazon.Int32(0), AssociatePublicIpAddress: new(true)}, {DeviceIndex: amazon.Int32(1)},
	}})
	in.Labels, in.LaunchTemplate = nil, &ekstypes.LaunchTemplateSpecification{Name: new("two")}
	w.contains(errorText(w.eks.CreateNodegroup(w.Context(), &in)), "multiple network interfaces")
}

func TestNewNodeGroupOlderThanItsClusterDrawsAWarning(t *testing.T) {
	w := newWorld(t)
	const warning = `if it refuses, set eks.version to "1.34"`
	w.contains(warnings(w.apply(web(onEKS, "eks: {version: '1.33'}"))), warning)
	w.contains(warnings(w.plan(web(onEKS, "spot: true"))), warning)
	for _, text := range []string{web(onEKS, "disk: {sizeGB: 40}"), web(onEKS, "spot: true", "eks: {version: '1.34'}")} {
		equal(w, "warned", strings.Contains(warnings(w.plan(text)), warning), false)
	}
}

func TestRefreshSkipsNothingWhereTheTemplateNamesAParameter(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{}, autoscaling.CreateAutoScalingGroupInput{})
	must(w.ec2.CreateLaunchTemplateVersion(w.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: new("old"), SourceVersion: new("1"), LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: new("resolve:ssm:/linux")},
	}))
	w.machines("old")
	w.contains(errorText(w.asg.StartInstanceRefresh(w.Context(), &autoscaling.StartInstanceRefreshInput{
		AutoScalingGroupName: new("old"), Preferences: &types.RefreshPreferences{SkipMatching: new(true)},
	})), "rules out skip matching")

	text := strings.Replace(adopting("aws: {keyPair: ours}"), "kubernetes: {cluster: main}\n", "", 1)
	w.contains(warnings(w.apply(text)), "replaces current machines too")
	equal(w, "refreshes", len(w.sent("StartInstanceRefresh")), 1)
	equal(w, "outdated", w.status(text, "old").Outdated, 0)
}

func TestTemplateIsReadByIDWithoutAPageSize(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	id := w.group("shop-web").Template().ID
	w.contains(errorText(w.ec2.DescribeLaunchTemplates(w.Context(), &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{id}, MaxResults: amazon.Int32(200)})),
		"InvalidParameterCombination")
	fleets, _ := load(web(onAWS))
	templates, ref := amazon.NewTemplates(w.api, fleets[0], w.options), amazon.TemplateRef{ID: id, Version: "1"}
	w.ok(templates.Refresh(w.Context(), amazon.TemplateUser{Ref: ref, Descent: &amazon.Descent{}}, "other"))
	version, err := templates.Load(w.Context(), ref)
	w.ok(err)
	equal(w, "version", version.Ref.String(), "shop-web version 1")
}

// fullTemplates answers as EC2 does once a template has all the versions that it may.
type fullTemplates struct{}

func (fullTemplates) RoundTrip(r *http.Request) (*http.Response, error) {
	body := string(must(io.ReadAll(r.Body)))
	if r = r.Clone(r.Context()); !strings.Contains(body, "Action=CreateLaunchTemplateVersion") {
		r.Body = io.NopCloser(strings.NewReader(body))
		return http.DefaultTransport.RoundTrip(r)
	}
	const reply = "<Response><Errors><Error><Code>VersionLimitExceeded</Code><Message>Too many versions.</Message></Error></Errors></Response>"
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func TestFullTemplateSaysHowToMakeRoom(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	w.options.Transport = fullTemplates{}
	_, failures := w.try(web(onAWS, "disk: {sizeGB: 40}"))
	w.contains(failures, "quota", "delete-launch-template-versions --launch-template-id "+w.group("shop-web").Template().ID)
}

func TestTargetGroupThatCameAsATrafficSourceIsHandedOver(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, twoZones))
	must(w.asg.AttachTrafficSources(w.Context(), &autoscaling.AttachTrafficSourcesInput{
		AutoScalingGroupName: new("shop-web"), TrafficSources: []types.TrafficSourceIdentifier{{Identifier: new(front)}},
	}))
	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "DetachTrafficSources", Times: 1}))
	w.contains(fmt.Sprint(w.api.DetachBalancers(w.Context(), "shop-web", []amazon.Balancer{front})), "allow autoscaling:DetachTrafficSources")

	w.apply(web(onAWS, twoZones, "layout: per-zone"))
	equal(w, "the successor's", w.group("shop-web-us-east-1a-g2").TargetGroupARNs, []string{front})
}

// A version is copied from a reply into a request by field name, so one without a namesake would be lost.
func TestEveryFieldOfATemplateVersionCanBeSentBack(t *testing.T) {
	var lost []string
	var compare func(path string, reply, request reflect.Type)
	compare = func(path string, reply, request reflect.Type) {
		if kind := reply.Kind(); kind != request.Kind() {
			lost = append(lost, path)
		} else if kind == reflect.Pointer || kind == reflect.Slice {
			compare(path, reply.Elem(), request.Elem())
		} else if kind == reflect.Struct {
			for field := range reply.Fields() {
				if namesake, ok := request.FieldByName(field.Name); !ok {
					lost = append(lost, path+"."+field.Name)
				} else if field.IsExported() {
					compare(path+"."+field.Name, field.Type, namesake.Type)
				}
			}
		}
	}
	compare("", reflect.TypeFor[ec2types.ResponseLaunchTemplateData](), reflect.TypeFor[ec2types.RequestLaunchTemplateData]())
	if got, want := strings.Join(lost, " "), ".MetadataOptions.State .NetworkInterfaces.Ipv6Addresses.IsPrimaryIpv6 .Operator.HiddenByDefault .Operator.Managed"; got != want {
		t.Errorf("got %s, want only the server's own: %s", got, want)
	}
}
