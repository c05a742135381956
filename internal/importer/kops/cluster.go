package kops

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/render/kops"
	"github.com/drover-project/drover/internal/slicesx"
)

// cluster is what the manifests say about one cluster.
type cluster struct {
	name, cloud, project string
	subnets              []subnet
	groups               []*instanceGroup
}

type subnet struct {
	name, zone, region string
	utility            bool
}

// Each pattern matches a zone at the end of a name, and captures the zone's region.
var (
	awsZone    = regexp.MustCompile(`\b([a-z]{2}(?:-gov|-iso[a-z]?)?-[a-z]+-[0-9]+)(?:[a-z]|(?:-[a-z0-9]+)+[0-9][a-z])$`)
	googleZone = regexp.MustCompile(`^([a-z]+-[a-z]+[0-9]+)-[a-z][a-z0-9]*$`)
)

// readCluster reads a Cluster manifest in any of the three API versions.
func readCluster(at fleet.Source) *cluster {
	c := &cluster{
		name:    at.Text("metadata", "name"),
		cloud:   at.Text("spec", "cloudProvider"),
		project: cmp.Or(at.Text("spec", "project"), at.Text("spec", "cloudProvider", "gce", "project")),
	}
	for cloud := range at.Entries("spec", "cloudProvider") {
		c.cloud = cloud
	}
	c.cloud = strings.ToLower(c.cloud)
	for _, s := range slices.Concat(at.Items("spec", "subnets"), at.Items("spec", "networking", "subnets")) {
		c.subnets = append(c.subnets, subnet{name: s.Text("name"), zone: s.Text("zone"), region: s.Text("region"), utility: s.Text("type") == "Utility"})
	}
	for _, zone := range at.Items("spec", "zones") {
		c.subnets = append(c.subnets, subnet{name: zone.Text("name"), zone: zone.Text("name")})
	}
	return c
}

// byCluster assigns each InstanceGroup to the cluster in its label, and returns the clusters that have groups. If the file has
// exactly one Cluster, a group without the label is assigned to that.
func (m *manifests) byCluster() []*cluster {
	var used []*cluster
	named := map[string]*cluster{}
	for _, c := range m.clusters {
		named[c.name] = c
	}
	if len(m.clusters) == 1 {
		named[""] = m.clusters[0]
	}
	for _, ig := range m.groups {
		if named[ig.cluster] == nil {
			named[ig.cluster] = &cluster{name: ig.cluster}
		}
		c := named[ig.cluster]
		if len(c.groups) == 0 {
			used = append(used, c)
		}
		c.groups = append(c.groups, ig)
	}
	return used
}

// onGCE reports whether the cluster is on GCE. If no Cluster manifest names the cloud, it infers the answer from the groups.
func (c *cluster) onGCE() bool {
	if c.cloud != "" {
		return c.cloud == "gce"
	}
	return slices.ContainsFunc(c.groups, func(ig *instanceGroup) bool {
		return ig.spec.Get("gcpProvisioningModel") != nil || googleZone.MatchString(ig.spec.Get("zones", "0").String())
	})
}

// foreign reports whether the cluster is on a cloud that drover does not support.
func (c *cluster) foreign() bool { return c.cloud != "" && c.cloud != "aws" && c.cloud != "gce" }

// zonesOf returns a group's zones as kops would determine them, or nil if the manifests do not give them all.
func (c *cluster) zonesOf(ig *instanceGroup, platform fleet.Platform) []string {
	zones, names := kops.Strings(ig.spec.Get("zones")), kops.Strings(ig.spec.Get("subnets"))
	if platform == fleet.GCE {
		names = nil
	} else if len(names) == 0 && kops.Roles[ig.spec.Get("role").String()] != fleet.ControlPlane {
		for _, s := range c.subnets {
			if !s.utility {
				names = append(names, s.name)
			}
		}
	}
	for _, name := range names {
		zone := awsZone.FindString(name)
		if i := slices.IndexFunc(c.subnets, func(s subnet) bool { return s.name == name }); i >= 0 {
			zone = cmp.Or(c.subnets[i].zone, zone)
		}
		zones = append(zones, zone)
	}
	if c.foreign() || slices.Contains(zones, "") {
		return nil
	}
	return slicesx.SortedSet(zones)
}

// region returns the region of the first recognisable zone in the manifests, or "".
func (c *cluster) region(platform fleet.Platform) string {
	pattern := awsZone
	if platform == fleet.GCE {
		pattern = googleZone
	}
	var zones []string
	for _, s := range c.subnets {
		zones = append(zones, s.zone, s.region+"-a")
	}
	for _, ig := range c.groups {
		zones = append(zones, c.zonesOf(ig, platform)...)
	}
	for _, zone := range zones {
		if parts := pattern.FindStringSubmatch(zone); parts != nil && !c.foreign() {
			return parts[1]
		}
	}
	return ""
}
