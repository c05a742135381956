package serve

import (
	"testing"

	"github.com/drover-project/drover/internal/cloud"
)

func TestTheSizeCountsAMachineThatTheCloudStartedBeyondTheTarget(t *testing.T) {
	for last, want := range map[cloud.MachineState]int{cloud.Starting: 1, cloud.Healthy: 1, cloud.Leaving: 0} {
		u := &cloud.Unit{Target: 2, Members: []cloud.Machine{{State: cloud.Healthy}, {State: cloud.Healthy}, {State: last}}}
		if got := surplus(u); got != want {
			t.Errorf("with a third machine that is %v, the surplus is %d, want %d", last, got, want)
		}
	}
}
