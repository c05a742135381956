package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

const soakTime = 8 * time.Minute

func soakScenes() []scene {
	g := regional
	g.spot, g.rollout = true, "soak: "+soakTime.String()
	warm := g
	warm.rollout += ", warmup: 1m"
	return []scene{{fleet.GCE, false, g, 4}, {fleet.AWS, false, g, 4}, {fleet.AWS, true, warm, 4}}
}

// wantOldMachinesUntil fails if one of today's machines goes before the time that until returns.
func (h *history) wantOldMachinesUntil(until func() time.Time) {
	old := slices.Clone(h.machinesOf("web"))
	h.after = func(r *request) {
		h.judge(r)
		if left := filter(h.machinesOf("web"), func(m *machine) bool { return slices.Contains(old, m) }); len(left) < len(old) && time.Now().Before(until()) {
			h.fail("an old machine has gone %s before the soak could end", time.Until(until()))
		}
	}
}

func TestACanaryThatGoesDuringItsSoakIsFollowedByAnother(t *testing.T) {
	inScenes(t, soakScenes(), func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			old, began := slices.Clone(h.machinesOf("web")), time.Now()
			h.wantOldMachinesUntil(func() time.Time { return began.Add(soakTime/2 + soakTime) })
			h.change(release)
			h.later(soakTime/2, func() {
				h.survey()
				h.take(filter(h.machinesOf("web"), func(m *machine) bool { return !slices.Contains(old, m) })[0])
			})
			h.launch().start()
		})
	})
}

func TestAReleaseThatFollowsACancelledSoakIsSoakedToo(t *testing.T) {
	inScenes(t, soakScenes()[:1], func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			began := time.Now()
			h.wantOldMachinesUntil(func() time.Time { return began.Add(soakTime/2 + soakTime) })
			h.change(release)
			first := h.launch()
			first.start()
			h.later(soakTime/2, func() {
				first.kill()
				h.change(release)
				h.launch().start()
			})
		})
	})
}
