package compute

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Hosts implements sim.HostLister.
func (s *Service) Hosts() []sim.Host {
	var hosts []sim.Host
	for _, m := range s.instances.all() {
		if m.Status != statusRunning {
			continue
		}
		host := sim.Host{
			ID: m.ID.String(), NodeName: m.Ref.name, ProviderID: m.providerID(),
			Region: m.Ref.region(), Zone: m.zone(), Type: m.Type, Hardware: hardwareOf(m.Type),
			Managed: m.group != nil && m.group.Backing, Draining: !m.DrainEnds.IsZero(), Since: m.Since,
		}
		host.Image, host.Startup = s.startupOf(m)
		host.Dark = s.world.IsDown(host.Zone)
		host.Answers, host.Receives = !m.NeverServes && !host.Dark && !s.now.Before(s.world.BootedAt(m.Since)), s.receives(m)
		for _, a := range s.properties(m.Template).GuestAccelerators {
			host.GPUs += a.Count
		}
		if host.Managed && m.Spot {
			host.Labels = []string{"cloud.google.com/gke-spot=true"}
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// startupOf returns a machine's image and its metadata values.
func (s *Service) startupOf(m *machine) (image string, values []string) {
	p := s.properties(m.Template)
	if len(p.Disks) > 0 && p.Disks[0].InitializeParams != nil {
		image = p.Disks[0].InitializeParams.SourceImage
	}
	for _, item := range cmp.Or(p.Metadata, &metadata{}).Items {
		values = append(values, item.Value)
	}
	return image, values
}

func (m *machine) providerID() string {
	return "gce://" + m.Ref.project + "/" + m.zone() + "/" + m.Ref.name
}

// rollAway retires a machine that a roll has replaced. GKE drains it first.
func (s *Service) rollAway(m *machine) {
	drains := m.group.Backing && m.Status == statusRunning && s.world.Vacated != nil
	s.retire(m, actionDeleting, sim.Updated)
	if drains {
		m.Status, m.DrainEnds = statusRunning, s.now.Add(sim.DrainPatience)
	}
}

func (s *Service) awaitsDrain(m *machine) bool {
	return s.now.Before(m.DrainEnds) && s.world.Vacated != nil && !s.world.Vacated(m.providerID())
}

var (
	customType     = regexp.MustCompile(`(?:^|-)custom-(\d{1,3})-(\d{1,8})`)
	predefinedType = regexp.MustCompile(`^([a-z0-9]+)-([a-z]+)-(\d{1,4})(g?)`)

	sharedCoreMemoryMiB = map[string]int{"e2-micro": 1024, "e2-small": 2048, "e2-medium": 4096, "f1-micro": 614, "g1-small": 1740}
	// memoryMiBPerVCPU is keyed by "series-class", with the class alone as a fallback.
	memoryMiBPerVCPU = map[string]float64{
		"standard": 4096, "highmem": 8192, "highcpu": 2048, "megamem": 15292, "ultramem": 24602,
		"n1-standard": 3840, "n1-highmem": 6656, "n1-highcpu": 921.6, "c4-standard": 3840, "c4-highmem": 7936,
		"e2-highcpu": 1024, "n2-highcpu": 1024, "n2d-highcpu": 1024,
	}
	// g2GPUs maps vCPUs to GPUs, for the G2 sizes that have more than one GPU.
	g2GPUs    = map[int]int{24: 2, 48: 4, 96: 8}
	armSeries = []string{"t2a", "c4a", "n4a", "a4x"}
)

// hardwareOf derives the hardware from a machine type's name. A name that it cannot parse gets 2 vCPUs and 8 GiB.
func hardwareOf(machineType string) sim.Hardware {
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	series, _, _ := strings.Cut(machineType, "-")
	h := sim.Hardware{MilliCPU: 2000, MemoryMiB: cmp.Or(sharedCoreMemoryMiB[machineType], 8192), ARM: slices.Contains(armSeries, series)}
	if series == "f1" || series == "g1" {
		h.MilliCPU = 1000
	}
	if parts := customType.FindStringSubmatch(machineType); parts != nil {
		h.MilliCPU, h.MemoryMiB = 1000*number(parts[1]), number(parts[2])
	} else if parts := predefinedType.FindStringSubmatch(machineType); parts != nil {
		class, n := parts[2], number(parts[3])
		if countsGPUs := parts[4] != ""; countsGPUs {
			// The name counts GPUs. Use the vCPUs and memory that an A2 machine has for each GPU.
			h.MilliCPU, h.MemoryMiB, h.GPUs = 12000*n, 85*1024*n, n
		} else {
			h.MilliCPU, h.MemoryMiB = 1000*n, int(float64(n)*cmp.Or(memoryMiBPerVCPU[series+"-"+class], memoryMiBPerVCPU[class], 4096))
		}
		if series == "g2" {
			h.GPUs = cmp.Or(g2GPUs[n], 1)
		}
	}
	return h
}
