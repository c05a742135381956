package simulation

import (
	"context"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// A reshaping history changes several things about a group at once, and often again before the last change is finished.
// It is judged as strictly as a shift on call: only a lower max may cost machines.
// After two unfinished changes the file goes back, because a plan may take the doubles of three generations for a loss.

// reshapedSize divides by any number of zones, as GKE requires.
const reshapedSize = 6

func beginReshaping(t testing.TB, seed uint64) *shift {
	w := newWorld(t, seed, 0)
	f := file{name: "shop", platform: pick(w, platforms...), hasCluster: w.chance(40)}
	g := group{name: "web", layout: pick(w, fleet.PerZone, fleet.PerZone, fleet.Regional), zones: pick(w, "ab", "abc"), surge: pick(w, 2, 3)}
	g.total = fleet.Size{Min: pick(w, 3, reshapedSize), Max: pick(w, reshapedSize, 2*reshapedSize)}
	g.balanced, g.hooked = w.chance(60), f.platform == fleet.AWS && w.chance(20)
	g.autoscaler = !f.platform.InCluster() && g.total.Elastic() && !f.hasCluster && w.chance(50)
	f.groups = []group{g}
	return openShift(w, f, func(units int) int { return reshapedSize / units })
}

// reshape edits the file in up to three ways. It always mends a broken image.
func (s *shift) reshape() {
	f, g := s.file, s.group()
	g.broken = false
	for range pick(s.world, 1, 2, 2, 3) {
		switch n := s.rng.IntN(100); {
		case n < 25 && (g.balanced || !f.platform.InCluster()): // the platform's own roll may reduce capacity
			g.release++
		case n < 35:
			g.identity++
		case n < 45:
			g.broken = g.balanced || f.hasCluster && !f.platform.InCluster()
		case n < 60:
			otherLayout(&g)
		case n < 80:
			g.zones = pick(s.world, "ab", "bc", "abc")
		case len(f.evacuate) > 0:
			f.evacuate = nil
		default:
			f.evacuate = []string{f.zone(pick(s.world, []rune(g.zones)...))}
		}
	}
	f.evacuate = filter(f.evacuate, func(zone string) bool { return strings.Contains(g.zones, zone[len(zone)-1:]) })
	f.groups = []group{g}
	s.setFile(f)
}

func (s *shift) setFile(f file) {
	s.file = f
	s.log("the file has\n%s", f.String()[strings.Index(f.String(), "groups:"):])
}

// In every other history, a stockout outlasts its run, so that the next plan finds empty places.
func playReshaping(t testing.TB, seed uint64) *shift { return playStacked(t, seed, seed%2 == 0) }

func playStacked(t testing.TB, seed uint64, stockoutsLast bool) *shift {
	s := beginReshaping(t, seed)
	s.stockoutsLast = stockoutsLast
	settled := s.file
	for changes := 1 + s.rng.IntN(3); changes > 0 && !s.failed(); changes-- {
		if s.unfinished > 1 || s.unfinished > 0 && s.chance(40) {
			s.setFile(settled)
		} else {
			s.reshape()
		}
		if done := s.tryInStockout(); !done && changes > 1 && s.chance(60) || s.group().broken {
			s.unfinished++
			continue
		}
		s.finishReshaping()
		settled = s.file
	}
	if s.unfinished < 2 && s.chance(30) && !s.failed() {
		s.shrink()
	} else if s.unfinished > 0 && !s.failed() {
		s.setFile(settled)
		s.finishReshaping()
	}
	return s
}

// tryInStockout is try, at times while one zone has no stock.
func (s *shift) tryInStockout() (done bool) {
	if s.chance(25) {
		s.runDry(pick(s.world, []rune(s.group().zones)...))
	}
	if !s.stockoutsLast {
		defer s.restock()
	}
	return s.try(func(*run) {})
}

func (s *shift) runDry(letter rune) {
	zone := s.file.zone(letter)
	s.log("%s runs out of stock", zone)
	s.hadStockout, s.dry = true, append(s.dry, zone)
	s.must(s.control.Stockout(context.Background(), sim.Stockout{Zone: zone}))
}

func (s *shift) restock() {
	for _, zone := range s.dry {
		s.log("%s has stock again", zone)
		s.must(s.control.ClearStockout(context.Background(), sim.Stockout{Zone: zone}))
	}
	s.dry = nil
}

// shrink ends a history with a lower max, and other changes. Its first plan must show the whole loss.
func (s *shift) shrink() {
	// GKE may keep only the min, because it takes one size for all zones.
	smaller := fleet.Size{Min: 2, Max: 3}
	s.reshape()
	f, g := s.file, s.group()
	g.total, g.broken = smaller, false
	f.groups = []group{g}
	s.setFile(f)
	s.mustLose, s.mayLose = s.owed-smaller.Max, s.owed-smaller.Min
	s.unfinished, s.owed, s.floor = s.unfinished+s.owed, smaller.Min, min(s.floor, smaller.Min)
	s.tryInStockout()
	if s.finish("the shrink"); !s.failed() && len(s.machines()) > smaller.Max {
		s.fail("the group has %d machines, above its max", len(s.machines()))
	}
}

func (s *shift) finishReshaping() {
	s.finish("the change")
	if s.unfinished = 0; !s.failed() && len(s.machines()) != s.owed {
		s.fail("the group has %d machines, and had %d", len(s.machines()), s.owed)
	}
	if len(s.file.evacuate) == 0 {
		s.wantNoNotes()
	}
}

func TestReshapingHistories(t *testing.T) { playShifts(t, max(*histories/5, 1), playReshaping) }
