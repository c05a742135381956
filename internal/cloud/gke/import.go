package gke

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

var _ cloud.Importer = (*Provider)(nil)

// SetFleet implements cloud.Importer.
func (p *Provider) SetFleet(f *fleet.Fleet) { p.owner = cloud.NewOwner(f) }

// Survey reads a pool again if the list lacked one of its MIGs. Read tolerates that for a pool that the fleet does not own.
func (p *Provider) Survey(ctx context.Context, units []*cloud.Unit) error {
	for _, u := range units {
		if r := recordOf(u); u.Busy || len(r.targets) >= len(r.pool.InstanceGroupUrls) {
			continue
		}
		fresh, err := p.Refresh(ctx, u.Resource)
		if err != nil {
			return err
		}
		if u.Deleting = true; fresh != nil {
			*u = *fresh
		}
	}
	return nil
}

// Dependencies returns nothing, as a pool needs none.
func (*Provider) Dependencies() []cloud.Dependency { return nil }

// Describe undoes wantedPool and wantedScaling.
func (*Provider) Describe(u *cloud.Unit, wording cloud.Wording) (*cloud.Description, error) {
	d, rest := &cloud.Description{}, settingsIn(recordOf(u).document)
	d.Zones = u.Zones
	if err := describeSize(d, u); err != nil {
		return nil, err
	}
	for _, name := range followsCluster {
		rest.Take(strings.Split(name, ".")...)
	}
	options := &d.GKE
	options.AutoRepair = cloud.Flag(rest.Take("management", "autoRepair").True(), true)
	options.AutoUpgrade = cloud.Flag(rest.Take("management", "autoUpgrade").True(), true)
	options.RespectPDBs = cloud.Flag(rest.Take("nodeDrainConfig", "respectPdbDuringNodePoolDeletion").True(), false)
	options.MaxPodsPerNode = rest.Take("maxPodsConstraint", "maxPodsPerNode").Number()
	if settings := rest.Get("upgradeSettings"); settings.Get("strategy").String() == strategySurge {
		rest.Remove("upgradeSettings")
		if unavailable := settings.Get("maxUnavailable").Number(); unavailable > 0 {
			d.Rollout = fleet.Rollout{MaxSurge: &fleet.Amount{N: settings.Get("maxSurge").Number()}, MaxUnavailable: &fleet.Amount{N: unavailable}}
		} else if surge := settings.Get("maxSurge").Number(); surge > 0 {
			d.Rollout.MaxSurge = &fleet.Amount{N: surge}
		}
	}
	takeMachines(d, rest.Get("config"))
	takeEntries(d, rest.Get("config"), wording)
	options.Raw = rest.Raw()
	return d, nil
}

// followsCluster are the fields that GKE picks or changes by itself. Import leaves them out, so that the file does not pin them.
var followsCluster = []string{"version", "networkConfig.podIpv4CidrBlock", "config.nodeImageConfig"}

func describeSize(d *cloud.Description, u *cloud.Unit) error {
	r := recordOf(u)
	s, zones := scalingOf(r.pool), len(u.Zones)
	switch d.Size = new(s.total(zones)); {
	case s.on && !s.bounds.Elastic():
		return errors.New("its autoscaler's min equals its max, and drover would turn such an autoscaler off; do that first, or widen the bounds")
	case s.on && s.eachZone:
		d.Counting = cloud.InEachZone
	case s.on:
		d.Counting = cloud.InTotal
	case u.Busy:
		return errors.New("GKE is in the middle of an operation on it, so its size may include surge nodes; try again later")
	default:
		d.Size = &fleet.Size{Min: u.Target, Max: u.Target}
	}
	d.GKE.LocationPolicy = cloud.Unless(s.policy, usualPolicy(r.pool))
	return nil
}

func takeMachines(d *cloud.Description, config *doc.Node) {
	options := &d.GKE
	if name := config.Take("machineType").String(); name != "" {
		d.MachineTypes = []string{name}
	}
	if config.Take("spot").True() {
		d.Spot = &fleet.Spot{Enabled: true}
	}
	d.Image = config.Take("imageType").String()
	d.Disk = fleet.Disk{
		SizeGB: config.Take("diskSizeGb").Number(), Type: config.Take("diskType").String(),
		IOPS: config.Take("bootDisk", "provisionedIops").Number(), Throughput: config.Take("bootDisk", "provisionedThroughput").Number(),
	}
	options.ServiceAccount = cloud.Unless(config.Take("serviceAccount").String(), "default")
	options.Scopes = google.ShortScopes(config.Take("oauthScopes").Texts())
	options.WorkloadMetadata = cloud.Unless(fleet.WorkloadMetadata(config.Take("workloadMetadataConfig", "mode").String()), fleet.GKEMetadata)
	options.Preemptible = cloud.Flag(config.Take("preemptible").True(), false)
	options.GPUs = google.TakeGPUs(config, "accelerators")
	options.LocalSSDs = config.Take("localSsdCount").Number()
	options.MinCPUPlatform = config.Take("minCpuPlatform").String()
	options.Reservation = google.TakeReservation(config)
	options.DiskKMSKey = config.Take("bootDiskKmsKey").String()
	options.Sandbox = fleet.Sandbox(strings.ToLower(config.Take("sandboxConfig", "type").String()))
	options.Shielded = &fleet.Shielded{
		SecureBoot:          cloud.Flag(config.Take("shieldedInstanceConfig", "enableSecureBoot").True(), true),
		IntegrityMonitoring: cloud.Flag(config.Take("shieldedInstanceConfig", "enableIntegrityMonitoring").True(), true),
	}
	if *options.Shielded == (fleet.Shielded{}) {
		options.Shielded = nil
	}
}

// takeEntries moves the labels, tags, taints and metadata into the description, without the labels that GKE or drover added.
func takeEntries(d *cloud.Description, config *doc.Node, wording cloud.Wording) {
	d.Labels, d.Tags = config.Take("labels").Labels(), config.Take("resourceLabels").Labels()
	maps.DeleteFunc(d.Labels, func(key, _ string) bool { return key == fleet.GroupLabel || gkeLabel.MatchString(key) })
	maps.DeleteFunc(d.Tags, func(key, _ string) bool { return isNote(key) || strings.HasPrefix(key, "goog-") })
	taints := config.Take("taints")
	for _, id := range taints.Names() {
		taint, _ := fleet.ParseTaint(kubernetesTaint(taints.Get(id).String())) // validation refuses an unknown effect
		d.Taints = append(d.Taints, taint)
	}
	d.GKE.NetworkTags = config.Take("tags").Names()
	config.Get("metadata").TakeIf(legacyEndpointsKey, "true")
	d.GKE.Metadata = d.Metadata("gke.metadata", config.Take("metadata").Labels(), wording)
	for _, registry := range config.Get("containerdConfig", "registryHosts").Elements() {
		for _, host := range registry.Get("hosts").Elements() {
			if host.Get("header") != nil && !wording.Secrets {
				d.Withhold("gke.raw.config.containerdConfig.registryHosts.hosts.header", string(host.Take("header").JSON()))
			}
		}
	}
}
