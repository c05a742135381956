// Package autoscaler writes the cluster-autoscaler flags that scale the fleets' elastic groups.
package autoscaler

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	tagPrefix  = "k8s.io/cluster-autoscaler/"
	enabledTag = tagPrefix + "enabled"
)

// Command holds the flags of the one autoscaler that a cluster runs.
type Command struct {
	// Cluster is the cluster's name and place.
	Cluster string
	Flags   []string
}

// Commands returns the flags for each cluster that has a group to scale, and
// reports the elastic groups that it leaves out.
func Commands(fleets []*fleet.Fleet, r *fleet.Report) []Command {
	var order []string
	clusters := map[string][]*fleet.Fleet{}
	for _, f := range fleets {
		if f.Platform() == fleet.GKE {
			r.Warnf(f.Source.At("gke"), "fleet %q is left out: GKE runs the autoscaler of its pools, which hold their own bounds", f.Name)
			continue
		}
		place := f.Region()
		if f.Platform() == fleet.GCE {
			place = f.Scope()
		}
		name := cmp.Or(f.Cluster(), f.Name) + " in " + place
		if clusters[name] == nil {
			order = append(order, name)
		}
		clusters[name] = append(clusters[name], f)
	}
	var commands []Command
	for _, name := range order {
		if flags := flagsOf(clusters[name], r); len(flags) > 0 {
			commands = append(commands, Command{Cluster: name, Flags: flags})
		} else {
			r.Warnf(clusters[name][0].Source.At("name"), "there are no flags for %s: it has no group for cluster-autoscaler to scale", name)
		}
	}
	return commands
}

func flagsOf(fleets []*fleet.Fleet, r *fleet.Report) []string {
	var wanted, unwanted []layout.Unit
	for _, f := range fleets {
		in, out := sortUnits(f, r)
		wanted, unwanted = append(wanted, in...), append(unwanted, out...)
	}
	provider := "aws"
	if fleets[0].Platform() == fleet.GCE {
		provider = "gce"
	}
	var flags []string
	// Both tags go in one flag, since the stock autoscaler would require the tags of all flags at once anyway.
	discovers := useDiscovery(wanted, unwanted, r)
	if discovers {
		flags = append(flags, "--node-group-auto-discovery=asg:tag="+enabledTag+","+tagPrefix+fleets[0].Cluster())
	}
	byPattern := false
	for _, u := range wanted {
		switch {
		case followsGenerations(u):
			flags, byPattern = append(flags, migFlag(u)), true
		case !discovers || !discoverable(u):
			flags = append(flags, nodesFlag(u, r)...)
		}
	}
	if byPattern {
		// Without this, discovery looks only in the zone that the autoscaler runs in.
		flags = append(flags, "--regional=true")
	}
	if len(flags) == 0 {
		return nil
	}
	flags = append(flags, "--balance-similar-node-groups=true")
	for _, label := range zonalLabels(wanted) {
		flags = append(flags, "--balancing-ignore-label="+label)
	}
	return slices.Insert(flags, 0, "--cloud-provider="+provider)
}

// discoverable reports whether the unit's Auto Scaling group has both discovery tags.
func discoverable(u layout.Unit) bool {
	f := u.Group.Fleet
	if f.Platform() != fleet.AWS {
		return f.Platform() == fleet.EKS
	}
	tags := amazon.GroupTags(&u)
	_, enabled := tags[enabledTag]
	_, ours := tags[tagPrefix+f.Cluster()]
	// A selector cannot escape a comma or an equals sign.
	return enabled && ours && !strings.ContainsAny(f.Cluster(), ",=")
}

// useDiscovery reports whether to select groups by tag. That is preferred, because discovery follows later changes to the
// bounds. It is avoided if the tags would also match an unwanted group, unless an EKS node group needs them.
func useDiscovery(wanted, unwanted []layout.Unit, r *fleet.Report) bool {
	if !slices.ContainsFunc(wanted, discoverable) {
		return false
	}
	// EKS gives a node group's Auto Scaling group a random name, so only tags can find it.
	forced := slices.ContainsFunc(wanted, func(u layout.Unit) bool { return u.Group.Fleet.Platform() == fleet.EKS })
	safe := true
	for _, u := range unwanted {
		if g := u.Group; discoverable(u) && forced {
			r.Warnf(g.Source.At("name"), "cluster-autoscaler would also scale group %q: it can find EKS node groups only by their discovery tags, and this group has the same tags", g.Name)
		} else if discoverable(u) {
			r.Warnf(g.Source.At("name"), "the discovery tags would find group %q too, so the others are given by name; print the flags again when bounds change", g.Name)
			safe = false
		}
	}
	return safe
}

func nodesFlag(u layout.Unit, r *fleet.Report) []string {
	g, f := u.Group, u.Group.Fleet
	unit := discover.Group{Name: u.Name, Bounds: discover.Bounds{Min: u.Size.Min, Max: u.Size.Max}}
	if f.Platform() == fleet.GCE {
		unit.Project, unit.Location = f.GCE.Project, u.Zones[0]
	}
	switch {
	case f.GCE != nil && unit.Project == "":
		r.Errorf(f.Source.At("gce", "project"), "the flags name each MIG by its URL, which needs gce.project")
	case g.Kops.Imported && f.Cluster() == "":
		r.Errorf(f.Source.At("kubernetes"), "kops names its groups after the cluster, so the flags need kubernetes.cluster")
	case u.Name == "":
		r.Warnf(g.Source.At("adopt"), "group %q has no flag for %s: the names in adopt do not tell which unit is there; `drover discover -o flags` looks them up",
			g.Name, strings.Join(u.Zones, ", "))
	default:
		flag, _ := discover.Match{Group: unit}.NodesFlag() // regional MIGs have been left out
		return []string{flag}
	}
	return nil
}

// zonalLabels returns the node labels that differ between a group's units, which balancing must ignore. The stock providers
// ignore some of them by default, but the externalgrpc provider does not.
func zonalLabels(units []layout.Unit) []string {
	var labels []string
	for _, u := range units {
		switch u.Group.Fleet.Platform() {
		case fleet.GCE:
			labels = append(labels, "topology.gke.io/zone")
		case fleet.EKS:
			labels = append(labels, "eks.amazonaws.com/nodegroup", "eks.amazonaws.com/nodegroup-image",
				"eks.amazonaws.com/sourceLaunchTemplateId", "eks.amazonaws.com/sourceLaunchTemplateVersion")
			fallthrough
		default:
			labels = append(labels, "topology.ebs.csi.aws.com/zone", "topology.k8s.aws/zone-id", "k8s.amazonaws.com/eniConfig")
		}
		// Each zone may get a different machine type. The autoscaler still compares the nodes' capacities.
		if len(u.Group.MachineTypes) > 1 && u.Zonal() {
			labels = append(labels, "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
		}
	}
	return slicesx.SortedSet(labels)
}
