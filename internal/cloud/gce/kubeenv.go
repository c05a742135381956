package gce

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// kubeEnv is the metadata key from which cluster-autoscaler learns what the nodes of an empty group would look like.
const kubeEnv = "kube-env"

func kubeEnvOf(u *layout.Unit, os *osimage.OS) string {
	vars := []string{"node_labels=" + u.NodeLabels().String()}
	if taints := u.Group.Taints; len(taints) > 0 {
		vars = append(vars, "node_taints="+fleet.JoinTaints(taints))
	}
	if os == osimage.Windows {
		vars = append(vars, "os=windows")
	}
	// Kubernetes' syntax for labels and taints needs no quoting in YAML.
	return "AUTOSCALER_ENV_VARS: " + strings.Join(vars, ";") + "\n"
}

// readKubeEnv fills in a node from kube-env, as cluster-autoscaler does. It ignores whatever it cannot parse.
func readKubeEnv(node *cloud.Node, text string) {
	var env struct {
		Vars   string `yaml:"AUTOSCALER_ENV_VARS"`
		Labels string `yaml:"NODE_LABELS"`
		Taints string `yaml:"NODE_TAINTS"`
	}
	if yaml.Unmarshal([]byte(text), &env) != nil {
		return
	}
	vars := pairsIn(env.Vars, ";")
	node.Labels = pairsIn(cmp.Or(vars["node_labels"], env.Labels), ",")
	for text := range strings.SplitSeq(cmp.Or(vars["node_taints"], env.Taints), ",") {
		if taint, ok := fleet.ParseTaint(strings.TrimSpace(text)); ok {
			node.Taints = append(node.Taints, taint)
		}
	}
	node.Resources, node.Reserved, node.Windows = pairsIn(vars["extended_resources"], ","), pairsIn(vars["kube_reserved"], ","), vars["os"] == "windows"
}

func pairsIn(text, separator string) fleet.Labels {
	pairs := fleet.Labels{}
	for pair := range strings.SplitSeq(text, separator) {
		if key, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			pairs[key] = value
		}
	}
	return pairs
}
