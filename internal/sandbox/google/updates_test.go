package google_test

import "testing"

const proactively = `{"updatePolicy":{"type":"PROACTIVE","maxSurge":{"fixed":1},"maxUnavailable":{"fixed":0}}}`

func TestOpportunisticUpdatesReachOnlyNewMachines(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 2)
	c.template("v2")
	before := c.running("g")
	c.write("PATCH "+g, uses("v2"))
	c.write("POST "+g+"/createInstances", `{"instances":[{"name":"a-new"}]}`)
	c.settle()
	c.get(g).want("status.isStable", "true", "status.versionTarget.isReached", "false", "versions.0.instanceTemplate", link+templates+"/v2")
	members := c.members(g)
	members[0].want("version.instanceTemplate", link+templates+"/v2")
	members[1].want("version.instanceTemplate", link+templates+"/v1")

	c.write("POST "+g+"/recreateInstances", naming(members[1:]...))
	c.get(g).want("status.isStable", "false", "status.versionTarget.isReached", "true", "currentActions.recreating", "2")
	c.settle()
	c.members(g)[1].want("name", members[1].text("name"), "currentAction", "NONE")
	if n := c.survivors("g", before); n != 0 {
		t.Errorf("%d recreated machines kept their ids", n)
	}
}

func TestVersionsOverrideTheTemplateField(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 1)
	c.template("v2")
	c.write("PATCH "+g, merged(string(c.get(g).raw), uses("v2")))
	c.get(g).want("instanceTemplate", link+templates+"/v1")
}

func TestProactiveUpdatesKeepToTheirBudget(t *testing.T) {
	for _, tc := range []struct {
		name, policy string
		fewest, most int
	}{
		{"surge", `{"maxSurge":{"fixed":2},"maxUnavailable":{"fixed":0}}`, 10, 12},
		{"recreate", `{"maxSurge":{"fixed":0},"maxUnavailable":{"fixed":3},"replacementMethod":"RECREATE"}`, 7, 10},
		{"substitute without surge", `{"maxSurge":{"fixed":0},"maxUnavailable":{"fixed":1}}`, 9, 10},
		{"percent rounds the surge up", `{"maxSurge":{"fixed":null,"percent":25},"maxUnavailable":{"fixed":null,"percent":5}}`, 10, 13},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := newCloud(t)
			g := c.group(zonal, 10)
			c.template("v2")
			before := c.running("g")
			c.write("PATCH "+g, `{"updatePolicy":`+tc.policy+`}`)
			c.write("PATCH "+g, merged(uses("v2"), `{"updatePolicy":{"type":"PROACTIVE"}}`))
			c.get(g).want("status.isStable", "false", "status.versionTarget.isReached", "false")
			if fewest, most := c.watch("g"); fewest != tc.fewest || most != tc.most {
				t.Errorf("the group had between %d and %d machines, want %d and %d", fewest, most, tc.fewest, tc.most)
			}
			c.get(g).want("status.isStable", "true", "status.versionTarget.isReached", "true", "currentActions.none", "10")
			if n := c.survivors("g", before); n != 0 {
				t.Errorf("%d old machines are left", n)
			}
		})
	}
}

func TestAStockoutStallsARollInThatZone(t *testing.T) {
	for name, wayOut := range map[string]string{"old template": uses("v1"), "opportunistic": `{"updatePolicy":{"type":"OPPORTUNISTIC"}}`} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			g := c.group(regional, 3, balanced, proactively, `{"updatePolicy":{"maxSurge":{"fixed":3}}}`)
			c.template("v2")
			before := c.running("g")
			c.stockout(zoneA)
			c.write("PATCH "+g, uses("v2"))
			c.settle()
			c.get(g).want("status.versionTarget.isReached", "false", "currentActions.creating", "1", "currentActions.none", "3")

			c.write("PATCH "+g, wayOut)
			c.settle()
			c.get(g).want("status.isStable", "true")
			c.wantZones("g", "abc")
			if n := c.survivors("g", before); n != 1 {
				t.Errorf("%d old machines are left, want the one in the empty zone", n)
			}
		})
	}
}

func TestResizingDuringARoll(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 4, proactively)
	c.template("v2")
	c.write("PATCH "+g, uses("v2"))
	for _, size := range []int{1, 5, 0, 3} {
		c.pass(bootTime / 2)
		c.must(c.scale("g", size))
	}
	c.settle()
	c.get(g).want("status.isStable", "true", "status.versionTarget.isReached", "true", "currentActions.none", "3")
}

func TestApplyUpdatesTakesTheLeastAction(t *testing.T) {
	for _, tc := range []struct {
		action, change string
		survivors      int
	}{
		{"REFRESHING", `{"labels":{"a":"b"}}`, 1},
		{"RESTARTING", `{"machineType":"e2-medium"}`, 1},
		{"RECREATING", `{"canIpForward":true}`, 0},
	} {
		t.Run(tc.action, func(t *testing.T) {
			c := newCloud(t)
			g := c.group(zonal, 1)
			c.template("v2", tc.change)
			before := c.running("g")
			c.write("PATCH "+g, uses("v2"))
			c.write("POST "+g+"/applyUpdatesToInstances", `{"allInstances":true,"mostDisruptiveAllowedAction":"NONE"}`).want("error.errors.0.code", "CONDITION_NOT_MET")
			c.write("POST "+g+"/applyUpdatesToInstances", naming(c.members(g)...))
			c.members(g)[0].want("currentAction", tc.action)
			c.settle()
			c.get(g).want("status.isStable", "true", "status.versionTarget.isReached", "true")
			if n := c.survivors("g", before); n != tc.survivors {
				t.Errorf("%d machines kept their id, want %d", n, tc.survivors)
			}
		})
	}
}

func TestACanaryAndAllInstancesConfigRollOut(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 4, proactively)
	c.template("v2")
	before := c.running("g")
	c.write("PATCH "+g, `{"versions":[`+uses("v1")+`,`+merged(uses("v2"), `{"targetSize":{"fixed":1}}`)+`]}`)
	c.settle()
	c.get(g).want("versions.0.targetSize.calculated", "3", "status.versionTarget.isReached", "true", "status.isStable", "true")
	if n := c.survivors("g", before); n != 3 {
		t.Errorf("a canary of 1 left %d of 4 machines", n)
	}

	c.write("PATCH "+g, `{"allInstancesConfig":{"properties":{"labels":{"a":"b"}}}}`)
	c.get(g).want("status.allInstancesConfig.effective", "false")
	c.settle()
	c.get(g).want("status.allInstancesConfig.effective", "true", "status.isStable", "true", "currentActions.none", "4")
}
