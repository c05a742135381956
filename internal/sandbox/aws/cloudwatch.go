package aws

import (
	"slices"
)

const cloudWatchVersion = "2010-08-01"

// alarm is a CloudWatch alarm on one metric. It is stored and never fires.
type alarm struct {
	AlarmName                                               string
	AlarmDescription, Namespace, MetricName, Statistic      string      `json:",omitempty"`
	ComparisonOperator, TreatMissingData, ExtendedStatistic string      `json:",omitempty"`
	Dimensions                                              []dimension `json:",omitempty"`
	Period, EvaluationPeriods, DatapointsToAlarm            *int        `json:",omitempty"`
	Threshold                                               *float64    `json:",omitempty"`
	ActionsEnabled                                          *bool       `json:",omitempty"`
	AlarmActions, OKActions, InsufficientDataActions        []string    `json:",omitempty"`
}

type dimension struct{ Name, Value string }

func (a *alarm) actions() []string {
	return slices.Concat(a.AlarmActions, a.OKActions, a.InsufficientDataActions)
}

func (r *region) putAlarm(in alarm) (none, error) {
	if in.AlarmName == "" || in.MetricName == "" || in.ComparisonOperator == "" || in.EvaluationPeriods == nil {
		return none{}, validationError("The sandbox serves alarms that have an AlarmName, a MetricName, a ComparisonOperator and EvaluationPeriods.")
	}
	r.Alarms = append(where(r.Alarms, func(a *alarm) bool { return a.AlarmName != in.AlarmName }), &in)
	return none{}, nil
}

type describeAlarmsInput struct{ AlarmNames []string }

type alarmsOutput struct{ MetricAlarms []*alarm }

func (r *region) describeAlarms(in describeAlarmsInput) (*alarmsOutput, error) {
	if len(in.AlarmNames) > 100 {
		return nil, validationError("AlarmNames may have at most 100 members.")
	}
	return &alarmsOutput{where(r.Alarms, func(a *alarm) bool { return selected(in.AlarmNames, a.AlarmName) })}, nil
}

type alarmName struct{ AlarmName string }

func (r *region) alarmsOf(p *policy) []alarmName {
	acting := where(r.Alarms, func(a *alarm) bool { return slices.Contains(a.actions(), p.PolicyARN) })
	return convert(acting, func(a *alarm) alarmName { return alarmName{a.AlarmName} })
}

// forgetAlarms removes deleted policies from the actions of every alarm. It deletes an alarm that loses its last action.
func (r *region) forgetAlarms(deleted []*policy) {
	for _, p := range deleted {
		isPolicy := func(action string) bool { return action == p.PolicyARN }
		r.Alarms = slices.DeleteFunc(r.Alarms, func(a *alarm) bool {
			had := len(a.actions())
			for _, actions := range []*[]string{&a.AlarmActions, &a.OKActions, &a.InsufficientDataActions} {
				*actions = slices.DeleteFunc(*actions, isPolicy)
			}
			return had > 0 && len(a.actions()) == 0
		})
	}
}
