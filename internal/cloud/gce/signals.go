package gce

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// signals are the parts of an autoscaling policy beyond its bounds, mode, cooldown and CPU target.
var signals = doc.Settings{Name: "signals", IsWhole: func(path []string) bool {
	return len(path) == 2 || path[0] != "scalingSchedules" && path[0] != "cpuUtilization"
}}

var signalDefaults = doc.Defaults{
	"predictiveMethod": "NONE", "timeZone": "UTC", "disabled": "false", "minRequiredReplicas": "0", "fixed": "0", "percent": "0",
	"filter": "resource.type = gce_instance", "utilizationTargetType": "GAUGE", "stabilizationPeriodSec": "600",
}

var targetTypes = map[fleet.MetricKind]string{fleet.Gauge: "GAUGE", fleet.PerSecond: "DELTA_PER_SECOND", fleet.PerMinute: "DELTA_PER_MINUTE"}

// ownPolicyFields may not appear in autoscaler.raw. Each has its own key, or follows from the size.
var ownPolicyFields = []string{"minNumReplicas", "maxNumReplicas", "mode", "coolDownPeriodSec", "cpuUtilization.utilizationTarget"}

func wantedSignals(u *layout.Unit) *doc.Node {
	spec, wanted := ptr.Deref(u.Group.Autoscaler), doc.Obj(nil)
	wanted.Set(doc.Float(spec.LoadBalancing), "loadBalancingUtilization", "utilizationTarget")
	if len(spec.Metrics) > 0 {
		wanted.Set(doc.Of(slicesx.Map(spec.Metrics, metricDocument)...), "customMetricUtilizations")
	}
	if limit := spec.ScaleIn; limit != nil {
		wanted.Set(doc.Obj(doc.Fields{
			"timeWindowSec":       doc.Int(int(limit.Window.Seconds())),
			"maxScaledInReplicas": doc.Obj(doc.Fields{either(limit.Max.Percent, "percent", "fixed"): doc.Count(limit.Max.N)}),
		}), "scaleInControl")
	}
	for _, s := range u.Schedules {
		wanted.Set(doc.Obj(doc.Fields{
			"schedule": doc.Text(strings.Join(strings.Fields(s.Cron), " ")), "durationSec": doc.Int(int(s.Duration.Seconds())),
			"minRequiredReplicas": doc.Count(s.Size.Min), "timeZone": doc.Text(s.TimeZone),
		}), "scalingSchedules", s.Name)
	}
	return doc.Patch(wanted, doc.Conform[compute.AutoscalingPolicy](spec.Raw, fleet.Source{}, nil))
}

func metricDocument(m fleet.Metric) *doc.Node {
	terms := slicesx.Map(m.Labels.Keys(), func(key string) string { return key + " = " + strconv.Quote(m.Labels[key]) })
	metric := doc.Obj(doc.Fields{
		"metric": doc.Text(m.Name), "filter": doc.Text(strings.Join(terms, " AND ")),
		"utilizationTarget": doc.Float(m.Target), "singleInstanceAssignment": doc.Float(m.Backlog),
	})
	if m.Target > 0 {
		metric.Set(doc.Text(targetTypes[cmp.Or(m.Kind, fleet.Gauge)]), "utilizationTargetType")
	}
	return metric
}

func liveSignals(scaler *compute.Autoscaler) *doc.Node {
	live, _ := doc.From(new(ptr.Deref(ptr.Deref(scaler).AutoscalingPolicy))) // the client's types always encode
	live.Get("scaleInControl", "maxScaledInReplicas").Remove("calculated")
	return signalDefaults.Live(live)
}

// planSignals compares the signals with their defaults dropped.
// It then puts back into the patches the default values that Google requires.
func planSignals(want *layout.Unit, scaler *compute.Autoscaler, originals *doc.Originals) doc.Layer {
	wanted := wantedSignals(want)
	layer := signals.Lay(originals, liveSignals(scaler), signalDefaults.Drop(wanted))
	for _, patch := range []*doc.Node{layer.Patch, layer.Whole} {
		for _, metric := range patch.Get("customMetricUtilizations").Elements() {
			if metric.Get("utilizationTarget") != nil {
				metric.Set(cmp.Or(metric.Get("utilizationTargetType"), doc.Text("GAUGE")), "utilizationTargetType")
			}
		}
		for _, name := range patch.Get("scalingSchedules").Names() {
			if schedule := patch.Get("scalingSchedules", name); schedule.Kind == doc.Object && schedule.Get("minRequiredReplicas").Number() == 0 {
				schedule.Set(doc.Count(0), "minRequiredReplicas")
			}
		}
		if limit := patch.Get("scaleInControl", "maxScaledInReplicas"); limit != nil && limit.Get("fixed").Number()+limit.Get("percent").Number() == 0 {
			limit.Set(doc.Count(0), "fixed")
		}
	}
	return layer
}

