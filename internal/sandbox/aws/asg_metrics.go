package aws

import "slices"

const metricsGranularity = "1Minute"

// usualMetrics are enabled when a request names no metrics. AWS's own list is longer.
var usualMetrics = []string{
	"GroupDesiredCapacity", "GroupInServiceInstances", "GroupMaxSize", "GroupMinSize",
	"GroupPendingInstances", "GroupStandbyInstances", "GroupTerminatingInstances", "GroupTotalInstances",
}

type enabledMetric struct{ Metric, Granularity string }

type metricsInput struct {
	AutoScalingGroupName, Granularity string
	Metrics                           []string
}

func (r *region) enableMetrics(in metricsInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return none{}, err
	case in.Granularity != metricsGranularity:
		return none{}, validationError("The only valid Granularity is %s.", metricsGranularity)
	case len(in.Metrics) == 0:
		in.Metrics = usualMetrics
	}
	g.Metrics = sortedSet(slices.Concat(g.Metrics, in.Metrics))
	return none{}, nil
}

func (r *region) disableMetrics(in metricsInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err == nil {
		g.Metrics = where(g.Metrics, func(metric string) bool { return !selected(in.Metrics, metric) })
	}
	return none{}, err
}
