package check

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit/fuzzing"
)

// planSeeds are small, so that most edits hit something that check reads.
func planSeeds() []string {
	const (
		asg  = `{"name": "s3cret", "arn": "arn:aws:autoscaling:r:1:x", "min_size": 1, "max_size": 9, "desired_capacity": 5, "tag": [{"key": "k8s.io/cluster-autoscaler/enabled", "value": "s3cret"}]}`
		eks  = `{"cluster_name": "c", "node_group_name": "s3cret", "version": "1", "scaling_config": [{"desired_size": 5, "min_size": 1, "max_size": 9}]}`
		mig  = `{"name": "m", "project": "p", "zone": "z", "target_size": 5, "version": [{"instance_template": "s3cret"}], "update_policy": [{"type": "PROACTIVE"}]}`
		auto = `{"target": "projects/p/zones/z/instanceGroupManagers/m", "autoscaling_policy": [{"min_replicas": 1, "max_replicas": 9, "mode": "ON"}]}`
		pool = `{"name": "default-pool", "cluster": "c", "node_count": 5, "initial_node_count": 1, "node_locations": ["a", "b"], "autoscaling": [{"max_node_count": 9}]}`

		cluster = `{"name": "c", "location": "r", "node_locations": ["a", "b"], "remove_default_node_pool": false, "node_pool": [` + pool + `]}`
		config  = `, "variables": {"n": {"value": {"k": 5}}}, "configuration": {"root_module": {"module_calls": {"m": {"source": "./m",
"expressions": {"sizes": {"references": ["var.n"]}}, "module": {"variables": {"sizes": {"default": null}}, "resources": [
{"address": "aws_eks_node_group.a", "for_each_expression": {"references": ["var.sizes"]},
"expressions": {"scaling_config": [{"desired_size": {"references": ["each.value"]}, "min_size": {"constant_value": 1}}]}}]}}}}}}`
	)
	smaller := strings.NewReplacer(": 5", ": 2", ": 9", ": 3", `["a", "b"]`, `["a"]`).Replace
	tagged := strings.Replace(eks, "{", `{"tags": {"k8s.io/cluster-autoscaler/enabled": "true"}, `, 1)
	inModule := strings.Replace(change(eksNodeGroup, `a[\"k\"]`, `["no-op"]`, tagged, tagged), eksNodeGroup, "module.m."+eksNodeGroup, 1)
	return []string{
		planOf(change(awsGroup, "a", `["update"]`, asg, smaller(asg)), change(eksNodeGroup, "a", `["delete", "create"]`, eks, eks, `"replace_paths": [["tags", "S3CRET"]]`)),
		planOf(change(zonalMIG, "a", `["update"]`, mig, smaller(mig)), change(zonalAutoscaler, "a", `["update"]`, auto, smaller(auto))),
		planOf(change(regionalMIG, "a", `["create", "delete"]`, mig, `{"name": "n"}`, `"after_unknown": {"target_size": true}`)),
		planOf(change(gkePool, "a", `["update"]`, pool, smaller(pool)), change(gkeCluster, "a", `["delete"]`, cluster, "null")),
		planOf(change(gkeCluster, "a", `["update"]`, cluster, smaller(cluster))),
		planOf(change(eksCluster, "c", `["delete"]`, `{"name": "c", "compute_config": [{"enabled": false}]}`, "null"),
			untouched(awsGroup, strings.Replace(asg, "k8s.io/cluster-autoscaler/enabled", "kubernetes.io/cluster/c", 1))),
		strings.TrimSuffix(planOf(inModule), "}") + config,
	}
}

func FuzzPlan(f *testing.F) {
	fuzzing.Seed(f, planSeeds()...)
	judge := func(text string) (Report, error) {
		plan, err := Read(strings.NewReader(text))
		if err != nil {
			return Report{}, err
		}
		return plan.Check()
	}
	for _, seed := range planSeeds() {
		if report, err := judge(seed); len(report.Findings) == 0 {
			f.Fatalf("a seed reaches no rule: %v\n%s", err, seed)
		}
	}
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = fuzzing.Edit(text, edits)
		report, err := judge(text)
		if again, second := judge(fuzzing.Resaved(text)); (err == nil) != (second == nil) || !reflect.DeepEqual(report, again) {
			t.Fatalf("saved on Windows, %+v (%v) becomes %+v (%v)", report, err, again, second)
		}
		for i, f := range report.Findings {
			// An error may cost an unknown number, but never none.
			if f.Message == "" || f.Fix == "" || f.lost.known && f.lost.n < 0 || f.lost.isZero() != (f.Rule.Severity == Warning) {
				t.Errorf("incomplete or inconsistent: %+v\n%s", f, text)
			}
			if slices.ContainsFunc(report.Findings[:i], func(other Finding) bool { return other.Address == f.Address }) {
				t.Errorf("%s has two findings", f.Address)
			}
			if words := f.Message + f.Fix; strings.Contains(words, "s3cret") && !strings.Contains(strings.Join(f.Attributes, " "), "s3cret") {
				t.Errorf("a value of the plan shows in %q", words)
			}
		}
	})
}
