package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
)

// memoryCloud is a platform whose units roll when the group's image changes.
// A machine starts on each look at its unit.
type memoryCloud struct {
	mu    sync.Mutex
	units map[string]cloud.Unit
	// log has a line for each write, with the machines that were missing then.
	log    []string
	tokens []string
	// failures are returned by the next writes.
	failures []cloud.Kind
	// dry names a unit whose machines never start.
	dry string
}

func (c *memoryCloud) Read(context.Context, cloud.Purpose) (*cloud.Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := &cloud.Snapshot{}
	for _, u := range c.units {
		snapshot.Units = append(snapshot.Units, &u)
	}
	return snapshot, nil
}

func (c *memoryCloud) Refresh(_ context.Context, r cloud.Resource) (*cloud.Unit, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	u, ok := c.units[r.Name]
	if !ok {
		return nil, nil
	}
	if r.Name != c.dry {
		u.Running = min(u.Running+1, u.Target)
	} else if u.Failed = u.Target - u.Running; u.Failed > 0 {
		u.Problem = &cloud.Problem{Kind: cloud.Stockout, Zone: u.Zones[0], Message: "none left"}
	}
	c.units[r.Name] = u
	return &u, nil
}

func (c *memoryCloud) Diff(want *layout.Unit, have *cloud.Unit, _ ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return cloud.Delta{Unit: have.Resource, Edits: []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource}}}, nil
	}
	delta := cloud.Delta{Unit: cloud.Resource{Kind: "unit", Name: want.Name}, ApplyLast: strings.HasPrefix(want.Group.Name, "late")}
	if have == nil {
		delta.Edits = []cloud.Edit{{Action: cloud.Create, Resource: delta.Unit}}
	} else if have.Revision != want.Group.Image {
		delta.Edits = []cloud.Edit{{Action: cloud.Update, Resource: delta.Unit, Effect: cloud.Rolls}}
	}
	return delta, nil
}

func (c *memoryCloud) Write(_ context.Context, job cloud.Job) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens = append(c.tokens, job.Token); len(c.failures) > 0 {
		kind := c.failures[0]
		c.failures = c.failures[1:]
		return &cloud.Error{Kind: kind, Call: "write", Cause: errors.New("injected")}
	}
	missing := 0
	for _, u := range c.units {
		missing += u.Target - u.Running
	}
	name := job.Edit.Resource.Name
	c.log = append(c.log, fmt.Sprintf("%s %s with %d missing", job.Edit.Action, strings.ReplaceAll(name, "us-west1-", ""), missing))
	switch u := c.units[name]; job.Edit.Action {
	case cloud.Delete:
		delete(c.units, name)
	case cloud.Resize:
		u.Target, u.Running = job.Size, min(u.Running, job.Size)
		c.units[name] = u
	default:
		c.units[name] = cloud.Unit{
			Resource: job.Edit.Resource, Zones: job.Want.Zones, Mark: cloud.MarkOf(job.Want), Revision: job.Want.Group.Image, Target: job.Size, MoveNote: u.MoveNote,
		}
	}
	return nil
}

func (*memoryCloud) Remove(context.Context, cloud.Order) error {
	return errors.New("these units have no machines to name")
}

