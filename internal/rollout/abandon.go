package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Abandon leaves units whose run has failed able to work as before: behind their load
// balancers, with their autoscalers, with no updater at work, and with no order for
// a machine that would come up, unwatched, when there is stock again.
type Abandon struct {
	Units []Unit
	// OnlyUndo limits it to deletions that this run has begun, as when another run has taken the units over.
	OnlyUndo bool
}

// Needed reports whether there could be anything to do.
func (a Abandon) Needed(m *Memory) bool {
	return slices.ContainsFunc(a.Units, func(u Unit) bool {
		um := m.Unit(u.Resource)
		begun := u.Want == nil && (um.detach != attached || um.hasDeletedScaler(u.Resource))
		return begun || !a.OnlyUndo && (u.Superseded || u.Has(cloud.Roll))
	})
}

// Reads implements Strategy.
func (a Abandon) Reads(*Memory) Reads { return Reads{Units: resourcesOf(a.Units)} }

// Next implements Strategy.
func (a Abandon) Next(v View, m *Memory) Decision {
	leaving := slicesx.Filter(a.Units, func(u Unit) bool { return u.Want == nil })
	if undo := undoRetirement(v, m, leaving, nil); len(undo) > 0 {
		return do(undo...)
	}
	if a.OnlyUndo {
		return done
	}
	return Merge(slicesx.Map(a.Units, func(u Unit) Decision { return abandon(v, u) })...)
}

func abandon(v View, u Unit) Decision {
	have := v.Staying(u.Resource)
	switch {
	case have == nil:
		return done
	case u.Superseded && have.Scaler == cloud.ScaleInBlocked:
		return do(u.action(v, AllowScaleIn))
	case !u.Has(cloud.Roll):
		return done
	case have.CloudUpdaterActive:
		return stopUpdater(v, u)
	}
	if unstarted := slicesx.Filter(have.Members, func(m cloud.Machine) bool { return m.Replaces != "" && m.State == cloud.Failed }); len(unstarted) > 0 {
		return do(u.actionOn(v, Remove, Unstarted, unstarted))
	}
	return done
}
