package amazon_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/sandbox"
)

func (w *world) json(group string) string { return string(must(doc.From(w.data(group))).JSON()) }

func TestTemplateSettingsComeAndGo(t *testing.T) {
	w := newWorld(t)
	w.NoRoll = true
	w.apply(web(onAWS))
	plain, grown := w.json("shop-web"), w.grow("shop-web", 3)
	w.contains(plain, `"HttpTokens":"required"`, `"Encrypted":true`, `"AssociatePublicIpAddress":false`, `"DeviceName":"/dev/xvda"`, `"VolumeType":"gp3"`)

	p := w.apply(web(onAWS, "disk: {sizeGB: 50, iops: 4000, throughput: 250}", "userData: 'hunter2 {{drover.group}}'", `aws: {
      instanceProfile: web, keyPair: admin, securityGroups: [sg-2, sg-1], publicIP: true, diskKmsKey: alias/disks,
      reservation: cr-1, placementGroup: close, tenancy: dedicated, metadataHopLimit: 2,
      raw: {monitoring: {enabled: true}, BlockDeviceMappings: [{DeviceName: /dev/sdf, Ebs: {VolumeSize: 500}}],
        NetworkInterfaces: [{DeviceIndex: 0, Ipv6AddressCount: 1}],
        TagSpecifications: [{ResourceType: volume, Tags: [{Key: b, Value: ""}, {Key: a, Value: "1"}]}]}}`))
	userData := base64.StdEncoding.EncodeToString([]byte("hunter2 web"))
	w.contains(w.json("shop-web"), `"VolumeSize":50,`, `"VolumeSize":500`, `"Iops":4000`, `"Throughput":250`, `"KmsKeyId":"alias/disks"`,
		`"IamInstanceProfile":{"Name":"web"}`, `"KeyName":"admin"`, `"Groups":["sg-1","sg-2"]`, `"AssociatePublicIpAddress":true`,
		`"CapacityReservationId":"cr-1"`, `"GroupName":"close"`, `"Tenancy":"dedicated"`, `"HttpPutResponseHopLimit":2`,
		`"Monitoring":{"Enabled":true}`, `"Ipv6AddressCount":1`, `{"Key":"a","Value":"1"}`, userData)
	if text := steps(p); strings.Contains(text, "hunter2") || strings.Contains(text, userData) || !strings.Contains(text, "11 bytes, hidden") {
		t.Fatalf("want the user data hidden in %s", text)
	}
	equal(w, "outdated", p.MachineCounts().Outdated, 3)
	equal(w, "outdated afterwards", w.status(web(onAWS), "shop-web").Outdated, 3)
	equal(w, "version", w.group("shop-web").Template().Version, "2")

	w.apply(web(onAWS))
	equal(w, "the template once they have left the file", w.json("shop-web"), plain)
	equal(w, "machines", w.machines("shop-web"), grown)
	equal(w, "outdated once the file has gone back", w.status(web(onAWS), "shop-web").Outdated, 0)
}

func TestSomeoneElsesVersionIsUndoneAndOurPinKept(t *testing.T) {
	w := newWorld(t)
	w.NoRoll = true
	const alias = "image: ssm:/linux"
	w.apply(web(onAWS, alias, "aws: {keyPair: admin}"))
	pinned, name := *w.data("shop-web").ImageId, new("shop-web")
	must(w.ec2.CreateLaunchTemplateVersion(w.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: name, SourceVersion: new("1"), LaunchTemplateData: &types.RequestLaunchTemplateData{EbsOptimized: new(true)},
	}))
	w.settled(web(onAWS, alias, "aws: {keyPair: admin}"))
	must(w.asg.UpdateAutoScalingGroup(w.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: name, LaunchTemplate: &asgtypes.LaunchTemplateSpecification{LaunchTemplateName: name, Version: new("2")},
	}))
	w.publish("/linux", "ami-newer")
	w.contains(steps(w.plan(web(onAWS, alias, "aws: {keyPair: admin}"))), "{template shop-web version 2 shop-web version 1} {EbsOptimized true }")

	w.apply(web(onAWS, alias))
	data := w.data("shop-web")
	equal(w, "template", fmt.Sprintln(data.EbsOptimized, data.KeyName, *data.ImageId), "<nil> <nil> "+pinned+"\n")
}

