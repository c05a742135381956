package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Abandon cleans up after a failed run, so that the units work as they did before. It gives them their
// autoscalers back and stops the cloud's updater. It also cancels failed orders, whose machines would
// otherwise start unwatched once the cloud has stock again.
type Abandon struct {
	Units []Unit
	// OnlyUndo limits the cleanup to undoing deletions that this run has begun. It is set after an interruption, or when
	// another run has taken the units over.
	OnlyUndo bool
	// GoBack means that a roll's new machines have failed. The unit then goes back to the template that worked.
	GoBack bool
}

// Needed reports whether there could be anything to do.
func (a Abandon) Needed(m *Memory) bool {
	return slices.ContainsFunc(a.Units, func(u Unit) bool {
		um := m.Unit(u.Resource)
		begun := u.Want == nil && um.hasDeletedScaler(u.Resource)
		return begun || !a.OnlyUndo && (u.Superseded || u.Has(cloud.Roll) || a.GoBack)
	})
}

// Reads implements Strategy.
func (a Abandon) Reads(*Memory) Reads {
	if a.GoBack {
		return ReadsOf(a.Units...)
	}
	return Reads{Units: resourcesOf(a.Units)}
}

// Next implements Strategy.
func (a Abandon) Next(v View, m *Memory) Decision {
	leaving := slicesx.Filter(a.Units, func(u Unit) bool { return u.Want == nil })
	if undo := undoRetirement(v, m, leaving); len(undo) > 0 {
		return do(undo...)
	}
	if a.OnlyUndo {
		return done
	}
	return Merge(slicesx.Map(a.Units, func(u Unit) Decision { return a.abandon(v, u, m.Unit(u.Resource)) })...)
}

func (a Abandon) abandon(v View, u Unit, m *UnitMemory) Decision {
	have := v.Staying(u.Resource)
	switch {
	case have == nil:
		return done
	case u.Superseded && have.Scaler == cloud.ScaleInBlocked && !have.AboveScalersMax:
		return do(u.action(v, AllowScaleIn))
	case a.GoBack && !m.WentBack() && m.unconfirmed != nil && m.unconfirmed.StartsPlatformRoll() && !u.rollbackWouldStrand(have):
		// The step that started the platform's own roll has failed. The adapter knows which template to go back to.
		return do(u.action(v, Revert))
	case !u.Has(cloud.Roll):
		return done
	case have.CloudUpdaterActive:
		return stopUpdater(v, u)
	}
	// Cancel failed orders before the revert. Otherwise the cloud would fill them from the old template.
	if unstarted := slicesx.Filter(have.Members, func(m cloud.Machine) bool { return m.Replaces != "" && m.State == cloud.Failed }); len(unstarted) > 0 {
		return do(u.actionOn(v, Remove, Unstarted, unstarted))
	}
	if a.GoBack && u.Want != nil {
		if d := goBack(v, u, m); !d.Done {
			return d
		}
	}
	// An autoscaler would take the roll's extra machines for too many, and could remove a serving one in their place.
	if restrained(have) && u.Handover == nil && have.Surplus == 0 {
		return do(u.action(v, AllowScaleIn))
	}
	return done
}

// rollbackWouldStrand reports whether the platform's rollback would stop new machines that serve, in a stockout that may keep
// it from starting them again. A roll with no surge stops each machine first, and so does its rollback.
func (u Unit) rollbackWouldStrand(have *cloud.Unit) bool {
	isNewAndServes := func(m cloud.Machine) bool { return IsHealthy(m) && !m.Outdated }
	return !u.InGroup.Spec.Surges() && ptr.Deref(have.Problem).Kind == cloud.Stockout && slices.ContainsFunc(have.Members, isNewAndServes)
}
