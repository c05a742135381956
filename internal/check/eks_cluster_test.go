package check

import (
	"fmt"
	"strings"
	"testing"
)

func TestEKSClusterIsJudgedByWhatItTakesAlong(t *testing.T) {
	const (
		plain   = `{"name": "c", "region": "r"}`
		auto    = `{"name": "c", "compute_config": [{"enabled": true}]}`
		managed = `{"cluster_name": "c", "node_group_name": "n", "scaling_config": [{"desired_size": 2}]}`
	)
	nodes := func(region string, size int) string {
		return fmt.Sprintf(`{"region": %q, "desired_capacity": %d, "tag": [{"key": "kubernetes.io/cluster/c"}, {"key": "k8s.io/cluster-autoscaler/c"}]}`, region, size)
	}
	replaced, deleted := change(eksCluster, "c", `["delete", "create"]`, plain, plain, `"replace_paths": [["role_arn"]]`), change(eksCluster, "c", `["delete"]`, plain, "null")
	for name, c := range map[string]struct{ plan, want string }{
		"alone":                  {planOf(replaced), ""},
		"with a node group":      {planOf(replaced, untouched(awsGroup, nodes("r", 3)), untouched(eksNodeGroup, managed)), "aws_eks_cluster.c apply-refused 0"},
		"after its node group":   {planOf(deleted, change(eksNodeGroup, "n", `["delete"]`, managed, "null")), "aws_eks_node_group.n group-destroyed 2"},
		"with its own nodes":     {planOf(replaced, untouched(awsGroup, nodes("r", 3))), "aws_eks_cluster.c group-replaced 3"},
		"with a namesake's":      {planOf(replaced, untouched(awsGroup, nodes("other", 3))), ""},
		"with nodes that shrink": {planOf(deleted, change(awsGroup, "a", `["update"]`, nodes("r", 3), nodes("r", 1))), "aws_autoscaling_group.a size-reset 2,aws_eks_cluster.c group-destroyed 1"},
		"in Auto Mode":           {planOf(change(eksCluster, "c", `["delete"]`, auto, "null")), "aws_eks_cluster.c group-destroyed unknown"},
		"staying in Auto Mode":   {planOf(untouched(eksCluster, auto)), ""},
		"leaving Auto Mode":      {planOf(change(eksCluster, "c", `["update"]`, auto, plain)), "aws_eks_cluster.c group-destroyed unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			_, report := checked(t, c.plan)
			wantFindings(t, report, strings.FieldsFunc(c.want, func(r rune) bool { return r == ',' })...)
		})
	}
}
