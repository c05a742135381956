package rollout

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// A read may lag behind a write that the cloud has confirmed. So until ReadLag has passed, no strategy acts on a View that
// does not show the write. That holds even once another View has shown it, because each read may come from another replica.
// After ReadLag the View is believed, because someone may have undone the write.

// sent is an action that the cloud has confirmed.
type sent struct {
	Action
	at time.Time
}

// recordSent adds an action to the recent ones, and drops those whose effect it may have undone.
func (m *Memory) recordSent(a Action, err error, now time.Time) {
	m.recent = slices.DeleteFunc(m.recent, func(s sent) bool { return s.Unit == a.Unit && s.subject() == a.subject() })
	if err == nil && a.Verb != DeleteUnused {
		m.recent = append(m.recent, sent{a, now})
	}
}

// subject is the part of a unit that an action changes.
type subject struct {
	// verb stands for all the verbs that change that part.
	verb Verb
	note cloud.NoteKind
	step plan.Key
}

func (a Action) subject() subject {
	switch {
	case slices.Contains([]Verb{Remove, Empty, Surge, Recreate, Restore}, a.Verb), a.Step.Action == cloud.Resize, a.Step.SetsBounds:
		return subject{verb: Remove}
	case slices.Contains([]Verb{BlockScaleIn, AllowScaleIn, PauseScaler}, a.Verb), a.Step.StartsScaler:
		return subject{verb: BlockScaleIn}
	case a.Verb == Hold, a.Verb == EndHold:
		return subject{verb: Hold}
	case a.Verb == NoteHandover, a.Step.Part == plan.PartHandoverNote:
		return subject{verb: NoteHandover}
	}
	return subject{a.Verb, a.NoteKind, a.Step.Key()}
}

// trailing returns a wait if the View does not show one of this run's recent writes.
func (m *Memory) trailing(v View) *Wait {
	m.recent = slices.DeleteFunc(m.recent, func(s sent) bool { return v.Now.Sub(s.at) >= v.ReadLag })
	for _, s := range m.recent {
		if have, read := v.Units[s.Unit]; read && !s.shownBy(have) {
			return &Wait{For: "reads of " + s.Unit.Name + " have yet to show the last write", Until: s.at.Add(v.ReadLag)}
		}
	}
	return nil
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
