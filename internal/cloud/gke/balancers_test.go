package gke_test

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/slicesx"
)

const services = "/compute/v1/projects/demo/global/backendServices"

func pathOf(link string) string { return link[strings.Index(link, "/compute/v1/"):] }

// addService sends to a named port of the pool's first MIG.
func (w *world) addService(pool string) {
	group := strings.Replace(w.pool(pool).InstanceGroupUrls[0], "instanceGroupManagers", "instanceGroups", 1)
	call[compute.Operation](w, http.MethodPost, pathOf(group)+"/setNamedPorts", `{"namedPorts": [{"name": "http", "port": 30080}]}`)
	call[compute.Operation](w, http.MethodPost, services, `{"name": "front", "portName": "http", "backends": [{"group": "`+group+`"}]}`)
}

// backends returns the service's groups, each of which must have its port and no note.
func (w *world) backends() []string {
	return slicesx.Map(call[compute.BackendService](w, http.MethodGet, services+"/front", "").Backends, func(backend *compute.Backend) string {
		if ports := call[compute.InstanceGroup](w, http.MethodGet, pathOf(backend.Group), "").NamedPorts; len(ports) != 1 || ports[0].Port != 30080 {
			w.Errorf("%s has %d ports, and should have only the service's", backend.Group, len(ports))
		}
		return backend.Group
	})
}

func TestBackendServicesFollowAPool(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	w.addService("web")
	w.apply(elastic + "spot: true")
	backends := w.backends()
	wantEqual(t, "backends", len(backends), 2)
	for _, group := range backends {
		wantText(t, group, "-web-g2-")
	}
}

func TestANewZoneJoinsTheServiceOfItsSiblingsAfterAFailedRunToo(t *testing.T) {
	for layout, pool := range map[string]string{"regional": "web", "per-zone": "web-us-west1-a"} {
		t.Run(layout, func(t *testing.T) {
			w := newWorld(t)
			group := "name: web, sizePerZone: 1, layout: " + layout
			w.apply(group + ", zones: [us-west1-a]")
			w.addService(pool)
			must(t, w.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "backendServices.patch", Times: 1}))
			_, err := w.tryApply(t.Context(), group)
			wantEqual(t, "the first run fails", err != nil, true)
			w.apply(group)
			wantEqual(t, "backends", len(w.backends()), 2)
			w.apply(group + ", zones: [us-west1-a, us-west1-b, us-west1-c]")
			wantEqual(t, "backends", len(w.backends()), 3)
			w.apply(group + ", zones: [us-west1-f]")
			wantText(t, strings.Join(w.backends(), " "), "us-west1-f")
		})
	}
}
