package layout

import "github.com/drover-project/drover/internal/fleet"

// IsOneUnit reports whether a group is one unit of the same name and size, whatever its zones.
func IsOneUnit(g *fleet.Group) bool {
	return g.Layout == fleet.Regional && g.Size != nil && (g.Role != fleet.ControlPlane || g.Size.Max <= 1)
}

// UnitsWhateverZones is like Units, but also returns the unit of a group whose zones are blank, if IsOneUnit holds. That
// unit belongs to a copy of the group with two made-up zones.
func UnitsWhateverZones(f *fleet.Fleet) []Unit {
	placed := *f
	placed.Groups = nil
	for _, g := range f.Groups {
		if len(g.Zones) == 0 && IsOneUnit(g) {
			g = new(*g)
			g.Zones = []string{"one", "another"}
		}
		placed.Groups = append(placed.Groups, g)
	}
	return Units(&placed, nil)
}
