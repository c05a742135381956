package gke

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/suggest"
)

// GKE's limits.
const (
	maxName         = 40
	maxNodesPerZone = 1000
	maxLocalSSDs    = 32
	maxPodsPerNode  = 512
	minDiskGB       = 10
	minNewDiskGB    = 12
	maxDiskGB       = 65536
)

const imageCOS = "COS_CONTAINERD"

var (
	imageTypes = []string{imageCOS, "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD", "CUSTOM_CONTAINERD"}
	diskTypes  = []string{"pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced"}
)

// Validate reports, offline, what GKE would refuse or cannot honour.
func Validate(f *fleet.Fleet, r *fleet.Report) {
	block := f.Source.At("gke")
	google.CheckProject(f.GKE.Project, block, r)
	if block.Has("cluster") {
		checkName("cluster", f.GKE.Cluster, block.At("cluster"), r)
	}
	if k := f.Kubernetes; k != nil && k.Cluster != "" && k.Cluster != f.GKE.Cluster {
		r.Errorf(f.Source.At("kubernetes", "cluster"), "the nodes join the cluster in gke.cluster; leave this out")
	}
	for _, u := range layout.AtHome(f) {
		checkSize(&u, r)
	}
	for _, g := range f.Groups {
		for _, name := range g.Adopt {
			checkName("pool", name, g.Source.At("adopt").Item(name), r)
		}
		checkUnsupported(g, r)
		u := &layout.Unit{Group: g, Slot: layout.RegionalSlot, Spot: g.IsSpot(), Adopted: len(g.Adopt) > 0}
		pool := settings{group: g, raw: rawPatch(g, r), wanted: wantedPool(u, nil, u.Adopted, false), report: r}
		pool.checkRaw()
		pool.checkMachines()
		pool.checkDisk()
		pool.checkNodeLabels()
		pool.checkTaints()
		pool.checkResourceLabels(u)
		pool.checkMetadata()
	}
}

func checkName(kind, name string, at fleet.Source, r *fleet.Report) {
	if !google.IsName(name) || len(name) > maxName {
		r.Errorf(at, "a %s's name is 1 to %d lower-case letters, digits and hyphens, starting with a letter and not ending in a hyphen", kind, maxName)
	}
}

func checkSize(u *layout.Unit, r *fleet.Report) {
	const even = "GKE takes one size for all zones"
	g, zones := u.Group, len(u.Zones)
	switch each := boundsPerZone(u); {
	case u.Size.Max > maxNodesPerZone*zones:
		r.Errorf(g.SizeSource(), "a pool holds at most %d nodes in each zone", maxNodesPerZone)
	case each.Min <= each.Max:
	case !u.Size.Elastic():
		r.Errorf(g.SizeSource(), "%s, so a fixed size must divide by the %d zones; use %d, or layout per-zone", even, zones, each.Min*zones)
	case len(g.Adopt) == 0:
		r.Errorf(g.SizeSource(), "%s, and no size from %d to %d divides by the %d zones; widen the bounds, or use layout per-zone", even, u.Size.Min, u.Size.Max, zones)
	}
}

// checkUnsupported reports the group fields that a pool does not support.
func checkUnsupported(g *fleet.Group, r *fleet.Report) {
	const mixed = "a pool is all spot or all on demand; put the on-demand nodes in a group of their own"
	spot, vtpm := ptr.Deref(g.Spot), ptr.Deref(g.GKE.Shielded).VTPM
	for _, rule := range []struct {
		broken  bool
		at      fleet.Source
		message string
	}{
		{len(g.MachineTypes) > 1, g.Source.At("machineTypes"), "a pool takes one machine type; make a group for each"},
		{g.UserData != nil || g.UserDataFile != "", g.UserDataSource(), "GKE writes its nodes' boot data itself and takes no user data; use a DaemonSet"},
		{g.Autoscaler != nil, g.Source.At("autoscaler"), "GKE's own autoscaler runs every elastic pool, by pending pods and not by CPU; leave autoscaler out"},
		{spot.MaxPrice != 0, g.Source.At("spot", "maxPrice"), "GKE spot nodes have one price and take no cap"},
		{spot.OnDemandBase != 0, g.Source.At("spot", "onDemandBase"), mixed},
		{spot.OnDemandPercent != 0, g.Source.At("spot", "onDemandPercent"), mixed},
		{vtpm != nil && !*vtpm, g.Source.At("gke", "shielded", "vtpm"), "GKE has no setting to turn the vTPM off"},
	} {
		if rule.broken {
			r.Errorf(rule.at, "%s", rule.message)
		}
	}
	if g.GKE.LocationPolicy != "" && g.Sound() && !g.Elastic() {
		r.Warnf(g.Source.At("gke", "locationPolicy"), "locationPolicy does nothing for group %q, whose size is fixed", g.Name)
	}
}

