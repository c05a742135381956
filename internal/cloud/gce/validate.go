package gce

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Compute's limits.
const (
	maxZonalSize    = 1000
	maxRegionalSize = 2000
	maxNICs         = 10
	maxLocalSSDs    = 32
	minDiskGB       = 10
	maxDiskGB       = 65536
)

// Validate reports, offline, what Compute would refuse or cannot honour.
func Validate(f *fleet.Fleet, r *fleet.Report) {
	google.CheckProject(f.GCE.Project, f.Source.At("gce"), r)
	var last *fleet.Group
	for _, u := range layout.Units(f, nil) {
		g := u.Group
		limit := maxRegionalSize
		if u.Zonal() {
			limit = maxZonalSize
		}
		if u.Size.Max > limit {
			r.Errorf(g.SizeSource(), "a MIG of this layout holds at most %d machines, and %s could have %d", limit, u.Name, u.Size.Max)
		}
		if g != last {
			checkPlacement(g, u.Zonal(), r)
			checkMachines(g, r)
			checkSpot(g, r)
			checkScheduling(&u, r)
			checkNICs(g, r)
			checkServing(g, r)
			checkMetadata(&u, r)
		}
		last = g
	}
}

func checkPlacement(g *fleet.Group, zonal bool, r *fleet.Report) {
	options, at := g.GCE, g.Source.At("gce")
	shape, shapeKnown := cmp.Or(options.Shape, fleet.ShapeBalanced), options.Shape != "" || len(g.Adopt) == 0
	if zonal {
		for _, key := range []string{"shape", "redistribute", "repairChangesZone"} {
			if at.Has(key) {
				r.Errorf(at.At(key), "gce.%s is for regional MIGs, and group %q is made of zonal ones", key, g.Name)
			}
		}
	} else if g.IsWorker() && g.Elastic() && g.Autoscaler == nil {
		r.Warnf(g.Source.At("layout"), "cluster-autoscaler scales only zonal MIGs; run it with `drover serve`, or use layout per-zone for group %q", g.Name)
	}
	switch several := len(g.MachineTypes) > 1; {
	case several && zonal:
		r.Errorf(g.Source.At("machineTypes"), "a zonal MIG takes one machine type; give group %q one, or layout regional", g.Name)
	case several && shape == fleet.ShapeEven:
		r.Errorf(g.Source.At("machineTypes"), "shape EVEN takes one machine type; use BALANCED")
	}
	if shapeKnown && cloud.Value(options.Redistribute) && shape != fleet.ShapeEven {
		r.Errorf(at.At("redistribute"), "redistribute needs shape EVEN")
	}
	if shapeKnown && cloud.Value(options.RepairChangesZone) && !followsCapacity(shape) {
		r.Errorf(at.At("repairChangesZone"), "repairChangesZone needs shape BALANCED or ANY")
	}
	if !zonal && shapeKnown && shape != fleet.ShapeEven && rawPatch(g, nil).Get("scheduling", "nodeAffinities") != nil {
		r.Warnf(at.At("raw"), "with shape %s Google may start machines outside your sole-tenant nodes; set gce.shape to EVEN", shape)
	}
	if scaler := g.Autoscaler; scaler != nil {
		if len(g.Adopt) == 0 && (shape == fleet.ShapeAny || shape == fleet.ShapeSingleZone) {
			r.Warnf(at.At("shape"), "Google may refuse an autoscaler on a MIG of shape %s; BALANCED takes one", shape)
		}
		checkSeconds(scaler.Cooldown, 24*time.Hour, g.Source.At("autoscaler", "cooldown"), r)
		if g.Total().Min == 0 && len(g.Adopt) == 0 {
			r.Warnf(g.SizeSource(), "a GCE autoscaler cannot scale on CPU to or from 0 machines; give group %q a min of at least 1", g.Name)
		}
	}
}

func checkSeconds(d *fleet.Duration, limit time.Duration, at fleet.Source, r *fleet.Report) {
	if d != nil && (d.Duration%time.Second != 0 || d.Duration > limit) {
		r.Errorf(at, "this must be whole seconds, and at most %s", limit)
	}
}

var (
	provisionedDisks = regexp.MustCompile(`^(pd-extreme|hyperdisk-.*)$`)
	dataDisks        = []string{"hyperdisk-extreme", "hyperdisk-ml", "hyperdisk-throughput"}
)

