package gce

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

var vCPUs = regexp.MustCompile(`^(?:[cenmt]\d[a-z]?-(?:standard|highmem|highcpu|custom)|custom)-(\d+)(?:-\d+)?$`)

func checkNICs(g *fleet.Group, r *fleet.Report) {
	nics, at, place := g.GCE.NICs, g.Source.At("gce", "nics"), g.Fleet.GCE
	for _, machineType := range g.MachineTypes {
		limit := maxNICs
		if m := vCPUs.FindStringSubmatch(machineType); m != nil {
			count, _ := strconv.Atoi(m[1]) // digits, by the pattern
			limit = min(max(count, 2), maxNICs)
		} else if slices.Contains([]string{"e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"}, machineType) {
			limit = 2
		}
		if len(nics) > limit {
			r.Errorf(at, "a %s takes at most %d NICs", machineType, limit)
			return
		}
	}
	subnets, networks := map[google.Link]bool{}, map[google.Link]int{}
	for i, nic := range nics {
		network, subnet := networkLink(place, nic), networkLink(place, nic)
		if nic.Subnetwork != "" {
			subnet = subnetworkLink(place, nic)
			checkLink(subnet, "projects/PROJECT/regions/REGION/subnetworks/NAME", at.Index(i).At("subnetwork"), r, "subnetworks")
			if subnet.Scope != "regions/"+place.Region {
				r.Errorf(at.Index(i).At("subnetwork"), "the subnetwork is not in region %s", place.Region)
			}
		}
		if subnets[subnet] {
			r.Errorf(at.Index(i), "every NIC needs a subnetwork of its own")
		}
		subnets[subnet] = true
		if nic.Network == "" {
			continue
		}
		checkLink(network, "projects/PROJECT/global/networks/NAME", at.Index(i).At("network"), r, "networks")
		if first, shared := networks[network]; !shared {
			networks[network] = i
		} else if first != 0 && nics[0].Network != "" {
			r.Errorf(at.Index(i).At("network"), "two NICs may share a network only if the first NIC is in it")
		}
	}
}

func checkServing(g *fleet.Group, r *fleet.Report) {
	options, at := g.GCE, g.Source.At("gce")
	for i, port := range options.NamedPorts {
		if !google.IsName(port.Name) {
			r.Errorf(at.At("namedPorts").Index(i).At("name"), "a port's name is %s", google.NameRule)
		}
	}
	if healing := options.AutoHealing; healing != nil && healing.HealthCheck != "" {
		link := google.Resolve(healing.HealthCheck, google.Link{Kind: "healthChecks"})
		checkLink(link, "projects/PROJECT/global/healthChecks/NAME", at.At("autoHealing", "healthCheck"), r, "healthChecks", "httpHealthChecks", "httpsHealthChecks")
		checkSeconds(healing.InitialDelay, time.Hour, at.At("autoHealing", "initialDelay"), r)
	}
	for i, pool := range options.TargetPools {
		region := "regions/" + g.Fleet.Region()
		link := google.Resolve(pool, google.Link{Scope: region, Kind: "targetPools"})
		checkLink(link, "projects/PROJECT/regions/REGION/targetPools/NAME", at.At("targetPools").Index(i), r, "targetPools")
		if link.Scope != region {
			r.Errorf(at.At("targetPools").Index(i), "the target pool is not in region %s", g.Fleet.Region())
		}
	}
}
