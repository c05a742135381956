// Package gke runs groups as node pools of an existing GKE cluster.
package gke

import (
	"context"
	"fmt"
	"net/http"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

const kindPool = "pool"

// Provider is a cloud.Provider for one GKE fleet.
type Provider struct {
	api *container.Service
	// client is the HTTP client behind api, for raw requests.
	client          *http.Client
	migs            google.MIGs
	services        *google.Services
	verdicts        google.Verdicts
	newZones        newZones
	fleet           *fleet.Fleet
	owner           cloud.Owner
	clusterFacts    clusterFacts
	marksAdopted    bool
	unfinishedRolls unfinishedRolls
	pace            cloud.Pace
	// location and cluster are resource names, which start with "projects/".
	location, cluster string
}

// record is a node pool as it was read.
type record struct {
	pool *container.NodePool
	// document is the same pool with the explicit zeros that the client's types drop.
	document *doc.Node
	// targets are the sizes of the pool's MIGs, by zone, without the replacements that drover has started by name.
	targets map[string]int
	// migOf names the MIG of each machine that was listed, by provider id.
	migOf map[string]cloud.Resource
	// migs holds the pool's own MIGs, and may hold others.
	migs migsByPlace
	// services holds, for each of the pool's MIGs, the backend services that it is in.
	services map[cloud.Resource][]*google.Service
	// rollUnfinished means that the pool is RUNNING although its last roll was cancelled or has failed.
	rollUnfinished bool
	// noteMIG is the MIG that has the pool's handover note, or else the pool's first MIG.
	noteMIG *compute.InstanceGroupManager
}

func (*record) Platform() fleet.Platform { return fleet.GKE }

// Settings implements cloud.Native.
func (r *record) Settings() []byte {
	pool := ptr.Deref(r.pool)
	pool.Autoscaling, pool.InitialNodeCount, pool.InstanceGroupUrls = nil, 0, nil
	pool.Etag, pool.Status, pool.StatusMessage, pool.Conditions, pool.UpdateInfo = "", "", "", nil, nil
	return doc.Unordered(pool)
}

func recordOf(u *cloud.Unit) *record {
	if u != nil {
		if r, ok := u.Native.(*record); ok {
			return r
		}
	}
	return &record{pool: &container.NodePool{}}
}

// Open returns the provider of a validated fleet. It makes no request.
func Open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Provider, error) {
	computeAPI, err := google.NewCompute(ctx, options)
	if err != nil {
		return nil, err
	}
	client, endpoint, err := google.NewClient(ctx, options, "/container/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER")
	if err != nil {
		return nil, err
	}
	api, err := container.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(endpoint))
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("projects/%s/locations/%s", f.GKE.Project, f.GKE.Location)
	migs := google.MIGs{API: computeAPI, Pace: options.Pace, Project: f.GKE.Project, Region: f.Region(), Outage: &google.Outage{}}
	services, err := google.NewServices(ctx, options, migs)
	if err != nil {
		return nil, err
	}
	return &Provider{
		api: api, client: client, fleet: f, owner: cloud.NewOwner(f), pace: options.Pace, marksAdopted: options.MarkAdopted,
		migs: migs, services: services, verdicts: google.Verdicts{Services: services, Ignore: options.IgnoreBalancers},
		location: location, cluster: location + "/clusters/" + f.GKE.Cluster,
	}, nil
}

// Capabilities implements cloud.Provider.
func (*Provider) Capabilities() cloud.Capabilities {
	return cloud.Capabilities{MostAtOnce: mostOperations, DrainsNodes: true, ShrinkIgnoresBudgets: shrinkIgnoresBudgets, RollOverridesBudgets: true, PerZoneSize: true}
}

func (p *Provider) poolName(name string) string { return p.cluster + "/nodePools/" + name }
