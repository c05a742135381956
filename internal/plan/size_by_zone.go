package plan

import (
	"maps"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// sizeByZone gives each zone of a unit its own size, for cases where one size for all zones would change the total. before
// holds the zones' sizes once the other steps are done. It has no entry for a dropped or unread zone.
func (u *Unit) sizeByZone(have *cloud.Unit, before map[string]int, bounds fleet.Size) {
	// The platform cannot drop a zone while another does not answer, so a zone that is to go is resized to 0 instead.
	if have != nil && len(have.Unread) > 0 {
		before = maps.Clone(have.ZoneTargets)
	}
	var zones places
	for _, zone := range slices.Sorted(maps.Keys(before)) {
		share, moves := u.ZoneShares[zone]
		if !moves && slices.Contains(u.Want.Zones, zone) {
			share.Max = bounds.Max
		}
		zones = append(zones, &place{zone: zone, zoneNote: zoneNote{From: before[zone], To: share.Clamp(before[zone])}, bounds: share})
	}
	zones.fit(bounds.Clamp(zones.sum(sizeAfter)), true)
	targets, grows, shrinks := map[string]int{}, 0, 0
	for _, p := range zones {
		if have == nil {
			p.From = zones.sum(sizeAfter) / len(zones) // a new unit is created with one size for all zones
		} else if !slices.Contains(have.Zones, p.zone) {
			u.Overshoot += max(p.From-p.To, 0)
		}
		targets[p.zone], grows, shrinks = p.To, grows+max(p.To-p.From, 0), shrinks+max(p.From-p.To, 0)
	}
	u.ByZone = true
	u.setZoneTargets(have, before, targets)
	size := zones.sum(sizeBefore)
	if grows > 0 {
		u.addZoneResize(cloud.PartGrow, size, size+grows, "some zones grow", func(s Step) bool { return s.DropsZones || s.SetsBounds && have != nil || s.Effect == cloud.Rolls })
	}
	if shrinks > 0 {
		u.addZoneResize("", size+grows, u.Target, "some zones shrink", func(s Step) bool { return s.DropsZones })
	}
}

// addZoneResize puts a resize before the first step that must follow it, or else last.
func (u *Unit) addZoneResize(part string, from, to int, why string, follows func(Step) bool) {
	change := cloud.Change{Field: cloud.FieldSize, From: strconv.Itoa(from), To: strconv.Itoa(to)}
	u.addStep(cloud.Edit{Action: cloud.Resize, Resource: u.Resource, Part: part, Changes: []cloud.Change{change}}, Reason{CauseSize, why})
	if at, last := slices.IndexFunc(u.Steps, follows), len(u.Steps)-1; at >= 0 {
		u.Steps = slices.Insert(u.Steps[:last], at, u.Steps[last])
	}
}
