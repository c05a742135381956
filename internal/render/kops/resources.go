package kops

import (
	"encoding/base32"
	"hash/fnv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Resources returns the Auto Scaling groups or zonal MIGs that kops creates for each imported group, named as kops names them.
func Resources(f *fleet.Fleet) map[*fleet.Group][]layout.Unit {
	resources := map[*fleet.Group][]layout.Unit{}
	for _, u := range instanceGroups(f, &fleet.Report{}) {
		g := u.Group
		if !g.Kops.Imported {
			continue
		}
		u.Size = patchedSize(u)
		if f.Platform() != fleet.GCE {
			if g.Role == fleet.ControlPlane {
				u.Name += ".masters"
			}
			u.Name += "." + f.Cluster()
			resources[g] = append(resources[g], *u)
			continue
		}
		for i, zone := range u.Zones {
			mig := *u
			mig.Name, mig.Slot, mig.Zones, mig.Size = migName(f.Cluster(), u.Name, zone), zone, []string{zone}, shareOf(u.Size, len(u.Zones), i)
			resources[g] = append(resources[g], mig)
		}
	}
	return resources
}

// patchedSize returns the unit's bounds. Those in kops.raw take precedence, as they do in the InstanceGroup.
func patchedSize(u *layout.Unit) fleet.Size {
	patch, _ := doc.Parse(u.Group.Kops.Raw) // nil if there is none
	bound := func(field string, own int) int {
		if n := patch.Get(field); n != nil && n.Kind == doc.Literal {
			return max(Int(n), 0)
		}
		return own
	}
	high := bound("maxSize", u.Size.Max)
	return fleet.Size{Min: min(bound("minSize", u.Size.Min), high), Max: high}
}

func migName(cluster, instanceGroup, zone string) string {
	const limit, hashLength = 63, 6
	name := strings.ReplaceAll(zone[strings.LastIndex(zone, "-")+1:]+"-"+instanceGroup+"-"+cluster, ".", "-")
	if len(name) <= limit {
		return name
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // writing to a hash cannot fail
	return name[:limit-hashLength-1] + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(hash.Sum(nil))[:hashLength])
}

// Unscaled returns the reason why the group's kops.raw stops cluster-autoscaler from scaling it, or "".
func Unscaled(g *fleet.Group) string {
	patch, _ := doc.Parse(g.Kops.Raw) // nil if there is none
	switch role := patch.Get("role").String(); {
	case patch.Get("manager").String() == "Karpenter":
		return "Karpenter drives it"
	case patch.Get("autoscale").String() == "false":
		return "kops.raw turns autoscale off"
	case role != "" && role != roles[fleet.Node]:
		return "its role in kops is " + role
	}
	return ""
}
