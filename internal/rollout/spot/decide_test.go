package spot

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// unit has a member for each letter: h is healthy, y healthy and young, s
// starting, f failed, l leaving and d detached. Its name is its slot.
func unit(slot, members string, edits ...func(*cloud.Unit)) *cloud.Unit {
	u := &cloud.Unit{Resource: cloud.Resource{Name: slot}, Mark: cloud.Mark{Fleet: "f", Group: "g", Slot: slot, Generation: 1}, Zones: []string{layout.SpotSlot(slot)}}
	if u.Zones[0] == layout.RegionalSlot {
		u.Zones = []string{"a", "b"}
	}
	states := map[rune]cloud.MachineState{'h': cloud.Healthy, 'y': cloud.Healthy, 'd': cloud.Healthy, 's': cloud.Starting, 'f': cloud.Failed, 'l': cloud.Leaving}
	for i, letter := range members {
		name := fmt.Sprintf("%s/%d%c", slot, i, letter)
		u.Members = append(u.Members, cloud.Machine{Name: name, ProviderID: name, State: states[letter], Detached: letter == 'd'})
	}
	u.Failed, u.Surplus = strings.Count(members, "f"), strings.Count(members, "d")
	u.Target = len(members) - strings.Count(members, "l") - u.Surplus
	if u.Running = u.Target + u.Surplus - u.Failed - strings.Count(members, "s"); u.Failed > 0 {
		u.Problem = &cloud.Problem{Kind: cloud.Stockout}
	}
	for _, edit := range edits {
		edit(u)
	}
	return u
}

func twin(slot, members string, edits ...func(*cloud.Unit)) *cloud.Unit {
	return unit(layout.TwinSlot(slot), members, edits...)
}

func because(kind cloud.Kind, age time.Duration) func(*cloud.Unit) {
	return func(u *cloud.Unit) { u.Problem = &cloud.Problem{Kind: kind, At: now.Add(-age)} }
}

func in(zones ...string) func(*cloud.Unit) {
	return func(u *cloud.Unit) {
		for i, zone := range zones {
			u.Members[i].Zone = zone
		}
	}
}

func successor(u *cloud.Unit) { u.Name, u.Mark.Generation = u.Name+"-g2", 2 }

func replacing(replacement, old int) func(*cloud.Unit) {
	return func(u *cloud.Unit) {
		u.Members[replacement].Replaces, u.Target, u.Surplus = u.Members[old].Name, u.Target-1, u.Surplus+1
	}
}

func groupOf(t *testing.T, fields string, units ...*cloud.Unit) Group {
	t.Helper()
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: {project: p, region: us-west1}\n"+
		"defaults: {spot: {fallback: true}, rollout: {maxSurge: 2}}\ngroups: [{name: g, zones: [us-west1-a], size: {min: 0, max: 20}, "+fields+"}]")
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	return Groups(fleets[0], units)[0]
}

type units = []*cloud.Unit

