package gke

import (
	"cmp"
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

const (
	legacyEndpointsKey = "disable-legacy-endpoints"
	strategySurge      = "SURGE"
)

// taintEffects gives GKE's spelling of each effect.
var taintEffects = map[fleet.TaintEffect]string{
	fleet.NoSchedule: "NO_SCHEDULE", fleet.PreferNoSchedule: "PREFER_NO_SCHEDULE", fleet.NoExecute: "NO_EXECUTE",
}

// newPool returns the pool to create, with size machines in all. A successor's
// autoscaler starts later, or it would remove the new nodes while they are empty.
func (p *Provider) newPool(u *layout.Unit, size int, predecessors []*cloud.Unit) (*container.NodePool, error) {
	pool, err := google.Decode[container.NodePool](newDocument(u, p.compareNew(u, predecessors)))
	if err != nil {
		return nil, err
	}
	pool.Name, pool.Locations, pool.Version = u.Name, u.Zones, p.clusterFacts.offered(pool.Version)
	if scaling := wantedScaling(u, u.Group.GKE.LocationPolicy); scaling.on && len(predecessors) == 0 {
		pool.Autoscaling = scaling.request()
	}
	pool.InitialNodeCount, err = perZone(size, u.Zones)
	return pool, err
}

// newDocument returns a new pool's settings, with drover's notes.
func newDocument(u *layout.Unit, c comparison) *doc.Node {
	pool := c.merged
	if c.record.document != nil {
		dropConflicts(pool, c, rawPatch(u.Group, nil))
	}
	for key, value := range markLabels(cloud.MarkOf(u)) {
		pool.Set(doc.Text(value), "config", "resourceLabels", key)
	}
	claims := initialClaims(c.claimed(), canonical(rawPatch(u.Group, nil)))
	if c.lacksWorkloadIdentity {
		claims.Add(noWorkloadIdentity)
	}
	writeClaims(pool.Get("config", "resourceLabels"), claims)
	return forAPI(pool)
}

// wantedPool returns what the file asks of a pool, except its name, zones and sizes. live is nil for a new pool.
// If keepsOwn is set, drover's defaults are left out.
func wantedPool(u *layout.Unit, live *doc.Node, keepsOwn, lacksWorkloadIdentity bool) *doc.Node {
	g, raw := u.Group, rawPatch(u.Group, nil)
	wanted := doc.Obj(doc.Fields{"config": nodeConfig(u)})
	wanted.Set(flag(g.GKE.AutoRepair), "management", "autoRepair")
	wanted.Set(flag(g.GKE.AutoUpgrade), "management", "autoUpgrade")
	wanted.Set(flag(g.GKE.RespectPDBs), "nodeDrainConfig", "respectPdbDuringNodePoolDeletion")
	wanted.Set(doc.Int64(g.GKE.MaxPodsPerNode), "maxPodsConstraint", "maxPodsPerNode")
	strategy := cmp.Or(raw.Get("upgradeSettings", "strategy"), live.Get("upgradeSettings", "strategy"))
	wanted.Set(upgradeSettings(u, strategy.String(), keepsOwn), "upgradeSettings")
	if !keepsOwn {
		implied := defaults()
		// GKE's metadata server needs Workload Identity. Without that, default to Compute's, unless the pool already uses GKE's.
		if mode := live.Get("config", "workloadMetadataConfig", "mode"); lacksWorkloadIdentity && mode.String() != string(fleet.GKEMetadata) {
			implied.Set(doc.Text(string(fleet.GCEMetadata)), "config", "workloadMetadataConfig", "mode")
		}
		// Secure boot is the default only on Container-Optimized OS.
		// On other images, a node may need kernel modules that are not signed.
		if image := cmp.Or(doc.Patch(wanted, raw).Get("config", "imageType"), live.Get("config", "imageType")); image != nil && !strings.EqualFold(image.String(), imageCOS) {
			implied.Get("config", "shieldedInstanceConfig").Remove("enableSecureBoot")
		}
		wanted = doc.Patch(implied, wanted)
	}
	return canonical(doc.Patch(wanted, raw))
}

// defaults returns the settings that a pool made by drover gets where the file sets none.
func defaults() *doc.Node {
	return doc.Obj(doc.Fields{
		"management": doc.Obj(doc.Fields{"autoRepair": doc.Bool(true), "autoUpgrade": doc.Bool(true)}),
		"config": doc.Obj(doc.Fields{
			"shieldedInstanceConfig": doc.Obj(doc.Fields{"enableSecureBoot": doc.Bool(true), "enableIntegrityMonitoring": doc.Bool(true)}),
			"workloadMetadataConfig": doc.Obj(doc.Fields{"mode": doc.Text(string(fleet.GKEMetadata))}),
			"metadata":               doc.Map(fleet.Labels{legacyEndpointsKey: "true"}),
			"oauthScopes":            doc.Set([]string{container.CloudPlatformScope}),
			"serviceAccount":         doc.Text("default"),
			"spot":                   doc.Bool(false),
			"preemptible":            doc.Bool(false),
			"localSsdCount":          doc.Absent(),
			"minCpuPlatform":         doc.Absent(),
			"bootDiskKmsKey":         doc.Absent(),
			"sandboxConfig":          doc.Absent(),
		}),
	})
}

func nodeConfig(u *layout.Unit) *doc.Node {
	g, options := u.Group, u.Group.GKE
	config := doc.Obj(doc.Fields{
		"imageType":           doc.Text(strings.ToUpper(g.Image)),
		"diskType":            doc.Text(g.Disk.Type),
		"diskSizeGb":          doc.Int(g.Disk.SizeGB),
		"labels":              doc.Map(u.NodeLabels()),
		"taints":              taints(g.Taints),
		"resourceLabels":      doc.Map(g.Tags),
		"tags":                doc.Set(options.NetworkTags),
		"metadata":            doc.Map(options.Metadata),
		"serviceAccount":      doc.Text(options.ServiceAccount),
		"oauthScopes":         doc.Set(google.Scopes(options.Scopes)),
		"preemptible":         flag(options.Preemptible),
		"localSsdCount":       doc.Int(options.LocalSSDs),
		"minCpuPlatform":      doc.Text(options.MinCPUPlatform),
		"bootDiskKmsKey":      doc.Text(options.DiskKMSKey),
		"reservationAffinity": google.Reservation(options.Reservation),
	})
	if len(g.MachineTypes) > 0 {
		config.Set(doc.Text(g.MachineTypes[0]), "machineType")
	}
	if g.Spot != nil {
		config.Set(doc.Bool(u.Spot), "spot")
	}
	if gpus := options.GPUs; gpus != nil {
		config.Set(doc.Of(doc.Obj(doc.Fields{"acceleratorType": doc.Text(gpus.Type), "acceleratorCount": doc.Int64(gpus.Count)})), "accelerators")
	}
	config.Set(doc.Int64(g.Disk.IOPS), "bootDisk", "provisionedIops")
	config.Set(doc.Int64(g.Disk.Throughput), "bootDisk", "provisionedThroughput")
	config.Set(flag(ptr.Deref(options.Shielded).SecureBoot), "shieldedInstanceConfig", "enableSecureBoot")
	config.Set(flag(ptr.Deref(options.Shielded).IntegrityMonitoring), "shieldedInstanceConfig", "enableIntegrityMonitoring")
	config.Set(doc.Text(string(options.WorkloadMetadata)), "workloadMetadataConfig", "mode")
	config.Set(doc.Text(strings.ToUpper(string(options.Sandbox))), "sandboxConfig", "type")
	return config
}

// upgradeSettings returns the surge settings for a pool.
// It returns nil if the file gives no rollout limit, and the pool either keeps its own settings or uses another strategy.
func upgradeSettings(u *layout.Unit, strategy string, keepsOwn bool) *doc.Node {
	g, limits := u.Group, doc.Obj(doc.Fields{"strategy": doc.Text(strategySurge)})
	if g.Rollout.MaxSurge == nil && g.Rollout.MaxUnavailable == nil && (keepsOwn || strategy != "" && strategy != strategySurge) {
		return nil
	}
	// For an existing pool, withLimitsFor has already replaced the percentages with numbers.
	perZone := u.Size.Min / max(len(u.Zones), 1)
	if !keepsOwn || g.Rollout.MaxSurge != nil {
		limits.Set(doc.Count(g.MaxSurge(perZone)), "maxSurge")
	}
	if !keepsOwn || g.Rollout.MaxUnavailable != nil {
		limits.Set(doc.Count(g.MaxUnavailable(perZone)), "maxUnavailable")
	}
	return limits
}

// withLimitsFor returns a copy of the unit in which each rollout limit that is a percentage is replaced by the given number.
func withLimitsFor(u *layout.Unit, surge, unavailable int) *layout.Unit {
	unit, group := *u, *u.Group
	if ptr.Deref(group.Rollout.MaxSurge).Percent {
		group.Rollout.MaxSurge = &fleet.Amount{N: surge}
	}
	if ptr.Deref(group.Rollout.MaxUnavailable).Percent {
		group.Rollout.MaxUnavailable = &fleet.Amount{N: unavailable}
	}
	unit.Group = &group
	return &unit
}

func taints(list []fleet.Taint) *doc.Node {
	nodes := doc.Of()
	for _, t := range list {
		nodes.Items = append(nodes.Items, taintNode(t.Key, t.Value, taintEffects[t.Effect]))
	}
	return nodes
}

func taintNode(key, value, effect string) *doc.Node {
	return doc.Obj(doc.Fields{"key": doc.Text(key), "value": doc.Text(value), "effect": doc.Text(effect)})
}

// rawPatch returns gke.raw with gke.version added. The version is left out during validation, when r is set.
// A version that follows the control plane is also left out until the cluster has been read.
func rawPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	patch, version := doc.Conform[container.NodePool](g.GKE.Raw, g.Source.At("gke", "raw"), r), g.GKE.Version
	if version == fleet.ControlPlaneVersion {
		version = g.Fleet.Found.Cluster.Version
	}
	if version == "" || r != nil {
		return patch
	}
	return doc.Patch(patch, doc.Obj(doc.Fields{"version": doc.Text(version)}))
}

// flag returns nil for a boolean that the file leaves out.
func flag(value *bool) *doc.Node {
	if value == nil {
		return nil
	}
	return doc.Bool(*value)
}
