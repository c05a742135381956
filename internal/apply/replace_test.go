package apply

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

const (
	twoNodes = "{name: g, size: 2}"
	newImage = "{name: g, size: 2, image: b}"
	byZone   = "{name: g, size: 2, layout: per-zone}"
	zonal    = "f-g-us-west1-a-g2"
)

func (s *stage) wantError(groups string, parts ...string) {
	s.Helper()
	_, err := s.run(groups)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			s.Errorf("%q is missing from: %v", part, err)
		}
	}
}

func TestANodeThatSomeoneElseCordonedGoesFirstAndIsDrainedOnce(t *testing.T) {
	for groups, log := range map[string][]string{
		newImage:             {"update f-g", "surge m2", "drain m2", "remove m2", "surge m1", "drain m1", "remove m1"},
		byZone:               {"create " + zonal, "drain m2", "remove m2", "drain m1", "delete f-g"},
		"{name: g, size: 1}": {"drain m2", "remove m2"},
	} {
		onStage(t, func(s *stage) {
			s.apply(twoNodes)
			s.nodes["m2"] = nodes.Node{Name: "m2", ProviderID: "m2", Ready: true, CordonedByOthers: true}
			s.apply(groups, log...)
		})
	}
}

func TestAnUpdaterThatIsSlowToStopIsWaitedFor(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.units["f-g"].CloudUpdaterActive, s.lag = true, 3*time.Minute
		if s.apply(twoNodes); s.units["f-g"].CloudUpdaterActive {
			s.Error("the updater is still on")
		}
	})
}

func TestAnUpdaterThatWasLeftOnDoesNotGetTheNextTemplate(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply("{name: g, size: 1}")
		s.units["f-g"].CloudUpdaterActive = true
		s.apply("{name: g, size: 1, image: b}", "stop the updater", "update f-g", "surge m1", "drain m1", "remove m1")
	})
}

func TestAHandoverPausesWhileASurgeMachineIsStillListed(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		u := s.units["f-g"]
		s.start(u, "m1")
		slices.Reverse(u.Members)
		s.lag = 10 * time.Second
		s.apply(byZone)
		time.Sleep(s.lag)
	})
}

func TestAHandoverKeepsTheOldZonesEven(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply("{name: g, size: 4}")
		for i, zone := range []string{"a", "a", "b", "b"} {
			s.units["f-g"].Members[i].Zone = zone
		}
		s.apply("{name: g, size: 4, layout: per-zone}",
			"create "+zonal, "drain m1", "remove m1", "drain m3", "remove m3", "drain m2", "remove m2", "drain m4", "delete f-g")
	})
}

func TestAMachineThatTheCloudSwapsAfterRefusingItsRemovalIsNoGrowth(t *testing.T) {
	for _, kind := range []cloud.Kind{cloud.Busy, cloud.Conflict} {
		onStage(t, func(s *stage) {
			s.apply(twoNodes)
			s.refuse = func() error {
				s.lag = time.Millisecond
				s.later(func() {
					u := s.units["f-g"]
					u.Members, s.lag = u.Members[1:], 0
					s.start(u, "")
				})
				return &cloud.Error{Kind: kind, Call: "remove", Cause: errors.New("a scaling activity is in progress")}
			}
			s.apply(byZone, "create "+zonal, "drain m1", "drain m2", "remove m2", "drain m5", "delete f-g")
		})
	}
}

func TestARunThatIsOvertakenAgainAndAgainGivesUp(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.contested = true
		if s.wantError(newImage, "not listed yet"); len(s.log) > 50 {
			s.Errorf("it made %d versions", len(s.log))
		}
	})
}

func TestAUnitThatIsDeletedWhileARemovalIsRefusedEndsTheRoll(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.refuse = func() error {
			delete(s.units, "f-g")
			return &cloud.Error{Kind: cloud.Throttled, Call: "remove", Cause: errors.New("slow down")}
		}
		s.wantError(newImage, "someone else has deleted it")
	})
}

func TestABalancerThatNeverLetsGoEndsTheHandover(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.connected = true
		if s.wantError(byZone, "is still being drained by a load balancer"); s.units["f-g"] == nil {
			s.Error("the old unit has been deleted")
		}
	})
}

func TestABlockedLossKeepsItsMachineAndTheOldFileLiftsTheCordon(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.blocked = true
		s.wantError("{name: g, size: 1}", "pod web-0 in namespace shop, under budget web", "--no-drain")
		if len(s.log) > 0 || !s.nodes["m1"].Marks.Cordoned {
			s.Errorf("%q, %+v", s.log, s.nodes)
		}
		if s.apply(twoNodes); s.nodes["m1"].Marks.Cordoned {
			s.Error("the cordon stays")
		}
	})
}

func TestDestroyDrainsOnlyWhileTheClusterStays(t *testing.T) {
	const cluster = "{name: cp, role: control-plane, size: 1}, {name: g, size: 1}"
	for _, groups := range [][]string{nil, {"g"}} {
		onStage(t, func(s *stage) {
			s.apply(cluster)
			s.options.Destroy, s.options.Groups = true, groups
			p := s.apply(cluster)
			drained := slices.ContainsFunc(s.log, func(line string) bool { return strings.HasPrefix(line, "drain") })
			if drained != (groups != nil) || s.units["f-g"] != nil || len(p.Warnings) != 1 {
				s.Errorf("--group %v: %q, %q", groups, s.log, p.Warnings)
			}
		})
	}
}

func TestNoDrainLetsAGroupGrowWhileTheClusterIsAway(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		s.away = &cloud.Error{Kind: cloud.Unreachable, Call: "list nodes", Cause: errors.New("connection refused")}
		s.wantError("{name: g, size: 3}", "connection refused", "--no-drain")
		s.options.NoDrain = true
		s.apply("{name: g, size: 4}", "resize f-g")
	})
}

func TestALossIsRefusedInAClusterThatHasNoneOfTheNodes(t *testing.T) {
	onStage(t, func(s *stage) {
		s.apply(twoNodes)
		clear(s.nodes)
		if s.wantError("{name: g, size: 1}", "is that the right cluster?", "--no-drain"); len(s.log) > 0 {
			t.Errorf("writes: %v", s.log)
		}
	})
}