func checkMachines(g *fleet.Group, r *fleet.Report) {
	options, at, patch := g.GCE, g.Source.At("gce"), rawPatch(g, r)
	if len(g.Adopt) == 0 {
		if len(g.MachineTypes) == 0 && patch.Get("machineType") == nil {
			r.Lacksf(g.Source, "machineTypes", g.Source, "group %q needs machineTypes", g.Name)
		}
		if g.Image == "" && patch.Get("disks") == nil {
			r.Needsf(g.Source, "group %q has no image, which plan needs to make machines", g.Name)
		}
	}
	google.CheckMachineTypes(g, r)
	if g.Image != "" {
		checkLink(imageLink(g), "projects/PROJECT/global/images/family/NAME", g.Source.At("image"), r, "images", kindFamily)
	}
	if disks := patch.Get("disks"); disks != nil && disks.Get("0", "boot").String() != "true" {
		r.Errorf(at.At("raw"), "raw.disks replaces the whole list of disks, so it must start with the boot disk")
	} else {
		warnOfReplacedLists(g, patch, r)
	}
	if size := g.Disk.SizeGB; size != 0 && (size < minDiskGB || size > maxDiskGB) {
		r.Errorf(g.Source.At("disk", "sizeGB"), "a boot disk has %d to %d GB", minDiskGB, maxDiskGB)
	}
	if g.Disk.Type != "" && !strings.HasPrefix(g.Disk.Type, "pd-") && !strings.HasPrefix(g.Disk.Type, "hyperdisk-") {
		r.Errorf(g.Source.At("disk", "type"), "%q is not a GCE disk type; one looks like pd-balanced or hyperdisk-balanced", g.Disk.Type)
	}
	if slices.Contains(dataDisks, g.Disk.Type) {
		r.Errorf(g.Source.At("disk", "type"), "a machine cannot boot from %s; use hyperdisk-balanced", g.Disk.Type)
	}
	for _, key := range []string{"iops", "throughput"} {
		if g.Source.Has("disk", key) && !provisionedDisks.MatchString(g.Disk.Type) {
			r.Errorf(g.Source.At("disk", key), "disk.%s needs disk.type pd-extreme or a hyperdisk", key)
		}
	}
	if options.LocalSSDs > maxLocalSSDs {
		r.Errorf(at.At("localSSDs"), "a machine has at most %d local SSDs", maxLocalSSDs)
	}
	if s := options.Shielded; s != nil && s.VTPM != nil && !*s.VTPM && cloud.Value(s.IntegrityMonitoring) {
		r.Errorf(at.At("shielded", "integrityMonitoring"), "integrityMonitoring needs vtpm")
	}
	if len(options.Scopes) > 0 && options.ServiceAccount == "" {
		r.Errorf(at.At("scopes"), "scopes need a serviceAccount")
	}
	google.CheckServiceAccount(options.ServiceAccount, at.At("serviceAccount"), r)
	google.CheckNetworkTags(options.NetworkTags, at.At("networkTags"), r)
	google.CheckLabels(g.Tags, g.Source.At("tags"), r)
}

func warnOfReplacedLists(g *fleet.Group, patch *doc.Node, r *fleet.Report) {
	for _, field := range [][2]string{{"disks", "image"}, {"disks", "disk"}, {"networkInterfaces", "gce.nics"}} {
		if path := strings.Split(field[1], "."); patch.Get(field[0]) != nil && g.Source.Has(path...) {
			r.Warnf(g.Source.At(path...), "%s has no effect on group %q, as gce.raw.%s replaces the whole list", field[1], g.Name, field[0])
		}
	}
}

func checkSpot(g *fleet.Group, r *fleet.Report) {
	if !g.IsSpot() {
		return
	}
	at := g.Source.At("spot")
	if g.Spot.MaxPrice != 0 {
		r.Errorf(at.At("maxPrice"), "GCE spot machines have one price and take no cap")
	}
	const mixed = "a MIG is all spot or all on demand; put the on-demand machines in a group of their own"
	if g.Spot.OnDemandPercent != 0 {
		r.Errorf(at.At("onDemandPercent"), mixed)
	}
	if g.Spot.OnDemandBase != 0 && g.Role != fleet.ControlPlane {
		r.Errorf(at.At("onDemandBase"), mixed)
	}
	raw := rawPatch(g, nil).Get("scheduling")
	if g.HasFallback() && cmp.Or(raw.Get("provisioningModel"), raw.Get("preemptible"), raw.Get("instanceTerminationAction")) != nil {
		r.Errorf(g.Source.At("gce", "raw"), "raw would reach the on-demand machines of spot.fallback too; take provisioningModel, preemptible and instanceTerminationAction out of it")
	}
	if cloud.Value(g.GCE.Preemptible) {
		r.Errorf(g.Source.At("gce", "preemptible"), "give spot or gce.preemptible, not both")
	}
	if name := strings.ToLower(g.GCE.Reservation); name != "" && name != "none" && name != "any" {
		r.Errorf(g.Source.At("gce", "reservation"), "spot machines cannot use a reservation")
	}
}