// settings checks what a group asks of its pools, with its raw patch applied.
type settings struct {
	group       *fleet.Group
	raw, wanted *doc.Node
	report      *fleet.Report
}

// value returns a field of the pool's config, and where the file gives it: in
// raw, or else at the group's own key.
func (s settings) value(name string, key ...string) (*doc.Node, fleet.Source) {
	at := s.group.Source.At(key...)
	if s.raw.Get("config", name) != nil {
		at = s.group.Source.At("gke", "raw", "config", name)
	}
	return s.wanted.Get("config", name), at
}

func (s settings) checkMachines() {
	g, r, options := s.group, s.report, s.group.Source.At("gke")
	google.CheckMachineTypes(g, r)
	google.CheckServiceAccount(g.GKE.ServiceAccount, options.At("serviceAccount"), r)
	google.CheckNetworkTags(g.GKE.NetworkTags, options.At("networkTags"), r)
	if tags, at := s.value("tags"); options.Has("raw", "config", "tags") {
		google.CheckNetworkTags(tags.Names(), at.Key(), r)
	}

	value, at := s.value("imageType", "image")
	switch image := cmp.Or(strings.ToUpper(value.String()), imageCOS); {
	case !slices.Contains(imageTypes, image):
		r.Errorf(at, "on GKE the image is an image type, one of %s%s", strings.Join(imageTypes, ", "), suggest.Hint(image, imageTypes))
	case image != imageCOS && sandboxOf(s.wanted) == "GVISOR":
		r.Errorf(at, "the gVisor sandbox of group %q needs the image %s", g.Name, imageCOS)
	}
	if preemptible, at := s.value("preemptible", "gke", "preemptible"); preemptible.String() == "true" && s.wanted.Get("config", "spot").String() == "true" {
		r.Errorf(at, "a pool is spot or preemptible, not both")
	}
	if g.GKE.LocalSSDs > maxLocalSSDs {
		r.Errorf(options.At("localSSDs"), "a node has at most %d local SSDs", maxLocalSSDs)
	}
	if g.GKE.MaxPodsPerNode > maxPodsPerNode {
		r.Errorf(options.At("maxPodsPerNode"), "a node runs at most %d pods", maxPodsPerNode)
	}
}

func (s settings) checkDisk() {
	g, r := s.group, s.report
	if size := cmp.Or(g.Disk.SizeGB, minNewDiskGB); size < minDiskGB || size > maxDiskGB {
		r.Errorf(g.Source.At("disk", "sizeGB"), "a node's boot disk has %d to %d GB", minDiskGB, maxDiskGB)
	} else if size < minNewDiskGB && len(g.Adopt) == 0 {
		// The minimum is the size of the image, so a pool that runs an older image can have a smaller disk.
		r.Warnf(g.Source.At("disk", "sizeGB"), "GKE's current images need a boot disk of at least %d GB, so it may refuse a new pool or an upgrade", minNewDiskGB)
	}
	if kind := g.Disk.Type; kind != "" && !slices.Contains(diskTypes, kind) {
		r.Errorf(g.Source.At("disk", "type"), "a node's boot disk is one of %s%s", strings.Join(diskTypes, ", "), suggest.Hint(kind, diskTypes))
	}
	for _, key := range []string{"iops", "throughput"} {
		if g.Source.Has("disk", key) && s.wanted.Get("config", "diskType").String() != "hyperdisk-balanced" {
			r.Errorf(g.Source.At("disk", key), "GKE takes disk.%s only with disk.type hyperdisk-balanced", key)
		}
	}
}
