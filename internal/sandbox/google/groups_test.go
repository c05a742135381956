package google_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
)

func TestGroupDefaults(t *testing.T) {
	c := newCloud(t)
	c.get(c.group(zonal, 0, `{"resourcePolicies":{}}`)).want(
		"targetSize", "0", "currentActions.none", "0", "status.isStable", "true", "status.versionTarget.isReached", "true",
		"instanceTemplate", link+templates+"/v1", "versions.0.instanceTemplate", link+templates+"/v1", "versions.0.targetSize.calculated", "0",
		"updatePolicy.type", "OPPORTUNISTIC", "updatePolicy.maxSurge", `{"fixed":1,"calculated":1}`,
		"distributionPolicy", absent, "resourcePolicies", absent, "status.autoscaler", absent)
	c.get(c.group(regional, 0)).want(
		"distributionPolicy.targetShape", "EVEN", "distributionPolicy.zones.0.zone", link+"zones/us-west1-c",
		"updatePolicy.instanceRedistributionType", "PROACTIVE", "updatePolicy.maxUnavailable.fixed", "3")
}

func TestGroupRules(t *testing.T) {
	c := newCloud(t)
	c.template("v1")
	c.template("vanishing", `{"scheduling":{"provisioningModel":"SPOT","instanceTerminationAction":"DELETE"}}`)
	c.template("eastern", `{"networkInterfaces":[{"subnetwork":"regions/us-east1/subnetworks/s"}]}`)
	const (
		flexible = `{"instanceFlexibilityPolicy":{"instanceSelections":{"a":{"machineTypes":["e2-small"]}}}}`
		stateful = `{"statefulPolicy":{"preservedState":{"disks":{"d":{"autoDelete":"NEVER"}}}}}`
		roams    = `{"instanceLifecyclePolicy":{"forceUpdateOnRepair":"YES","onRepair":{"allowChangingZone":"YES"}}}`
		canary   = `{"versions":[{"instanceTemplate":"global/instanceTemplates/v1"},{"name":"c","instanceTemplate":"global/instanceTemplates/v1","targetSize":{"fixed":1}}]}`
	)
	for _, tc := range []struct{ collection, patch, want string }{
		{zonal, `{"targetSize":null}`, "'resource.targetSize' not specified"},
		{zonal, `{"targetSize":1001}`, "between 0 and 1000"},
		{zonal, `{"instanceTemplate":null}`, "'resource.instanceTemplate' not specified"},
		{zonal, `{"baseInstanceName":"` + strings.Repeat("a", 59) + `"}`, "baseInstanceName"},
		{zonal, uses("vanishing"), "termination action set to DELETE"},
		{zonal, uses("eastern"), "not in the group's region"},
		{zonal, flexible, "needs a regional group"},
		{zonal, roams, "needs a regional group"},
		{zonal, `{"updatePolicy":{"maxSurge":{"fixed":0},"maxUnavailable":{"fixed":0}}}`, "cannot both be 0"},
		{zonal, `{"updatePolicy":{"replacementMethod":"RECREATE"}}`, "maxSurge must be equal to 0"},
		{zonal, `{"updatePolicy":{"maxSurge":{"percent":50}}}`, "at least 10 instances"},
		{zonal, `{"updatePolicy":{"maxSurge":{"fixed":1,"percent":50}}}`, "Only one of"},
		{zonal, `{"updatePolicy":{"type":"EAGER"}}`, "Must be one of"},
		{zonal, `{"namedPorts":[{"name":"http","port":0}]}`, "65535"},
		{regional, `{"distributionPolicy":{"zones":[{"zone":"zones/us-east1-b"}]}}`, "in the group's region"},
		{regional, `{"distributionPolicy":{"targetShape":"BALANCED"}}`, "instanceRedistributionType NONE"},
		{regional, `{"distributionPolicy":{"targetShape":"ANY_SINGLE_ZONE"}}`, "instanceRedistributionType NONE"},
		{regional, merged(balanced, canary), "only one version"},
		{regional, `{"updatePolicy":{"maxSurge":{"fixed":2}}}`, "maxSurge for regional managed instance group has to be either 0 or at least"},
		{regional, `{"updatePolicy":{"maxUnavailable":{"fixed":1}}}`, "maxUnavailable for regional"},
		{regional, stateful, "cannot redistribute"},
		{zonal, merged(stateful, `{"updatePolicy":{"type":"PROACTIVE"}}`), "only by RECREATE"},
		{regional, flexible, "EVEN shape"},
		{regional, merged(balanced, flexible, `{"updatePolicy":{"type":"PROACTIVE"}}`), "PROACTIVE updates"},
		{regional, roams, "BALANCED or ANY"},
		{regional, merged(balanced, roams, `{"instanceLifecyclePolicy":{"forceUpdateOnRepair":"NO"}}`), "needs forceUpdateOnRepair"},
		{regional, merged(balanced, roams, stateful), "stateful"},
	} {
		c.try("POST "+tc.collection, groupBody(3, tc.patch)).want("error.code", "400").mentions("error.message", tc.want)
	}
	c.try("POST "+zonal, groupBody(3, uses("missing"))).refused(404, "notFound", "instanceTemplates/missing")
	c.get("aggregated/instanceGroupManagers").want("items.zones/us-west1-b", absent, "items.regions/us-west1", absent)
}

