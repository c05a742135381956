package compute

import (
	"cmp"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

func (s *Service) insertAutoscaler(req request) (outcome, error) {
	doc, err := wire.Decode[autoscalerDoc](req.body)
	if err != nil {
		return outcome{}, err
	}
	r := req.ref.named(doc.Name)
	if err := s.autoscalers.checkFree(r); err != nil {
		return outcome{}, err
	}
	return s.configureAutoscaler(&autoscaler{record: s.newRecord(r)}, doc)
}

// autoscalerToChange finds the autoscaler that a PATCH or PUT names in its query.
func (s *Service) autoscalerToChange(req request) (*autoscaler, error) {
	name := req.query.Get("autoscaler")
	if name == "" {
		return nil, required("autoscaler")
	}
	return findIdle(s, &s.autoscalers, req.ref.named(name))
}

func (s *Service) patchAutoscaler(req request) (outcome, error) {
	a, err := s.autoscalerToChange(req)
	if err != nil {
		return outcome{}, err
	}
	doc, err := wire.Patch(a.doc(), req.body)
	if err != nil {
		return outcome{}, err
	}
	return s.configureAutoscaler(a, doc)
}

func (s *Service) updateAutoscaler(req request) (outcome, error) {
	a, findErr := s.autoscalerToChange(req)
	doc, err := wire.Decode[autoscalerDoc](req.body)
	if err := firstError(findErr, err); err != nil {
		return outcome{}, err
	}
	return s.configureAutoscaler(a, doc)
}

func (s *Service) configureAutoscaler(a *autoscaler, doc autoscalerDoc) (outcome, error) {
	switch {
	case doc.Name != "" && doc.Name != a.Ref.name:
		return outcome{}, invalid("resource.name", doc.Name, "An autoscaler cannot be renamed.")
	case doc.AutoscalingPolicy == nil:
		return outcome{}, required("resource.autoscalingPolicy")
	}
	g, err := s.autoscalerTarget(a, doc.Target)
	if err != nil {
		return outcome{}, err
	}
	if err := doc.AutoscalingPolicy.complete(g); err != nil {
		return outcome{}, err
	}
	delete(s.autoscalerOf, a.Target)
	a.Description, a.Target, a.Policy = doc.Description, g.Ref, *doc.AutoscalingPolicy
	s.autoscalers.put(a)
	s.autoscalerOf[a.Target] = a
	s.wakeAutoscaler(a)
	return outcome{target: a.record}, nil
}

func (s *Service) autoscalerTarget(a *autoscaler, link string) (*group, error) {
	const field = "resource.target"
	if link == "" {
		return nil, required(field)
	}
	r, err := a.Ref.resolve(field, link, kindGroup)
	if err != nil {
		return nil, err
	}
	if r.scopePath() != a.Ref.scopePath() {
		return nil, invalid(field, link, "The group must be in the autoscaler's own zone or region.")
	}
	g, err := s.groups.find(r)
	if err != nil || a.Target == r {
		return g, err
	}
	if other := s.autoscalerOf[r]; other != nil {
		return nil, inUse("instance_group_manager", r, other.Ref)
	}
	return g, s.checkIdle(r)
}

func (p *autoscalingPolicy) complete(g *group) error {
	const field = "resource.autoscalingPolicy."
	if p.MaxNumReplicas == nil {
		return required(field + "maxNumReplicas")
	}
	// Compute chooses the minimum itself. That it takes 2 where it can is a guess.
	wire.Default(&p.MinNumReplicas, min(2, *p.MaxNumReplicas))
	wire.Default(&p.CoolDownPeriodSec, 60)
	p.Mode = cmp.Or(p.Mode, "ON")
	if wire.IsEmpty(p.CustomMetricUtilizations) && wire.IsEmpty(p.LoadBalancingUtilization) && wire.IsEmpty(p.ScalingSchedules) {
		wire.Default(&p.CPUUtilization, cpuUtilization{})
	}
	if cpu := p.CPUUtilization; cpu != nil {
		wire.Default(&cpu.UtilizationTarget, 0.6)
		cpu.PredictiveMethod = cmp.Or(cpu.PredictiveMethod, "NONE")
		if target := *cpu.UtilizationTarget; target <= 0 || target > 1 {
			return invalid(field+"cpuUtilization.utilizationTarget", target, "Must be greater than 0 and at most 1.")
		}
	}
	switch {
	case *p.MaxNumReplicas < *p.MinNumReplicas:
		return invalid(field+"maxNumReplicas", *p.MaxNumReplicas, "Must be greater than or equal to minNumReplicas.")
	case *p.CoolDownPeriodSec < 0:
		return invalid(field+"coolDownPeriodSec", *p.CoolDownPeriodSec, "Must be greater than or equal to 0.")
	}
	return firstError(
		g.checkSize(field+"maxNumReplicas", *p.MaxNumReplicas),
		g.checkSize(field+"minNumReplicas", *p.MinNumReplicas),
		oneOf(field+"mode", p.Mode, "ON", "OFF", "ONLY_SCALE_OUT", "ONLY_UP"),
		g.Spec.checkAutoscalable(),
	)
}

func (s *Service) deleteAutoscaler(req request) (outcome, error) {
	a, err := findIdle(s, &s.autoscalers, req.ref)
	if err != nil {
		return outcome{}, err
	}
	return outcome{target: a.record, deletes: true}, nil
}

func (s *Service) removeAutoscaler(r ref) {
	if a, ok := s.autoscalers.get(r); ok {
		s.autoscalers.remove(r)
		delete(s.autoscalerOf, a.Target)
	}
}
