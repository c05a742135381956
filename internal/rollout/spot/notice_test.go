package spot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
)

func TestATaintOnANodeIsANotice(t *testing.T) {
	surges := func(u *cloud.Unit) { u.SurgesSimply = true }
	for _, c := range []struct {
		name        string
		spot        *cloud.Unit
		tainted     []string
		cannotSurge bool
		want        string
	}{
		{"no taint", unit("a", "hh", surges), nil, false, ""},
		{"spot replaces it", unit("a", "hh", surges), []string{"a/1h"}, false, "beside a/1h"},
		{"and only once", unit("a", "hs", surges, replacing(1, 0)), []string{"a/0h"}, false, ""},
		{"the unit starts no extra machine", unit("a", "hh"), []string{"a/1h"}, false, "a-fallback=1"},
		{"its request is refused", unit("a", "hh", surges), []string{"a/1h"}, true, "a-fallback=1"},
		{"the replacement has one too", unit("a", "hh", surges, replacing(1, 0)), []string{"a/0h", "a/1h"}, false, "a-fallback=1"},
	} {
		g := groupOf(t, "", c.spot, twin("a", ""))
		g.Tainted, g.CannotSurge = c.tainted, c.cannotSurge
		var got []string
		for _, a := range (Cover{Group: g}).Next(viewOf(g), nil).Do {
			if a.Verb == rollout.Surge {
				got = append(got, "beside "+a.Machines[0].Name)
			} else {
				got = append(got, fmt.Sprint(a.Unit.Name, "=", a.Size))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", c.name, got, c.want)
		}
	}
}

func TestANoticedMachineLeavesItsLoadBalancerWhileTheClusterIsAway(t *testing.T) {
	for _, balanced := range []bool{true, false} {
		g := groupOf(t, "", unit("a", "hh", replacing(1, 0), func(u *cloud.Unit) {
			u.Balanced, u.Members[0].Noticed, u.Members[0].ReclaimAt = balanced, true, now.Add(leaveTime)
		}))
		v := viewOf(g)
		v.Nodes, v.ClusterErr = nil, errors.New("connection refused")
		decision := Return{Group: g, Memory: &ReturnMemory{}}.Next(v, &rollout.Memory{})
		leaves := slices.ContainsFunc(decision.Do, func(a rollout.Action) bool { return a.Verb == rollout.Remove && a.Machines[0].Name == "a/0h" })
		if leaves != balanced || !errors.Is(decision.Err, v.ClusterErr) {
			t.Errorf("behind a load balancer: %t; got %+v", balanced, decision)
		}
	}
}

func TestAPairThatNobodyPartsIsPartedInTime(t *testing.T) {
	g := groupOf(t, "", unit("a", "hh", replacing(1, 0)))
	r, v := Return{Group: g, Memory: &ReturnMemory{}}, viewOf(g)
	drains := func() bool {
		return slices.ContainsFunc(r.Next(v, &rollout.Memory{}).Drain, func(e rollout.Eviction) bool { return e.Node.Name == "a/1h" })
	}
	if drains() {
		t.Error("it is parted at once, though a roll may be at work on it")
	}
	if v.Now = v.Now.Add(pairLife); !drains() {
		t.Error("the extra machine stays")
	}
}
