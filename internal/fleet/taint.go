package fleet

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Taint is a Kubernetes taint. In the file it is key=value:Effect or a map.
type Taint struct {
	Key    string      `json:"key" jsonschema:"required" doc:"The taint's key."`
	Value  string      `json:"value" doc:"The taint's value. Default: empty."`
	Effect TaintEffect `json:"effect" jsonschema:"required" doc:"What happens to pods that do not tolerate the taint."`
}

// String returns the taint as the kubelet and cluster-autoscaler both read it.
func (t Taint) String() string { return t.Key + "=" + t.Value + ":" + string(t.Effect) }

func (t *Taint) decode(d *decoder, at Source) {
	if at.node.Kind == yaml.MappingNode {
		d.fields(at, reflect.ValueOf(t).Elem())
		return
	}
	if !strings.Contains(at.node.Value, ":") {
		d.mismatch(at, "key=value:Effect or {key, value, effect}")
		return
	}
	*t, _ = ParseTaint(at.node.Value) // a file may spell the effect loosely
	t.Effect = TaintEffect(d.choice(at, "a taint's effect", string(t.Effect), t.Effect.choices()))
}

// TaintEffect is what a taint does to pods that do not tolerate it.
type TaintEffect string

// The taint effects, spelt as Kubernetes spells them.
const (
	NoSchedule       TaintEffect = "NoSchedule"
	PreferNoSchedule TaintEffect = "PreferNoSchedule"
	NoExecute        TaintEffect = "NoExecute"
)

func (TaintEffect) choices() []string { return names(NoSchedule, PreferNoSchedule, NoExecute) }

// ParseTaint reads key=value:Effect, with the effect as Kubernetes spells it.
func ParseTaint(text string) (Taint, bool) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	t := Taint{Key: key, Value: value, Effect: TaintEffect(effect)}
	return t, slices.Contains(t.Effect.choices(), effect)
}

// JoinTaints returns the taints in order, joined by commas.
func JoinTaints(taints []Taint) string {
	texts := make([]string, len(taints))
	for i, t := range taints {
		texts[i] = t.String()
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}
