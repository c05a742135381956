package serve

import (
	"cmp"
	"path"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	pb "github.com/drover-project/drover/internal/serve/externalgrpc"
	"github.com/drover-project/drover/internal/slicesx"
)

// The autoscaler assumes that all nodes of a node group are alike, zone included. So a regional unit is offered in parts:
//
//   - Each zone is a node group with that zone's machines. Growing it orders machines for that zone (zone_order.go).
//   - The unit's own id is the any-zone node group. Growing it leaves the choice of zone to the cloud.
//     It has the empty places, and new machines until their Nodes are Ready (arrivals.go).
//
// Each part may use all the room that the unit has, and each write is checked against the unit's own bounds.

// isByZone reports whether a unit is offered in parts. The unit must span several zones, and the file must describe its nodes. No real
// Node corrects the any-zone group's template. If that lacked a taint, the autoscaler would add nodes that its pods cannot use.
func (o offer) isByZone(u *cloud.Unit) bool {
	if len(u.Zones) < 2 || o.want == nil {
		return false
	}
	return !o.want.Adopted || len(o.want.Group.Labels)+len(o.want.Group.Taints) > 0
}

// whole returns the group that g is a part of, or else g.
func (g *nodeGroup) whole() *nodeGroup { return cmp.Or(g.partOf, g) }

func (g *nodeGroup) isAnyZone() bool { return g.partOf != nil && g.zone == "" }

// zoneID returns the id of a zone's node group. Like the unit's id it ends in the unit's name, so that a priority
// expander's patterns match both.
func zoneID(unitID, zone string) string { return path.Join(path.Dir(unitID), zone, path.Base(unitID)) }

// placedIn returns the machine's zone. It returns "" for a machine that does not exist yet, since its zone may still change.
func placedIn(m cloud.Machine) string {
	if m.ID == "" || m.State == cloud.Failed {
		return ""
	}
	return m.Zone
}

// holders are the units that have the group's machines.
func (g *nodeGroup) holders() []*unit { return append([]*unit{g.unit}, ptr.Deref(g.merged).twins...) }

// zoneOf returns the zone of the part that has the machine, or "" for the any-zone part. The caller holds Server.mu.
func (g *nodeGroup) zoneOf(m cloud.Machine) string {
	for _, u := range g.holders() {
		if _, isArriving := u.arrivals[m.ProviderID]; isArriving {
			return ""
		}
	}
	return placedIn(m)
}

// parts returns the node groups that the unit is offered as. It is called with Server.mu held.
func (g *nodeGroup) parts() []*nodeGroup {
	if !g.isByZone(g.state) {
		return []*nodeGroup{g}
	}
	room, slack := int(g.summary.GetMaxSize())-g.size, g.size-int(g.summary.GetMinSize())
	for _, o := range g.unit.orders {
		room -= len(o.places)
	}
	zones := slicesx.SortedSet(slices.Concat(g.state.Zones, slicesx.Map(g.state.Members, g.zoneOf), []string{""}))
	parts := slicesx.Map(zones, g.part)
	anyZone := parts[0]
	anyZone.placeholders, anyZone.size = g.placeholders, g.size
	for _, p := range parts[1:] {
		p.size = slicesx.Count(p.state.Members, cloud.Machine.Exists)
		anyZone.size = max(anyZone.size-p.size, 0)
		for _, o := range slicesx.Filter(g.unit.orders, func(o *zoneOrder) bool { return o.zone == p.zone }) {
			p.state.Members = append(p.state.Members, o.members()...)
			p.size, p.state.Problem = p.size+len(o.places), cmp.Or(o.problem, p.state.Problem)
		}
	}
	for _, p := range parts {
		p.summary = &pb.NodeGroup{Id: p.id, MinSize: int32(max(p.size-slack, 0)), MaxSize: int32(p.size), Debug: g.summary.GetDebug()}
		if p == anyZone || slices.Contains(g.state.Zones, p.zone) {
			p.summary.MaxSize += int32(max(room, 0))
		}
		if p != anyZone {
			p.summary.MinSize = min(p.summary.GetMinSize(), int32(p.size))
		}
	}
	return parts
}

func (g *nodeGroup) part(zone string) *nodeGroup {
	p := &nodeGroup{offer: g.offer, unit: g.unit, state: new(*g.state), stuck: g.stuck, node: g.node, region: g.region, partOf: g, zone: zone}
	p.state.Members = slicesx.Filter(g.state.Members, func(m cloud.Machine) bool { return g.zoneOf(m) == zone })
	if zone != "" {
		p.id, p.state.Zones = zoneID(g.id, zone), []string{zone}
	}
	return p.withTemplate()
}
