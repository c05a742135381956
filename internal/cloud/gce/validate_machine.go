package gce

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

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
	warnOfMixedMaintenance(g, r)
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
	if s := options.Shielded; s != nil && s.VTPM != nil && !*s.VTPM && ptr.Deref(s.IntegrityMonitoring) {
		r.Errorf(at.At("shielded", "integrityMonitoring"), "integrityMonitoring needs vtpm")
	}
	if len(options.Scopes) > 0 && options.ServiceAccount == "" {
		r.Errorf(at.At("scopes"), "scopes need a serviceAccount")
	}
	google.CheckServiceAccount(options.ServiceAccount, at.At("serviceAccount"), r)
	google.CheckNetworkTags(options.NetworkTags, at.At("networkTags"), r)
	google.CheckLabels(g.Tags, g.Source.At("tags"), r)
}

func warnOfMixedMaintenance(g *fleet.Group, r *fleet.Report) {
	types := g.MachineTypes
	must, cannot := slices.IndexFunc(types, mustMigrate), slices.IndexFunc(types, cannotMigrate.MatchString)
	if must >= 0 && cannot >= 0 && !g.IsSpot() && !ptr.Deref(g.GCE.Preemptible) {
		r.Warnf(g.Source.At("machineTypes"), "for host maintenance %s must migrate and %s must stop, so one of the two types may never start; give each a group", types[must], types[cannot])
	}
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
	if ptr.Deref(g.GCE.Preemptible) {
		r.Errorf(g.Source.At("gce", "preemptible"), "give spot or gce.preemptible, not both")
	}
	if name := strings.ToLower(g.GCE.Reservation); name != "" && name != "none" && name != "any" {
		r.Errorf(g.Source.At("gce", "reservation"), "spot machines cannot use a reservation")
	}
}

// checkScheduling reports scheduling settings that conflict once gce.raw is applied.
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