func (c *memoryCloud) Note(_ context.Context, have *cloud.Unit, kind cloud.NoteKind, text string) error {
	if kind != cloud.OfMove {
		return errors.ErrUnsupported
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.units[have.Name]
	u.MoveNote = text
	c.units[have.Name] = u
	return nil
}

func (*memoryCloud) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

// apply runs the groups with --prune, and returns its writes and its units' states.
func (c *memoryCloud) apply(t *testing.T, groups string) (log []string, states string) {
	t.Helper()
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: {project: p, region: us-west1}\n"+
		"defaults: {zones: [us-west1-a]}\ngroups: ["+groups+"]")
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	planner := &plan.Planner{Fleet: fleets[0], Differ: c, Options: plan.Options{Prune: true}}
	p, err := (&Executor{Provider: c, Planner: planner}).Prepare(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.log, c.tokens = nil, nil
	executor := Executor{Provider: c, Planner: planner, Pace: cloud.Pace{Poll: time.Microsecond, MaxPoll: time.Millisecond, Retry: time.Minute}}
	for _, o := range executor.Run(t.Context(), acceptAll(p)).Outcomes {
		states += " " + string(o.State)
	}
	return c.log, strings.TrimSpace(states)
}

func TestOrderOfWrites(t *testing.T) {
	const (
		controlPlane = "{name: cp, role: control-plane, size: 3, image: %s}"
		split        = "{name: g, layout: per-zone, size: 8, zones: [%s]}"
	)
	for _, c := range []struct {
		name, before, after, dry string
		log                      []string
		states                   string
	}{
		{"control-plane members go one at a time", fmt.Sprintf(controlPlane, "a"), fmt.Sprintf(controlPlane, "b"), "",
			[]string{"update f-cp-0-a with 0 missing", "update f-cp-1-a with 0 missing", "update f-cp-2-a with 0 missing"}, "done done done"},
		{"and stop at one that does not come back", fmt.Sprintf(controlPlane, "a"), fmt.Sprintf(controlPlane, "b"), "f-cp-0-us-west1-a",
			[]string{"update f-cp-0-a with 0 missing"}, "failed held held"},
		{"a zone shrinks once the new one runs", fmt.Sprintf(split, "us-west1-a"), fmt.Sprintf(split, "us-west1-a, us-west1-b"), "",
			[]string{"create f-g-b with 0 missing", "resize f-g-a with 0 missing"}, "done done"},
		{"and not if it never does", fmt.Sprintf(split, "us-west1-a"), fmt.Sprintf(split, "us-west1-a, us-west1-b"), "f-g-us-west1-b",
			[]string{"create f-g-b with 0 missing"}, "held failed"},
		{"late groups follow the others, and a prune follows all", "{name: a, size: 3}", "{name: late, size: 3}, {name: z, size: 3}", "",
			[]string{"create f-z with 0 missing", "create f-late with 0 missing", "delete f-a with 0 missing"}, "done done done"},
	} {
		t.Run(c.name, func(t *testing.T) {
			memory := &memoryCloud{units: map[string]cloud.Unit{}}
			memory.apply(t, c.before)
			memory.dry = c.dry
			if log, states := memory.apply(t, c.after); !slices.Equal(log, c.log) || states != c.states {
				t.Errorf("%q, %s", log, states)
			}
		})
	}
}

func TestTokenOutlivesALostReplyButNotAConflict(t *testing.T) {
	memory := &memoryCloud{units: map[string]cloud.Unit{}, failures: []cloud.Kind{cloud.Unavailable, cloud.Throttled, cloud.Conflict}}
	_, states := memory.apply(t, "{name: g, size: 1}")
	if k := memory.tokens; states != "done" || len(k) != 4 || k[0] != k[1] || k[1] != k[2] || k[2] == k[3] {
		t.Errorf("%s with tokens %v", states, k)
	}
}

func TestFailedDeleteHoldsTheNextControlPlaneMember(t *testing.T) {
	memory := &memoryCloud{units: map[string]cloud.Unit{}}
	memory.apply(t, "{name: cp, role: control-plane, size: 4}")
	memory.failures = []cloud.Kind{cloud.Denied}
	if log, states := memory.apply(t, "{name: cp, role: control-plane, size: 2}"); states != "done done failed held" || len(log) > 0 {
		t.Errorf("%s after %v", states, log)
	}
}

func TestLastingRefusalIsNotRepeatedAndSparesOtherGroups(t *testing.T) {
	memory := &memoryCloud{units: map[string]cloud.Unit{}, failures: []cloud.Kind{cloud.Denied}}
	if _, states := memory.apply(t, "{name: g, size: 1}, {name: late, size: 1}"); states != "failed done" || len(memory.tokens) != 2 {
		t.Errorf("%s after %d writes", states, len(memory.tokens))
	}
}

func acceptAll(p *plan.Plan) Accepted {
	accepted, _ := Accept(LossLimit{AsPlanned: true}, p) // such a limit refuses nothing
	return accepted[0]
}
