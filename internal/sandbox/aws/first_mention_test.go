package aws_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

func (c *cloud) parameter(name string) string {
	return *must(c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})).Parameter.Value
}

func (c *cloud) publish(name, value string) {
	must(c.ssm.PutParameter(ctx, &ssm.PutParameterInput{Name: &name, Value: &value, Overwrite: new(true)}))
}

func (c *cloud) instances(filters ...ec2types.Filter) (found []ec2types.Instance) {
	for _, reservation := range must(c.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filters})).Reservations {
		found = append(found, reservation.Instances...)
	}
	return found
}

func TestImagesAndAliases(t *testing.T) {
	c := newCloud(t)
	const intel, arm = "/aws/service/linux/x86_64", "/aws/service/linux/arm64"
	describe := func(id string) string {
		found := must(c.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})).Images[0]
		return fmt.Sprint(*found.RootDeviceName, " ", found.Architecture)
	}
	equal(t, "an alias in another sandbox", newCloud(t).parameter(intel), c.parameter(intel))
	equal(t, "by id", describe(image), "/dev/xvda ")
	equal(t, "by alias", describe(c.parameter(intel)), "/dev/xvda x86_64")
	equal(t, "by arm64 alias", describe(c.parameter(arm)), "/dev/xvda arm64")
	refused(t, errorOf(c.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{"ubuntu"}})), "InvalidAMIID.Malformed", "ubuntu")

	c.publish(arm, "ami-newer")
	both := must(c.ssm.GetParameters(ctx, &ssm.GetParametersInput{Names: []string{arm, intel}})).Parameters
	equal(t, "published", fmt.Sprint(*both[0].Value, " ", both[0].Version, " ", both[1].Version), "ami-newer 2 1")
	equal(t, "the published image", describe("ami-newer"), "/dev/xvda arm64")
	refused(t, errorOf(c.ssm.PutParameter(ctx, &ssm.PutParameterInput{Name: new(arm), Value: new(image)})), "ParameterAlreadyExists", "")
	refused(t, errorOf(c.ssm.GetParameters(ctx, &ssm.GetParametersInput{Names: numbered("/p%d", 11)})), "ValidationException", "10")
}

func TestAnAliasInATemplateIsResolvedAtLaunch(t *testing.T) {
	c := newCloud(t)
	c.template("base", &templateData{ImageId: new("resolve:ssm:/image")})
	first := c.parameter("/image")
	c.create("web", 1)
	c.publish("/image", image)
	c.scale("web", 2)
	equal(t, "images", count(c.instances(), func(i ec2types.Instance) string { return *i.ImageId }), map[string]int{first: 1, image: 1})
}

func TestInstanceTypesFollowTheirNames(t *testing.T) {
	c := newCloud(t)
	describe := func(name ec2types.InstanceType) (*ec2.DescribeInstanceTypesOutput, error) {
		return c.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{name}})
	}
	for name, want := range map[ec2types.InstanceType]string{
		"t3.small":       "2 2048 [x86_64] false",
		"m5.large":       "2 8192 [x86_64] false",
		"m7i-flex.large": "2 8192 [x86_64] false",
		"c6i.xlarge":     "4 8192 [x86_64] false",
		"m6g.medium":     "1 4096 [arm64] false",
		"r7gd.12xlarge":  "48 393216 [arm64] false",
		"g4dn.xlarge":    "4 16384 [x86_64] true",
	} {
		info := must(describe(name)).InstanceTypes[0]
		equal(t, string(name), fmt.Sprint(*info.VCpuInfo.DefaultVCpus, *info.MemoryInfo.SizeInMiB, info.ProcessorInfo.SupportedArchitectures, info.GpuInfo != nil), want)
	}
	refused(t, errorOf(describe("n2-standard-4")), "InvalidInstanceType", "n2-standard-4")
}

func TestSubnetsLearnTheirZones(t *testing.T) {
	c := newCloud(t)
	paired := func(zones ...string) func(*createInput) {
		return func(in *createInput) { in.VPCZoneIdentifier, in.AvailabilityZones = new("subnet-9f,subnet-9e"), zones }
	}
	c.create("web", 0, paired(zoneB, zoneA))
	c.create("same", 0, paired(zoneA, zoneB))
	refused(t, c.tryCreate("other", 0, paired(zoneA, "eu-west-1c")), "ValidationError", "do not match")
	for id, want := range map[string]string{
		"subnet-9f": zoneB, "subnet-9e": zoneA,
		"subnet-0000001a": zoneA, "subnet-0000000c": "eu-west-1c",
		"subnet-10": zoneA, "subnet-01": zoneA, "subnet-02": zoneB,
	} {
		equal(t, id, *must(c.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{id}})).Subnets[0].AvailabilityZone, want)
	}
}
