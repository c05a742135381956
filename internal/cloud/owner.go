package cloud

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/fleet"
)

// Owner tells adapters which units belong to the fleet, and so need to be read in detail.
type Owner struct {
	fleet, region string
	// adopters maps each entry of an adopt list to its group.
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
	// The same name may exist in several zones. A bare name in adopt matches only in the group's own zones.
	if g, entry := o.Adopter(u.Resource); g != nil && (u.Zone == "" || entry != u.Name || slices.Contains(g.Zones, u.Zone)) {
		return g.Name
	}
	if u.Mark.Fleet == o.fleet {
		return u.Mark.Group
	}
	return ""
}

// Adopter returns the group whose adopt list names the unit, and the entry that names it. It does not check the group's zones.
func (o Owner) Adopter(unit Resource) (g *fleet.Group, entry string) {
	if len(o.adopters) == 0 {
		return nil, ""
	}
	if entry := o.FullName(unit); o.adopters[entry] != nil {
		return o.adopters[entry], entry
	}
	return o.adopters[unit.Name], unit.Name
}

// FullName returns ZONE/NAME or REGION/NAME on GCE, where several units may have one name. Elsewhere it returns the name.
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
