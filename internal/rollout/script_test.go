package rollout_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

var update = flag.Bool("update", false, "write the strategies' decisions into the scripts")

// TestScripts plays the files in testdata, whose README gives the format.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &script{T: t, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)}
			blocks := strings.Split(strings.TrimSpace(string(text)), "\n\n")
			for i, block := range blocks {
				if blocks[i] = s.play(block); blocks[i] != block && !*update {
					t.Fatalf("want:\n%s\n\ngot:\n%s", block, blocks[i])
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// script is one run of a strategy.
type script struct {
	*testing.T
	now      time.Time
	planner  *plan.Planner
	kind     string
	strategy rollout.Strategy
	memory   *rollout.Memory
}

// play returns the block with the decision that the strategy makes on it.
func (s *script) play(block string) string {
	var kept, view []string
	var refusal error
	for line := range strings.SplitSeq(block, "\n") {
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "=>":
			continue
		case "#":
		case "group":
			s.start(rest)
		case "run":
			s.kind, s.strategy = rest, nil
		case "killed":
			s.strategy, s.memory = nil, &rollout.Memory{}
		case "gives-up", "fails":
			s.strategy = rollout.Abandon{Units: []rollout.Unit{s.strategy.(rollout.Change).Unit}, GoBack: word == "gives-up"}
		case "after":
			s.now = s.now.Add(parse(s.T, time.ParseDuration, rest))
		case "refused":
			refusal = &cloud.Error{Kind: cloud.Kind(rest), Call: "send", Cause: os.ErrInvalid}
		default:
			view = append(view, line)
		}
		kept = append(kept, line)
	}
	if len(view) == 0 {
		return block
	}
	v := parseView(s.T, view, s.now)
	if s.strategy == nil {
		s.strategy = s.choose(v)
	}
	d := rollout.Decide(s.strategy, v, s.memory)
	for _, a := range d.Do {
		s.memory.Record(a, refusal, s.now)
	}
	return strings.Join(append(kept, describe(d)...), "\n")
}

func (s *script) start(group string) {
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: {project: p, region: us-west1}\n"+
		"kubernetes: {cluster: c, context: c}\ndefaults: {zones: [us-west1-a], layout: regional, image: v1}\ngroups: [{name: web, "+group[1:]+"]")
	if report.Failed() {
		s.Fatal(report.Diagnostics())
	}
	s.planner = &plan.Planner{Fleet: fleets[0], Differ: differ{}, HasCluster: true}
	s.kind, s.strategy, s.memory = "", nil, &rollout.Memory{}
}

// choose plans from a run's first view.
func (s *script) choose(v rollout.View) rollout.Strategy {
	var units []*cloud.Unit
	for _, u := range v.Units {
		units = append(units, u)
	}
	switch s.kind {
	case "cover":
		return spot.Cover{Group: spot.Groups(s.planner.Fleet, units)[0]}
	case "return":
		return spot.Return{Group: spot.Groups(s.planner.Fleet, units)[0], Memory: &spot.ReturnMemory{}}
	}
	s.planner.NoDrain = s.kind == "no-drain"
	p, err := s.planner.Plan(&cloud.Snapshot{Units: units})
	if err != nil {
		s.Fatal(err)
	}
	g := p.Groups[0]
	in := func(u *plan.Unit) rollout.Unit {
		return rollout.Unit{Unit: u, InGroup: g, Planner: s.planner, SeesNodes: true}
	}
	switch h := g.Units[0].Handover; {
	case h != nil:
		return rollout.Handover{Plan: h, From: slicesx.Map(h.From, in), To: slicesx.Map(h.To, in)}
	case s.kind == "await":
		return rollout.Await{Unit: in(g.Units[0])}
	}
	// The last unit is the one that changes, and any others have had their turn.
	last := in(g.Units[len(g.Units)-1])
	for _, u := range g.Units[:len(g.Units)-1] {
		last.Peers.TakingOver = append(last.Peers.TakingOver, rollout.Peer{Unit: in(u), Target: u.Target})
	}
	return rollout.Change{Unit: last}
}

// differ is a cloud in which a unit's image can be changed, and its zones cannot.
type differ struct{}

func (differ) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

func (differ) Diff(want *layout.Unit, have *cloud.Unit, _ ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return cloud.Delta{Unit: have.Resource, Edits: []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource, NeedsEmptyUnit: have.Balanced}}}, nil
	}
	delta := cloud.Delta{Unit: unitNamed(want.Name), Replacement: cloud.BySurge, Outdated: ptr.Deref(have).Outdated}
	edit := cloud.Edit{Action: cloud.Update, Resource: delta.Unit}
	switch {
	case have == nil:
		edit.Action = cloud.Create
	case !slices.Equal(have.Zones, want.Zones):
		edit.Effect, edit.Changes = cloud.NeedsSuccessor, []cloud.Change{{Field: "zones"}}
	case have.Revision != want.Group.Image:
		edit.Effect, edit.Changes = cloud.Outdates, []cloud.Change{{Field: "image", From: have.Revision, To: want.Group.Image}}
		delta.Outdated = have.Target
	default:
		edit.Action = ""
	}
	if edit.Action != "" {
		delta.Edits = []cloud.Edit{edit}
	}
	if ptr.Deref(have).Scaler != cloud.NoScaler && !have.Balanced {
		delta.Replacement = cloud.ByUpdater
	}
	return delta, nil
}

func describe(d rollout.Decision) []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, "=> "+fmt.Sprintf(format, args...)) }
	for _, loss := range d.Losses {
		if loss.Machines > 0 {
			add("loss of %d", loss.Machines)
		}
	}
	for _, change := range d.Marks {
		if change.Node.Marks.Cordoned && !change.Marks.Cordoned {
			add("uncordon %s", change.Node.Name)
		}
	}
	if len(d.Drain) > 0 {
		add("drain %s", strings.Join(slicesx.Map(d.Drain, func(e rollout.Eviction) string { return e.Node.Name }), " "))
	}
	for _, a := range d.Do {
		add("%s", describeAction(a))
	}
	switch {
	case d.Err != nil:
		add("fail: %s", strings.ReplaceAll(d.Err.Error(), "\n", "; "))
	case d.Done:
		add("done")
	case len(d.Do) > 0:
	case d.Wait != nil:
		add("wait: %s", d.Wait.For)
	default:
		add("read again")
	}
	return lines
}

func describeAction(a rollout.Action) string {
	switch {
	case a.Step.Part == plan.PartHandoverNote:
		return "call off the handover of " + a.Unit.Name
	case a.Step.Action == cloud.Create, a.Step.Action == cloud.Resize:
		return fmt.Sprintf("%s %s, size %d", a.Step.Action, a.Unit.Name, a.Size)
	case a.Verb == rollout.WriteStep:
		return fmt.Sprint(a.Step.Action, " ", a.Unit.Name)
	case a.Verb == rollout.StartUpdater:
		return fmt.Sprintf("%s %s, surge %d", a.Verb, a.Unit.Name, a.Limits.Surge)
	case len(a.Machines) > 0:
		return fmt.Sprint(a.Verb, " ", strings.Join(slicesx.Map(a.Machines, func(m cloud.Machine) string { return m.Name }), " "))
	}
	return fmt.Sprint(a.Verb, " ", a.Unit.Name)
}
