package check

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIgnoredSizeIsNotPinned(t *testing.T) {
	const (
		nodeGroup = `{"scaling_config": [{"desired_size": 2, "min_size": 1, "max_size": 9}], "tags": {"k8s.io/cluster-autoscaler/enabled": "true"}}`
		resource  = `{"address": "aws_eks_node_group.x", "expressions": {"scaling_config": [{"desired_size": {"references": ["local.size"]}}]}}`
		inner     = `{"source": "./modules/nodes", "module": {"resources": [` + resource + `]}}`
	)
	entry := strings.Replace(untouched(eksNodeGroup, nodeGroup), `"address": "`, `"address": "module.eks.module.nodes[\"a\"].`, 1)
	plan, err := Read(strings.NewReader(strings.TrimSuffix(planOf(entry), "}") +
		`, "configuration": {"root_module": {"module_calls": {"eks": {"source": "acme/eks/aws", "module": {"module_calls": {"nodes": ` + inner + `}}}}}}}`))
	must(t, err)

	for list, pinned := range map[string]bool{
		"[scaling_config[0].desired_size]": false, "[tags, scaling_config.0.desired_size]": false, "[scaling_config]": false, "all": false,
		"[scaling_config[0].min_size]": true, "[tags]": true, "[]": true,
	} {
		root := t.TempDir()
		for name, text := range map[string]string{
			"modules.json":              `{"Modules": [{"Key": "", "Dir": "."}, {"Key": "eks", "Dir": ".terraform/modules/eks"}]}`,
			"eks/modules/nodes/main.tf": fmt.Sprintf("resource \"aws_eks_node_group\" \"x\" {\n  lifecycle { ignore_changes = %s }\n}\n", list),
		} {
			path := filepath.Join(root, ".terraform/modules", name)
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
		report, err := plan.Check(t.TempDir(), root)
		must(t, err)
		if got := len(report.Findings) == 1; got != pinned || pinned && strings.Contains(report.Findings[0].Fix, "--dir") {
			t.Errorf("ignore_changes = %s: got %+v", list, report.Findings)
		}
	}

	report, err := plan.Check(t.TempDir())
	if must(t, err); len(report.Findings) != 1 || !strings.Contains(report.Findings[0].Fix, "--dir") {
		t.Errorf("without the files: got %+v", report.Findings)
	}
}
