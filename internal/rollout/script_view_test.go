package rollout_test

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

func unitNamed(name string) cloud.Resource { return cloud.Resource{Kind: "unit", Name: name} }

func parse[T any](t *testing.T, from func(string) (T, error), text string) T {
	value, err := from(text)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// parseView reads lines such as "f-web zones=ab image=v1: a1 old, b1 starting".
func parseView(t *testing.T, lines []string, now time.Time) rollout.View {
	v := rollout.View{
		Now: now, ReadLag: 10 * time.Second, Units: map[cloud.Resource]*cloud.Unit{},
		Nodes: map[string]nodes.Node{}, Drains: map[string]rollout.Drain{}, StartTimes: map[string]time.Time{}, Schedule: schedule{},
	}
	for _, line := range lines {
		head, machines, _ := strings.Cut(line, ":")
		if head == "nothing" {
			continue
		}
		u := parseUnit(t, strings.Fields(head), func(u *cloud.Unit) {
			for machine := range strings.FieldsFuncSeq(machines, func(r rune) bool { return r == ',' }) {
				addMachine(t, v, u, strings.Fields(machine))
			}
		})
		v.Units[u.Resource] = rollout.WithReadiness(u, v.Nodes)
	}
	return v
}

// schedule holds the nodes that have a pod which fits nowhere else.
type schedule map[string]bool

func (s schedule) Stranded(leaving []nodes.Node) *nodes.Pod {
	if slices.ContainsFunc(leaving, func(node nodes.Node) bool { return s[node.Name] }) {
		return &nodes.Pod{Namespace: "shop", Name: "big-0"}
	}
	return nil
}

func parseUnit(t *testing.T, words []string, addMachines func(*cloud.Unit)) *cloud.Unit {
	u := &cloud.Unit{
		Resource: unitNamed(words[0]), Zones: []string{"us-west1-a"}, Revision: "v1", Members: []cloud.Machine{},
		Mark: cloud.Mark{Fleet: "f", Group: "web", Slot: layout.RegionalSlot, Generation: 1},
	}
	if _, generation, isSuccessor := strings.Cut(u.Name, "-g"); isSuccessor {
		u.Mark.Generation = parse(t, strconv.Atoi, generation)
	}
	if _, zone, zonal := strings.Cut(u.Name, "-us-west1-"); zonal {
		u.Zones, u.Mark.Slot = []string{"us-west1-" + zone}, "us-west1-"+zone
	}
	if strings.HasSuffix(u.Name, "-fallback") {
		u.Mark.Slot = layout.TwinSlot(u.Mark.Slot)
	}
	addMachines(u)
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "zones":
			u.Zones = slicesx.Map(strings.Split(value, ""), func(letter string) string { return "us-west1-" + letter })
			u.Placement.Spreads = len(u.Zones) > 1
		case "image":
			u.Revision = value
		case "target":
			u.Target = parse(t, strconv.Atoi, value)
		case "note":
			// Notes are stored, so the test spells out how one is made.
			successor, size, hasSize := strings.Cut(value, "/")
			sum := sha256.Sum256([]byte(strings.ReplaceAll(successor, "+", " ")))
			if u.HandoverNote = hex.EncodeToString(sum[:4]); hasSize {
				u.HandoverNote += "-" + size
			}
		case "covered":
			u.HandoverNote += "-c" + value
		case "autoscaler":
			u.Scaler = map[string]cloud.ScalerState{"": cloud.Scaling, "blocked": cloud.ScaleInBlocked, "paused": cloud.Paused}[value]
			u.SurgeNeedsPause = u.Scaler != cloud.Paused
		case "balanced":
			u.Balanced = true
		case "updater":
			u.CloudUpdaterActive = true
		case "stockout", "quota":
			u.Problem = &cloud.Problem{Kind: cloud.Kind(key)}
		default:
			t.Fatalf("a unit cannot be %q", word)
		}
	}
	return u
}

// addMachine takes the first letter of a machine's name for its zone.
func addMachine(t *testing.T, v rollout.View, u *cloud.Unit, words []string) {
	name := words[0]
	m := cloud.Machine{Name: name, ProviderID: name, Zone: "us-west1-" + name[:1], State: cloud.Healthy}
	node, age := nodes.Node{Name: name, ProviderID: name, Ready: true}, time.Hour
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "old":
			m.Outdated = true
		case "starting":
			m.State = cloud.Starting
		case "failed":
			m.State, u.Problem = cloud.Failed, &cloud.Problem{Kind: cloud.Stockout}
		case "leaving":
			m.State = cloud.Leaving
		case "not-passed":
			m.State, m.Why = cloud.NotReady, "the balancer does not pass "+name
		case "needed":
			v.Schedule.(schedule)[name] = true
		case "not-ready":
			node.Ready = false
		case "protected":
			m.Protected = true
		case "detached":
			m.Detached = true
		case "replaces":
			m.Replaces = value
		case "weight":
			m.Weight = parse(t, strconv.Atoi, value)
		case "age":
			age = parse(t, time.ParseDuration, value)
		case "cordoned":
			node.CordonedByOthers = true
		case "draining":
			node.Marks.Cordoned, v.Drains[name] = true, rollout.Drain{}
		case "drained":
			node.Marks.Cordoned, v.Drains[name] = true, rollout.Drain{Ended: true}
		case "blocked":
			blocked := &nodes.BlockedError{Node: name, Left: []nodes.Pod{{Namespace: "shop", Name: "db-0", Budgets: []string{"db"}}}}
			node.Marks.Cordoned, v.Drains[name] = true, rollout.Drain{Ended: true, Err: blocked}
		default:
			t.Fatalf("a machine cannot be %q", word)
		}
	}
	u.Members = append(u.Members, m)
	if m.Detached || m.Replaces != "" {
		u.Surplus++
	} else if m.State != cloud.Leaving {
		u.Target += m.Size()
	}
	switch m.State {
	case cloud.Failed:
		u.Failed++
	case cloud.Healthy:
		u.Running, v.Nodes[name], v.StartTimes[name] = u.Running+m.Size(), node, v.Now.Add(-age)
	}
	if m.Outdated {
		u.Outdated++
	}
}
