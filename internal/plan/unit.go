package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Replan plans a unit again from a fresh read, which is nil if the unit is gone.
// takeover is nil unless the unit has predecessors left.
func (p *Planner) Replan(u *Unit, have *cloud.Unit, takeover *Takeover) (*Unit, error) {
	m := u.Match
	m.Have = have
	switch {
	case have == nil && u.Want == nil:
		return &Unit{Match: Match{Group: u.Group, Have: u.Have}, Resource: u.Resource}, nil
	case have == nil && u.Have != nil && !u.Have.Deleting:
		return nil, fmt.Errorf("%s was deleted by someone else; run the command again", u.Resource)
	case have != nil && (u.Have == nil || u.Have.Deleting) && u.Want != nil:
		if have.Mark != cloud.MarkOf(u.Want) {
			return nil, nameTakenError(have)
		}
	case have != nil && have.Mark != u.Have.Mark && (u.Want == nil || !have.WasAdopted || have.Mark != cloud.MarkOf(u.Want)):
		return nil, fmt.Errorf("%s is no longer the unit that was planned; run the command again", u.Resource)
	}
	if u.asItIs {
		return p.scaled(m, have.Target), nil
	}
	if u.scaleTo != nil {
		return p.scaled(m, *u.scaleTo), nil
	}
	return p.unit(m, takeover)
}

func (p *Planner) unit(m Match, takeover *Takeover) (*Unit, error) {
	u := &Unit{Match: m}
	have := m.Have
	if have != nil && have.Deleting {
		if m.Want != nil {
			have = nil // it is made anew once it has gone
		}
	} else {
		u.Now = have.Machines()
	}
	delta, err := p.Differ.Diff(m.Want, have, ptr.Deref(takeover).From...)
	if err != nil {
		return nil, err
	}
	u.Resource, u.ApplyLast, u.Warnings, u.uses = delta.Unit, delta.ApplyLast && !m.Superseded, delta.Warnings, delta.Uses
	u.nodeRole, u.senders = delta.NodeRole, delta.Senders
	rolls, err := p.takeEdits(u, have, delta)
	if err != nil {
		return nil, err
	}
	if m.Want == nil {
		if !have.Deleting {
			u.Now += have.Spare
		}
		if !have.Deleting && !m.Superseded {
			u.Now += have.WeightAboveTarget()
		}
		u.Lost = u.Now
	} else if err := u.size(have, delta, takeover); err != nil {
		return nil, err
	}

	if rolls {
		u.rollBeforeGrowth(have, p.Differ.Capabilities())
		u.AtMost = p.Differ.Capabilities().RollReplacesOnlyChanged
		if u.Replaced = u.Now - u.Lost; u.Replaced > 0 && delta.PlatformRoll != "" {
			u.warn("%s", delta.PlatformRoll)
		}
	} else {
		u.Outdated = min(delta.Outdated, u.Now-u.Lost)
	}
	if m.Want != nil && have != nil && len(have.Unread) == 0 {
		if err := p.planRoll(u, delta); err != nil {
			return nil, err
		}
		if err := p.planPicks(u, delta.Rezones, rolls); err != nil {
			return nil, err
		}
	}
	if u.Lost > 0 {
		u.markShrinks(delta)
	}
	if rolls && u.Replaced > 0 && !u.AtMost {
		u.rollBeforeShrink()
	}
	if m.Want != nil && have != nil && have.HandoverNote != "" {
		u.callOffHandover(takeover != nil)
	}
	if u.Kept() > 0 {
		u.uses = slices.Concat(u.uses, have.MachinesUse)
	}
	if m.Want != nil && m.Want.Group.Role == fleet.ControlPlane && !slices.Contains(m.Want.Group.Zones, m.Want.Zones[0]) {
		u.warn("%s stays in %s, which is not among its zones: a control-plane member never moves", u.Name(), m.Want.Zones[0])
	}
	p.planDrain(u, delta, rolls)
	p.checkCosts(u, delta)
	return u, nil
}

