package rollout

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// A read may lag behind a write that the cloud has confirmed. So until ReadLag has passed, no strategy acts on a View that
// does not show the write. After that the View is believed, because someone may have undone the write.

// sent is an action that the cloud has confirmed.
type sent struct {
	Action
	at time.Time
}

// trailing returns a wait if the View does not yet show one of this run's writes.
func (m *Memory) trailing(v View) *Wait {
	m.unseen = slices.DeleteFunc(m.unseen, func(s sent) bool {
		have, read := v.Units[s.Unit]
		return v.Now.Sub(s.at) >= v.ReadLag || !read || s.shownBy(have)
	})
	if len(m.unseen) == 0 {
		return nil
	}
	return &Wait{For: "reads of " + m.unseen[0].Unit.Name + " have yet to show the last write", Until: m.unseen[0].at.Add(v.ReadLag)}
}

// mayTrail reports whether the View was read so soon after the last write to the unit that it may not show that write.
func (m *UnitMemory) mayTrail(v View) bool { return v.Now.Sub(m.WroteAt) < v.ReadLag }

// shownBy reports whether a read of the unit shows the action's effect. It is true for actions whose effect it cannot check.
func (a Action) shownBy(have *cloud.Unit) bool {
	if a.Verb == WriteStep && a.Step.Action == cloud.Create && a.Step.Resource == a.Unit {
		return have != nil
	}
	if have == nil || have.Deleting {
		return true
	}
	named := slicesx.Filter(have.Members, namesOf(a.Machines).has)
	switch a.Verb {
	case WriteStep:
		if a.Step.Part == plan.PartHandoverNote {
			return have.HandoverNote != a.Have.HandoverNote
		}
		return a.Step.Action != cloud.Resize || have.Target != a.Have.Target || have.Target == a.Size
	case Revert:
		return have.Revision != a.Have.Revision
	case Remove, Empty:
		return !slices.ContainsFunc(named, isStaying)
	case Surge:
		doubled := doubledIn(have)
		return !slices.ContainsFunc(named, func(m cloud.Machine) bool { return isStaying(m) && !doubled.has(m) })
	case Recreate:
		return !slices.ContainsFunc(named, func(m cloud.Machine) bool { return isStaying(m) && (m.Outdated || m.Requested) })
	case Restore:
		return !slices.ContainsFunc(named, func(m cloud.Machine) bool { return m.Detached })
	case NoteHandover:
		return have.HandoverNote != a.Have.HandoverNote
	case WriteNote:
		return have.Note(a.NoteKind) != a.Have.Note(a.NoteKind)
	case Hold, EndHold:
		return have.Held == (a.Verb == Hold) && len(slicesx.Without(a.Zones, have.HeldZones)) == 0
	case BlockScaleIn, AllowScaleIn, PauseScaler:
		return have.Scaler != a.Have.Scaler
	}
	return true
}
