package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const fallbackFleet = `apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo-project, region: us-west1}
groups:
  - name: batch
    zones: [us-west1-a, us-west1-b]
    size: 3
    machineTypes: [e2-small]
    image: projects/debian-cloud/global/images/family/debian-12
    spot: {fallback: {returnAfter: 1s}}
    rollout: {timeout: 1m}
`

// startFallback runs serve for spot fallback alone.
func (w *world) startFallback() *process {
	p := w.start("serve", "--listen", "none", "--refresh-interval", "200ms")
	w.t.Cleanup(func() {
		_, _ = p.Process.Kill(), p.Wait() // both fail only to say that it has ended
		if w.t.Failed() {
			w.t.Log(p)
		}
	})
	return p
}

// onDemand counts the running machines that are not spot, in the units whose name holds the text.
func (w *world) onDemand(name string) (count int) {
	for _, u := range w.units(name) {
		count += len(slices.DeleteFunc(u.Machines, func(m sim.Machine) bool { return m.Spot || !m.Running }))
	}
	return count
}

func TestFallbackCoversAFirstApplyAndAnotherProcessBringsItBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	dry := []sim.Stockout{{Zone: "us-west1-a", SpotOnly: true}, {Zone: "us-west1-b", SpotOnly: true}}
	for _, out := range dry {
		must(t, w.sandbox.Stockout(context.Background(), out))
	}
	w.write(fallbackFleet)
	first := w.startFallback()
	w.run(0, "apply", "--yes")
	if running := w.onDemand("shop-batch"); running != 3 {
		t.Fatalf("apply is done with %d machines on fallback, want 3", running)
	}
	wantText(t, w.run(0, "status").stdout.String(), "3 on fallback (max 3) since ", "spot stockout in us-west1-", "3 running, 0 missing")
	w.wantEmptyPlan()

	must(t, first.Process.Kill())
	first.finish()
	wantText(t, first.stderr.String(), "on-demand machines requested for spot", "stockout")
	for _, out := range dry {
		must(t, w.sandbox.ClearStockout(context.Background(), out))
	}
	w.startFallback()
	w.eventually("the return to spot", func() bool { return w.units("fallback")[0].Target == 0 })
	if machines := w.machines("shop-batch"); len(machines) != 3 || w.onDemand("shop-batch") != 0 {
		t.Fatalf("want 3 spot machines, got %v", w.units("shop-batch"))
	}
	w.wantEmptyPlan()
}
