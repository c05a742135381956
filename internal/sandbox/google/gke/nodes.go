package gke

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// How a pool maps onto its groups in Compute.

func (s *Service) addZone(c *cluster, p *pool, zone string, size int, running bool) (link string) {
	cut := func(name string) string { return name[:min(len(name), 16)] }
	return s.compute.CreateBacking(compute.NewBacking{
		Project: c.Project, Zone: zone, Prefix: "gke-" + cut(c.Name) + "-" + cut(p.Name), Node: p.node(c), Size: size, Running: running,
	})
}

var kubernetesEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

func (p *pool) node(c *cluster) compute.Node {
	config := p.Config
	nodeLabels := []string{"cloud.google.com/gke-nodepool=" + p.Name}
	for _, key := range slices.Sorted(maps.Keys(config.Labels)) {
		nodeLabels = append(nodeLabels, key+"="+config.Labels[key])
	}
	var taints []string
	for _, t := range config.Taints {
		taints = append(taints, t.Key+"="+t.Value+":"+kubernetesEffects[t.Effect])
	}
	labels := map[string]string{"goog-gke-node": "", "goog-k8s-cluster-name": c.Name, "goog-k8s-node-pool-name": p.Name}
	maps.Copy(labels, config.ResourceLabels)
	var gpus []struct {
		AcceleratorType  string
		AcceleratorCount wire.Int64
	}
	_ = json.Unmarshal(config.Accelerators, &gpus) // a pool without any has none to read
	gpuType, gpuCount := "", 0
	if len(gpus) > 0 {
		gpuType, gpuCount = gpus[0].AcceleratorType, int(gpus[0].AcceleratorCount)
	}
	return compute.Node{
		GPUType: gpuType, GPUs: gpuCount, Metadata: config.Metadata,
		MachineType: config.MachineType, Spot: config.Spot || config.Preemptible, DiskType: config.DiskType, DiskSizeGB: config.DiskSizeGB,
		Image:      "projects/gke-node-images/global/images/" + strings.ToLower(strings.NewReplacer(".", "", "_", "-").Replace("gke-"+p.Version+"-"+config.ImageType)),
		Subnetwork: p.NetworkConfig.Subnetwork, Labels: labels, Tags: append([]string{"gke-" + c.Name + "-node"}, config.Tags...),
		KubeEnv: fmt.Sprintf("AUTOSCALER_ENV_VARS: node_labels=%s;node_taints=%s\n", strings.Join(nodeLabels, ","), strings.Join(taints, ",")),
	}
}

// nodes sums up the pool's groups.
func (s *Service) nodes(p *pool) compute.BackingState {
	sum := compute.BackingState{Settled: true, Machines: []sim.Machine{}, TargetByZone: map[string]int{}}
	for _, link := range p.InstanceGroupURLs {
		zone := s.compute.Backing(link)
		sum.Target += zone.Target
		sum.Outdated += zone.Outdated
		sum.Machines = append(sum.Machines, zone.Machines...)
		maps.Copy(sum.TargetByZone, zone.TargetByZone)
		sum.Ports = append(sum.Ports, zone.Ports...)
		sum.Settled = sum.Settled && zone.Settled
		if sum.Problem == "" {
			sum.Problem, sum.OverQuota = zone.Problem, zone.OverQuota
		}
	}
	return sum
}

// spread divides a total evenly among the pool's zones. The remainder goes to the zones that sort first by name.
func (s *Service) spread(p *pool, total int) {
	for rank, zone := range slices.Sorted(slices.Values(p.Locations)) {
		size := total / len(p.Locations)
		if rank < total%len(p.Locations) {
			size++
		}
		s.compute.ResizeBacking(p.InstanceGroupURLs[slices.Index(p.Locations, zone)], size)
	}
}

// bounds returns the autoscaler's limits for the whole pool.
func (p *pool) bounds() (low, high int, elastic bool) {
	a, zones := wire.Value(p.Autoscaling), len(p.Locations)
	return a.TotalMinNodeCount + a.MinNodeCount*zones, a.TotalMaxNodeCount + a.MaxNodeCount*zones, a.Enabled
}

// shrinkToMaximum lowers a pool to its autoscaler's maximum, which is all that the fake autoscaler does. It never raises a
// pool to its minimum, because GKE does that only for pending pods.
func (s *Service) shrinkToMaximum(p *pool) {
	_, high, elastic := p.bounds()
	if !elastic {
		return
	}
	sizes, total := make([]int, len(p.InstanceGroupURLs)), 0
	for i, link := range p.InstanceGroupURLs {
		sizes[i] = s.compute.Backing(link).Target
		if perZone := p.Autoscaling.MaxNodeCount; perZone > 0 {
			sizes[i] = min(sizes[i], perZone)
		}
		total += sizes[i]
	}
	for ; total > high; total-- {
		sizes[slices.Index(sizes, slices.Max(sizes))]--
	}
	for i, link := range p.InstanceGroupURLs {
		s.compute.ResizeBacking(link, sizes[i])
	}
}

// relocate gives each new zone the pool's average size, and deletes the nodes of dropped zones.
func (s *Service) relocate(c *cluster, p *pool, zones []string) {
	size := (s.nodes(p).Target + len(p.Locations) - 1) / len(p.Locations)
	var links []string
	for _, zone := range zones {
		if i := slices.Index(p.Locations, zone); i >= 0 {
			links = append(links, p.InstanceGroupURLs[i])
		} else {
			links = append(links, s.addZone(c, p, zone, size, false))
		}
	}
	for _, link := range p.InstanceGroupURLs {
		if !slices.Contains(links, link) {
			s.compute.DeleteBacking(link)
		}
	}
	p.Locations, p.InstanceGroupURLs = zones, links
}

// budget returns the limits for a roll of the pool. Any strategy other than SURGE is simulated as a surge of one node.
func (p *pool) budget() compute.Budget {
	if settings := wire.Value(p.UpgradeSettings); settings.Strategy == strategySurge {
		return compute.Budget{Surge: settings.MaxSurge, Unavailable: settings.MaxUnavailable}
	}
	return compute.Budget{Surge: 1}
}

// retemplate gives each of the pool's groups a template with the pool's current configuration. If rolls is true, the nodes are replaced.
func (s *Service) retemplate(c *cluster, p *pool, rolls bool) {
	var budget *compute.Budget
	if rolls {
		budget = new(p.budget())
	}
	for _, link := range p.InstanceGroupURLs {
		s.compute.UpdateBacking(link, p.node(c), budget)
	}
}
