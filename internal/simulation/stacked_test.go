package simulation

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// inStackedScenes plays a script on an elastic group of six, in zones a and b.
func inStackedScenes(t *testing.T, layout fleet.Layout, on []fleet.Platform, script func(*shift)) {
	for _, platform := range on {
		t.Run(string(platform)+"-"+string(layout), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				g := group{name: "web", layout: layout, zones: "ab", surge: 2, balanced: true, total: fleet.Size{Min: 2, Max: 24}}
				s := openShift(newWorld(t, 1, 0), file{name: "shop", platform: platform, groups: []group{g}}, func(units int) int { return reshapedSize / units })
				s.unfinished = 3
				if script(s); s.failed() {
					t.Errorf("%s\n%s", s.faults[0], strings.Join(s.trace, "\n"))
				}
			})
		})
	}
}

func (s *shift) change(edit func(*group)) {
	f, g := s.file, s.group()
	edit(&g)
	f.groups = []group{g}
	s.setFile(f)
}

// stall applies a change that a stockout keeps from finishing.
func (s *shift) stall(dry rune, edit func(*group)) {
	s.runDry(dry)
	if s.change(edit); s.launch().finish() == nil {
		s.fail("the change is done in spite of the stockout")
	}
}

// grow has an autoscaler add machines to the unit whose name ends so.
func (s *shift) grow(suffix string, machines int) {
	s.survey()
	for _, u := range s.units {
		if strings.HasSuffix(u.Name, suffix) {
			s.must(s.control.Scale(s.t.Context(), u.Name, u.Target+machines))
			s.owed += machines
		}
	}
}

func (s *shift) wantOwed(size int) {
	s.restock()
	s.rest(5 * bootTime)
	if s.finishReshaping(); s.owed != size {
		s.fail("the script has grown the group to %d, not %d", s.owed, size)
	}
}

func TestEmptyPlacesOfAStalledChangeHideNoLoss(t *testing.T) {
	shrinkTo4 := func(s *shift, zones string) {
		s.change(func(g *group) { g.zones, g.total.Max = zones, 4 })
		s.mustLose, s.mayLose, s.owed, s.floor = 2, 2, 4, 4
		s.must(s.launch().finish())
		s.wantOwed(4)
	}
	inStackedScenes(t, fleet.PerZone, platforms, func(s *shift) {
		s.stall('c', func(g *group) { g.zones = "ac" })
		shrinkTo4(s, "ab")
	})
	inStackedScenes(t, fleet.Regional, platforms, func(s *shift) {
		s.stall('c', func(g *group) { g.zones, g.layout = "ac", fleet.PerZone })
		shrinkTo4(s, "ab")
	})
}

func TestAStalledChangeOfLayoutKeepsTheGrowthOfBothSidesThroughAChangeOfZones(t *testing.T) {
	inStackedScenes(t, fleet.Regional, platforms, func(s *shift) {
		s.stall('b', toZones)
		s.grow("web", 4)
		s.grow("a-g2", 3)
		s.change(func(g *group) { g.zones = "ac" })
		s.wantOwed(13)
	})
}

func TestPlacesThatAnAutoscalerWithdrawsCancelNoGrowth(t *testing.T) {
	inStackedScenes(t, fleet.PerZone, platforms, func(s *shift) {
		s.stall('c', func(g *group) { g.zones = "ac" })
		s.grow("c", -2)
		s.grow("b", 3)
		s.owed = 9 // c had no machine to give up
		s.change(func(g *group) { g.zones = "ab" })
		s.wantOwed(9)
	})
}

func TestGoingBackInAStockoutKeepsASuccessorsGrowth(t *testing.T) {
	inStackedScenes(t, fleet.Regional, platforms, func(s *shift) {
		s.stall('b', toZones)
		s.grow("a-g2", 3)
		s.rest(5 * bootTime)
		s.change(toRegional)
		r := s.launch()
		r.planOnly = true
		if s.must(r.finish()); r.plan.group("web").MachinesAfter < 9 {
			s.fail("the plan keeps %d machines, and the group has grown to 9", r.plan.group("web").MachinesAfter)
		}
	})
}

func TestALowerMaxAnnouncesTheGrowthOfBothSidesAsLost(t *testing.T) {
	for most, lost := range map[int]int{12: 1, 8: 5} {
		inStackedScenes(t, fleet.Regional, platforms, func(s *shift) {
			s.stall('b', toZones)
			s.grow("web", 4)
			s.grow("a-g2", 3)
			s.restock()
			s.rest(5 * bootTime)
			s.change(func(g *group) { g.total.Max = most })
			s.mustLose, s.mayLose, s.owed, s.floor = lost, lost, most, 0
			s.wantOwed(most)
		})
	}
}

func TestANewZoneJoinsTheLoadBalancerThatAnUnfinishedSuccessorHasNot(t *testing.T) {
	inStackedScenes(t, fleet.PerZone, platforms, func(s *shift) {
		s.change(toRegional)
		first := s.launch()
		s.after = func(r *request) {
			if s.hear(r); slices.ContainsFunc(s.units, func(u sim.Unit) bool { return strings.HasSuffix(u.Name, "web-g2") }) {
				first.kill()
			}
		}
		_ = first.finish() // it is killed
		s.after, s.file.evacuate = s.hear, []string{s.file.zone('b')}
		s.change(func(g *group) { g.layout, g.zones = fleet.PerZone, "bc" })
		s.wantOwed(reshapedSize)
	})
}

func TestAPoolThatGetsASuccessorForItsZonesKeepsThatSuccessorsGrowth(t *testing.T) {
	inStackedScenes(t, fleet.Regional, []fleet.Platform{fleet.GKE}, func(s *shift) {
		s.change(func(g *group) { g.zones = "a" })
		s.finish("the move to one zone")
		s.stall('c', func(g *group) { g.zones = "abc" })
		s.grow("web-g2", 6)
		s.change(func(g *group) { g.zones = "ab" })
		s.wantOwed(12)
	})
}

// Which of a seed's requests meets a mishap changes with drover, but its files and their order mostly stay.
func TestStackedChangesThatOnceFailed(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a pool of one zone gains two":                          61902108800063,
		"a pool takes its machines back and gains zones":        4145103200040,
		"a successor pool drops a zone":                         333673479800072,
		"a pool changes zones and shrinks to an odd size":       232219985100085,
		"a zone joins in an unfinished change of layout":        266374492300023,
		"a zone is evacuated in an unfinished change of layout": 348147434400015,
		"a pool is evacuated in an unfinished change of layout": 7700100024,
		"a zone that a move emptied joins again":                360728001700073,
		"a roll leaves a returning zone short":                  58043934300004,
		"a shrink leaves a returning zone empty":                96200515700062,
		"stock fills a place that was to move":                  7700100535,
		"a move ends by releasing an autoscaler":                7700100781,
		"empty places go in a shrink":                           132944585600113,
		"a roll of broken machines keeps the zones even":        187758979100095,
		"only a deleted unit has the note":                      7700200472,
		"two moves are both taken back":                         7700200369,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				if s := playStacked(t, seed, false); s.failed() {
					t.Errorf("seed %d: %s", seed, s.faults[0])
				}
			})
		})
	}
}
