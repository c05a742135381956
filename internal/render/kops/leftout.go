package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// reportLeftOut warns about the group's settings that an InstanceGroup cannot express, and about what kops does differently.
func reportLeftOut(g *fleet.Group, units []*layout.Unit, r *fleet.Report) {
	block, carried := string(g.Fleet.Platform()), slices.Concat(awsKeys, rawOnlyKeys) // those have a warning of their own
	if g.Fleet.Platform() == fleet.GCE {
		carried = gceKeys
	}
	paths := [][]string{{"autoscaler"}, {"adopt"}, {"spot", "fallback"}, {"rollout", "timeout"}}
	for key := range g.Source.Entries(block) {
		if !slices.Contains(carried, key) {
			paths = append(paths, []string{block, key})
		}
	}
	for _, path := range paths {
		if g.Source.Has(path...) {
			r.Warnf(g.Source.At(path...).Key(), "%s is left out: an InstanceGroup has no such setting", strings.Join(path, "."))
		}
	}
	var names []string
	for _, u := range units {
		if names = append(names, u.Name); g.Fleet.Platform() == fleet.GCE && len(u.Zones) > 1 {
			r.Warnf(g.Source.At("layout"), "kops makes no regional MIG, and will split group %q by zone: %s", g.Name, describeSplit(u))
		}
	}
	if g.Role == fleet.ControlPlane && !isWhole(g) && len(names) > 0 {
		r.Warnf(g.Source.At("role"), "every etcd cluster in the Cluster needs a member for each of %s", strings.Join(names, ", "))
	}
}

func describeSplit(u *layout.Unit) string {
	shares := make([]string, len(u.Zones))
	for i, zone := range u.Zones {
		shares[i] = fmt.Sprintf("%s in %s", shareOf(u.Size, len(u.Zones), i), zone)
	}
	return strings.Join(shares, ", ")
}

// shareOf returns the bounds for zone i. kops divides a size among zones in the same way as drover.
func shareOf(size fleet.Size, zones, i int) fleet.Size {
	return fleet.Size{Min: layout.Share(size.Min, zones, i), Max: layout.Share(size.Max, zones, i)}
}
