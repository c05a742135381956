package compute

import (
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func (s *Service) insertGroup(req request) (outcome, error) {
	doc, err := wire.Decode[groupDoc](req.body)
	if err != nil {
		return outcome{}, err
	}
	g := &group{record: record{Ref: req.ref.named(doc.Name)}}
	if err := s.groups.checkFree(g.Ref); err != nil {
		return outcome{}, err
	}
	if err := s.completeSpec(g, &doc.groupSpec); err != nil {
		return outcome{}, err
	}
	g.record, g.HeldUntil = s.newRecord(g.Ref), s.operationEnd()
	s.groups.put(g)
	s.setSpec(g, doc.groupSpec)
	s.reconcile(g)
	return outcome{target: g.record}, nil
}

// changesGroup turns a function that changes a group into an API method. If the function fails, it must leave the group unchanged.
func changesGroup(change func(*Service, *group, request) error) method {
	return writes(func(s *Service, req request) (outcome, error) {
		g, err := findIdle(s, &s.groups, req.ref)
		if err != nil {
			return outcome{}, err
		}
		before := g.HeldUntil
		g.HeldUntil = s.operationEnd()
		if err := change(s, g, req); err != nil {
			g.HeldUntil = before
			return outcome{}, err
		}
		s.reconcile(g)
		return outcome{target: g.record}, nil
	})
}

func (s *Service) patchGroup(g *group, req request) error {
	sent, err := wire.Decode[groupDoc](req.body)
	if err != nil {
		return err
	}
	if err := checkFingerprint(sent.Fingerprint, g.fingerprint()); err != nil {
		return err
	}
	if sent.Name != "" && sent.Name != g.Ref.name {
		return invalid("resource.name", sent.Name, "A group cannot be renamed.")
	}
	patched, err := wire.Patch(groupDoc{groupSpec: g.Spec}, req.body)
	if err != nil {
		return err
	}
	spec := patched.groupSpec
	if sent.InstanceTemplate != "" && len(sent.Versions) == 0 {
		spec.Versions = nil
	}
	return s.changeSpec(g, spec)
}

func (s *Service) changeSpec(g *group, spec groupSpec) error {
	if err := s.completeSpec(g, &spec); err != nil {
		return err
	}
	if err := s.checkChange(g, &spec); err != nil {
		return err
	}
	s.setSpec(g, spec)
	return nil
}

func (s *Service) resize(g *group, req request) error {
	text := req.query.Get("size")
	if text == "" {
		return required("size")
	}
	size, err := strconv.Atoi(text)
	if err != nil {
		return invalid("size", text, "Must be a whole number.")
	}
	if err := firstError(g.checkSize("size", size), s.checkResizable(g)); err != nil {
		return err
	}
	s.setTargetSize(g, size)
	return nil
}

func (s *Service) checkResizable(g *group) error {
	if g.Ref.isRegional() && s.activeAutoscaler(g) != nil {
		return conditionNotMet("Resizing of autoscaled regional managed instance groups is not allowed. " +
			"If you want to manually adjust target size remove the autoscaler or set autoscaling policy mode to OFF.")
	}
	return nil
}

func (s *Service) setInstanceTemplate(g *group, req request) error {
	body, err := wire.Decode[struct {
		InstanceTemplate string `json:"instanceTemplate"`
	}](req.body)
	if err != nil {
		return err
	}
	spec, err := wire.Patch(g.Spec, nil) // a deep copy
	if err != nil {
		return err
	}
	spec.InstanceTemplate, spec.Versions = body.InstanceTemplate, nil
	return s.changeSpec(g, spec)
}

func (s *Service) setTargetPools(g *group, req request) error {
	body, err := wire.Decode[struct {
		TargetPools []string `json:"targetPools"`
		Fingerprint string   `json:"fingerprint"`
	}](req.body)
	if err != nil {
		return err
	}
	if err := firstError(checkFingerprint(body.Fingerprint, g.fingerprint()), completeTargetPools(g.Ref, body.TargetPools)); err != nil {
		return err
	}
	g.Spec.TargetPools = body.TargetPools
	g.Revision++
	return nil
}

func (s *Service) deleteGroup(req request) (outcome, error) {
	g, err := findIdle(s, &s.groups, req.ref)
	if err != nil {
		return outcome{}, err
	}
	if users := s.servicesOf(g); len(users) > 0 {
		return outcome{}, inUse("instance_group_manager", g.Ref, users[0].Ref)
	}
	if a := s.autoscalerOf[g.Ref]; a != nil { // a guess
		return outcome{}, inUse("instance_group_manager", g.Ref, a.Ref)
	}
	g.Deleting, g.HeldUntil = true, s.operationEnd()
	s.setTargetSize(g, 0)
	s.reconcile(g)
	return outcome{target: g.record, deletes: true}, nil
}

func (s *Service) removeGroup(r ref) {
	g, ok := s.groups.get(r)
	if !ok {
		return
	}
	for _, m := range g.Machines {
		s.reportDeparture(m, sim.Ordered)
		s.destroy(m)
	}
	g.Machines, g.wakeAt = nil, time.Time{}
	s.groups.remove(r)
	s.dropUnusedNodeTemplates(g)
}
