package autoscaler

import (
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/render/kops"
)

// sortUnits splits the units of the elastic groups into those that cluster-autoscaler should scale and those that it should
// not. Each unit has the name of its resource in the cloud.
func sortUnits(f *fleet.Fleet, r *fleet.Report) (wanted, unwanted []layout.Unit) {
	units := kops.Resources(f)
	for _, u := range layout.Units(f, nil) {
		if !u.Group.Kops.Imported {
			units[u.Group] = append(units[u.Group], u)
		}
	}
	for _, g := range f.Groups {
		// kops.raw can make a group elastic even if its size is fixed.
		if !g.Elastic() && (g.Role != fleet.Node || !slices.ContainsFunc(units[g], func(u layout.Unit) bool { return u.Size.Elastic() })) {
			continue
		}
		own := slices.DeleteFunc(withAdoptedNames(g, units[g]), func(u layout.Unit) bool { return u.Size.Max == 0 })
		if len(units[g]) == 0 && f.Platform() != fleet.GCE && layout.IsOneUnit(g) {
			// The zones are blank, but this group's name and tags do not depend on them.
			own = withAdoptedNames(g, layout.UnitsWhateverZones(&fleet.Fleet{Groups: []*fleet.Group{g}}))
		} else if len(units[g]) == 0 {
			r.Errorf(g.Source.At("zones"), "the flags of group %q need its zones", g.Name)
		}
		if reasons := reasonsAgainst(g); len(reasons) > 0 {
			r.Warnf(g.Source.At("name"), "group %q is left out: %s", g.Name, strings.Join(reasons, ", and "))
			unwanted = append(unwanted, own...)
			continue
		}
		if !f.HasNodes() {
			r.Warnf(f.Source.At("name"), "fleet %q has no kubernetes block, and cluster-autoscaler deletes machines that never become nodes", f.Name)
		}
		if g.HasFallback() {
			r.Warnf(g.Source.At("spot", "fallback"), "the on-demand twins of group %q are left out; with these flags cluster-autoscaler gives up on spot machines "+
				"that do not come, and so ends the fallback: make `drover serve` its provider instead", g.Name)
		}
		if g.Kops.Imported && f.AWS != nil && f.Region() == "" {
			r.Warnf(f.Source.At("aws"), "these flags are for AWS, but the import has not found the cluster there; they are of no use on another cloud")
		}
		wanted = append(wanted, own...)
	}
	return wanted, unwanted
}

func reasonsAgainst(g *fleet.Group) []string {
	var reasons []string
	if g.Role != fleet.Node {
		reasons = append(reasons, "its role is "+string(g.Role))
	}
	if g.Autoscaler != nil {
		reasons = append(reasons, "the cloud's own autoscaler drives it")
	}
	if g.Fleet.Platform() == fleet.AWS && strings.EqualFold(g.Tags[enabledTag], "false") {
		reasons = append(reasons, "its tag "+enabledTag+" is false")
	}
	if g.Fleet.Platform() == fleet.GCE && g.Layout == fleet.Regional && !g.Kops.Imported {
		reasons = append(reasons, "cluster-autoscaler's stock provider cannot drive a regional MIG (it can with layout per-zone)")
	}
	if reason := kops.Unscaled(g); reason != "" && g.Kops.Imported {
		reasons = append(reasons, reason)
	}
	return reasons
}

// withAdoptedNames renames each unit to the entry in adopt that it corresponds to. If the entries cannot be matched to the
// units without asking the cloud, those units get an empty name.
func withAdoptedNames(g *fleet.Group, units []layout.Unit) []layout.Unit {
	units, left := slices.Clone(units), slices.Clone(g.Adopt)
	var open []*layout.Unit
	for i := range units {
		u := &units[i]
		if j := slices.IndexFunc(left, func(name string) bool { return u.Zonal() && strings.Contains(name, u.Slot) }); j >= 0 {
			u.Name, u.Adopted = path.Base(left[j]), true
			left = slices.Delete(left, j, j+1)
		} else {
			open = append(open, u)
		}
	}
	if len(left) == 0 {
		return units
	}
	// The flag for an Auto Scaling group names no zone, so if all bounds are equal, any assignment gives the same flags.
	anyOrder := len(left) == len(open) && (len(open) == 1 ||
		g.Fleet.Platform() != fleet.GCE && !slices.ContainsFunc(open, func(u *layout.Unit) bool { return u.Size != open[0].Size }))
	byLetter := matchLetters(open, left)
	for i, u := range open {
		if u.Name, u.Adopted = "", true; byLetter != nil {
			u.Name = byLetter[i]
		} else if anyOrder {
			u.Name = left[i]
		}
	}
	return units
}

// matchLetters matches names such as web-a and web-1b to units by the ending of their zones, and returns them in the order of
// the units. It returns nil unless each unit matches exactly one name of its own.
func matchLetters(units []*layout.Unit, names []string) []string {
	var matched []string
	for _, u := range units {
		last := u.Slot[strings.LastIndex(u.Slot, "-")+1:]
		own := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !strings.HasSuffix(name, "-"+last) && !strings.HasSuffix(name, "-"+strings.TrimLeft(last, "0123456789"))
		})
		if len(own) != 1 || slices.Contains(matched, own[0]) {
			return nil
		}
		matched = append(matched, own[0])
	}
	return matched
}
