package kube

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/drover-project/drover/internal/nodes"
)

// Each release's node has every mark that a stopped run can leave, and nothing else.
func TestMarksOfFrozenReleasesAreCleared(t *testing.T) {
	files, err := filepath.Glob("../../e2e/testdata/release-*/inputs/node.json")
	if must(t, err); len(files) == 0 {
		t.Fatal("no frozen node")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		var node corev1.Node
		must(t, json.Unmarshal(text, &node))
		if got := marksOn(&node); got != (nodes.Marks{Old: true, Cordoned: true, Shielded: true}) {
			t.Errorf("%s is read as %+v", file, got)
		}
		patch, _ := patchFor(&node, nodes.Marks{}, false)
		for key := range node.Annotations {
			if value, patched := patch.Metadata.Annotations[key]; !patched || value != nil {
				t.Errorf("%s keeps %s", file, key)
			}
		}
		if spec := patch.Spec; spec.Taints == nil || len(spec.Taints) > 0 || spec.Unschedulable == nil || *spec.Unschedulable {
			t.Errorf("%s keeps its taint or its cordon: %+v", file, spec)
		}
	}
}