func TestAliasIsPinnedUntilUpgraded(t *testing.T) {
	w := newWorld(t)
	w.publish("/linux", "ami-1")
	w.apply(web(onAWS, "layout: per-zone"))
	w.apply(web(onAWS, "layout: per-zone", "image: ssm:/linux"))
	w.publish("/linux", "ami-2")
	images := func() string {
		return *w.data("shop-web-us-east-1a").ImageId + " " + *w.data("shop-web-us-east-1b").ImageId
	}

	text := web(onAWS, "layout: per-zone", "image: ssm:/linux", twoZones, "disk: {sizeGB: 20}")
	w.contains(warnings(w.apply(text)), "image ami-2 is newer than the pinned ami-1")
	equal(w, "an old and a later zone", images(), "ami-1 ami-1")

	w.options.Images = cloud.UpgradeImages
	w.apply(text)
	equal(w, "upgraded", images(), "ami-2 ami-2")

	w.options.Images = cloud.KeepImages
	w.publish("/other", "ami-3")
	w.apply(strings.Replace(text, "/linux", "/other", 1))
	equal(w, "another alias", images(), "ami-3 ami-3")
}

func TestNoVersionIsMadeTwice(t *testing.T) {
	w := newWorld(t)
	w.NoRoll = true
	w.apply(web(onAWS))
	changed := web(onAWS, "aws: {keyPair: admin}")

	// Two runs read the same state, and then both write.
	var racers []cloud.Provider
	var jobs []cloud.Job
	for _, token := range []string{"one", "two"} {
		provider, planner := w.open(changed)
		job := cloud.Job{Want: &layout.Units(planner.Fleet, nil)[0], Have: must(provider.Read(w.Context(), cloud.ForPlan)).Units[0], Token: token}
		job.Edit = must(provider.Diff(job.Want, job.Have)).Edits[0]
		racers, jobs = append(racers, provider), append(jobs, job)
	}
	for i, provider := range racers {
		w.ok(provider.Write(w.Context(), jobs[i]))
	}
	equal(w, "what is left to do", steps(w.apply(changed)), "update asg/shop-web [{template shop-web version 1 shop-web version 2} {keyPair  admin}]\n")

	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultLostReply, Call: "CreateLaunchTemplateVersion", Times: 1}))
	w.apply(web(onAWS, "disk: {sizeGB: 40}"))
	equal(w, "versions", len(w.versions("shop-web")), 3)
}

func TestUnmarkedTemplateOfOurNameIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	for name, text := range map[string]string{"shop-web": web(onAWS), "main.web": web(onEKS)} {
		w.makeTemplate(name, types.RequestLaunchTemplateData{ImageId: new("ami-1")})
		w.refuses(text, "launch template "+name+" exists and this fleet did not make it")
	}
}

func TestDeletedTemplateIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	must(w.ec2.DeleteLaunchTemplate(w.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new("shop-web")}))
	w.apply(web(onAWS))
	equal(w, "machines", len(w.grow("shop-web", 3)), 3)
}

func TestNamesakeFleetsLeaveEachOthersTemplates(t *testing.T) {
	w := newWorld(t)
	other := strings.Replace(web(onEKS), "cluster: main", "cluster: other", 1)
	for _, text := range []string{web(onAWS), web(onEKS), other} {
		w.apply(text)
	}
	w.settled(web(onAWS))
	w.Destroy = true
	equal(w, "steps", steps(w.apply(other)), "delete nodegroup/web []\ndelete launch-template/other.web []\n")
	equal(w, "the other cluster's versions", len(w.versions("main.web")), 1)
}

func TestClaimsThatDoNotFitAreAWarning(t *testing.T) {
	w := newWorld(t)
	p := w.apply(web(onAWS, "aws: {raw: {TagSpecifications: [{ResourceType: volume, Tags: ["+numbered("{Key: k%d, Value: v}", 45)+"]}]}}"))
	w.contains(warnings(p), "set it to null")
	w.apply(web(onAWS, "aws: {raw: {TagSpecifications: null}}"))
	equal(w, "tags", len(ptr.Deref(w.data("shop-web")).TagSpecifications), 0)
}
