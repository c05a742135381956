package serve_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// regional has three zones on GCE and two on AWS.
func (w *world) regional(fields string) (zones []string) {
	zones = []string{"us-east-1a", "us-east-1b"}
	if w.name == "gce" {
		zones = []string{"us-west1-a", "us-west1-b", "us-west1-c"}
	}
	w.serve(w.apply(web + ", layout: regional, zones: [" + strings.Join(zones, ", ") + "]" + fields))
	return zones
}

func (w *world) inZone(zone string) autoscaler.Group { return w.group("/" + zone + "/") }

// watchNodes lets a growth settle, and returns by zone every machine that has run meanwhile.
func (w *world) watchNodes() map[string]int {
	began, zoneOf, nodes := time.Now(), map[string]string{}, map[string]int{}
	for range 4 * bootTime / time.Second {
		time.Sleep(time.Second)
		for _, host := range w.hosts() {
			if host.Since.After(began) {
				zoneOf[host.ID] = host.Zone
			}
		}
	}
	for _, zone := range zoneOf {
		nodes[zone]++
	}
	return nodes
}

// bothWays runs a test where a request can name a zone, and where it cannot.
func bothWays(t *testing.T, test func(*world)) {
	t.Run("as it is", func(t *testing.T) { on(t, test, gce, aws) })
	t.Run("without LaunchInstances", func(t *testing.T) {
		on(t, func(w *world) {
			w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "autoscaling.LaunchInstances"})
			test(w)
		}, aws)
	})
}

func TestAZoneOfARegionalUnitGetsWhatItAsksForAndNoOtherNode(t *testing.T) {
	bothWays(t, func(w *world) {
		zones := w.regional("")
		first, second := w.inZone(zones[0]), w.inZone(zones[1])
		w.want(second.Template.Labels[corev1.LabelTopologyZone] == zones[1], "got the labels %v", second.Template.Labels)
		w.must(w.Increase(second.ID, 1))
		w.must(w.Increase(first.ID, 3))
		w.want(w.inZone(zones[0]).Target >= 3, "the order is not in the size: %+v", w.inZone(zones[0]))
		got := w.watchNodes()
		w.want(maps.Equal(got, map[string]int{zones[0]: 3, zones[1]: 1}), "these have run: %v", got)
		w.want(len(w.inZone(zones[0]).IDs(autoscaler.Running)) == 3, "got %+v", w.inZone(zones[0]))
		w.wantTarget("web", 4)
	})
}

func TestAZoneThatIsOutOfStockFailsAndBuysNoNode(t *testing.T) {
	bothWays(t, func(w *world) {
		zone := w.regional("")[1]
		w.must(w.control.Stockout(w.Context(), sim.Stockout{Zone: zone}))
		w.must(w.Increase(w.inZone(zone).ID, 2))
		got, g := w.watchNodes(), w.inZone(zone)
		w.want(len(got) == 0 && len(g.Failures()) == 2 && g.Failures()[0].ErrorClass == 1, "%v have run, and the zone has %+v", got, g)
		for range 2 {
			w.must(w.Delete(g.ID, g.Failures()[0].ID, g.Failures()[1].ID))
		}
		w.wantTarget("web", 0)
	})
}

func TestPodsThatAnyZoneSuitsLeaveTheZoneToTheCloud(t *testing.T) {
	on(t, func(w *world) {
		zones := w.regional("")
		anyZone, first := w.group("web"), w.inZone(zones[0])
		_, hasZone := anyZone.Template.Labels[corev1.LabelTopologyZone]
		wastesLess := anyZone.Template.Status.Capacity.Memory().Cmp(*first.Template.Status.Capacity.Memory()) < 0
		w.want(!hasZone && wastesLess, "got the template %v", anyZone.Template)
		w.must(w.Increase(anyZone.ID, 6))
		w.settle()
		// Until their Nodes can be Ready, the machines are the node group's that was asked.
		for _, wait := range []time.Duration{10 * time.Second, 30 * time.Second} {
			for _, host := range w.hosts() {
				id, err := w.GroupOfNode(host.NodeName, host.ProviderID)
				w.want(id == anyZone.ID && err == nil && w.inZone(host.Zone).Target == 0, "%s is in %s: %v", host.NodeName, id, err)
			}
			time.Sleep(wait)
		}
		for _, zone := range zones {
			g := w.inZone(zone)
			w.want(g.Target == 6/len(zones) && g.Min == 0 && g.Max == g.Target+6, "got %+v", g)
		}
		w.wantRefusal(w.Increase(first.ID, 7), codes.FailedPrecondition, "its max")
		w.wantTarget("web", 6)
	}, gce, aws)
}

func TestWithSpotOutEverywhereAZoneGetsItsNodeOnDemand(t *testing.T) {
	on(t, func(w *world) {
		zones := w.regional(", spot: {fallback: true}")
		for _, zone := range zones {
			w.must(w.control.Stockout(w.Context(), sim.Stockout{Zone: zone, SpotOnly: true}))
		}
		w.must(w.Increase(w.inZone(zones[1]).ID, 1))
		got := w.watchNodes()
		w.want(maps.Equal(got, map[string]int{zones[1]: 1}) && w.group("web").Target == 1, "%v have run, and the group is %+v", got, w.group("web"))
	}, gce, aws)
}

func TestAZoneIsNotFilledBeyondTheOthersWhereTheCloudWouldUndoThat(t *testing.T) {
	on(t, func(w *world) {
		zone := w.regional(map[string]string{"gce": ", gce: {shape: EVEN, redistribute: true}"}[w.name])[0]
		w.must(w.Increase(w.inZone(zone).ID, 3))
		got := w.watchNodes()
		w.want(maps.Equal(got, map[string]int{zone: 1}) && len(w.inZone(zone).Failures()) == 2, "%v have run, and the zone has %+v", got, w.inZone(zone))
	}, gce, eks)
}
