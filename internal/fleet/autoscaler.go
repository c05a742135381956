package fleet

import (
	"regexp"
	"slices"
)

// Autoscaler is the cloud's own autoscaler. It keeps the size that its most demanding signal asks for.
type Autoscaler struct {
	CPU           float64    `json:"cpu" jsonschema:"exclusiveMinimum=0,maximum=1" doc:"The CPU use to aim for, as a fraction. Default: 0.6 if there is no other signal."`
	LoadBalancing float64    `json:"loadBalancing" jsonschema:"exclusiveMinimum=0" doc:"On GCE, the fraction of the backends' capacity to aim for. On AWS, requests a minute for each machine."`
	Metrics       []Metric   `json:"metrics" doc:"Other metrics to scale on."`
	ScaleIn       *ScaleIn   `json:"scaleIn" doc:"Limits how fast the autoscaler removes machines. GCE only."`
	Cooldown      *Duration  `json:"cooldown" doc:"How long a new machine's load is ignored."`
	Mode          ScalerMode `json:"mode" doc:"The directions in which the autoscaler may scale. Default: on."`
	Raw           Raw        `json:"raw" doc:"On GCE, a merge patch on the autoscaling policy. On AWS, a merge patch on the group's scaling policies, keyed by policy name."`

	// OnlySchedules marks an autoscaler that is not in the file. The loader adds it because on GCE schedules need an autoscaler.
	OnlySchedules bool `json:"-"`
}

// Metric is a signal from Cloud Monitoring or CloudWatch.
type Metric struct {
	Name      string     `json:"name" jsonschema:"required" doc:"The metric's type on GCE, and its name on AWS."`
	Namespace string     `json:"namespace" doc:"The metric's CloudWatch namespace. AWS only."`
	Labels    Labels     `json:"labels" doc:"Labels that select the metric's time series. They become filter terms on GCE, and dimensions on AWS. Default on AWS: the Auto Scaling group's name."`
	Target    float64    `json:"target" jsonschema:"exclusiveMinimum=0" doc:"For a metric that each machine reports, the mean value to aim for."`
	Backlog   float64    `json:"backlog" jsonschema:"exclusiveMinimum=0" doc:"For a metric that measures a queue, how much of the backlog each machine should handle."`
	Kind      MetricKind `json:"kind" doc:"Whether target is a level or a rate. GCE only. Default: gauge."`
}

// MetricKind says how a metric's target is measured.
type MetricKind string

// The kinds.
const (
	Gauge     MetricKind = "gauge"
	PerSecond MetricKind = "per-second"
	PerMinute MetricKind = "per-minute"
)

func (MetricKind) choices() []string { return names(Gauge, PerSecond, PerMinute) }

// ScaleIn limits how far below its recent peak an autoscaler takes a unit.
type ScaleIn struct {
	Max    Amount   `json:"max" jsonschema:"required" doc:"The most machines that a unit may lose within the window: a number or a percentage."`
	Window Duration `json:"window" jsonschema:"required" doc:"The period over which scaleIn.max applies. The autoscaler counts removals from the unit's peak size in that period."`
}

// DefaultCPU is the autoscaler's target when the file gives no signal.
const DefaultCPU = 0.6

// CPUTarget returns the CPU use that the group's autoscaler aims for, or 0 if the group does not scale on CPU.
func (g *Group) CPUTarget() float64 {
	a := g.Autoscaler
	switch {
	case a == nil:
		return 0
	case a.CPU > 0, a.LoadBalancing > 0, len(a.Metrics) > 0, a.OnlySchedules, a.Raw != nil && g.Fleet.Platform() == AWS:
		return a.CPU
	}
	return DefaultCPU
}

// ScalerMode says which way an autoscaler may move the size.
type ScalerMode string

// The autoscaler modes.
const (
	ScalerOn      ScalerMode = "on"
	ScalerOutOnly ScalerMode = "only-scale-out"
	ScalerOff     ScalerMode = "off"
)

func (ScalerMode) choices() []string { return names(ScalerOn, ScalerOutOnly, ScalerOff) }

var filterKey = regexp.MustCompile(`^[a-zA-Z][\w.]*$`)

func checkSignals(g *Group, r *Report) {
	if g.Autoscaler == nil || g.Fleet.Platform().InCluster() {
		return
	}
	a, at, onAWS := g.Autoscaler, g.Source.At("autoscaler"), g.Fleet.Platform() == AWS
	if a.LoadBalancing > 1 && !onAWS {
		r.Errorf(at.At("loadBalancing"), "on GCE, loadBalancing is a fraction of the backends' capacity, so at most 1; give the rate in gce.backendServices")
	}
	if a.ScaleIn != nil && onAWS {
		r.Errorf(at.At("scaleIn"), "AWS has no limit on scaling in; to stop that altogether, use mode only-scale-out")
	}
	for i, m := range a.Metrics {
		switch at := at.At("metrics").Index(i); {
		case (m.Target > 0) == (m.Backlog > 0):
			r.Errorf(at, "a metric needs either target or backlog")
		case slices.ContainsFunc(a.Metrics[max(0, i-100):i], func(other Metric) bool { return other.Name == m.Name && other.Labels.String() == m.Labels.String() }):
			r.Errorf(at.At("name"), "this metric is repeated")
		case m.Backlog > 0 && g.Layout == PerZone && len(g.Zones) > 1:
			r.Errorf(at.At("backlog"), "each zone's unit would scale for the whole backlog; use layout regional")
		case m.Kind != "" && (onAWS || m.Backlog > 0):
			r.Errorf(at.At("kind"), "kind is for a metric with a target, on GCE")
		case onAWS && m.Namespace == "":
			r.Errorf(at, "a CloudWatch metric needs its namespace, such as AWS/SQS")
		case !onAWS && m.Namespace != "":
			r.Errorf(at.At("namespace"), "Cloud Monitoring has no namespaces; give the metric's whole type as name")
		case !onAWS && slices.ContainsFunc(m.Labels.Keys(), func(key string) bool { return !filterKey.MatchString(key) }):
			r.Errorf(at.At("labels"), "each key is a field of a filter, such as resource.labels.subscription_id")
		}
	}
}
