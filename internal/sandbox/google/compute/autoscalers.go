package compute

import (
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// autoscaler is a MIG's autoscaler. The sandbox has no load, so it only keeps its group within bounds and follows its schedules.
type autoscaler struct {
	record
	Description string            `json:"description,omitempty"`
	Target      ref               `json:"target"`
	Policy      autoscalingPolicy `json:"policy"`
	// Due is when the autoscaler next evaluates its group.
	Due time.Time `json:"due,omitzero"`
	// NextEdge is when one of its schedules next starts or ends.
	NextEdge time.Time `json:"nextEdge,omitzero"`
	// Scheduled is the highest minimum among the schedules that were active at the last evaluation.
	Scheduled int `json:"scheduled,omitempty"`
}

type autoscalerDoc struct {
	identity
	Description           string             `json:"description,omitempty"`
	Target                string             `json:"target,omitempty"`
	AutoscalingPolicy     *autoscalingPolicy `json:"autoscalingPolicy,omitempty"`
	Status                string             `json:"status,omitempty"`
	StatusDetails         []statusDetail     `json:"statusDetails,omitempty"`
	RecommendedSize       *int               `json:"recommendedSize,omitempty"`
	ScalingScheduleStatus wire.Opaque        `json:"scalingScheduleStatus,omitempty"`
}

type statusDetail struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

type autoscalingPolicy struct {
	MinNumReplicas           *int            `json:"minNumReplicas,omitempty"`
	MaxNumReplicas           *int            `json:"maxNumReplicas,omitempty"`
	CoolDownPeriodSec        *int            `json:"coolDownPeriodSec,omitempty"`
	StabilizationPeriodSec   *int            `json:"stabilizationPeriodSec,omitempty"`
	Mode                     string          `json:"mode,omitempty"`
	CPUUtilization           *cpuUtilization `json:"cpuUtilization,omitempty"`
	CustomMetricUtilizations wire.Opaque     `json:"customMetricUtilizations,omitempty"`
	LoadBalancingUtilization wire.Opaque     `json:"loadBalancingUtilization,omitempty"`
	ScaleInControl           wire.Opaque     `json:"scaleInControl,omitempty"`
	ScalingSchedules         wire.Opaque     `json:"scalingSchedules,omitempty"`
}

type cpuUtilization struct {
	UtilizationTarget *float64 `json:"utilizationTarget,omitempty"`
	PredictiveMethod  string   `json:"predictiveMethod,omitempty"`
}

// bounds returns the range of sizes that the autoscaler can choose. A policy on CPU or load balancer utilization needs a
// machine to measure, so it does not scale to 0.
func (a *autoscaler) bounds() (low, high int) {
	p := a.Policy
	low, high = wire.Value(p.MinNumReplicas), wire.Value(p.MaxNumReplicas)
	low = min(max(low, a.Scheduled), high)
	if p.CPUUtilization != nil || !wire.IsEmpty(p.LoadBalancingUtilization) {
		low = min(max(low, 1), high)
	}
	return low, high
}

func (a *autoscaler) recommendation(g *group) int {
	low, high := a.bounds()
	if p := a.Policy; p.CPUUtilization == nil && wire.IsEmpty(p.LoadBalancingUtilization) && wire.IsEmpty(p.CustomMetricUtilizations) {
		return low // it has only schedules
	}
	return min(max(g.targetSize(), low), high)
}

func (a *autoscaler) isOff() bool { return a.Policy.Mode == "OFF" }

func (a *autoscaler) onlyGrows() bool {
	return a.Policy.Mode == "ONLY_SCALE_OUT" || a.Policy.Mode == "ONLY_UP"
}

func (s *Service) activeAutoscaler(g *group) *autoscaler {
	if a := s.autoscalerOf[g.Ref]; a != nil && !a.isOff() {
		return a
	}
	return nil
}

// wakeAutoscaler schedules an evaluation for shortly after the current operation, unless one is already scheduled.
func (s *Service) wakeAutoscaler(a *autoscaler) {
	if a.Due.IsZero() {
		a.Due = s.operationEnd().Add(s.attemptDelay())
		s.agenda.add(a.Due, func() { s.autoscale(a) })
	}
}

func (s *Service) autoscale(a *autoscaler) {
	s.followSchedules(a)
	if g, ok := s.groups.get(a.Target); ok && s.activeAutoscaler(g) == a && !g.Deleting {
		size := a.recommendation(g)
		if size > g.targetSize() || (size < g.targetSize() && !a.onlyGrows()) {
			s.setTargetSize(g, size)
			s.reconcile(g)
		}
	}
	a.Due = time.Time{} // cleared last, so that the resize above does not schedule another evaluation
}

func (a *autoscaler) doc() autoscalerDoc {
	return autoscalerDoc{identity: a.identity("autoscaler"), Description: a.Description, Target: a.Target.link(), AutoscalingPolicy: &a.Policy}
}

func (s *Service) renderAutoscaler(a *autoscaler) autoscalerDoc {
	doc := a.doc()
	g, ok := s.groups.get(a.Target)
	if ok {
		doc.Status, doc.RecommendedSize, doc.StatusDetails = "ACTIVE", new(a.recommendation(g)), a.details(g)
	} else {
		doc.Status = "ERROR"
		doc.StatusDetails = []statusDetail{{"SCALING_TARGET_DOES_NOT_EXIST", "The specified scaling target does not exist. Check that the target exists."}}
	}
	if op := s.busy[a.Ref]; op != nil {
		doc.Status = "PENDING"
		if op.Deletes {
			doc.Status = "DELETING"
		}
	}
	return doc
}

func (a *autoscaler) details(g *group) []statusDetail {
	var details []statusDetail
	switch {
	case a.isOff():
		details = append(details, statusDetail{"MODE_OFF", "Autoscaling is turned off."})
	case a.onlyGrows():
		details = append(details, statusDetail{"MODE_" + a.Policy.Mode, "The autoscaler only adds instances."})
	}
	if wire.Value(a.Policy.MinNumReplicas) == wire.Value(a.Policy.MaxNumReplicas) {
		details = append(details, statusDetail{"MIN_EQUALS_MAX", "The minimum and the maximum are equal, so the size cannot change."})
	}
	for _, m := range g.Machines {
		switch wire.Value(m.LastError).Code {
		case codeQuota:
			return append(details, statusDetail{"NOT_ENOUGH_QUOTA_AVAILABLE", m.LastError.Message})
		case codeStockout:
			if g.Ref.isRegional() {
				return append(details, statusDetail{"REGION_RESOURCE_STOCKOUT", m.LastError.Message})
			}
			return append(details, statusDetail{"ZONE_RESOURCE_STOCKOUT", m.LastError.Message})
		}
	}
	return details
}

func (s *Service) getAutoscaler(req request) (wire.Reply, error) {
	a, err := s.autoscalers.find(req.ref)
	if err != nil {
		return nil, err
	}
	return s.renderAutoscaler(a), nil
}

func (s *Service) listAutoscalers(req request) (wire.Reply, error) {
	return list(s, req, listing[*autoscaler, autoscalerDoc]{table: &s.autoscalers, kind: "autoscaler", regionKind: "regionAutoscaler", render: s.renderAutoscaler})
}
