package google_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
)

func autoscalersOf(group string) string {
	scope, _, _ := strings.Cut(group, "/instanceGroupManagers")
	return scope + "/autoscalers"
}

func autoscalerBody(group, policy string) string {
	return fmt.Sprintf(`{"name":"a","target":%q,"autoscalingPolicy":%s}`, group, policy)
}

func (c *cloud) autoscaler(group string, low, high int, mode string) (path string) {
	c.t.Helper()
	c.write("POST "+autoscalersOf(group), autoscalerBody(group, fmt.Sprintf(`{"minNumReplicas":%d,"maxNumReplicas":%d,"mode":%q}`, low, high, mode)))
	return autoscalersOf(group) + "/a"
}

func TestAutoscalerLifecycle(t *testing.T) {
	c := newCloud(t)
	g := c.group(regional, 3)
	collection := autoscalersOf(g)
	a := collection + "/a"
	c.try("POST "+collection, autoscalerBody(g, `{}`)).refused(400, "required", "maxNumReplicas")
	c.try("POST "+collection, autoscalerBody(g, `{"minNumReplicas":3,"maxNumReplicas":2}`)).refused(400, "invalid", "maxNumReplicas")
	c.try("POST "+collection, autoscalerBody(regional+"/missing", `{"maxNumReplicas":2}`)).refused(404, "notFound", "missing")
	c.try("POST zones/us-west1-b/autoscalers", autoscalerBody(g, `{"maxNumReplicas":2}`)).refused(400, "invalid", "own zone or region")

	c.call("POST "+collection, autoscalerBody(g, `{"maxNumReplicas":9}`))
	c.get(a).want("status", "PENDING")
	c.settle()
	c.get(a).want("status", "ACTIVE", "target", link+g, "recommendedSize", "3").at("autoscalingPolicy").
		want("minNumReplicas", "2", "cpuUtilization.utilizationTarget", "0.6", "coolDownPeriodSec", "60", "mode", "ON")
	c.get(g).want("status.autoscaler", link+a)
	c.try("POST "+collection, merged(autoscalerBody(g, `{"maxNumReplicas":9}`), `{"name":"b"}`)).refused(400, "resourceInUseByAnotherResource", "autoscalers/a")

	patch := `{"name":"a","autoscalingPolicy":{"minNumReplicas":0,"coolDownPeriodSec":90}}`
	c.try("PATCH "+collection, patch).refused(400, "required", "Required field 'autoscaler' not specified")
	c.write("PATCH "+collection+"?autoscaler=a", patch)
	c.get(collection).at("items.0.autoscalingPolicy").want("minNumReplicas", "0", "maxNumReplicas", "9", "coolDownPeriodSec", "90")
	c.write("PUT "+collection+"?autoscaler=a", autoscalerBody(g, `{"minNumReplicas":3,"maxNumReplicas":3}`))
	c.get(a).want("autoscalingPolicy.coolDownPeriodSec", "60", "statusDetails.0.type", "MIN_EQUALS_MAX")

	c.try("DELETE "+g, "").refused(400, "resourceInUseByAnotherResource", "autoscalers/a")
	c.write("DELETE "+a, "")
	c.get(g).want("status.autoscaler", absent)
	c.write("DELETE "+g, "")
}

func TestAutoscalerModes(t *testing.T) {
	for _, tc := range []struct{ mode, fromBelow, fromAbove string }{
		{"ON", "3", "5"}, {"ONLY_SCALE_OUT", "3", "8"}, {"ONLY_UP", "3", "8"}, {"OFF", "1", "8"},
	} {
		t.Run(tc.mode, func(t *testing.T) {
			c := newCloud(t)
			g := c.group(zonal, 1)
			c.autoscaler(g, 3, 5, tc.mode)
			c.get(g).want("targetSize", "1")
			c.settle()
			c.get(g).want("targetSize", tc.fromBelow, "currentActions.none", tc.fromBelow)
			c.write("POST "+g+"/resize?size=8", "")
			c.get(g).want("targetSize", "8")
			c.settle()
			c.get(g).want("targetSize", tc.fromAbove)

			c = newCloud(t)
			g = c.group(regional, 3, balanced)
			c.autoscaler(g, 3, 5, tc.mode)
			for request, body := range map[string]string{
				"POST " + g + "/resize?size=4": "", "PATCH " + g: `{"targetSize":5}`, "POST " + g + "/createInstances": `{"instances":[{"name":"x"}]}`,
			} {
				if tc.mode == "OFF" {
					c.write(request, body).want("error", absent)
				} else {
					c.try(request, body).refused(412, "conditionNotMet", "autoscaled")
				}
			}
		})
	}
}

func TestScalePlaysTheLoadWithinBounds(t *testing.T) {
	c := newCloud(t)
	g := c.group(regional, 3)
	a := c.autoscaler(g, 0, 6, "ON")
	wantError(t, c.scale("g", 7), "between 1 and 6")
	wantError(t, c.scale("g", 0), "between 1 and 6") // CPU cannot be measured on no machines
	wantError(t, c.scale("other", 1), `no unit named "other"`)

	// With an autoscaler even an EVEN group grows where there is stock.
	c.stockout(zoneA)
	c.must(c.scale("g", 6))
	c.settle()
	c.get(g).want("targetSize", "6", "currentActions.none", "6")

	c.write("PATCH "+autoscalersOf(g)+"?autoscaler=a", `{"autoscalingPolicy":{"mode":"ONLY_SCALE_OUT"}}`)
	wantError(t, c.scale("g", 5), "only scales out")
	c.get(a).want("statusDetails.0.type", "MODE_ONLY_SCALE_OUT")

	c.group(zonal, 1)
	wantError(t, c.scale("g", 6), "pick one")
	c.must(c.scale(zoneB+"/g", 2))
	c.get(zonal+"/g").want("targetSize", "2")
}

func TestAnAutoscalerReportsAStockout(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 0)
	c.stockout(zoneB)
	a := c.autoscaler(g, 1, 2, "ON")
	c.settle()
	c.get(a).want("status", "ACTIVE", "statusDetails.0.type", "ZONE_RESOURCE_STOCKOUT")
}

func newCloudWithOrphan(t *testing.T) *cloud {
	t.Helper()
	const state = `{"formatVersion":1,"services":{"google":{"compute":{"autoscalers":[{
		"path":"projects/p/zones/us-west1-b/autoscalers/a","id":"7","created":"2026-01-01T00:00:00Z",
		"target":"projects/p/zones/us-west1-b/instanceGroupManagers/g","policy":{"minNumReplicas":2,"maxNumReplicas":3}}]}}}}`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "sandbox.json"), []byte(state), 0o600); err != nil {
		t.Fatal(err)
	}
	return newCloudWith(t, sandbox.Options{StateDir: dir})
}

func TestAnOrphanAutoscalerCanBeLoaded(t *testing.T) {
	c := newCloudWithOrphan(t)
	c.get("aggregated/autoscalers").at("items.zones/us-west1-b.autoscalers.0").want("status", "ERROR", "statusDetails.0.type", "SCALING_TARGET_DOES_NOT_EXIST")
	c.get(c.group(zonal, 0)).want("targetSize", "2")
}
