package gke

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	linkRoot       = "https://container.googleapis.com/v1/"
	defaultVersion = "1.35.1-gke.1396002"
	firstPoolName  = "default-pool"
)

type cluster struct {
	Project  string    `json:"project"`
	Location string    `json:"location"`
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	Created  time.Time `json:"created"`
	Pools    []*pool   `json:"pools,omitempty"`
	// A cluster starts with Workload Identity, and on no release channel.
	NoWorkloadIdentity bool   `json:"noWorkloadIdentity,omitempty"`
	Channel            string `json:"channel,omitempty"`
	// Operations are oldest first.
	Operations []*operation `json:"operations,omitempty"`
}

func (c *cluster) region() string {
	if wire.IsZone(c.Location) {
		return wire.RegionOf(c.Location)
	}
	return c.Location
}

// zones are the default node locations.
func (c *cluster) zones() []string {
	if wire.IsZone(c.Location) {
		return []string{c.Location}
	}
	return wire.DefaultZones(c.Location)
}

// locationLink uses the legacy "zones/" form for a zonal cluster, as GKE does.
func (c *cluster) locationLink(project string) string {
	if wire.IsZone(c.Location) {
		return linkRoot + "projects/" + project + "/zones/" + c.Location
	}
	return linkRoot + "projects/" + project + "/locations/" + c.Location
}

func (c *cluster) link() string { return c.locationLink(c.Project) + "/clusters/" + c.Name }

func (c *cluster) pool(name string) *pool {
	if i := slices.IndexFunc(c.Pools, func(p *pool) bool { return p.Name == name }); i >= 0 {
		return c.Pools[i]
	}
	return nil
}

// clustersIn returns a project's clusters in a location. The location "-" matches all.
func (s *Service) clustersIn(project, location string) []*cluster {
	return slices.DeleteFunc(slices.Clone(s.state.Clusters), func(c *cluster) bool {
		return c.Project != project || (location != "-" && c.Location != location)
	})
}

// mention returns the named cluster. If it does not exist, mention creates it with one running node in each zone.
func (s *Service) mention(project, location, name string) *cluster {
	for _, c := range s.clustersIn(project, location) {
		if c.Name == name {
			return c
		}
	}
	c := &cluster{Project: project, Location: location, Name: name, Version: defaultVersion, Created: s.now}
	first := &pool{Name: firstPoolName, InitialNodeCount: 1}
	first.fillDefaults(c)
	s.addPool(c, first, true)
	first.Status = statusRunning
	s.state.Clusters = append(s.state.Clusters, c)
	s.changes++
	return c
}

type clusterDoc struct {
	Name                 string   `json:"name"`
	Location             string   `json:"location"`
	Zone                 string   `json:"zone"`
	Locations            []string `json:"locations"`
	Network              string   `json:"network"`
	Subnetwork           string   `json:"subnetwork"`
	Status               string   `json:"status"`
	CreateTime           string   `json:"createTime"`
	CurrentMasterVersion string   `json:"currentMasterVersion"`
	CurrentNodeVersion   string   `json:"currentNodeVersion,omitempty"`
	CurrentNodeCount     int      `json:"currentNodeCount,omitempty"`
	NodePools            []*pool  `json:"nodePools,omitempty"`
	SelfLink             string   `json:"selfLink"`

	WorkloadIdentity *workloadIdentity `json:"workloadIdentityConfig,omitempty"`
	ReleaseChannel   releaseChannel    `json:"releaseChannel"`
	// Terraform's provider crashes on a cluster without these.
	LegacyABAC    struct{} `json:"legacyAbac"`
	ShieldedNodes struct {
		Enabled bool `json:"enabled"`
	} `json:"shieldedNodes"`
	NetworkConfig struct {
		Network    string `json:"network"`
		Subnetwork string `json:"subnetwork"`
	} `json:"networkConfig"`
	// NodeConfig is that of the first pool.
	NodeConfig *nodeConfig `json:"nodeConfig,omitempty"`
}