// takeEdits makes steps of the adapter's edits, and reports whether they make
// the platform replace machines.
func (p *Planner) takeEdits(u *Unit, have *cloud.Unit, delta cloud.Delta) (rolls bool, err error) {
	var impossible, deferred, postponed []cloud.Change
	for _, edit := range delta.Edits {
		switch {
		case len(ptr.Deref(have).Unread) > 0 && !edit.SetsBounds:
			// The platform would apply the edit in every zone, so the edit must wait until all zones answer.
			if !changesZones(edit) && edit.Part != cloud.PartOriginals {
				postponed = append(postponed, edit.Changes...)
			}
		case edit.Effect == cloud.NeedsSuccessor, edit.Effect == cloud.Rolls && p.prefersSuccessor(u, delta):
			impossible = append(impossible, edit.Changes...)
		case edit.Effect == cloud.Rolls && p.LeavesMachines(u.Want.Group) && u.Now > 0:
			deferred = append(deferred, edit.Changes...)
			u.uses = slices.Concat(u.uses, have.Uses)
		default:
			rolls = rolls || edit.Effect == cloud.Rolls
			u.addStep(edit, p.reasonFor(u, have, edit))
		}
	}
	if len(impossible) > 0 {
		return false, &outgrownError{unit: u.Name(), changes: impossible}
	}
	if len(postponed) > 0 {
		u.Postponed = fmt.Sprintf("a change to %s waits until %s answers (%s); apply again then", u.Name(), strings.Join(have.Unread, ", "), describe(postponed))
		u.warn("%s", u.Postponed)
	}
	if u.Deferred = len(deferred) > 0; u.Deferred && delta.MayLeaveMachinesBehind {
		u.warn("%s defers a change that needs a successor to %s: %s", p.leftBy(), u.Name(), describe(deferred))
	} else if u.Deferred {
		u.warn("%s defers a change that makes the platform replace the machines of %s: %s", p.leftBy(), u.Name(), describe(deferred))
	}
	return rolls, nil
}

// rollBeforeGrowth moves a roll ahead of the steps that start machines, which
// would otherwise come up with the old settings only to be replaced.
func (u *Unit) rollBeforeGrowth(have *cloud.Unit, platform cloud.Capabilities) {
	// Keep the order if the unit drops a zone or has failed machines. An early roll would replace machines in a zone that is
	// being left or is out of stock.
	leaves := have.Failed > 0 || slices.ContainsFunc(u.Steps, func(s Step) bool { return s.DropsZones })
	at := slices.IndexFunc(u.Steps, func(s Step) bool { return s.SetsBounds && u.Target > have.Target || s.AddsZones })
	if at < 0 || leaves && platform.PerZoneSize {
		return
	}
	isRoll := func(s Step) bool { return s.Effect == cloud.Rolls }
	rolls := slices.DeleteFunc(slices.Clone(u.Steps[at:]), func(s Step) bool { return !isRoll(s) })
	u.Steps = slices.Concat(u.Steps[:at], rolls, slices.DeleteFunc(slices.Clone(u.Steps[at:]), isRoll))
}

// rollBeforeShrink moves the steps that remove machines behind the platform's roll, whose new machines may be bigger. It
// keeps the order if the unit drops a zone, because the roll would otherwise replace that zone's machines too.
func (u *Unit) rollBeforeShrink() {
	if slices.ContainsFunc(u.Steps, func(s Step) bool { return s.DropsZones }) {
		return
	}
	if u.Lost > 0 {
		u.warn("the platform replaces all machines of %s before any is removed; see that your quota has room for %d new ones", u.Name(), u.Now)
	}
	shrinks := func(s Step) bool { return s.Shrinks }
	u.Steps = slices.Concat(slices.DeleteFunc(slices.Clone(u.Steps), shrinks), slicesx.Filter(u.Steps, shrinks))
}

