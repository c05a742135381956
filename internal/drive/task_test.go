package drive

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
)

// slowCloud has one unit of one machine. It logs its calls.
type slowCloud struct {
	cloud.Provider
	// readTimes are how long the first reads take, and the last of them all later ones.
	readTimes []time.Duration
	// refusals answer the first removals.
	refusals []cloud.Kind
	removed  bool
	log      []string
}

func (*slowCloud) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

func (c *slowCloud) Refresh(context.Context, cloud.Resource) (*cloud.Unit, error) {
	c.log = append(c.log, "read")
	if time.Sleep(c.readTimes[0]); len(c.readTimes) > 1 {
		c.readTimes = c.readTimes[1:]
	}
	if c.removed {
		return &cloud.Unit{}, nil
	}
	return &cloud.Unit{Target: 1, Members: []cloud.Machine{{Name: "a1"}}}, nil
}

func (c *slowCloud) Remove(context.Context, cloud.Order) error {
	c.log = append(c.log, "remove")
	if c.removed = len(c.refusals) == 0; c.removed {
		return nil
	}
	kind := c.refusals[0]
	c.refusals = c.refusals[1:]
	return &cloud.Error{Kind: kind, Call: "remove", Cause: errors.New("not now")}
}

// removeAll removes whatever a read shows.
type removeAll struct{}

func (removeAll) Reads(*rollout.Memory) rollout.Reads {
	return rollout.Reads{Units: []cloud.Resource{web}}
}

func (removeAll) Next(v rollout.View, _ *rollout.Memory) rollout.Decision {
	have := v.Units[web]
	if len(have.Members) == 0 {
		return rollout.Decision{Done: true}
	}
	return rollout.Decision{Do: []rollout.Action{{Verb: rollout.Remove, Unit: web, Have: have, Machines: have.Members, Why: rollout.Replaced}}}
}

func TestEveryRemovalFollowsAFreshRead(t *testing.T) {
	const quick = 50 * time.Millisecond
	for name, c := range map[string]struct {
		cloud slowCloud
		calls string
		fails bool
	}{
		"at once":                 {slowCloud{readTimes: []time.Duration{quick}}, "read remove read", false},
		"after throttling":        {slowCloud{readTimes: []time.Duration{quick}, refusals: []cloud.Kind{cloud.Throttled}}, "read remove read remove read", false},
		"not after a denial":      {slowCloud{readTimes: []time.Duration{quick}, refusals: []cloud.Kind{cloud.Denied}}, "read remove", true},
		"after one slow read":     {slowCloud{readTimes: []time.Duration{3 * time.Second, quick}}, "read read remove read", false},
		"where all are slow":      {slowCloud{readTimes: []time.Duration{5 * time.Second}}, "read read read read read remove read", false},
		"after two slow reads":    {slowCloud{readTimes: []time.Duration{3 * time.Second, 3 * time.Second, quick}}, "read read read remove read", false},
		"after one that was held": {slowCloud{readTimes: []time.Duration{time.Minute, quick}}, "read read remove read", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			driver := &Driver{Provider: &c.cloud, Pace: cloud.CloudPace}
			approval := plan.Approval{Units: []plan.UnitApproval{{Unit: web, Replaces: true}}}
			err := driver.NewTask(approval, Timeout{Limit: 10 * time.Minute}, Hooks{}).Run(t.Context(), removeAll{})
			if calls := strings.Join(c.cloud.log, " "); calls != c.calls || (err != nil) != c.fails {
				t.Errorf("%s: got %q and %v, want %q", name, calls, err, c.calls)
			}
		})
	}
}

func TestAnUnapprovedActionIsNeverSent(t *testing.T) {
	c := &slowCloud{readTimes: []time.Duration{0}}
	driver := &Driver{Provider: c, Pace: cloud.CloudPace}
	err := driver.NewTask(plan.Approval{}, Timeout{Limit: time.Minute}, Hooks{}).Run(t.Context(), removeAll{})
	if _, unapproved := errors.AsType[*plan.UnapprovedError](err); !unapproved || c.removed {
		t.Errorf("got %v after %q", err, c.log)
	}
}
