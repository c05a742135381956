//go:build integration

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/drover-project/drover/internal/testkit/account"
)

// balancers calls Elastic Load Balancing, and decodes the reply.
func balancers[Reply any](t *testing.T, a *motoAccount, form url.Values) (reply Reply) {
	t.Helper()
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	form.Set("Version", "2015-12-01")
	must(t, xml.Unmarshal(a.post(t, "/", "elasticloadbalancing", form), &reply))
	return reply
}

func (a *motoAccount) createTargetGroup(t *testing.T) (arn string) {
	t.Helper()
	return balancers[struct {
		ARN string `xml:"CreateTargetGroupResult>TargetGroups>member>TargetGroupArn"`
	}](t, a, url.Values{"Action": {"CreateTargetGroup"}, "Name": {"front"}, "Protocol": {"HTTP"}, "Port": {"80"}, "VpcId": {a.moto.network.vpc}}).ARN
}

// runsAFullerAWSFleet reads the settings back from moto itself, past the proxy.
func runsAFullerAWSFleet(t *testing.T, m *moto) {
	w, s := m.world(t), m.localise(subjectNamed("aws"))
	a := w.cloud.(*motoAccount)
	targetGroup := a.createTargetGroup(t)

	s.extra = "layout: regional"
	// moto rounds both the on-demand and the spot share down, so the sizes split evenly.
	fleet := func(highest int, cpu float64) string {
		return s.fleet(group("web", 1, highest, "machineTypes: [m5.large, m5a.large], spot: {maxPrice: 0.05, onDemandBase: 2, onDemandPercent: 50}",
			"disk: {sizeGB: 40, type: gp3}, labels: {pool: web}", fmt.Sprintf("autoscaler: {cpu: %v}", cpu),
			fmt.Sprintf("aws: {targetGroups: [%q], healthCheck: ELB, securityGroups: [%s]}", targetGroup, m.network.securityGroup)))
	}
	w.apply(fleet(4, 0.6))
	w.wantEmptyPlan()
	targets := balancers[struct {
		IDs []string `xml:"DescribeTargetHealthResult>TargetHealthDescriptions>member>Target>Id"`
	}](t, a, url.Values{"Action": {"DescribeTargetHealth"}, "TargetGroupArn": {targetGroup}})
	wantEqual(t, "registered targets", 2, len(targets.IDs))
	w.wantMachines("web", 2, targets.IDs)

	grown := w.grow("web", 3)
	w.tap.take()
	w.apply(fleet(5, 0.4))
	w.wantNoSizeWritten()
	w.wantMachines("web", 6, grown)
	w.wantEmptyPlan()
	wantFullerGroup(t, a, targetGroup)

	w.run(0, "destroy", "--yes", "--allow-loss")
	w.wantNoResources("web")
}

func wantFullerGroup(t *testing.T, a *motoAccount, targetGroup string) {
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	groups, err := a.groups(t.Context())
	must(t, err)
	g := groups["shop-web"]
	if g.MixedInstancesPolicy == nil {
		t.Fatalf("want a mixed instances policy on shop-web in %+v", groups)
	}
	launch, split := g.MixedInstancesPolicy.LaunchTemplate, g.MixedInstancesPolicy.InstancesDistribution
	var machineTypes []string
	for _, override := range launch.Overrides {
		machineTypes = append(machineTypes, *override.InstanceType)
	}
	wantEqual(t, "machine types", []string{"m5.large", "m5a.large"}, machineTypes)
	wantEqual(t, "bounds", [2]int32{2, 10}, [2]int32{*g.MinSize, *g.MaxSize})
	wantEqual(t, "on-demand base and percentage", [2]int32{2, 50}, [2]int32{*split.OnDemandBaseCapacity, *split.OnDemandPercentageAboveBaseCapacity})
	wantEqual(t, "spot", "price-capacity-optimized 0.05", *split.SpotAllocationStrategy+" "+*split.SpotMaxPrice)
	wantEqual(t, "target groups", []string{targetGroup}, g.TargetGroupARNs)
	wantEqual(t, "health check", "ELB", *g.HealthCheckType)
	wantEqual(t, "scale-from-zero tag", "web", account.TagOf(g, poolTag))

	policies, err := a.asg.DescribePolicies(t.Context(), &autoscaling.DescribePoliciesInput{AutoScalingGroupName: g.AutoScalingGroupName})
	must(t, err)
	var percents []float64
	for _, policy := range policies.ScalingPolicies {
		percents = append(percents, *policy.TargetTrackingConfiguration.TargetValue)
	}
	wantEqual(t, "tracked CPU", []float64{40}, percents)

	template := launch.LaunchTemplateSpecification
	wantEqual(t, "pinned version", "1", *template.Version)
	versions, err := a.ec2.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: template.LaunchTemplateId})
	must(t, err)
	data := versions.LaunchTemplateVersions[0].LaunchTemplateData
	disk, nic := data.BlockDeviceMappings[0], data.NetworkInterfaces[0]
	wantEqual(t, "boot disk", "/dev/sda1 40 gp3 encrypted=true",
		fmt.Sprintf("%s %d %s encrypted=%t", *disk.DeviceName, *disk.Ebs.VolumeSize, disk.Ebs.VolumeType, *disk.Ebs.Encrypted))
	wantEqual(t, "metadata tokens", "required", data.MetadataOptions.HttpTokens)
	wantEqual(t, "public address", aws.Bool(false), nic.AssociatePublicIpAddress)
	wantEqual(t, "security groups", []string{a.moto.network.securityGroup}, nic.Groups)
	userData, err := base64.StdEncoding.DecodeString(*data.UserData)
	must(t, err)
	wantText(t, string(userData), "pool=web")
}