// callOffHandover adds the step that removes the note of a handover which the file no longer asks for. The step comes first,
// to stop any run that is still working on that handover. If the unit takes its machines back, the step comes last, because
// the note holds the size that the unit must regain.
func (u *Unit) callOffHandover(takesOver bool) {
	edit := cloud.Edit{Action: cloud.Update, Resource: u.Resource, Part: PartHandoverNote, Changes: []cloud.Change{{Field: "handover", From: "under way", To: "called off"}}}
	u.addStep(edit, Reason{CauseHandover, "it stays after all"})
	if last := len(u.Steps) - 1; !takesOver {
		u.Steps = slices.Insert(u.Steps[:last], 0, u.Steps[last])
	}
}

func (p *Planner) reasonFor(u *Unit, have *cloud.Unit, edit cloud.Edit) Reason {
	switch {
	case edit.JoinsBalancer && edit.Resource.Kind != u.Resource.Kind && len(u.Want.Group.GCE.BackendServices) == 0:
		return Reason{CauseTraffic, "it sends to the group's other machines"}
	case edit.Part == cloud.PartMark:
		return Reason{CauseNote, "drover then finds it without adopt"}
	case edit.Part == cloud.PartOriginals:
		return Reason{CauseNote, "drover notes the values that the file overwrites, to be able to go back"}
	case u.Want == nil && p.Destroy:
		return Reason{CauseRemoved, "the fleet is being destroyed"}
	case u.Superseded:
		return reasonSuperseded
	case u.Want == nil:
		return reasonRemoved
	case have == nil:
		return reasonNew
	case edit.SetsBounds && (u.Share != nil || u.IsTwin() && len(u.Want.Group.Fleet.Evacuate) > 0), u.Want.Evacuated, u.Want.Rezones && changesZones(edit):
		return Reason{CauseMove, movesBetweenZones}
	case edit.Effect == cloud.Rolls && u.Now > 0:
		return Reason{CauseRoll, "the platform starts to replace the machines right away"}
	case edit.Effect == cloud.Outdates && u.Now > 0:
		return Reason{CauseNewMachinesOnly, "only new machines get this"}
	case edit.Action == cloud.Delete:
		return reasonRemoved
	}
	return reasonDiffers
}

func (u *Unit) addStep(edit cloud.Edit, reason Reason) {
	isUserData := func(c cloud.Change) bool { return c.Field == "userData" && c.To != "" }
	if i := slices.IndexFunc(edit.Changes, isUserData); i >= 0 && u.Want != nil && u.Want.Group.UserDataFile != "" {
		edit.Changes = slices.Clone(edit.Changes)
		edit.Changes[i].To += " from " + u.Want.Group.UserDataFile
	}
	u.Steps = append(u.Steps, Step{Edit: edit, Group: u.Group, Unit: u.Name(), Reason: reason})
}

func (u *Unit) warn(format string, args ...any) {
	u.Warnings = append(u.Warnings, fmt.Sprintf(format, args...))
}

// outgrownError says that a unit cannot be changed in place to match the file, and so needs a successor.
type outgrownError struct {
	unit    string
	changes []cloud.Change
}

func (e *outgrownError) Error() string {
	return fmt.Sprintf("%s now needs a successor (%s); run the command again", e.unit, describe(e.changes))
}

func (u *Unit) outgrownByZones() error {
	change := cloud.Change{Field: "zones", From: strings.Join(u.Have.Zones, ", "), To: strings.Join(u.Want.Zones, ", ")}
	return &outgrownError{unit: u.Name(), changes: []cloud.Change{change}}
}

func describe(changes []cloud.Change) string {
	unset := func(value string) string {
		if value == "" {
			return "unset"
		}
		return value
	}
	texts := make([]string, len(changes))
	for i, c := range changes {
		texts[i] = fmt.Sprintf("%s: %s → %s", c.Field, unset(c.From), unset(c.To))
	}
	return strings.Join(texts, "; ")
}

func changesZones(edit cloud.Edit) bool {
	return slices.ContainsFunc(edit.Changes, func(c cloud.Change) bool { return c.Field == "zones" })
}
