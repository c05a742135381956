package google

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostAdvisedTypes is the most machine types that one request for capacity advice may name.
const mostAdvisedTypes = 5

// market is a cloud.Market.
type market struct {
	MIGs
	billing *cloudbilling.APIService
	source  string
}

// OpenMarket returns the market of the fleet's region. It makes no request.
func OpenMarket(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Market, error) {
	api, err := NewCompute(ctx, options)
	if err != nil {
		return nil, err
	}
	client, endpoint, err := NewClient(ctx, options, "/billing/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING")
	if err != nil {
		return nil, err
	}
	project := cmp.Or(ptr.Deref(f.GCE).Project, ptr.Deref(f.GKE).Project)
	m := &market{MIGs: MIGs{API: api, Pace: options.Pace, Project: project, Region: f.Region()}, source: "google " + f.Region() + endpoint}
	if options.Endpoint != "" {
		m.source = "google " + f.Region() + " sandbox"
	}
	m.billing, err = cloudbilling.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(endpoint))
	return m, err
}

func (m *market) Source() string { return m.source }

func (m *market) Prices(ctx context.Context, kinds []cloud.MachineKind) (map[cloud.MachineKind]float64, error) {
	rates, err := m.readRates(ctx)
	if err != nil {
		return nil, err
	}
	offered, _, err := m.offered(ctx)
	prices := map[cloud.MachineKind]float64{}
	for _, kind := range kinds {
		// Custom types are never listed, and the sandbox lists only the common types.
		t := offered[kind.Type]
		if t == nil && err == nil {
			t, err = m.findType(ctx, kind.Type)
		}
		if t != nil {
			prices[kind] = rates.priceOf(kind, t)
		}
	}
	return prices, err
}

func (m *market) zones(ctx context.Context) ([]string, error) {
	region, err := Read(ctx, m.Pace, "read region "+m.Region, Sender(m.API.Regions.Get(m.Project, m.Region)))
	return slicesx.Map(ptr.Deref(region).Zones, path.Base), err
}

// offered returns the region's machine types, and the zones that have each.
func (m *market) offered(ctx context.Context) (types map[string]*compute.MachineType, zonesOf map[string][]string, err error) {
	types, zonesOf = map[string]*compute.MachineType{}, map[string][]string{}
	zones, err := m.zones(ctx)
	for _, zone := range zones {
		listed, err := m.machineTypes(ctx, zone)
		if err != nil {
			return nil, nil, err
		}
		for _, t := range listed {
			types[t.Name], zonesOf[t.Name] = t, append(zonesOf[t.Name], zone)
		}
	}
	return types, zonesOf, err
}

// findType reads a machine type from the first zone that has it. It returns nil if no zone of the region does.
func (m *market) findType(ctx context.Context, name string) (t *compute.MachineType, err error) {
	zones, err := m.zones(ctx)
	for _, zone := range zones {
		if t, err = Find(ctx, m.Pace, "machine type "+name, Sender(m.API.MachineTypes.Get(m.Project, zone, name))); t != nil || err != nil {
			break
		}
	}
	return t, err
}

// Alike returns only types of the same shape that also accept the group's disk, GPUs and local SSDs.
func (m *market) Alike(ctx context.Context, g *fleet.Group, machineType string) (map[string][]string, error) {
	offered, zonesOf, err := m.offered(ctx)
	own := offered[machineType]
	if own == nil && err == nil {
		own, err = m.findType(ctx, machineType)
		zonesOf[machineType] = g.Zones
	}
	if own == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has no machine type %s", m.Region, machineType))
	}
	family, _, _ := strings.Cut(machineType, "-")
	hasGPUs, hasSSDs := g.GCE.GPUs != nil || g.GKE.GPUs != nil, g.GCE.LocalSSDs+g.GKE.LocalSSDs > 0
	maps.DeleteFunc(zonesOf, func(name string, _ []string) bool {
		t := cmp.Or(offered[name], own)
		sameShape := t.GuestCpus == own.GuestCpus && t.MemoryMb == own.MemoryMb && t.IsSharedCpu == own.IsSharedCpu &&
			IsARM(name) == IsARM(machineType) && bundledGPUs(t) == bundledGPUs(own)
		needsFamily := hasGPUs || g.GCE.MinCPUPlatform+g.GKE.MinCPUPlatform != ""
		takesDevices := (!needsFamily || strings.HasPrefix(name, family+"-")) && (!hasSSDs || !takesNoDevices.MatchString(name))
		fits := sameShape && takesDevices && t.Deprecated == nil && BootsFrom(name, cmp.Or(g.Disk.Type, DefaultDisk(machineType)))
		return name != machineType && !fits
	})
	return zonesOf, nil
}

func (m *market) ZoneScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error) {
	return scoreEach(zones, func(zone string) (float64, error) { return m.score(ctx, machineTypes, []string{zone}, machines) })
}

func (m *market) TypeScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error) {
	return scoreEach(machineTypes, func(name string) (float64, error) { return m.score(ctx, []string{name}, zones, machines) })
}

// scoreEach scores each name. It skips those that Google refuses to score, such as a custom type, and fails if that leaves none.
func scoreEach(names []string, score func(string) (float64, error)) (scores map[string]float64, err error) {
	scores = map[string]float64{}
	for _, name := range names {
		if value, failure := score(name); failure == nil {
			scores[name] = value
		} else if err = failure; cloud.KindOf(err) != cloud.Invalid {
			return scores, err
		}
	}
	if len(scores) > 0 {
		return scores, nil
	}
	return nil, err
}

func (m *market) score(ctx context.Context, machineTypes, zones []string, machines int) (float64, error) {
	request := &compute.CapacityAdviceRequest{
		Size:               int64(machines),
		DistributionPolicy: &compute.CapacityAdviceRequestDistributionPolicy{TargetShape: "ANY"},
		InstanceProperties: &compute.CapacityAdviceRequestInstanceProperties{
			Scheduling: &compute.CapacityAdviceRequestInstancePropertiesScheduling{ProvisioningModel: "SPOT"},
		},
		InstanceFlexibilityPolicy: &compute.CapacityAdviceRequestInstanceFlexibilityPolicy{
			InstanceSelections: map[string]compute.CapacityAdviceRequestInstanceFlexibilityPolicyInstanceSelection{
				"any": {MachineTypes: slicesx.First(machineTypes, mostAdvisedTypes)},
			},
		},
	}
	for _, zone := range zones {
		request.DistributionPolicy.Zones = append(request.DistributionPolicy.Zones, &compute.CapacityAdviceRequestDistributionPolicyZoneConfiguration{Zone: "zones/" + zone})
	}
	advice, err := Read(ctx, m.Pace, "read capacity advice", Sender(m.API.Advice.Capacity(m.Project, m.Region, request)))
	for _, recommendation := range ptr.Deref(advice).Recommendations {
		return ptr.Deref(recommendation.Scores).Obtainability, nil
	}
	return 0, err
}
