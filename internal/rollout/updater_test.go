package rollout

import (
	"fmt"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

func TestAnUpdaterThatReplacesCurrentMachinesProgressesForAWhile(t *testing.T) {
	u := updater{Unit: Unit{Unit: &plan.Unit{}, InGroup: &plan.Group{Spec: &fleet.Group{}}}, m: &rollMemory{}}
	u.m.updater = updaterMemory{limits: cloud.UpdaterLimits{Surge: 1}, due: 1, healthy: 1, served: map[string]bool{}}
	have := &cloud.Unit{Target: 2, CloudUpdaterActive: true}
	for i, want := range []bool{true, true, true, true, false} {
		now := roster{due: []cloud.Machine{{Name: "old"}}, current: []cloud.Machine{{Name: fmt.Sprint("new", i), State: cloud.Healthy}}}
		if got := u.next(have, now).Progress; got != want {
			t.Errorf("with new machine %d, progress is %t, want %t", i, got, want)
		}
		if u.next(have, now).Progress {
			t.Errorf("new machine %d counts as progress twice", i)
		}
	}
}