func TestWhatAGroupCannotChange(t *testing.T) {
	c := newCloud(t)
	g := c.group(regional, 3, `{"description":"mark"}`)
	c.template("moved", `{"networkInterfaces":[{"network":"global/networks/other"}]}`)
	c.template("wider", `{"networkInterfaces":[{},{"network":"global/networks/other"}]}`)
	before := c.get(g)
	for patch, want := range map[string]string{
		`{"description":"other"}`:                                        "description",
		`{"baseInstanceName":"other"}`:                                   "baseInstanceName",
		`{"name":"other"}`:                                               "renamed",
		`{"namedPorts":[{"name":"http","port":80}]}`:                     "setNamedPorts",
		`{"distributionPolicy":{"zones":[{"zone":"zones/us-west1-a"}]}}`: "zones cannot be changed",
		uses("moved"): "same networks",
		uses("wider"): "same networks",
	} {
		c.try("PATCH "+g, patch).refused(400, "invalid", want)
	}
	c.try("POST "+g+"/setInstanceTemplate", uses("moved")).refused(400, "invalid", "same networks")
	if after := c.get(g); string(after.raw) != string(before.raw) {
		t.Errorf("refused changes turned %s into %s", before.raw, after.raw)
	}
}

func TestMachinesAppearAfterTheOperation(t *testing.T) {
	c := newCloud(t)
	c.template("v1")
	c.write("POST "+zonal, groupBody(1, `{"autoHealingPolicies":[{"healthCheck":"global/healthChecks/h","initialDelaySec":60}]}`))
	g := zonal + "/g"
	c.get(g).want("status.isStable", "false", "status.versionTarget.isReached", "true", "currentActions.creating", "1")
	planned := c.members(g)[0].want("currentAction", "CREATING", "id", absent, "instanceStatus", absent, "instanceHealth", absent)
	instance := strings.TrimPrefix(planned.text("instance"), link)
	c.try("GET "+instance, "").refused(404, "notFound", "")

	c.pass(bootTime - time.Second)
	c.members(g)[0].want("currentAction", "CREATING", "instanceStatus", "STAGING")
	c.pass(time.Second)
	c.members(g)[0].want("currentAction", "VERIFYING", "instanceStatus", "RUNNING", "instanceHealth.0.detailedHealthState", "UNKNOWN")
	c.get(g).want("status.isStable", "false", "currentActions.verifying", "1")
	c.settle()
	member := c.members(g)[0].want("currentAction", "NONE", "version.instanceTemplate", link+templates+"/v1",
		"instanceHealth.0.detailedHealthState", "HEALTHY", "instanceHealth.0.healthCheck", link+"global/healthChecks/h")
	c.get(g).want("status.isStable", "true", "currentActions.none", "1")
	c.get(instance).want("id", member.text("id"), "status", "RUNNING", "machineType", link+"zones/us-west1-b/machineTypes/e2-small").mentions("metadata", "created-by")
	c.get("aggregated/instances").want("items.zones/us-west1-b.instances.0.name", member.text("name"))
}

