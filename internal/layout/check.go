package layout

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// Check reports zones that get no unit, and units that two groups would share.
func Check(fleets []*fleet.Fleet, r *fleet.Report) {
	type address struct {
		platform    fleet.Platform
		scope, name string
	}
	owners, adopters := map[address]*fleet.Group{}, map[address]*fleet.Group{}
	for _, f := range fleets {
		covered := map[*fleet.Group][]string{}
		for _, u := range WithTwins(AtHome(f)) {
			g, key := u.Group, address{f.Platform(), f.Scope(), u.Name}
			// Two groups with the same name and fleet name are reported elsewhere, as duplicates.
			if other := owners[key]; other != nil && (other.Name != g.Name || other.Fleet.Name != f.Name) {
				report := r.Errorf
				if g.Kops.Imported || other.Kops.Imported {
					report = r.Gapf // kops names their units itself
				}
				report(g.Source.At("name"), "group %q and group %q at %s would both have a unit named %s; rename one",
					g.Name, other.Name, other.Source.At("name"), u.Name)
			}
			owners[key] = g
			covered[g] = append(covered[g], u.Zones...)
		}
		for _, g := range f.Groups {
			for _, name := range g.Adopt {
				key := address{f.Platform(), f.Scope(), name}
				if other := adopters[key]; other != nil {
					r.Errorf(g.Source.At("adopt").Item(name), "%q is already adopted by group %q at %s", name, other.Name, other.Source.At("name"))
				}
				adopters[key] = g
			}
			if !g.Sound() || g.Role == fleet.ControlPlane {
				continue
			}
			bare := slices.DeleteFunc(slices.Clone(g.Zones), func(zone string) bool {
				_, found := slices.BinarySearch(covered[g], zone)
				return found
			})
			if len(bare) > 0 && !g.Kops.Imported {
				r.Warnf(g.SizeSource(), "group %q gets no unit in %s: a max of %d does not reach every zone",
					g.Name, strings.Join(bare, ", "), g.Total().Max)
			}
		}
	}
}
