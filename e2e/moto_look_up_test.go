//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func looksUpIDs(t *testing.T, m *moto) {
	w := m.world(t)
	a := w.cloud.(*motoAccount)
	targetGroup := a.createTargetGroup(t)
	m.mu.Lock()
	second, err := a.ec2.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{VpcId: &m.network.vpc, AvailabilityZone: &awsZones[0], CidrBlock: aws.String("10.0.9.0/24")})
	must(t, err)
	other, err := a.ec2.CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{VpcId: &m.network.vpc, GroupName: aws.String("other"), Description: aws.String("other")})
	must(t, err)
	subnets := append(m.network.subnets[:], *second.Subnet.SubnetId)
	_, err = a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{
		Resources: append([]string{m.network.securityGroup, *other.GroupId}, subnets...), Tags: []types.Tag{{Key: aws.String("tier"), Value: aws.String("private")}},
	})
	m.mu.Unlock()
	must(t, err)

	file := "apiVersion: drover/v1\nkind: Fleet\nname: shop\naws: {region: us-east-1, subnets: {private: {tags: {tier: private}}}}\n" +
		"groups: [{name: web, size: 2, machineTypes: [m5.large], image: " + anyImage + ", aws: {securityGroups: [nodes], targetGroups: [front]}}]\n"
	wantText(t, w.apply(file).stdout.String(), append(subnets, m.network.securityGroup, targetGroup)...)
	w.wantEmptyPlan()
	for edit, want := range map[[2]string][]string{
		{"tier: private", "tier: publ*"}:            {"match no subnet"},
		{"size: 2", "size: 2, zones: [us-east-1f]"}: append([]string{"no subnet in us-east-1f"}, subnets...),
		{"[nodes]", "[{tags: {tier: private}}]"}:    {"one security group must match", m.network.securityGroup, *other.GroupId},
		{"[front]", "[back]"}:                       {"no target group in us-east-1 matches back"},
	} {
		w.write(strings.Replace(file, edit[0], edit[1], 1))
		wantText(t, w.run(1, "plan").stderr.String(), want...)
	}
}
