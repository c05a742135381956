package kubelet

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// These annotations record the labels and taints that the sandbox put on a Node, to tell them from those that others added.
const (
	labelsNote = "sandbox.drover/labels"
	taintsNote = "sandbox.drover/taints"
)

// These patterns find lists of labels and taints in boot data: after a kubelet flag, a join script's flag, or a kube-env key.
var (
	labelList = regexp.MustCompile(`(?:--(?:node-)?labels[= ]|\bnode_labels=|\bNODE_LABELS: )["']?([^\s"';]+)`)
	taintList = regexp.MustCompile(`(?:--(?:register-with-)?taints[= ]|\bnode_taints=|\bNODE_TAINTS: )["']?([^\s"';]+)`)

	effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
)

// settings are a Node's labels and taints.
type settings struct {
	labels labels.Set
	taints []corev1.Taint
}

func settingsOf(host *sim.Host) settings {
	labels, taints := slices.Clone(host.Labels), slices.Clone(host.Taints)
	for _, text := range host.Startup {
		for _, list := range labelList.FindAllStringSubmatch(text, -1) {
			labels = append(labels, list[1])
		}
		for _, list := range taintList.FindAllStringSubmatch(text, -1) {
			taints = append(taints, list[1])
		}
	}
	return parseSettings(strings.Join(labels, ","), strings.Join(taints, ","))
}

// parseSettings skips what Kubernetes would refuse, such as a shell variable.
func parseSettings(labelList, taintList string) settings {
	s := settings{labels: labels.Set{}}
	for item := range strings.SplitSeq(labelList, ",") {
		if key, value, paired := strings.Cut(item, "="); paired && isValid(key, value) {
			s.labels[key] = value
		}
	}
	for item := range strings.SplitSeq(taintList, ",") {
		pair, effect, _ := strings.Cut(item, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		if isValid(key, value) && slices.Contains(effects, taint.Effect) && !s.hasTaint(taint) {
			s.taints = append(s.taints, taint)
		}
	}
	return s
}

func isValid(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func (s settings) hasTaint(taint corev1.Taint) bool {
	return slices.ContainsFunc(s.taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
}

func (s settings) taintText() string {
	texts := make([]string, len(s.taints))
	for i, taint := range s.taints {
		texts[i] = taint.ToString()
	}
	return strings.Join(texts, ",")
}

// applyTo replaces the labels and taints that the sandbox last put on the node with these. It keeps all others.
func (s settings) applyTo(node *corev1.Node) {
	old := parseSettings(node.Annotations[labelsNote], node.Annotations[taintsNote])
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return old.labels.Has(key) })
	maps.Copy(node.Labels, s.labels)
	others := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return old.hasTaint(t) || s.hasTaint(t) })
	node.Spec.Taints = append(others, s.taints...)
	node.Annotations[labelsNote], node.Annotations[taintsNote] = s.labels.String(), s.taintText()
}

func (s settings) areOn(node *corev1.Node) bool {
	return node.Annotations[labelsNote] == s.labels.String() && node.Annotations[taintsNote] == s.taintText()
}
