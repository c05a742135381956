package check

import (
	"fmt"
	"strings"
	"testing"
)

// change is an entry of resource_changes. more continues its change object.
func change(kind, name, actions, before, after string, more ...string) string {
	return fmt.Sprintf(`{"address": "%s.%s", "mode": "managed", "type": %[1]q, "change": {"actions": %[3]s, "before": %s, "after": %s%s}}`,
		kind, name, actions, before, after, strings.Join(append([]string{""}, more...), ", "))
}

func untouched(kind, object string) string { return change(kind, "x", `["no-op"]`, object, object) }

func planOf(changes ...string) string {
	return `{"format_version": "1.2", "resource_changes": [` + strings.Join(changes, ", ") + "]}"
}

// These are written by hand, for what the sandbox cannot make.
func TestHandWrittenPlans(t *testing.T) {
	asg := func(size int) string {
		return fmt.Sprintf(`{"name": "a", "arn": "arn:aws:autoscaling:us-east-1:111:x", "min_size": 1, "max_size": 9, "desired_capacity": %d}`, size)
	}
	shrunkASG := change(awsGroup, "a", `["update"]`, asg(5), asg(2))
	const lostFromASG = "aws_autoscaling_group.a size-reset 3"
	mig := func(size int) string {
		return fmt.Sprintf(`{"name": "a", "project": "p", "zone": "z", "target_size": %d}`, size)
	}
	shrunkMIG := change(zonalMIG, "a", `["update"]`, mig(5), mig(2))
	autoscaler := func(target string) string {
		return `{"target": "` + target + `", "autoscaling_policy": [{"min_replicas": 1, "max_replicas": 9}]}`
	}
	proactive := func(template, policy string, reached bool) string {
		return fmt.Sprintf(`{"target_size": 3, "version": [{"instance_template": %q}], "update_policy": [%s], "status": [{"version_target": [{"is_reached": %t}]}]}`, template, policy, reached)
	}
	const refreshOnly = `{"type": "PROACTIVE", "most_disruptive_allowed_action": "REFRESH"}`
	inline := func(size int) string {
		return fmt.Sprintf(`{"name": "p%d", "node_count": %[1]d, "node_locations": ["a", "b"], "autoscaling": [{"max_node_count": 9}]}`, size)
	}
	split := func(base, percent int) string {
		return fmt.Sprintf(`{"desired_capacity": 4, "mixed_instances_policy": [{"instances_distribution": [
			{"on_demand_base_capacity": %d, "on_demand_percentage_above_base_capacity": %d}]}]}`, base, percent)
	}
	cluster := func(setting string) string { return `{"node_pool": [` + inline(5) + "], " + setting + "}" }

	for name, c := range map[string]struct{ plan, want string }{
		"moved to spot":           {planOf(change(awsGroup, "a", `["update"]`, split(0, 100), split(0, 0))), "aws_autoscaling_group.a machines-rolled 0"},
		"base without any spot":   {planOf(change(awsGroup, "a", `["update"]`, split(0, 100), split(2, 100))), ""},
		"network policy enforced": {planOf(change(gkeCluster, "a", `["update"]`, cluster(`"network_policy": []`), cluster(`"network_policy": [{"enabled": true}]`))), "google_container_cluster.a machines-rolled 0"},
		"network policy left off": {planOf(change(gkeCluster, "a", `["update"]`, cluster(`"network_policy": [{"enabled": false}]`), cluster(`"network_policy": []`))), ""},

		"policy":                    {planOf(shrunkASG, untouched(awsPolicy, `{"autoscaling_group_name": "a"}`)), lostFromASG},
		"policy switched off":       {planOf(shrunkASG, untouched(awsPolicy, `{"autoscaling_group_name": "a", "enabled": false}`)), ""},
		"policy in another region":  {planOf(shrunkASG, untouched(awsPolicy, `{"autoscaling_group_name": "a", "region": "us-west-2"}`)), ""},
		"policy in another account": {planOf(shrunkASG, untouched(awsPolicy, `{"autoscaling_group_name": "a", "arn": "arn:aws:autoscaling:us-east-1:222:x"}`)), ""},
		"scaling plan":              {planOf(shrunkASG, untouched(awsScalingPlan, `{"scaling_instruction": [{"resource_id": "autoScalingGroup/a"}]}`)), lostFromASG},
		"capacity provider": {planOf(shrunkASG, untouched(ecsProvider,
			`{"auto_scaling_group_provider": [{"auto_scaling_group_arn": "arn:x:autoScalingGroupName/a", "managed_scaling": [{"status": "ENABLED"}]}]}`)), lostFromASG},
		"unknown size cannot go below the minimum": {planOf(untouched(awsPolicy, `{"autoscaling_group_name": "a"}`),
			change(awsGroup, "a", `["update"]`, asg(1), `{"min_size": 1, "max_size": 9}`, `"after_unknown": {"desired_capacity": true}`)), "aws_autoscaling_group.a size-pinned 0"},
		"unknown size of a fixed group": {planOf(change(zonalMIG, "a", `["update"]`, mig(5), "{}", `"after_unknown": {"target_size": true}`)), ""},
		"unknown scaling block": {planOf(change(eksNodeGroup, "a", `["update"]`, `{"scaling_config": [{"desired_size": 5, "min_size": 1, "max_size": 9}]}`, "{}",
			`"after_unknown": {"scaling_config": true}`)), "aws_eks_node_group.a size-reset unknown"},
		"forgotten and made anew": {planOf(change(awsGroup, "a", `["create", "forget"]`, asg(5), `{"name": "b"}`)), ""},
		"size absurd":             {planOf(change(awsGroup, "a", `["delete"]`, asg(-3), "null")), "aws_autoscaling_group.a group-destroyed unknown"},
		"size missing":            {planOf(change(awsGroup, "a", `["delete"]`, `{"name": "a"}`, "null")), "aws_autoscaling_group.a group-destroyed unknown"},

		"autoscaler by project number":  {planOf(shrunkMIG, untouched(zonalAutoscaler, autoscaler("projects/123/zones/z/instanceGroupManagers/a"))), zonalMIG + ".a size-reset 3"},
		"autoscaler in another project": {planOf(shrunkMIG, untouched(zonalAutoscaler, autoscaler("projects/q/zones/z/instanceGroupManagers/a"))), ""},
		"regional autoscaler":           {planOf(shrunkMIG, untouched(regionalAutoscaler, autoscaler("a"))), ""},
		"roll that may only refresh":    {planOf(change(zonalMIG, "a", `["update"]`, proactive("t1", refreshOnly, true), proactive("t2", refreshOnly, true))), ""},
		"outdated group made proactive": {planOf(change(zonalMIG, "a", `["update"]`, proactive("t", "{}", false), proactive("t", `{"type": "PROACTIVE"}`, false))), zonalMIG + ".a machines-rolled 0"},

		"inline pools add up": {planOf(change(gkeCluster, "a", `["update"]`,
			`{"node_pool": [`+inline(5)+", "+inline(4)+"]}", `{"node_pool": [`+inline(2)+", "+inline(3)+"]}")), "google_container_cluster.a size-reset 8"},
		"autopilot":      {planOf(change(gkeCluster, "a", `["delete"]`, `{"enable_autopilot": true}`, "null")), "google_container_cluster.a group-destroyed unknown"},
		"count not read": {planOf(change(gkePool, "a", `["delete"]`, `{"node_count": 0, "ignore_node_count_changes": true}`, "null")), "google_container_node_pool.a group-destroyed unknown"},
		"zonal cluster's successor": {planOf(change(gkeCluster, "a", `["create", "delete"]`, `{"node_pool": [`+inline(5)+"]}",
			`{"location": "us-west1-a", "node_locations": ["us-west1-b"], "initial_node_count": 3}`)), "google_container_cluster.a successor-starts-small 4"},
		"map key in a replace path": {planOf(change(gkePool, "a", `["delete", "create"]`, inline(1), "{}",
			`"replace_paths": [["node_config", 0, "metadata", "s3cret"], ["tag", {"value": "s3cret"}]]`)), "google_container_node_pool.a group-replaced 2"},
	} {
		t.Run(name, func(t *testing.T) {
			_, report := checked(t, c.plan)
			wantFindings(t, report, strings.FieldsFunc(c.want, func(r rune) bool { return r == '\n' })...)
		})
	}
}

