package fleet

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// Size is a range of machine counts. In the file it is a number or {min, max}.
type Size struct {
	Min int `json:"min" jsonschema:"required" doc:"The minimum number of machines."`
	Max int `json:"max" jsonschema:"required" doc:"The maximum number of machines."`
}

// Elastic reports whether the range holds more than one count.
func (s Size) Elastic() bool { return s.Min != s.Max }

// Clamp returns the count in the range that is nearest to n.
func (s Size) Clamp(n int) int { return max(s.Min, min(n, s.Max)) }

func (s Size) String() string {
	if s.Elastic() {
		return fmt.Sprintf("%d..%d", s.Min, s.Max)
	}
	return strconv.Itoa(s.Min)
}

func (s *Size) decode(d *decoder, at Source) {
	switch at.node.Kind {
	case yaml.ScalarNode:
		s.Min = d.integer(at)
		s.Max = s.Min
	case yaml.MappingNode:
		d.fields(at, reflect.ValueOf(s).Elem())
	default:
		d.mismatch(at, "a number or {min, max}")
	}
}

// Spot asks for spot machines. In the file it is a boolean or a map.
type Spot struct {
	Enabled         bool      `json:"-"`
	MaxPrice        float64   `json:"maxPrice" jsonschema:"exclusiveMinimum=0" doc:"The most to pay for a machine, in dollars an hour. AWS only."`
	OnDemandBase    int       `json:"onDemandBase" doc:"How many machines of the whole group are on demand. On AWS, any group can set it. On GCE, only a control plane can."`
	OnDemandPercent int       `json:"onDemandPercent" jsonschema:"maximum=100" doc:"The percentage of the machines above onDemandBase that are on demand. AWS only."`
	Fallback        *Fallback `json:"fallback" doc:"While no spot machines are available, drover serve starts on-demand ones. Not on GKE."`
}

func (s *Spot) decode(d *decoder, at Source) { s.Enabled = d.toggle(at, reflect.ValueOf(s).Elem()) }

// Fallback lets on-demand machines stand in for spot. In the file it is a
// boolean or a map.
type Fallback struct {
	Enabled     bool      `json:"-"`
	Max         *int      `json:"max" doc:"The most on-demand machines that may stand in for spot ones, in the whole group. Default: the group's max."`
	ReturnAfter *Duration `json:"returnAfter" doc:"How long a new spot machine must be healthy before drover removes the on-demand machine that stood in for it. Default: 5m."`
}

func (f *Fallback) decode(d *decoder, at Source) { f.Enabled = d.toggle(at, reflect.ValueOf(f).Elem()) }

// Duration is a length of time, written with its unit: 45s, 10m.
type Duration struct{ time.Duration }

// Or returns the duration, or fallback if the file gave none.
func (t *Duration) Or(fallback time.Duration) time.Duration {
	if t == nil {
		return fallback
	}
	return t.Duration
}

func (t *Duration) decode(d *decoder, at Source) {
	parsed, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(at.node.Value)))
	if err != nil || parsed < 0 {
		d.mismatch(at, "a duration with its unit, such as 45s or 10m")
		return
	}
	t.Duration = parsed
}

func names[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
