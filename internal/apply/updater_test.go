package apply

import (
	"context"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// quickUpdater has replaced both machines, and stopped, by the first read after its start.
type quickUpdater struct {
	cloud.Provider
	cloud.Roller
	started bool
}

func (c *quickUpdater) SetUpdater(context.Context, *cloud.Unit, *cloud.UpdaterLimits) error {
	c.started = true
	return nil
}

func (c *quickUpdater) Refresh(context.Context, cloud.Resource) (*cloud.Unit, error) {
	return &cloud.Unit{Target: 2, Running: 2, Members: []cloud.Machine{
		{Name: "a", State: cloud.Healthy, Outdated: !c.started}, {Name: "b", State: cloud.Healthy, Outdated: !c.started},
	}}, nil
}

func TestAnUpdaterThatEndsBetweenTwoLooksIsCountedInFull(t *testing.T) {
	executor := &Executor{Provider: &quickUpdater{}, reads: semaphore.NewWeighted(1)}
	unit := &plan.Unit{Roll: cloud.ByUpdater, Steps: []plan.Step{{Edit: cloud.Edit{Action: cloud.Roll}}}}
	run := executor.newRun(&Outcome{Unit: unit, spec: &fleet.Group{}, capacity: newCapacity(&plan.Group{})})
	if err := run.roll(t.Context()); err != nil || run.Replaced != 2 {
		t.Errorf("%d replaced, %v", run.Replaced, err)
	}
}
