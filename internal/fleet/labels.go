package fleet

import (
	"maps"
	"slices"
	"strings"
)

// With returns a copy that has one more label.
func (l Labels) With(key, value string) Labels {
	labels := Labels{}
	maps.Copy(labels, l)
	labels[key] = value
	return labels
}

// ParseTaint reads key=value:Effect, with the effect as Kubernetes spells it.
func ParseTaint(text string) (Taint, bool) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	t := Taint{Key: key, Value: value, Effect: TaintEffect(effect)}
	return t, slices.Contains(t.Effect.choices(), effect)
}
