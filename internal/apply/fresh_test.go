package apply

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// throttledCloud holds up its first read, during which the unit grows.
type throttledCloud struct {
	cloud.Provider
	grown bool
}

func (c *throttledCloud) Refresh(context.Context, cloud.Resource) (*cloud.Unit, error) {
	if c.grown {
		return &cloud.Unit{Target: 9}, nil
	}
	time.Sleep(time.Minute)
	c.grown = true
	return &cloud.Unit{Target: 1}, nil
}

func TestAReadThatWasHeldUpIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		executor := &Executor{Provider: &throttledCloud{}, reads: semaphore.NewWeighted(1)}
		run := executor.newRun(&Outcome{Unit: &plan.Unit{}, capacity: newCapacity(&plan.Group{})})
		if err := run.refresh(t.Context()); err != nil || run.Last.Target != 9 {
			t.Errorf("%+v, %v", run.Last, err)
		}
	})
}