// addSignals adds a layer to the first edit of an autoscaler.
func (plan *scalerPlan) addSignals(layer doc.Layer, isNew, hasCPU bool) {
	patch := either(isNew, layer.Whole, layer.Patch)
	if !hasCPU {
		patch.Remove("cpuUtilization")
	}
	google.AddPatch(plan.body.AutoscalingPolicy, patch)
	changes := slicesx.Map(layer.Differences, func(d doc.Difference) cloud.Change { return cloud.Change{Field: d.Path, From: d.From, To: d.To} })
	if len(changes) == 0 {
		return
	}
	if len(plan.edits) == 0 {
		plan.edits = []cloud.Edit{{Action: cloud.Update, Resource: plan.at}}
	}
	plan.edits[0].Changes = append(plan.edits[0].Changes, changes...)
	plan.edits[0].SetsBounds = plan.edits[0].SetsBounds || !isNew && patch.Get("scalingSchedules") != nil
}

func checkSignals(g *fleet.Group, r *fleet.Report) {
	spec, at := ptr.Deref(g.Autoscaler), g.Source.At("autoscaler")
	raw := doc.Conform[compute.AutoscalingPolicy](spec.Raw, at.At("raw"), r)
	refuseOwnFields(raw, ownPolicyFields, at.At("raw"), r)
	if raw.Get("cpuUtilization") != nil && g.CPUTarget() == 0 {
		r.Errorf(at.At("raw", "cpuUtilization"), "raw: this needs autoscaler.cpu")
	}
	if spec.ScaleIn != nil {
		checkSeconds(&spec.ScaleIn.Window, time.Hour, at.At("scaleIn", "window"), r)
	}
	const mostMetrics = 5
	if len(spec.Metrics) > mostMetrics {
		r.Errorf(at.At("metrics"), "a GCE autoscaler takes at most %d metrics", mostMetrics)
	}
}

func refuseOwnFields(raw *doc.Node, own []string, at fleet.Source, r *fleet.Report) {
	for _, field := range own {
		path := strings.Split(field, ".")
		if parent := raw.Get(path[0]); raw.Get(path...) != nil || parent != nil && parent.Kind == doc.Null {
			r.Errorf(at.At(path[0]).Key(), "raw: %s cannot be set here; use the fleet file's key for it if there is one, and otherwise remove it", field)
		}
	}
}

// describeSignals turns an autoscaler's signals into the file's keys. Whatever those cannot express exactly goes in autoscaler.raw.
func describeSignals(d *cloud.Description, scaler *compute.Autoscaler) {
	rest, live, spec := liveSignals(scaler), ptr.Deref(scaler.AutoscalingPolicy), d.Autoscaler
	for _, field := range ownPolicyFields {
		rest.Take(strings.Split(field, ".")...)
	}
	spec.LoadBalancing = ptr.Deref(live.LoadBalancingUtilization).UtilizationTarget
	rest.Take("loadBalancingUtilization")
	if control := live.ScaleInControl; control != nil && control.TimeWindowSec > 0 {
		limit := ptr.Deref(control.MaxScaledInReplicas)
		spec.ScaleIn = &fleet.ScaleIn{
			Max: fleet.Amount{N: int(max(limit.Fixed, limit.Percent)), Percent: limit.Percent > 0}, Window: fleet.Duration{Duration: time.Duration(control.TimeWindowSec) * time.Second},
		}
		rest.Take("scaleInControl")
	}
	metrics := slicesx.Map(live.CustomMetricUtilizations, describeMetric)
	if bytes.Equal(signalDefaults.Live(doc.Of(slicesx.Map(metrics, metricDocument)...)).JSON(), rest.Get("customMetricUtilizations").JSON()) {
		spec.Metrics = metrics
		rest.Take("customMetricUtilizations")
	}
	for _, name := range slices.Sorted(maps.Keys(live.ScalingSchedules)) {
		s := live.ScalingSchedules[name]
		schedule := fleet.Schedule{
			Name: name, Cron: s.Schedule, Duration: fleet.Duration{Duration: time.Duration(s.DurationSec) * time.Second},
			Min: new(int(s.MinRequiredReplicas)), TimeZone: cloud.Unless(s.TimeZone, "UTC"),
		}
		if s.Disabled || s.DurationSec%60 != 0 || s.MinRequiredReplicas > live.MaxNumReplicas || schedule.Next(time.Now()).IsZero() {
			continue
		}
		d.Schedules = append(d.Schedules, schedule)
		for _, field := range []string{"schedule", "durationSec", "minRequiredReplicas", "timeZone"} {
			rest.Take("scalingSchedules", name, field)
		}
	}
	if spec.Raw = rest.Raw(); len(d.Schedules) > 0 && reflect.ValueOf(*spec).IsZero() {
		d.Autoscaler = nil
	}
}

func describeMetric(live *compute.AutoscalingPolicyCustomMetricUtilization) fleet.Metric {
	m := fleet.Metric{Name: live.Metric, Target: live.UtilizationTarget, Backlog: live.SingleInstanceAssignment, Labels: fleet.Labels{}}
	for kind, name := range targetTypes {
		if name == live.UtilizationTargetType && kind != fleet.Gauge {
			m.Kind = kind
		}
	}
	for term := range strings.SplitSeq(live.Filter, " AND ") {
		key, quoted, _ := strings.Cut(term, " = ")
		if value, err := strconv.Unquote(quoted); err == nil {
			m.Labels[key] = value
		}
	}
	return m
}