func (s *Service) renderCluster(c *cluster) clusterDoc {
	doc := clusterDoc{
		Name: c.Name, Location: c.Location, Zone: c.Location, Locations: c.zones(), Network: "default", Subnetwork: "default",
		Status: statusRunning, CreateTime: timestamp(c.Created), CurrentMasterVersion: c.Version, NodePools: c.Pools, SelfLink: c.link(),
	}
	if doc.ShieldedNodes.Enabled, doc.ReleaseChannel.Channel = true, c.Channel; !c.NoWorkloadIdentity {
		doc.WorkloadIdentity = &workloadIdentity{c.Project + ".svc.id.goog"}
	}
	doc.NetworkConfig.Network = "projects/" + c.Project + "/global/networks/" + doc.Network
	doc.NetworkConfig.Subnetwork = "projects/" + c.Project + "/regions/" + c.region() + "/subnetworks/" + doc.Subnetwork
	if len(c.Pools) > 0 {
		doc.NodeConfig, doc.CurrentNodeVersion = &c.Pools[0].Config, c.Pools[0].Version
	}
	if len(c.running()) > 0 {
		doc.Status = statusReconciling
	}
	for _, p := range c.Pools {
		doc.CurrentNodeCount += len(s.nodes(p).Machines)
	}
	return doc
}

func (s *Service) getCluster(req request) (wire.Reply, error) {
	return s.renderCluster(req.cluster), nil
}

func (s *Service) listClusters(req request) (wire.Reply, error) {
	var reply struct {
		Clusters []clusterDoc `json:"clusters,omitempty"`
	}
	for _, c := range s.clustersIn(req.project, req.location) {
		reply.Clusters = append(reply.Clusters, s.renderCluster(c))
	}
	return reply, nil
}

// updateMaster upgrades the control plane. It also serves to simulate GKE's own maintenance, which keeps a cluster busy.
func (s *Service) updateMaster(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		MasterVersion string `json:"masterVersion"`
	}](req.body)
	if err != nil {
		return change{}, err
	}
	return s.upgradeMaster(req.cluster, body.MasterVersion)
}

func (s *Service) upgradeMaster(c *cluster, wanted string) (change, error) {
	version, err := c.masterVersion(wanted)
	return change{kind: "UPGRADE_MASTER", lasts: s.patience(), apply: func() { c.Version = version }}, err
}

type workloadIdentity struct {
	Pool string `json:"workloadPool,omitempty"`
}

type releaseChannel struct {
	Channel string `json:"channel,omitempty"`
}

func (s *Service) updateCluster(req request) (change, error) {
	body, err := wire.Decode[struct {
		address
		Update struct {
			MasterVersion string            `json:"desiredMasterVersion"`
			NodePoolID    string            `json:"desiredNodePoolId"`
			Autoscaling   *autoscaling      `json:"desiredNodePoolAutoscaling"`
			ImageType     string            `json:"desiredImageType"`
			NodeVersion   string            `json:"desiredNodeVersion"`
			Identity      *workloadIdentity `json:"desiredWorkloadIdentityConfig"`
			Channel       *releaseChannel   `json:"desiredReleaseChannel"`
		} `json:"update"`
	}](req.body)
	if err != nil {
		return change{}, err
	}
	u, c := body.Update, req.cluster
	desired := []bool{u.MasterVersion != "", u.Autoscaling != nil, u.ImageType != "", u.NodeVersion != "", u.Identity != nil, u.Channel != nil}
	if len(slices.DeleteFunc(desired, func(set bool) bool { return !set })) != 1 {
		return change{}, invalid("A cluster update must have exactly one desired change.")
	}
	switch {
	case u.MasterVersion != "":
		return s.upgradeMaster(c, u.MasterVersion)
	case u.Identity != nil:
		return change{kind: opUpdateCluster, apply: func() { c.NoWorkloadIdentity = u.Identity.Pool == "" }}, nil
	case u.Channel != nil:
		return change{kind: opUpdateCluster, apply: func() { c.Channel = strings.TrimPrefix(u.Channel.Channel, "UNSPECIFIED") }}, nil
	}
	if len(c.Pools) == 1 {
		u.NodePoolID = cmp.Or(u.NodePoolID, c.Pools[0].Name)
	}
	p := c.pool(u.NodePoolID)
	if p == nil {
		return change{}, notFound("node pool", u.NodePoolID)
	}
	if u.Autoscaling != nil {
		return s.changeAutoscaling(p, u.Autoscaling)
	}
	return s.changePool(c, p, poolUpdate{ImageType: u.ImageType, NodeVersion: u.NodeVersion})
}