func TestCover(t *testing.T) {
	for _, c := range []struct {
		name, fields string
		units        units
		want         string
	}{
		{"failed places", "", units{unit("a", "hff"), twin("a", "")}, "a-fallback=2"},
		{"more failed places", "", units{unit("a", "fff"), twin("a", "hs")}, "a-fallback=3"},
		{"already covered", "", units{unit("a", "hff"), twin("a", "sf")}, ""},
		{"merely starting", "", units{unit("a", "hss"), twin("a", "")}, ""},
		{"price", "", units{unit("a", "f", because(cloud.Price, 0)), twin("a", "")}, "a-fallback=1"},
		{"quota", "", units{unit("a", "f", because(cloud.Quota, 0)), twin("a", "")}, "a-fallback=1"},
		{"a bad image", "", units{unit("a", "f", because(cloud.Other, 0)), twin("a", "")}, ""},
		{"last week's stockout", "", units{unit("a", "f", because(cloud.Stockout, 7*24*time.Hour)), twin("a", "")}, ""},
		{"one zone takes the whole max", "spot: {fallback: {max: 3}}", units{unit("a", "ffff"), twin("a", ""), unit("b", "hh"), twin("b", "")}, "a-fallback=3"},
		{"zones share the max", "spot: {fallback: {max: 3}}", units{unit("a", "fff"), twin("a", ""), unit("b", "fff"), twin("b", "")}, "a-fallback=2 b-fallback=1"},
		{"the max is spent", "spot: {fallback: {max: 2}}", units{unit("a", "hh"), twin("a", "hh"), unit("b", "ff"), twin("b", "")}, ""},
		{"the cloud's bounds", "", units{unit("a", "fff"), twin("a", "", func(u *cloud.Unit) { u.Bounds = &fleet.Size{Max: 2} })}, "a-fallback=2"},
		{"spot is back before on-demand", "", units{unit("a", "ssf"), twin("a", "hff")}, "a-fallback=1"},
		{"running machines are never resized away", "", units{unit("a", "hh"), twin("a", "hs")}, ""},
		{"a roll's detached machine serves", "", units{unit("a", "hdff"), twin("a", "")}, "a-fallback=1"},
		{"a roll's old machine serves", "", units{unit("a", "hf", replacing(1, 0)), twin("a", "")}, ""},
		{"a successor that cannot start", "", units{unit("a", "hh"), unit("a", "ff", successor), twin("a", "")}, ""},
		{"a handover is covered once", "", units{unit("a", "hff"), unit("a", "fff", successor), twin("a", "")}, "a-fallback=2"},
		{"the newest twin grows", "", units{unit("a", "fff"), twin("a", "hh"), twin("a", "s", successor)}, "a-fallback-g2=3"},
		{"a change of layout", "", units{unit("a", "ff"), unit("b", "fh"), unit("regional", "ffff", successor), twin("a", "h"), twin("b", "h"), twin("regional", "hh", successor)}, "regional-fallback-g2=3"},
	} {
		var got []string
		for _, r := range groupOf(t, c.fields, c.units...).Cover(now) {
			got = append(got, fmt.Sprint(r.Twin.Name, "=", r.To))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", c.name, got, c.want)
		}
	}
}

func viewOf(g Group) rollout.View {
	v := rollout.View{Now: now, Units: map[cloud.Resource]*cloud.Unit{}, StartTimes: map[string]time.Time{}, Nodes: map[string]nodes.Node{}}
	for _, u := range g.Units {
		v.Units[u.Resource] = u
		for _, m := range u.Members {
			if v.StartTimes[m.Name] = now.Add(-time.Hour); strings.HasSuffix(m.Name, "y") {
				v.StartTimes[m.Name] = now.Add(-time.Minute)
			}
			v.Nodes[m.ProviderID] = nodes.Node{Name: m.Name, Ready: true}
		}
	}
	return v
}

// roomy is the schedule of a cluster whose pods fit anywhere.
type roomy struct{}

func (roomy) Stranded([]nodes.Node) *nodes.Pod { return nil }

