package rollout

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

func (m *UnitMemory) recordStep(a Action, err error) (progress bool) {
	if err == nil {
		return m.confirm(a)
	}
	if cloud.KindOf(err) == cloud.Conflict {
		// A racing run may have deleted the template that an earlier step made.
		maps.DeleteFunc(m.confirmed, func(key plan.Key, _ bool) bool { return key.Resource != a.Unit })
	}
	if !isRefusal(err) || errors.As(err, new(*cloud.PartialWrite)) {
		m.lostBySteps = max(m.lostBySteps, a.Loss)
	}
	m.unconfirmed = &a
	return false
}

// confirm records a step as done. It reports whether the step, or any of its changes, is new in this run.
func (m *UnitMemory) confirm(a Action) (progress bool) {
	step := a.Step
	if i := slices.IndexFunc(m.Written, func(s plan.Step) bool { return s.Key() == step.Key() }); i < 0 {
		m.Written, progress = append(m.Written, step), true
	} else if unsent := m.unsent(step); len(unsent) > 0 {
		m.Written[i].Changes, progress = slices.Concat(m.Written[i].Changes, unsent), true
	}
	m.Pending = slicesx.Filter(m.Pending, func(s plan.Step) bool { return s.Key() != step.Key() })
	m.confirmed[step.Key()], m.unconfirmed, m.lostBySteps = true, nil, max(m.lostBySteps, a.Loss)
	// Remember the unit's state before a step that may start machines, so that noteGrowth can count them. Even a shrinking
	// resize may start some: one size for all zones can raise a zone that a later step drops.
	dropsZones := slices.ContainsFunc(m.Pending, func(s plan.Step) bool { return s.DropsZones })
	if step.AddsZones || step.Action == cloud.Resize && step.Part != cloud.PartGrow && (!step.Shrinks || dropsZones) {
		m.shrink.grewFrom = a.Have
	}
	return progress
}

// forgetDeletions makes the steps that delete a unit due again.
func (m *UnitMemory) forgetDeletions() {
	m.Written, m.unconfirmed = slicesx.Filter(m.Written, func(s plan.Step) bool { return s.Action != cloud.Delete }), nil
	maps.DeleteFunc(m.confirmed, func(key plan.Key, _ bool) bool { return key.Action == cloud.Delete })
}

// forgetResizes lets a resize be sent again.
func (m *UnitMemory) forgetResizes() {
	maps.DeleteFunc(m.confirmed, func(key plan.Key, _ bool) bool { return key.Action == cloud.Resize })
}

// forgetBounds lets the steps that set the unit's bounds be sent again.
func (m *UnitMemory) forgetBounds() {
	for _, step := range m.Written {
		if step.SetsBounds {
			delete(m.confirmed, step.Key())
		}
	}
}

// unsent returns those of the step's changes that no confirmed write has included.
func (m *UnitMemory) unsent(step plan.Step) []cloud.Change {
	return slicesx.Filter(step.Changes, func(c cloud.Change) bool { return !carries(m.Written, step.Resource, c) })
}

// carries reports whether one of the steps sets the change's field of the resource.
func carries(steps []plan.Step, resource cloud.Resource, change cloud.Change) bool {
	return slices.ContainsFunc(steps, func(s plan.Step) bool {
		return s.Resource == resource && slices.ContainsFunc(s.Changes, func(c cloud.Change) bool { return c.Field == change.Field })
	})
}

// reopenSteps makes Change plan the unit again from the next View.
func (m *UnitMemory) reopenSteps() { m.stepsEnded, m.planned = time.Time{}, false }

// HasDeleted reports whether the cloud has confirmed the resource's deletion.
func (m *UnitMemory) HasDeleted(resource cloud.Resource) bool {
	return m.confirmed[plan.Key{Action: cloud.Delete, Resource: resource}]
}

// hasDeletedScaler reports whether this run has deleted, or may have deleted, a resource that must go
// before the unit does, such as its autoscaler.
func (m *UnitMemory) hasDeletedScaler(unit cloud.Resource) bool {
	steps := m.Written
	if m.unconfirmed != nil {
		steps = append(slices.Clip(steps), m.unconfirmed.Step)
	}
	return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action == cloud.Delete && s.Resource != unit })
}