func TestWhichExpressionsPinASize(t *testing.T) {
	const pool = `{"node_count": 2, "autoscaling": [{"max_node_count": 9}]}`
	for _, c := range []struct {
		source, size, forEach string
		pinned                bool
	}{
		{"2", `{"constant_value": 2}`, "null", true},
		{"1, ignored", `{"constant_value": 1}`, "null", false},
		{"null", `{"constant_value": null}`, "null", false},
		{"var.text, from -var", `{"references": ["var.text"]}`, "null", true},
		{"var.object.size", `{"references": ["var.object.size", "var.object"]}`, "null", true},
		{"try(var.object.absent, null)", `{"references": ["var.object.absent", "var.object"]}`, "null", false},
		{"local.sizes[each.key]", `{"references": ["local.sizes", "each.key"]}`, "null", true},
		{"local.scaled ? null : local.size", `{"references": ["local.scaled", "local.size"]}`, "null", false},
		{"each.value.size", `{"references": ["each.value.size", "each.value"]}`, `{"references": ["local.pools"]}`, true},
		{`lookup(each.value, "size", null)`, `{"references": ["each.value"]}`, `{"references": ["local.pools"]}`, false},
		{"each.value.size, of a literal with a reference", `{"references": ["each.value.size", "each.value"]}`, `{"references": ["a.b.id", "a.b"]}`, false},
		{"each.value, of itself", `{"references": ["each.value"]}`, `{"references": ["each.value"]}`, false},
		{"the live size", `{"references": ["data.google_compute_instance_group.g.size", "data.google_compute_instance_group.g"]}`, "null", false},
	} {
		_, report := checked(t, strings.TrimSuffix(planOf(change(gkePool, `a[\"k\"]`, `["no-op"]`, pool, pool)), "}")+fmt.Sprintf(`,
			"variables": {"text": {"value": "2"}, "object": {"value": {"size": 2}}},
			"configuration": {"root_module": {"resources": [{"address": "%s.a", "expressions": {"node_count": %s}, "for_each_expression": %s}]}}}`, gkePool, c.size, c.forEach))
		if got := len(report.Findings) == 1; got != c.pinned {
			t.Errorf("node_count = %s: pinned is %t", c.source, got)
		}
	}
}

