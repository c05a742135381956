package cloud

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/fleet"
)

// Owner tells adapters which units are worth a closer look.
type Owner struct {
	fleet, region string
	// adopters are by the entries of their adopt lists.
	adopters map[string]*fleet.Group
}

// NewOwner returns the Owner of a fleet's units.
func NewOwner(f *fleet.Fleet) Owner {
	o := Owner{fleet: f.Name, adopters: map[string]*fleet.Group{}}
	if f.Platform() == fleet.GCE {
		o.region = f.Region()
	}
	for _, g := range f.Groups {
		for _, entry := range g.Adopt {
			o.adopters[entry] = g
		}
	}
	return o
}

// GroupOf returns the group that adopts the unit or is marked on it, or "".
func (o Owner) GroupOf(u *Unit) string {
	// A zonal name may stand in other zones too, for units that are not the group's.
	if g, entry := o.Adopter(u.Resource); g != nil && (u.Zone == "" || entry != u.Name || slices.Contains(g.Zones, u.Zone)) {
		return g.Name
	}
	if u.Mark.Fleet == o.fleet {
		return u.Mark.Group
	}
	return ""
}

// Adopter returns the group whose adopt list names the unit, whatever its zone, and that entry.
func (o Owner) Adopter(unit Resource) (g *fleet.Group, entry string) {
	if len(o.adopters) == 0 {
		return nil, ""
	}
	if entry := o.FullName(unit); o.adopters[entry] != nil {
		return o.adopters[entry], entry
	}
	return o.adopters[unit.Name], unit.Name
}

// FullName is ZONE/NAME or REGION/NAME where a name alone may stand for several units.
func (o Owner) FullName(unit Resource) string {
	if o.region == "" {
		return unit.Name
	}
	return cmp.Or(unit.Zone, o.region) + "/" + unit.Name
}

// Adopts reports whether some group names the unit in adopt.
func (o Owner) Adopts(unit Resource) bool {
	g, _ := o.Adopter(unit)
	return g != nil
}
