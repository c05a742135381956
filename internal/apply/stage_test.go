package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostLooksAtOnce is more reads than a run that pauses makes in one instant.
const mostLooksAtOnce = 200

// stage is a cloud and its cluster, on virtual time. Machines are Ready at once.
// A unit rolls when the group's image changes.
type stage struct {
	*testing.T
	options     plan.Options
	replacement cloud.Replacement
	// away is the cluster's answer to everything, and blocked makes every drain run out of time.
	away    error
	blocked bool
	// lag is how long a removed machine is still listed, and how long an updater takes to stop.
	lag time.Duration
	// refuse, if set, answers the next removal in the cloud's place.
	refuse func() error
	// contested means that a racing run overtakes every new template before the unit can take it.
	contested bool
	// connected means that a load balancer never lets go of a machine.
	connected bool
	outlook   nodes.Outlook

	mu      sync.Mutex
	units   map[string]*cloud.Unit
	nodes   map[string]nodes.Node
	log     []string
	started int
	looks   map[time.Time]int
}

func onStage(t *testing.T, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		test(&stage{
			T: t, replacement: cloud.BySurge,
			units: map[string]*cloud.Unit{}, nodes: map[string]nodes.Node{}, looks: map[time.Time]int{},
		})
	})
}

// run applies the groups. The log then has its drains and its writes to the cloud.
func (s *stage) run(groups string) (*plan.Plan, error) {
	s.Helper()
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: {project: p, region: us-west1}\n"+
		"kubernetes: {cluster: c, context: c}\ndefaults: {zones: [us-west1-a], layout: regional, image: a}\ngroups: ["+groups+"]")
	if report.Failed() {
		s.Fatal(report.Diagnostics())
	}
	planner := &plan.Planner{Fleet: fleets[0], Differ: s, HasCluster: true, Options: s.options}
	p, err := (&Executor{Provider: s, Planner: planner}).Prepare(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	s.log = nil
	executor := Executor{Provider: s, Cluster: s, Planner: planner, Pace: cloud.CloudPace, Timeout: 10 * time.Minute}
	if executor.Preflight(s.Context(), p); len(p.Refusals) > 0 {
		return p, errors.New(p.Refusals[0])
	}
	ctx, cancel := context.WithTimeout(s.Context(), 24*time.Hour)
	defer cancel()
	for _, o := range executor.Run(ctx, acceptAll(p)).Outcomes {
		err = errors.Join(err, o.Err)
	}
	if ctx.Err() != nil {
		s.Fatal("the run does not end")
	}
	return p, err
}

func (s *stage) apply(groups string, log ...string) *plan.Plan {
	s.Helper()
	p, err := s.run(groups)
	if err != nil || log != nil && !slices.Equal(s.log, log) {
		s.Fatalf("%v, after %q", err, s.log)
	}
	return p
}

func (s *stage) change(line string, do func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != "" {
		s.log = append(s.log, line)
	}
	do()
	return nil
}

func (s *stage) later(do func()) {
	if s.lag == 0 {
		do()
		return
	}
	time.AfterFunc(s.lag, func() { _ = s.change("", do) })
}

func (s *stage) start(u *cloud.Unit, replaces string) {
	s.started++
	name := fmt.Sprint("m", s.started)
	u.Members = append(u.Members, cloud.Machine{Name: name, Zone: u.Zones[0], ProviderID: name, State: cloud.Healthy, Replaces: replaces})
	s.nodes[name] = nodes.Node{Name: name, ProviderID: name, Ready: true}
}

func namesOf(machines []cloud.Machine) string {
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return strings.Join(names, " ")
}

func (s *stage) view(live *cloud.Unit) *cloud.Unit {
	u := *live
	u.Members = slices.Clone(u.Members)
	for i, m := range u.Members {
		if !slices.ContainsFunc(u.Members, func(old cloud.Machine) bool { return old.Name == m.Replaces }) {
			u.Members[i].Replaces = ""
		}
	}
	u.Surplus = len(slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Replaces != "" }))
	u.Outdated = len(slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Outdated }))
	u.Running = slicesx.Count(u.Members, cloud.Machine.Exists)
	u.Target = u.Running - u.Surplus
	return &u
}

func (s *stage) Read(context.Context, cloud.Purpose) (*cloud.Snapshot, error) {
	snapshot := &cloud.Snapshot{}
	return snapshot, s.change("", func() {
		for _, u := range s.units {
			snapshot.Units = append(snapshot.Units, s.view(u))
		}
	})
}

func (s *stage) Refresh(_ context.Context, r cloud.Resource) (*cloud.Unit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.looks[time.Now()]++; s.looks[time.Now()] > mostLooksAtOnce {
		return nil, errors.New("the run spins without a pause")
	}
	if u := s.units[r.Name]; u != nil {
		return s.view(u), nil
	}
	return nil, nil
}