func TestReturn(t *testing.T) {
	node := func(name string, n nodes.Node) func(rollout.View) {
		n.Name = name
		return func(v rollout.View) { v.Nodes[name] = n }
	}
	for _, c := range []struct {
		name  string
		units units
		edit  func(rollout.View)
		want  string
		wait  time.Duration
	}{
		{"a twin whose zones are being evened out", units{unit("a", "ff"), twin("a", "hhs", func(u *cloud.Unit) { u.Target = 2 })}, nil, "", 0},
		{"from the fullest zone", units{unit("regional", "hhf"), twin("regional", "hhh", in("b", "a", "a"))}, nil, "regional-fallback/1h regional-fallback/0h", 0},
		{"still short", units{unit("a", "hf"), twin("a", "h")}, nil, "", 0},
		{"spot is starting", units{unit("a", "hs"), twin("a", "h")}, nil, "", 0},
		{"spot is young", units{unit("a", "hy"), twin("a", "h")}, nil, "", 4 * time.Minute},
		{"one for each proven machine", units{unit("a", "hyf"), twin("a", "hhh")}, nil, "a-fallback/0h", 4 * time.Minute},
		{"at the roll's pace", units{unit("a", "hhh"), twin("a", "hhh")}, nil, "a-fallback/0h a-fallback/1h", 0},
		{"the target has fallen", units{unit("a", "f"), twin("a", "hh")}, nil, "a-fallback/0h", 0},
		{"leaving machines are not counted again", units{unit("a", "hf"), twin("a", "lh")}, nil, "", 0},
		{"unhealthy first", units{unit("a", "hf"), twin("a", "hs")}, nil, "a-fallback/1s", 0},
		{"then a drain that was begun", units{unit("a", "hf"), twin("a", "hh")}, node("a-fallback/1h", nodes.Node{Ready: true, Marks: nodes.Marks{Cordoned: true}}), "a-fallback/1h", 0},
		{"spot is not Ready", units{unit("a", "h"), twin("a", "h")}, node("a/0h", nodes.Node{}), "", 5 * time.Minute},
		{"spot was not Ready lately", units{unit("a", "h"), twin("a", "h")}, node("a/0h", nodes.Node{Ready: true, ReadySince: now}), "", 5 * time.Minute},
		{"spot's age is unknown", units{unit("a", "h"), twin("a", "h")}, func(v rollout.View) { clear(v.StartTimes) }, "", 5 * time.Minute},
		{"another zone is short", units{unit("a", "hh"), twin("a", "hh"), unit("b", "f"), twin("b", "s")}, nil, "a-fallback/0h", 0},
		{"protected", units{unit("a", "hh"), twin("a", "hh", func(u *cloud.Unit) { u.Members[0].Protected = true })}, nil, "a-fallback/1h", 0},
		{"a roll is under way", units{unit("a", "hd"), twin("a", "h")}, nil, "", 0},
		{"a handover is under way", units{unit("a", "h"), unit("a", "h", successor), twin("a", "h")}, nil, "", 0},
		{"a pinned machine was replaced", units{unit("regional", "fs", replacing(1, 0)), twin("regional", "h")}, nil, "regional/0f", 0},
		{"and came up after all", units{unit("regional", "hh", replacing(1, 0)), twin("regional", "h")}, nil, "regional/1h", 0},
	} {
		g := groupOf(t, "", c.units...)
		v := viewOf(g)
		if c.edit != nil {
			c.edit(v)
		}
		for resource, u := range v.Units {
			v.Units[resource] = rollout.WithReadiness(u, v.Nodes)
		}
		v.Schedule = roomy{}
		d := Return{Group: g, Memory: &ReturnMemory{}}.Next(v, &rollout.Memory{})
		got, next := slicesx.Map(d.Drain, func(e rollout.Eviction) string { return e.Node.Name }), d.Wait.Until
		if wait := max(next.Sub(now), 0); strings.Join(got, " ") != c.want || wait != c.wait {
			t.Errorf("%s: got %v and a wait of %s, want %q and %s", c.name, got, wait, c.want, c.wait)
		}
	}
}

func TestOnlyAMIGThatFollowsStockIsUnpinned(t *testing.T) {
	for _, c := range []struct {
		name string
		spot *cloud.Unit
		want int
	}{
		{"balanced", unit("regional", "hff", followsStock), 2},
		{"even or zonal", unit("regional", "hff"), 0},
		{"quota", unit("regional", "hff", followsStock, because(cloud.Quota, 0)), 0},
		{"autoscaled", unit("regional", "hff", followsStock, func(u *cloud.Unit) { u.Scaler = cloud.Scaling }), 0},
		{"due for a roll", unit("regional", "hff", followsStock, func(u *cloud.Unit) { u.Outdated = 1 }), 0},
	} {
		g := groupOf(t, "", c.spot, twin(c.spot.Mark.Slot, "hh"))
		r, got := Return{Group: g, Memory: &ReturnMemory{}}, 0
		if surges := r.unpin(g, now); len(surges) > 0 {
			t.Errorf("%s: machines that have only just failed are requested anew", c.name)
		}
		for _, surge := range r.unpin(g, now.Add(unpinEvery)) {
			got += len(surge.Machines)
		}
		if got != c.want {
			t.Errorf("%s: %d are requested anew, want %d", c.name, got, c.want)
		}
	}
}

func followsStock(u *cloud.Unit) { u.Placement.FollowsStock = true }
