package e2e

import (
	"strings"
	"testing"
)

func TestTheInterfaceThatTerraformWritesNeedsNoRaw(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.makeLaunchTemplate("old", "", `ImageId=ami-1 InstanceType=m5.large NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.NetworkCardIndex=0
		NetworkInterface.1.AssociatePublicIpAddress=false NetworkInterface.1.DeleteOnTermination=true NetworkInterface.1.SecurityGroupId.1=sg-1`)
	w.callAWS("CreateAutoScalingGroup", "AutoScalingGroupName=old MinSize=0 MaxSize=2 VPCZoneIdentifier=subnet-0a LaunchTemplate.LaunchTemplateName=old LaunchTemplate.Version=1")
	file := w.importLive("aws", "--region", "us-east-1").File
	if wantText(t, file, "[sg-1]"); strings.Contains(file, "NetworkInterfaces") {
		t.Error(file)
	}
}
