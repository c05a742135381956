package gke

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostSkew is how many minor versions nodes may be behind the control plane.
const mostSkew = 2

// versionName matches a version, or one of GKE's aliases for one.
var versionName = regexp.MustCompile(`^(latest|-|1\.\d+(\.\d+(-gke\.\d+)?)?)$`)

// clusterFacts say what the cluster allows. Each field is nil until it has been read, and stays nil if the read is denied.
type clusterFacts struct {
	cluster atomic.Pointer[container.Cluster]
	offers  atomic.Pointer[container.ServerConfig]
}

func (f *clusterFacts) lacksWorkloadIdentity() bool {
	cluster := f.cluster.Load()
	return cluster != nil && ptr.Deref(cluster.WorkloadIdentityConfig).WorkloadPool == ""
}

func (f *clusterFacts) channel() string {
	return cloud.Unless(ptr.Deref(ptr.Deref(f.cluster.Load()).ReleaseChannel).Channel, "UNSPECIFIED")
}

// versions returns the versions that a pool can be given, newest first, or nil if they are not known.
func (f *clusterFacts) versions() []string {
	offers := ptr.Deref(f.offers.Load())
	for _, channel := range offers.Channels {
		if channel.Channel == f.channel() {
			return channel.ValidVersions
		}
	}
	return offers.ValidNodeVersions
}

// offered returns version if GKE still offers it. A successor may have inherited one that GKE has withdrawn. It then gets the newest
// offered release of the same minor version that the control plane allows, or else the control plane's version.
func (f *clusterFacts) offered(version string) string {
	versions, master := f.versions(), ptr.Deref(f.cluster.Load()).CurrentMasterVersion
	if len(versions) == 0 || version == master || len(versionNumbers(version)) < 4 || slices.Contains(versions, version) {
		return version
	}
	for _, other := range versions {
		if minorOf(other) == minorOf(version) && slices.Compare(versionNumbers(other), versionNumbers(master)) <= 0 {
			return other
		}
	}
	return master
}

func minorOf(version string) int { return append(versionNumbers(version), 0, 0)[1] }

func (p *Provider) readCluster(ctx context.Context) error {
	cluster, err := google.Read(ctx, p.pace, "read the cluster",
		google.Sender(p.api.Projects.Locations.Clusters.Get(p.cluster).Fields("currentMasterVersion", "releaseChannel", "workloadIdentityConfig")))
	if err == nil {
		p.clusterFacts.cluster.Store(cluster)
		p.fleet.Found.Cluster.Version = cluster.CurrentMasterVersion
	} else if slices.ContainsFunc(p.fleet.Groups, func(g *fleet.Group) bool { return g.GKE.Version == fleet.ControlPlaneVersion }) {
		return err
	}
	if cloud.KindOf(err) == cloud.NotFound {
		return nil // the list of pools will report the missing cluster
	}
	return cloud.UnlessDenied(err)
}

func (p *Provider) readOffers(ctx context.Context, found *cloud.Findings) error {
	offers, err := google.Read(ctx, p.pace, "read the versions on offer", google.Sender(p.api.Projects.Locations.GetServerConfig(p.location)))
	if !found.Denied(err, "container.clusters.list", "the versions on offer") && err == nil {
		p.clusterFacts.offers.Store(offers)
	}
	return cloud.UnlessDenied(err)
}

var _ cloud.Checker = (*Provider)(nil)

// Check implements cloud.Checker.
func (p *Provider) Check(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	if p.clusterFacts.cluster.Load() == nil && len(intents) > 0 {
		found.Warnf("without container.clusters.get drover cannot check what the cluster allows")
	}
	for _, intent := range intents {
		c := p.compareNew(intent.Want, intent.Predecessors)
		if intent.Have != nil {
			c = p.compareExisting(intent.Want, intent.Have, intent.Predecessors)
		}
		p.checkSettings(intent, c, found)
		if err := p.checkVersion(ctx, intent, c, found); err != nil {
			return err
		}
	}
	return p.migs.CheckOffers(ctx, slicesx.Filter(intents, func(i cloud.Intent) bool { return i.Changes("machineType", "zones") }), found)
}

func (p *Provider) checkSettings(intent cloud.Intent, c comparison, found *cloud.Findings) {
	g, config := intent.Want.Group, c.merged.Get("config")
	if intent.Changes("machineType", "disk.type", "localSSDs", "gpus.type") {
		google.CheckDisk(g, []string{config.Get("machineType").String()}, config.Get("diskType").String(), found)
	}
	if intent.Changes("workloadMetadata") && config.Get("workloadMetadataConfig", "mode").String() == string(fleet.GKEMetadata) && p.clusterFacts.lacksWorkloadIdentity() {
		found.Errorf(g.Source.At("gke", "workloadMetadata"), "%s needs Workload Identity, which the cluster lacks; use %s", fleet.GKEMetadata, fleet.GCEMetadata)
	}
	for _, setting := range []string{"autoUpgrade", "autoRepair"} {
		if channel := p.clusterFacts.channel(); channel != "" && intent.Changes(setting) && c.asked.Get("management", setting).String() == "false" {
			found.Errorf(g.Source.At("gke", setting), "the cluster is on the release channel %s, where %s must be true", channel, setting)
		}
	}
}

func (p *Provider) checkVersion(ctx context.Context, intent cloud.Intent, c comparison, found *cloud.Findings) error {
	version, master := c.merged.Get("version").String(), ptr.Deref(p.clusterFacts.cluster.Load()).CurrentMasterVersion
	if !intent.Changes("version") || len(versionNumbers(version)) == 0 || version == master {
		return nil
	}
	if p.clusterFacts.offers.Load() == nil {
		if err := p.readOffers(ctx, found); err != nil {
			return err
		}
	}
	g, versions := intent.Want.Group, p.clusterFacts.versions()
	at := g.Source.At("gke", "raw", "version")
	if g.GKE.Version != "" {
		at = g.Source.At("gke", "version")
	}
	switch isOffered := func(v string) bool {
		return v == version || strings.HasPrefix(v, version+".") || strings.HasPrefix(v, version+"-")
	}; {
	case version != c.asked.Get("version").String():
		if instead := p.clusterFacts.offered(version); instead != version {
			found.Warnf("group %s: GKE no longer offers version %s, so %s gets %s", g.Name, version, intent.Want.Name, instead)
		}
	case master != "" && slices.Compare(versionNumbers(version), versionNumbers(master)) > 0:
		found.Errorf(at, "version %s is newer than the control plane's %s; upgrade that first", version, master)
	case master != "" && minorOf(master)-minorOf(version) > mostSkew:
		found.Errorf(at, "nodes may be at most %d minor versions behind the control plane's %s", mostSkew, master)
	case len(versions) > 0 && !slices.ContainsFunc(versions, isOffered):
		found.Errorf(at, "GKE does not offer version %s; the nearest is %s", version, p.clusterFacts.offered(version+".0-gke.0"))
	}
	return nil
}