func (s *stage) Diff(want *layout.Unit, have *cloud.Unit, _ ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return cloud.Delta{Unit: have.Resource, Edits: []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource, NeedsEmptyUnit: s.connected}}}, nil
	}
	delta := cloud.Delta{Unit: cloud.Resource{Kind: "unit", Name: want.Name}, Replacement: s.replacement, Outdated: ptr.Deref(have).Outdated}
	if have == nil {
		delta.Edits = []cloud.Edit{{Action: cloud.Create, Resource: delta.Unit}}
	} else if have.Revision != want.Group.Image {
		delta.Edits, delta.Outdated = []cloud.Edit{{Action: cloud.Update, Resource: delta.Unit, Effect: cloud.Outdates}}, have.Target
		if s.contested {
			delta.Edits = slices.Insert(delta.Edits, 0, cloud.Edit{Action: cloud.Update, Resource: cloud.Resource{Kind: "template", Name: "t"}, Effect: cloud.Outdates})
		}
	}
	return delta, nil
}

func (s *stage) Write(_ context.Context, job cloud.Job) error {
	name := job.Edit.Resource.Name
	if s.contested && name == "t" {
		return s.change("update t", func() {})
	} else if s.contested {
		return &cloud.Error{Kind: cloud.Conflict, Call: "use t", Cause: errors.New("its new version is not listed yet")}
	}
	return s.change(fmt.Sprint(job.Edit.Action, " ", name), func() {
		switch job.Edit.Action {
		case cloud.Delete:
			delete(s.units, name)
			return
		case cloud.Update:
			s.units[name].Revision = job.Want.Group.Image
			for i := range s.units[name].Members {
				s.units[name].Members[i].Outdated = true
			}
			return
		case cloud.Create:
			s.units[name] = &cloud.Unit{Resource: job.Edit.Resource, Zones: job.Want.Zones, Mark: cloud.MarkOf(job.Want), Revision: job.Want.Group.Image}
		}
		u := s.units[name]
		for u.Members = slicesx.First(u.Members, job.Size); len(u.Members) < job.Size; {
			s.start(u, "")
		}
	})
}

func (s *stage) Remove(_ context.Context, order cloud.Order) error {
	if refuse := s.refuse; refuse != nil {
		s.refuse = nil
		return refuse()
	}
	going := func(m cloud.Machine) bool {
		return slices.ContainsFunc(order.Machines, func(named cloud.Machine) bool { return named.Name == m.Name })
	}
	return s.change("remove "+namesOf(order.Machines), func() {
		u := s.units[order.Have.Name]
		s.later(func() { u.Members = slices.DeleteFunc(u.Members, going) })
	})
}

func (s *stage) Surge(_ context.Context, order cloud.Order) error {
	return s.change("surge "+namesOf(order.Machines), func() {
		for _, m := range order.Machines {
			s.start(s.units[order.Have.Name], m.Name)
		}
	})
}

func (*stage) Recreate(context.Context, cloud.Order) error { return errors.ErrUnsupported }

// SetUpdater can only stop an updater that an earlier run left on.
func (s *stage) SetUpdater(_ context.Context, have *cloud.Unit, limits *cloud.UpdaterLimits) error {
	if limits != nil {
		return errors.ErrUnsupported
	}
	return s.change("stop the updater", func() { s.later(func() { s.units[have.Name].CloudUpdaterActive = false }) })
}

func (*stage) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

func (s *stage) Note(_ context.Context, have *cloud.Unit, _ cloud.NoteKind, note string) error {
	return s.change("", func() { s.units[have.Name].HandoverNote = note })
}

// Empty leaves the machines listed for good.
func (s *stage) Empty(_ context.Context, have *cloud.Unit) error {
	return s.change("empty "+have.Name, func() {
		for i := range s.units[have.Name].Members {
			s.units[have.Name].Members[i].State = cloud.Leaving
		}
	})
}

func (*stage) All(context.Context) ([]nodes.Node, error) { return nil, nil }

func (s *stage) Nodes(_ context.Context, providerIDs []string) (map[string]nodes.Node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string]nodes.Node{}
	for _, id := range providerIDs {
		if node, joined := s.nodes[id]; joined {
			found[id] = node
		}
	}
	return found, s.away
}

// Mark leaves no note of a cordon where there is someone else's, as in a real cluster.
func (s *stage) Mark(_ context.Context, node nodes.Node, marks nodes.Marks) error {
	return s.change("", func() {
		node = s.nodes[node.Name]
		node.Marks, node.Marks.Cordoned = marks, marks.Cordoned && !node.CordonedByOthers
		s.nodes[node.Name] = node
	})
}

func (s *stage) Drain(ctx context.Context, node nodes.Node, _ func([]nodes.Pod)) error {
	if s.blocked {
		<-ctx.Done()
		return &nodes.BlockedError{Node: node.Name, Left: []nodes.Pod{{Namespace: "shop", Name: "web-0", Budgets: []string{"web"}}}}
	}
	return nil
}

func (*stage) Forget(context.Context, nodes.Node) error { return nil }

func (s *stage) Settle(_ context.Context, node nodes.Node) error {
	return s.change("drain "+node.Name, func() {})
}

func (s *stage) Outlook(context.Context, []nodes.Node) (nodes.Outlook, error) { return s.outlook, nil }

func (*stage) Schedule(context.Context) (nodes.Schedule, error) { return nil, errors.ErrUnsupported }