// checkScheduling finds what raw makes contradictory.
func checkScheduling(u *layout.Unit, r *fleet.Report) {
	g, at := u.Group, u.Group.Source.At("gce", "raw")
	anyUnit := *u
	anyUnit.Spot = g.IsSpot()
	scheduling := doc.Patch(builder{unit: &anyUnit, options: g.GCE, defaults: len(g.Adopt) == 0}.scheduling(), rawPatch(g, nil).Get("scheduling"))
	is := func(field, value string) bool { return scheduling.Get(field).String() == value }
	spot := is("provisioningModel", "SPOT")
	if spot && is("instanceTerminationAction", "DELETE") {
		r.Errorf(at, "a MIG refuses spot machines whose termination action is DELETE")
	}
	if (spot || is("preemptible", "true")) && (is("automaticRestart", "true") || is("onHostMaintenance", "MIGRATE")) {
		r.Errorf(at, "spot and preemptible machines need automaticRestart false and onHostMaintenance TERMINATE")
	}
}

var vCPUs = regexp.MustCompile(`^(?:[cenmt]\d[a-z]?-(?:standard|highmem|highcpu|custom)|custom)-(\d+)(?:-\d+)?$`)

func checkNICs(g *fleet.Group, r *fleet.Report) {
	nics, at, place := g.GCE.NICs, g.Source.At("gce", "nics"), g.Fleet.GCE
	for _, machineType := range g.MachineTypes {
		limit := maxNICs
		if m := vCPUs.FindStringSubmatch(machineType); m != nil {
			count, _ := strconv.Atoi(m[1]) // digits, by the pattern
			limit = min(max(count, 2), maxNICs)
		} else if slices.Contains([]string{"e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"}, machineType) {
			limit = 2
		}
		if len(nics) > limit {
			r.Errorf(at, "a %s takes at most %d NICs", machineType, limit)
			return
		}
	}
	subnets, networks := map[google.Link]bool{}, map[google.Link]int{}
	for i, nic := range nics {
		network, subnet := networkLink(place, nic), networkLink(place, nic)
		if nic.Subnetwork != "" {
			subnet = subnetworkLink(place, nic)
			checkLink(subnet, "projects/PROJECT/regions/REGION/subnetworks/NAME", at.Index(i).At("subnetwork"), r, "subnetworks")
			if subnet.Scope != "regions/"+place.Region {
				r.Errorf(at.Index(i).At("subnetwork"), "the subnetwork is not in region %s", place.Region)
			}
		}
		if subnets[subnet] {
			r.Errorf(at.Index(i), "every NIC needs a subnetwork of its own")
		}
		subnets[subnet] = true
		if nic.Network == "" {
			continue
		}
		checkLink(network, "projects/PROJECT/global/networks/NAME", at.Index(i).At("network"), r, "networks")
		if first, shared := networks[network]; !shared {
			networks[network] = i
		} else if first != 0 && nics[0].Network != "" {
			r.Errorf(at.Index(i).At("network"), "two NICs may share a network only if the first NIC is in it")
		}
	}
}

func checkServing(g *fleet.Group, r *fleet.Report) {
	options, at := g.GCE, g.Source.At("gce")
	for i, port := range options.NamedPorts {
		if !google.IsName(port.Name) {
			r.Errorf(at.At("namedPorts").Index(i).At("name"), "a port's name is %s", google.NameRule)
		}
	}
	if healing := options.AutoHealing; healing != nil && healing.HealthCheck != "" {
		link := google.Resolve(healing.HealthCheck, google.Link{Kind: "healthChecks"})
		checkLink(link, "projects/PROJECT/global/healthChecks/NAME", at.At("autoHealing", "healthCheck"), r, "healthChecks", "httpHealthChecks", "httpsHealthChecks")
		checkSeconds(healing.InitialDelay, time.Hour, at.At("autoHealing", "initialDelay"), r)
	}
	for i, pool := range options.TargetPools {
		region := "regions/" + g.Fleet.Region()
		link := google.Resolve(pool, google.Link{Scope: region, Kind: "targetPools"})
		checkLink(link, "projects/PROJECT/regions/REGION/targetPools/NAME", at.At("targetPools").Index(i), r, "targetPools")
		if link.Scope != region {
			r.Errorf(at.At("targetPools").Index(i), "the target pool is not in region %s", g.Fleet.Region())
		}
	}
}

func checkLink(link google.Link, example string, at fleet.Source, r *fleet.Report, kinds ...string) {
	if !google.IsName(link.Name) || !slices.Contains(kinds, link.Kind) {
		r.Errorf(at, "this must be a lower-case name, or a link such as %s", example)
	}
}

func checkMetadata(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	key := userDataKey(g)
	if _, twice := g.GCE.Metadata[key]; twice && u.UserData() != "" {
		r.Errorf(g.Source.At("gce", "metadata", key).Key(), "metadata key %s is taken by userData", key)
	}
	google.CheckMetadata(builder{unit: u, options: g.GCE, defaults: true}.metadata(), func(name string) fleet.Source {
		if _, given := g.GCE.Metadata[name]; !given && name == key {
			return g.UserDataSource()
		}
		return g.Source.At("gce", "metadata", name).Key()
	}, r)
}