const poolTag = "k8s.io/cluster-autoscaler/node-template/label/pool"

func runsAFullerEKSFleet(t *testing.T, m *moto) {
	w, s := m.world(t), m.localise(subjectNamed("eks"))
	s.extra = "layout: regional"
	w.apply(s.fleet(group("jobs", 0, 3, "machineTypes: [c6i.xlarge, c6a.xlarge], spot: true, disk: {sizeGB: 40}",
		"labels: {pool: jobs}, taints: ['jobs=true:NoSchedule'], tags: {team: a}")))
	w.wantEmptyPlan()

	a := w.cloud.(*motoAccount)
	m.mu.Lock()
	defer m.mu.Unlock()
	out, err := a.eks.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: aws.String(motoCluster), NodegroupName: aws.String("jobs")})
	must(t, err)
	n := out.Nodegroup
	wantEqual(t, "machine types", []string{"c6i.xlarge", "c6a.xlarge"}, n.InstanceTypes)
	wantEqual(t, "capacity type", "SPOT", n.CapacityType)
	wantEqual(t, "sizes", [3]int32{0, 0, 6}, [3]int32{*n.ScalingConfig.MinSize, *n.ScalingConfig.DesiredSize, *n.ScalingConfig.MaxSize})
	wantEqual(t, "subnets", m.network.subnets[:], n.Subnets)
	wantEqual(t, "label and tag", "jobs a", n.Labels["pool"]+" "+n.Tags["team"])
	wantEqual(t, "taint", "jobs=true:NO_SCHEDULE", fmt.Sprintf("%s=%s:%s", *n.Taints[0].Key, *n.Taints[0].Value, n.Taints[0].Effect))
	wantEqual(t, "pinned version", "1", *n.LaunchTemplate.Version)
	groups, err := a.groups(t.Context())
	must(t, err)
	wantEqual(t, "scale-from-zero tag", "jobs", account.TagOf(groups["jobs"], poolTag))
}

// advisesFromRealTypes relies on moto's tables of instance types. It has no scores and no price list.
func advisesFromRealTypes(t *testing.T, m *moto) {
	w, s := m.world(t), m.localise(subjectNamed("aws"))
	w.write(s.fleet(group("web", 1, 2, "machineTypes: [m5.large], spot: true")))
	var advice struct {
		Candidates []struct{ Type string }
		Warnings   []string
	}
	must(t, json.Unmarshal(w.run(0, "advise", "web", "-o", "json").stdout.Bytes(), &advice))
	listed := map[string]bool{}
	for _, c := range advice.Candidates {
		listed[c.Type] = true
	}
	for name, want := range map[string]bool{"m5a.large": true, "m6i.large": true, "m6g.large": false, "c5.large": false, "m5.xlarge": false, "t3.large": false} {
		wantEqual(t, name+" is a candidate", want, listed[name])
	}
	wantEqual(t, "warnings", 1, len(advice.Warnings))
	w.run(0, "plan", "--cost")
}
