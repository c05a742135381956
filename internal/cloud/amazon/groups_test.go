package amazon

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
)

func TestCountFindsMachinesThatOnlyADeletionRemoves(t *testing.T) {
	protected := types.Instance{LifecycleState: types.LifecycleStateInService, ProtectedFromScaleIn: new(true)}
	g := Group{AutoScalingGroup: types.AutoScalingGroup{DesiredCapacity: Int32(1), WarmPoolSize: Int32(4), Instances: []types.Instance{
		protected, protected, protected, {LifecycleState: types.LifecycleStateStandby}, {LifecycleState: types.LifecycleStateTerminating},
	}}}
	var u cloud.Unit
	if g.Count(&u); u.Machines() != 1 || u.Protected != 3 || u.Spare != 2+1 {
		t.Errorf("%+v", u)
	}
}