func TestNamedMachinesChangeTheSize(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 3)
	members := c.members(g)
	c.write("POST "+g+"/deleteInstances", naming(members[0]))
	c.get(g).want("targetSize", "2", "currentActions.deleting", "1")
	c.write("POST "+g+"/abandonInstances", naming(members[1]))
	c.settle()
	c.wantZones("g", "b")
	c.wantResources("instanceGroupManagers/g", "instanceTemplates/v1", "instances/"+members[1].text("name"))

	c.write("POST "+g+"/deleteInstances", naming(members[2], members[0])).want("httpErrorStatusCode", "400").mentions("error", "not a member")
	c.get(g).want("targetSize", "1", "currentActions.none", "1")
	c.write("POST "+g+"/deleteInstances", merged(naming(members[2], members[0]), `{"skipInstancesOnValidationError":true}`)).want("error", absent)
	c.get(g).want("targetSize", "0")

	c.write("POST "+g+"/createInstances", `{"instances":[{"name":"one"},{"name":"two"}]}`)
	c.try("POST "+g+"/createInstances", `{"instances":[{"name":"three"},{"name":"one"}]}`).refused(409, "alreadyExists", "instances/one")
	c.settle()
	c.get(g).want("targetSize", "2", "currentActions.none", "2")
	c.members(g)[1].want("name", "two")
	c.get(g).want("status.stateful.hasStatefulConfig", "false")
	c.write("PATCH "+g, `{"updatePolicy":{"type":"PROACTIVE"}}`)
	c.try("POST "+g+"/createInstances", `{"instances":[{"name":"three"}]}`).refused(412, "conditionNotMet", "OPPORTUNISTIC")

	c.try("POST "+c.group(regional, 0)+"/createInstances", `{"instances":[{"name":"a"}]}`).refused(412, "conditionNotMet", "redistribution")
}

func TestManagedInstancesArePagedOnlyOnRequest(t *testing.T) {
	c := newCloudWith(t, sandbox.Options{PageSize: 2})
	g := c.group(zonal, 3)
	if got := len(c.members(g)); got != 3 {
		t.Errorf("a pageless group lists %d of 3 machines", got)
	}
	c.write("PATCH "+g, `{"listManagedInstancesResults":"PAGINATED"}`)
	first := c.call("POST "+g+"/listManagedInstances", "").want("managedInstances.2", absent)
	c.call("POST "+g+"/listManagedInstances?pageToken="+first.text("nextPageToken"), "").
		want("managedInstances.0.currentAction", "NONE", "managedInstances.1", absent, "nextPageToken", absent)
}

func TestTheTwinGroupAndItsLoadBalancers(t *testing.T) {
	c := newCloud(t)
	g := c.group(regional, 2, `{"namedPorts":[{"name":"http","port":80}]}`)
	const twin = "regions/us-west1/instanceGroups/g"
	c.get(g).want("instanceGroup", link+twin)
	stale := c.get(twin).want("size", "2", "namedPorts.0.port", "80").text("fingerprint")
	ports := `{"fingerprint":"` + stale + `","namedPorts":[{"name":"https","port":443}]}`
	c.write("POST "+twin+"/setNamedPorts", ports)
	c.try("POST "+twin+"/setNamedPorts", ports).refused(412, "conditionNotMet", "fingerprint")
	c.write("POST "+g+"/setTargetPools", `{"targetPools":["regions/us-west1/targetPools/a"]}`)
	c.get(g).want("namedPorts.0.name", "https", "targetPools.0", link+"regions/us-west1/targetPools/a")
	c.call("POST "+twin+"/listInstances", `{"instanceState":"RUNNING"}`).want("items.1.status", "RUNNING", "items.1.namedPorts.0.port", "443")
	c.get("regions/us-west1/instanceGroups").want("items.0.selfLink", link+twin)
	c.get("aggregated/instanceGroups").want("items.regions/us-west1.instanceGroups.0.name", "g")

	c.try("POST global/backendServices", `{"name":"lb","backends":[{"group":"`+twin+`","maxRate":5}]}`).refused(400, "invalid", "per instance")
	c.write("POST global/backendServices", `{"name":"lb","backends":[{"group":"`+twin+`"}]}`)
	c.get("global/backendServices/lb").want("backends.0.group", link+twin)
	c.get("aggregated/backendServices").want("items.global.backendServices.0.name", "lb")
	c.try("DELETE "+g, "").refused(400, "resourceInUseByAnotherResource", "backendServices/lb")
	c.write("DELETE global/backendServices/lb", "")
	c.write("DELETE "+g, "")
	c.try("GET "+twin, "").refused(404, "notFound", "instanceGroups/g")
	c.wantResources("instanceTemplates/v1")
}
