package kops

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// kops ties each etcd member to the name of an InstanceGroup, so those names must stay stable. A member's default name depends
// on the group's size and zones, and an offline command cannot tell whether those have changed.

// placedMembers places each member in kops.members in the zone that its name ends with, if there is such a zone.
func placedMembers(f *fleet.Fleet) layout.Placement {
	placed := layout.Placement{}
	for _, g := range f.Groups {
		for i, name := range g.Kops.Members {
			if zone := zoneOfMember(g, name); zone != "" {
				placed[layout.Member{Group: g.Name, Slot: strconv.Itoa(i)}] = zone
			}
		}
	}
	return placed
}

func zoneOfMember(g *fleet.Group, name string) string {
	if at := slices.IndexFunc(g.Zones, func(zone string) bool { return strings.HasSuffix(name, zone) }); at >= 0 {
		return g.Zones[at]
	}
	return ""
}

// checkMembers validates kops.members. It warns about members whose names or zones the file does not pin, since those may
// differ from an earlier rendering.
func checkMembers(g *fleet.Group, units []*layout.Unit, r *fleet.Report) {
	at, named := g.Source.At("kops", "members"), g.Kops.Members
	for i, name := range named {
		if !memberName.MatchString(name) || len(name) > maxName {
			r.Errorf(at.Index(i), "an InstanceGroup's name is 1 to %d lower-case letters, digits, dots and hyphens", maxName)
		}
		if _, letter, _ := strings.Cut(name, g.Fleet.Region()); len(strings.TrimPrefix(letter, "-")) == 1 && zoneOfMember(g, name) == "" {
			r.Errorf(at.Index(i), "%s is named after a zone that the group does not have", name)
		}
	}
	if g.Role == fleet.ControlPlane && len(named) > len(units) {
		r.Warnf(at.Index(len(units)), "the control plane has %d members, so these are left out: %s", len(units), strings.Join(named[len(units):], ", "))
	}
	// A member whose name has no zone is placed in one of the remaining zones, which may not be where it runs.
	if open := slicesx.Filter(units, func(u *layout.Unit) bool { return zoneOfMember(g, u.Name) == "" }); len(named) > 0 && len(open) > 0 && len(g.Zones) > 1 && (len(open) > 1 || len(named) < len(g.Zones)) {
		r.Warnf(at, "member %s is placed in %s, because its name does not end in a zone. If it runs elsewhere, name each other member in kops.members after its zone, so that only this member's zone is left", open[0].Name, open[0].Zones[0])
	}
	names := strings.Join(slicesx.Map(units, func(u *layout.Unit) string { return u.Name }), ", ")
	switch {
	case g.Role != fleet.ControlPlane && len(named) > 0:
		r.Errorf(at, "only a control plane has members")
	case g.Role != fleet.ControlPlane, len(units) <= max(len(named), 1):
	case len(named) > 0:
		r.Warnf(at, "members that are not in kops.members are renamed when the zones change, but etcd needs stable names; list them all in kops.members: [%s]", names)
	default:
		r.Warnf(g.SizeSource(), "the InstanceGroup names of control plane %q change with its size and zones, but etcd needs them to stay the same. "+
			"If you are growing it from one member, set kops.members: [%s, …] and name the new members after their zones. Otherwise set kops.members: [%s]", g.Name, soleName(units[0]), names)
	}
}

var memberName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`)

// soleName returns the name that the first member has in a control plane of one.
func soleName(first *layout.Unit) string {
	if g := first.Group; g.Layout == fleet.PerZone && !g.Kops.Imported {
		return layout.Fit(g.Name+"-"+first.Zones[0], maxName)
	}
	return first.Group.Name
}
