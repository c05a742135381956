package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// gather folds units into as few groups as possible. The units must be either all unmarked or all marked with the same group.
func gather(head *fleet.Fleet, units []found) []*draft {
	mark := units[0].Mark
	if _, err := strconv.Atoi(mark.Slot); err == nil {
		return []*draft{controlPlane(units)}
	}
	parts, byKey := make([]Part, len(units)), map[string]found{}
	for i, u := range units {
		d, key := u.description, strconv.Itoa(i)
		parts[i] = Part{Name: key, BaseName: mark.Group, Counting: d.Counting, Unwritten: d.Fingerprint + fmt.Sprint(d.Subnets == nil), Settings: d.Settings}
		if byKey[key] = u; mark.Group == "" && len(d.Zones) == 1 && d.Layout != fleet.Regional {
			parts[i].BaseName = BaseName(u.givenName(), d.Zones[0])
			parts[i].Settings.Tags, parts[i].Settings.Labels = u.impersonal(d.Tags), u.impersonal(d.Labels)
		}
	}
	var drafts []*draft
	for _, folded := range Fold(parts) {
		d := &draft{Group: fleet.Group{Name: folded.Name, Settings: folded.Settings}}
		for _, p := range folded.Parts {
			d.units = append(d.units, byKey[p.Name])
		}
		first := d.units[0]
		if len(d.units) == 1 {
			d.Name, d.Tags, d.Labels = first.givenName(), first.description.Tags, first.description.Labels
		} else if own := slices.Concat(lacking("tags", d.Tags, first.description.Tags), lacking("labels", d.Labels, first.description.Labels)); len(own) > 0 {
			d.remark("", "these contain a unit's name or zone, so the file omits them and the units keep them: %s", strings.Join(own, ", "))
		}
		if mark.Group == "" {
			d.Name = strings.TrimPrefix(d.Name, head.Name+"-")
		} else if d.Name, d.Layout = mark.Group, fleet.PerZone; first.Mark.Slot == layout.RegionalSlot {
			d.Layout = fleet.Regional
		}
		if mark.Group != "" && head.Kubernetes != nil && first.description.NoNodes {
			d.Role = fleet.Bastion
		}
		drafts = append(drafts, d)
	}
	return drafts
}

// generatedEnding is what Terraform puts after a name_prefix: a timestamp and a counter.
var generatedEnding = regexp.MustCompile(`^(.+?)[-_.]?20\d{16}[0-9a-f]{8}$`)

// givenName returns the unit's name without the suffix that Terraform generates.
func (u found) givenName() string { return generatedEnding.ReplaceAllString(u.Name, "$1") }

// impersonal drops the tags or labels whose values name the unit or its zone. They differ between units, and would prevent folding.
func (u found) impersonal(all fleet.Labels) fleet.Labels {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(_, value string) bool {
		return value == u.Name || value == u.givenName() && value != BaseName(value, u.Zones[0]) || strings.Contains(value, u.Zones[0])
	})
	return kept
}

func lacking(field string, kept, all fleet.Labels) (paths []string) {
	for _, key := range all.Keys() {
		if _, ok := kept[key]; !ok {
			paths = append(paths, field+"."+key)
		}
	}
	return paths
}

// controlPlane returns the group for the members of a control plane. It takes the settings from the last member, because the
// on-demand members come first: if any member is spot, the last one is.
func controlPlane(members []found) *draft {
	members = slices.SortedFunc(slices.Values(members), func(a, b found) int {
		return cmp.Or(len(a.Mark.Slot)-len(b.Mark.Slot), strings.Compare(a.Mark.Slot, b.Mark.Slot))
	})
	last := members[len(members)-1]
	d := &draft{Group: fleet.Group{Name: last.Mark.Group, Settings: last.description.Settings}, units: members}
	d.Role, d.Layout, d.Zones, d.Size = fleet.ControlPlane, "", nil, &fleet.Size{Min: len(members), Max: len(members)}
	for _, m := range members {
		d.Zones = slicesx.SortedSet(append(d.Zones, m.Zones...))
	}
	if d.Spot != nil {
		d.Spot = new(*d.Spot)
		d.Spot.OnDemandBase = slices.IndexFunc(members, func(m found) bool { return m.description.Spot != nil })
	}
	return d
}

// assemble returns a fleet of the groups, with the subnet sets that they need.
func assemble(head *fleet.Fleet, drafts ...*draft) *fleet.Fleet {
	f, sets := *head, fleet.SubnetSets{}
	for _, d := range drafts {
		g, subnets := d.Group, map[string][]string{}
		f.Groups, g.Fleet = append(f.Groups, &g), &f
		for _, u := range d.units {
			maps.Copy(subnets, u.description.Subnets)
		}
		if len(subnets) < len(g.Zones) {
			continue
		}
		if name := joinSet(sets, subnets); f.EKS != nil {
			g.EKS.Subnets, f.EKS = name, &fleet.EKSFleet{Region: head.EKS.Region, Cluster: head.EKS.Cluster, AWSAccess: head.Access(), Subnets: sets}
		} else if f.AWS != nil {
			g.AWS.Subnets, f.AWS = name, &fleet.AWSFleet{Region: head.AWS.Region, AWSAccess: head.Access(), Subnets: sets}
		}
	}
	return &f
}

// joinSet adds the subnets to a subnet set, and returns the set's name. It reuses a set only if one of the two contains the
// other. Subnets in unrelated zones get a new set, since they may serve a different purpose.
func joinSet(sets fleet.SubnetSets, subnets map[string][]string) string {
	for n := 1; ; n++ {
		name := "set-" + strconv.Itoa(n)
		set, both := sets[name].ByZone, maps.Clone(subnets)
		if maps.Copy(both, set); maps.EqualFunc(both, subnets, slices.Equal) {
			sets[name] = fleet.SubnetSet{ByZone: both}
			return name
		}
		if maps.Copy(both, subnets); maps.EqualFunc(both, set, slices.Equal) {
			return name
		}
	}
}
