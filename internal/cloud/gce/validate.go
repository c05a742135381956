package gce

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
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
	for _, u := range layout.AtHome(f) {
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
			checkSignals(g, r)
			google.CheckBackendServices(g, r)
			refuseOwnFields(GroupPatch(g, r), ownMIGFields, g.Source.At("gce", "groupRaw"), r)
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
	if shapeKnown && ptr.Deref(options.Redistribute) && shape != fleet.ShapeEven {
		r.Errorf(at.At("redistribute"), "redistribute needs shape EVEN")
	}
	if shapeKnown && ptr.Deref(options.RepairChangesZone) && !followsCapacity(shape) {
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
		if g.CPUTarget() == 0 && scaler.LoadBalancing == 0 {
			return
		}
		if g.Total().Min == 0 && len(g.Adopt) == 0 {
			r.Warnf(g.SizeSource(), "a GCE autoscaler cannot scale on CPU or traffic to or from 0 machines; give group %q a min of at least 1", g.Name)
		} else if least := min(len(g.Zones), g.Total().Max); g.Layout == fleet.PerZone && g.Total().Min < least && len(g.Adopt) == 0 && scaler.Mode != fleet.ScalerOff {
			r.Warnf(g.SizeSource(), "a GCE autoscaler keeps a machine in each zone's MIG, so group %q runs at least %d; raise its min to that, or use layout regional", g.Name, least)
		}
	}
}

func checkSeconds(d *fleet.Duration, limit time.Duration, at fleet.Source, r *fleet.Report) {
	if d != nil && (d.Duration%time.Second != 0 || d.Duration > limit) {
		r.Errorf(at, "this must be whole seconds, and at most %s", limit)
	}
}

func checkLink(link google.Link, example string, at fleet.Source, r *fleet.Report, kinds ...string) {
	if !google.IsName(link.Name) || !slices.Contains(kinds, link.Kind) {
		r.Errorf(at, "this must be a lower-case name, or a link such as %s", example)
	}
}
