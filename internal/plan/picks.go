package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Picks says which machines a roll replaces although they are not outdated.
type Picks struct {
	// Requested selects the machines that the unit's RequestNote covers.
	Requested bool
	// Misplaced selects the machines outside the unit's zones, and as many others as the Returning zones lack.
	Misplaced bool
	Returning []string
	// Only means that the roll replaces just the picked machines, and leaves outdated ones.
	Only bool
}

// Misplaced returns the machines that must move and have no replacement yet. Those are the machines
// outside zones, and enough from the fullest zones to even out the returning ones. It relies on the cloud
// starting each new machine in a zone that has the fewest.
func Misplaced(have *cloud.Unit, zones, returning []string) (misplaced []cloud.Machine) {
	replaced, movable, inZone := map[string]bool{}, map[string][]cloud.Machine{}, map[string]int{}
	for _, m := range have.Members {
		replaced[m.Replaces] = true
	}
	unplaced := have.Target
	for _, m := range have.Members {
		switch {
		case !m.Exists() || m.Detached || replaced[m.Name] || m.Zone == "":
		case !slices.Contains(zones, m.Zone):
			misplaced = append(misplaced, m)
		default:
			if inZone[m.Zone], unplaced = inZone[m.Zone]+1, unplaced-1; !m.Protected && m.Replaces == "" {
				movable[m.Zone] = append(movable[m.Zone], m)
			}
		}
	}
	bySize := func(a, b string) int { return inZone[a] - inZone[b] }
	for ; unplaced > 0; unplaced-- {
		inZone[slices.MinFunc(zones, bySize)]++
	}
	for {
		givers := slicesx.Filter(slicesx.Without(zones, returning), func(zone string) bool { return len(movable[zone]) > 0 })
		if len(returning) == 0 || len(givers) == 0 {
			return misplaced
		}
		from, to := slices.MaxFunc(givers, bySize), slices.MinFunc(returning, bySize)
		if inZone[from]-inZone[to] < 2 {
			return misplaced
		}
		misplaced, movable[from] = append(misplaced, movable[from][0]), movable[from][1:]
		inZone[from]--
		inZone[to]++
	}
}

// planPicks adds the requested and the misplaced machines to a unit's roll. It adds none if the cloud itself is about to
// replace all the unit's machines.
func (p *Planner) planPicks(u *Unit, rezones, platformRolls bool) error {
	g, have := u.Want.Group, u.Have
	picks := Picks{Requested: have.RequestNote != "", Misplaced: rezones, Returning: u.returning, Only: u.Roll == cloud.NotByDrover}
	if !picks.Requested && !picks.Misplaced {
		return nil
	}
	picked := slicesx.Filter(have.Members, func(m cloud.Machine) bool { return m.Requested && m.Exists() && !m.Protected })
	if rezones {
		picked = append(slicesx.Filter(Misplaced(have, u.Want.Zones, u.returning), func(m cloud.Machine) bool { return !m.Requested }), picked...)
		if protected := slicesx.Count(picked, func(m cloud.Machine) bool { return m.Protected }); protected > 0 {
			warning := fmt.Sprintf("%s has machines that are protected from scale-in (%d) in a zone that it leaves", u.Name(), protected)
			u.cost(p.AllowProtected, warning, "lift the protection, or pass --allow-protected")
		}
	}
	if p.LeavesMachines(g) && rezones {
		return u.outgrownByZones()
	}
	if p.LeavesMachines(g) {
		return nil
	}
	if picks.Requested {
		u.Notes = append(u.Notes, Note{Kind: cloud.OfRequest, Before: have.RequestNote, Opening: have.RequestNote})
	}
	if platformRolls || u.Roll == cloud.ByUpdater {
		return nil
	}
	u.Picks = picks
	if !picks.Only {
		u.Replaced = min(u.Replaced+slicesx.Count(picked, func(m cloud.Machine) bool { return !m.Outdated }), u.Now-u.Lost)
		return nil
	}
	u.Roll, u.Replaced = replacementFor(g, have.ByName), min(len(picked), u.Now-u.Lost)
	u.Outdated = min(u.Outdated, u.Kept())
	switch {
	case u.Replaced == 0 && !u.Has(cloud.Roll) && picks.Requested:
		u.addRoll("an earlier roll is not finished")
	case u.Replaced == 0:
	case u.Roll == cloud.BySuccessor:
		return fmt.Errorf("drover cannot replace single machines of %s, because its machine types have weights; change its template to replace them all", u.Name())
	case u.Roll == cloud.ByRecreation && g.Role != fleet.ControlPlane && g.MaxUnavailable(u.Now) == 0:
		return fmt.Errorf("each machine of %s must stop before it is made anew; set rollout.maxUnavailable to allow that", u.Name())
	default:
		u.Steps = slices.DeleteFunc(u.Steps, func(s Step) bool { return s.Action == cloud.Roll })
		u.addRoll(u.describePicks())
		if names := slicesx.Map(picked, func(m cloud.Machine) string { return m.Name }); len(names) < u.Now && len(names) <= cloud.MostNamed {
			u.Steps[len(u.Steps)-1].Changes = []cloud.Change{{Field: "machines", From: strings.Join(names, ", "), To: "new ones"}}
		}
	}
	return nil
}