func TestSuccessorsWithUnknownValues(t *testing.T) {
	const (
		pool   = `{"node_count": 2, "node_locations": ["a", "b"]}`
		lookup = `{"references": ["local.on", "local.value"]}`
		output = `{"references": ["a.b.output", "a.b"]}`
	)
	for _, c := range []struct{ kind, before, after, unknown, expression, want string }{
		{gkePool, pool, `{"initial_node_count": 2}`, nodeCount, lookup, "successor-as-large 0"},
		{gkePool, pool, `{"initial_node_count": 2}`, nodeZones, lookup, "successor-as-large 0"},
		{gkePool, pool, `{"initial_node_count": 2}`, nodeZones, output, "successor-starts-small unknown"},
		{gkePool, pool, `{}`, nodeCount, output, "successor-starts-small unknown"},
		{awsGroup, `{"desired_capacity": 3}`, `{"min_size": 2}`, "desired_capacity", output, "successor-starts-small unknown"},
		{awsGroup, `{"desired_capacity": 3}`, `{"min_size": 3}`, "desired_capacity", output, "successor-as-large 0"},
	} {
		plan := planOf(change(c.kind, "a", `["create", "delete"]`, c.before, c.after, fmt.Sprintf(`"after_unknown": {%q: true}`, c.unknown)))
		_, report := checked(t, strings.TrimSuffix(plan, "}")+
			fmt.Sprintf(`, "configuration": {"root_module": {"resources": [{"address": "%s.a", "expressions": {%q: %s}}]}}}`, c.kind, c.unknown, c.expression))
		wantFindings(t, report, c.kind+".a "+c.want)
	}
}

func TestGeneratedNameAtAnotherAddressWantsAMove(t *testing.T) {
	_, report := checked(t, planOf(
		change(awsGroup, "a", `["delete"]`, `{"name": "web-2026", "name_prefix": "web-", "desired_capacity": 3}`, "null"),
		change(awsGroup, "b", `["create"]`, "null", `{"name_prefix": "web-"}`, `"after_unknown": {"name": true}`)))
	if f := findingAt(t, report, ".a"); !strings.Contains(f.Fix, "`moved`") {
		t.Errorf("got the fix %q", f.Fix)
	}
}

func TestWhatCannotBeJudgedIsNoted(t *testing.T) {
	autoscaler := func(limit int) string {
		return fmt.Sprintf(`{"target": "web", "autoscaling_policy": [{"max_replicas": %d}]}`, limit)
	}
	lowered := change(zonalAutoscaler, "a", `["update"]`, autoscaler(9), autoscaler(3))
	for _, c := range []struct{ plan, want string }{
		{planOf(lowered), "yourself: google_compute_autoscaler.a."},
		{planOf(lowered, untouched(zonalMIG, `{"name": "web", "target_size": 2}`)), ""},
		{planOf(change(zonalAutoscaler, "a", `["update"]`, autoscaler(3), autoscaler(9))), ""},
		{recording(t, "modules"), `runs none: module.pools.google_container_node_pool.this["sparse"].`},
		{planOf(change(gkePool, "a", `["delete"]`, `{"node_count": 0, "node_locations": ["a"], "autoscaling": [{"max_node_count": 9}]}`, "null")), ""},
	} {
		_, report := checked(t, c.plan)
		if got := strings.Join(report.Notes, "\n"); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got the notes %q, want %q", got, c.want)
		}
	}
}
