package google_test

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const zoneA, zoneB, zoneC = "us-west1-a", "us-west1-b", "us-west1-c"

func shaped(shape string) string {
	return merged(balanced, `{"distributionPolicy":{"targetShape":"`+shape+`"}}`)
}

func TestAStockoutStallsAGroupUntilItIsLifted(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 1)
	c.stockout(zoneB)
	c.write("POST "+g+"/createInstances", `{"instances":[{"name":"a-new"}]}`).want("error", absent)
	c.settle()
	c.wantZones("g", "b")
	c.get(g).want("targetSize", "2", "status.isStable", "false", "currentActions.creating", "1")
	c.members(g)[0].want("id", absent, "lastAttempt.errors.errors.0.code", "ZONE_RESOURCE_POOL_EXHAUSTED").
		mentions("lastAttempt.errors.errors.0.message", "Instance 'a-new' creation failed: The zone 'projects/p/zones/us-west1-b'")

	c.restock(zoneB)
	c.pass(2 * bootTime)
	c.wantZones("g", "bb")
	c.members(g)[0].want("lastAttempt", absent)
	history := c.get(g+"/listErrors").want("items.1.error.code", "ZONE_RESOURCE_POOL_EXHAUSTED", "items.0.instanceActionDetails.action", "CREATING")
	if newest, older := history.text("items.0.timestamp"), history.text("items.1.timestamp"); newest <= older {
		t.Errorf("errors are at %s and then %s, want the newest first", newest, older)
	}
	c.get(g+"/listErrors?pageToken="+c.get(g+"/listErrors?maxResults=1").text("nextPageToken")).want("items.0", history.text("items.1"))
}

func TestQuotaIsRegional(t *testing.T) {
	c := newCloud(t)
	c.must(c.control.Quota(t.Context(), "us-west1", 2))
	g := c.group(regional, 3, balanced)
	c.wantZones("g", "ab")
	c.get(g+"/listErrors").want("items.0.error.code", "QUOTA_EXCEEDED").mentions("items.0.error.message", "Limit: 2.0 in region us-west1")
	c.must(c.control.Quota(t.Context(), "us-west1", -1))
	c.settle()
	c.wantZones("g", "abc")
}

func TestPlacementFollowsTheShape(t *testing.T) {
	for _, tc := range []struct{ shape, inStock, withoutA string }{
		{"EVEN", "aabbcc", "bbcc"},
		{"BALANCED", "aabbcc", "bbbccc"},
		{"ANY", "aaaaaa", "bbbbbb"},
		{"ANY_SINGLE_ZONE", "aaaaaa", "bbbbbb"},
	} {
		t.Run(tc.shape, func(t *testing.T) {
			c := newCloud(t)
			c.group(regional, 6, shaped(tc.shape))
			c.wantZones("g", tc.inStock)

			c = newCloud(t)
			c.stockout(zoneA)
			c.template("v1")
			c.write("POST "+regional, groupBody(6, shaped(tc.shape)))
			c.pass(bootTime)
			c.wantZones("g", tc.withoutA)
		})
	}
}

func TestASingleZoneGroupStaysInItsZone(t *testing.T) {
	c := newCloud(t)
	c.group(regional, 1, shaped("ANY_SINGLE_ZONE"))
	c.stockout(zoneA)
	c.must(c.scale("g", 2))
	c.settle()
	c.wantZones("g", "a")
}

func TestMachinesStayPinnedAfterARegionWideStockout(t *testing.T) {
	c := newCloud(t)
	c.stockout(zoneA, zoneB, zoneC)
	g := c.group(regional, 3, balanced)
	c.restock(zoneB)
	c.settle()
	c.wantZones("g", "b")

	// Shrinking drops the machines that do not exist, and growing then finds the stock.
	survivor := c.running("g")
	c.write("POST "+g+"/resize?size=1", "")
	c.write("POST "+g+"/resize?size=3", "")
	c.settle()
	c.wantZones("g", "bbb")
	if c.survivors("g", survivor) != 1 {
		t.Error("the shrink deleted the one running machine")
	}
}

func TestInstanceSelectionsAreTriedByRank(t *testing.T) {
	c := newCloud(t)
	c.must(c.control.Stockout(t.Context(), sim.Stockout{Zone: zoneA, MachineType: "n2-standard-4"}))
	g := c.group(regional, 3, balanced, `{"instanceFlexibilityPolicy":{"instanceSelections":{
		"a-second":{"rank":2,"machineTypes":["e2-standard-4"]},"z-first":{"rank":1,"machineTypes":["n2-standard-4"]}}}}`)
	c.wantZones("g", "abc")
	for _, m := range c.members(g) {
		want := "n2-standard-4"
		if strings.Contains(m.text("instance"), zoneA) {
			want = "e2-standard-4"
		}
		m.want("propertiesFromFlexibilityPolicy.machineType", want)
	}
}

func TestASpotStockoutSparesStandardMachines(t *testing.T) {
	c := newCloud(t)
	c.must(c.control.Stockout(t.Context(), sim.Stockout{Zone: zoneB, SpotOnly: true}))
	c.template("cheap", spot)
	c.group(zonal, 1)
	c.group(zonal, 1, uses("cheap"), `{"name":"spot"}`)
	c.wantZones("g", "b")
	c.wantZones("spot", "")
}

func TestRepairAfterPreemption(t *testing.T) {
	const roams = `{"instanceLifecyclePolicy":{"forceUpdateOnRepair":"YES","onRepair":{"allowChangingZone":"YES"}}}`
	for _, tc := range []struct{ name, policy, zones, template string }{
		{"stays in its zone and on its template", `{}`, "", "v1"},
		{"may change both", roams, "b", "v2"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := newCloud(t)
			c.template("v1", spot)
			c.template("v2", spot)
			g := c.group(regional, 1, balanced, tc.policy)
			c.write("PATCH "+g, uses("v2"))
			c.stockout(zoneA)
			c.write("POST "+strings.TrimPrefix(c.members(g)[0].text("instance"), link)+"/simulateMaintenanceEvent", "")
			c.get(g).want("currentActions.recreating", "1")
			c.get("zones/"+zoneA+"/operations").mentions("items", "compute.instances.preempted")
			c.settle()
			c.wantZones("g", tc.zones)
			c.members(g)[0].want("version.instanceTemplate", link+templates+"/"+tc.template)
		})
	}
}

func TestProactiveRedistributionDeletesRunningMachines(t *testing.T) {
	emptyZoneA := func(c *cloud, g string) {
		for _, m := range c.members(g) {
			if strings.Contains(m.text("instance"), zoneA) {
				c.write("POST "+g+"/deleteInstances", naming(m))
			}
		}
		c.settle()
	}
	c := newCloud(t)
	emptyZoneA(c, c.group(regional, 6))
	c.wantZones("g", "abcc")

	c = newCloud(t)
	emptyZoneA(c, c.group(regional, 6, shaped("EVEN")))
	c.wantZones("g", "bbcc")
	c.try("PATCH "+regional+"/g", `{"updatePolicy":{"instanceRedistributionType":"PROACTIVE"}}`).refused(400, "invalid", "even")
}