// ReplacesAtOnce reports whether the roll starts all its replacements in one batch. A roll that only leaves a zone does so,
// because it has no new template to try on a canary and may be urgent.
func (u *Unit) ReplacesAtOnce() bool {
	return u.Picks.Only && u.Picks.Misplaced && len(u.Picks.Returning) == 0 && u.Roll == cloud.BySurge
}

func (u *Unit) describePicks() string {
	if u.ReplacesAtOnce() {
		return "replaces the machines in the zones that it leaves, new before old goes"
	}
	return describeRoll(u.Want.Group, u.Roll, u.Replaced, u.Now)
}

// Replace plans to replace the requested machines of some units, and changes nothing else. The units' members must have their Facts.
func (p *Planner) Replace(snapshot *cloud.Snapshot, requests map[cloud.Resource]cloud.Request) (*Plan, error) {
	out := &Plan{Fleet: p.Fleet, ByHand: true, Unread: snapshot.Unread}
	for _, matched := range MatchUnits(p.Fleet, snapshot.Units, snapshot.Unread...) {
		isRequested := func(m Match) bool {
			_, found := requests[ptr.Deref(m.Have).Resource]
			return found
		}
		if !slices.ContainsFunc(matched.Matches, isRequested) {
			continue
		}
		group := &Group{Name: matched.Name, Spec: matched.Spec}
		if err := matched.checkReplaceable(isRequested); err != nil {
			return nil, fmt.Errorf("group %s: %w", group.Name, err)
		}
		for _, m := range matched.Matches {
			// The group's other units are bystanders, except in a control plane, where one member stops only while the others serve.
			if !isRequested(m) && matched.Spec.Role != fleet.ControlPlane {
				if m.Want != nil && m.Have != nil && len(m.Have.Unread) == 0 {
					u := p.scaled(m, m.Have.Target)
					u.Bystander, group.Units = true, append(group.Units, u)
				}
				continue
			}
			before := m.Have.RequestNote
			if isRequested(m) {
				m.Have = m.Have.WithRequest(requests[m.Have.Resource])
			}
			u := p.scaled(m, m.Have.Target)
			u.asItIs = true
			if err := p.planPicks(u, false, false); err != nil {
				return nil, fmt.Errorf("group %s: %w", group.Name, err)
			}
			for i := range u.Notes {
				u.Notes[i].Before = before
			}
			if spared := slicesx.Count(m.Have.Members, func(m cloud.Machine) bool { return m.Requested && m.Protected }); spared > 0 {
				u.warn("%s keeps its machines that are protected from scale-in (%d); lift that to have them replaced", u.Name(), spared)
			}
			p.planDrain(u, cloud.Delta{}, false)
			group.Units = append(group.Units, u)
		}
		group.countTwins()
		out.Groups = append(out.Groups, group)
	}
	out.gatherWarnings()
	return out, nil
}

func (g *MatchedGroup) checkReplaceable(isRequested func(Match) bool) error {
	if g.Spec == nil {
		return errors.New("it is not in the file")
	}
	for _, m := range g.Matches {
		switch {
		case !isRequested(m) && g.Spec.Role != fleet.ControlPlane:
		case m.Unknown || len(ptr.Deref(m.Have).Unread) > 0:
			return fmt.Errorf("%s cannot be read, because %s does not answer", m.Name(), strings.Join(g.Unread, ", "))
		case m.Want == nil || m.Have == nil || m.Have.Deleting || m.Have.HandoverNote != "" || g.note.Open:
			return g.needsApply(m)
		case m.Have.Busy || m.Have.Rolling:
			return fmt.Errorf("the platform is at work on %s; try again once it has finished", m.Name())
		}
	}
	return errors.Join(g.Unsafe...)
}

// Resumes reports whether the plan finishes a request that an earlier run has noted.
func (p *Plan) Resumes() bool {
	return slices.ContainsFunc(p.Groups, func(g *Group) bool {
		return slices.ContainsFunc(g.Units, func(u *Unit) bool {
			return slices.ContainsFunc(u.Notes, func(n Note) bool { return n.Kind == cloud.OfRequest && n.Before != "" })
		})
	})
}
