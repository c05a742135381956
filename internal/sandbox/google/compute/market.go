package compute

import (
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// BillingPath is where the Cloud Billing catalogue lists Compute's SKUs.
const BillingPath = "/billing/v1/services/6F81-5844-456A/skus"

type sku struct {
	Description string `json:"description"`
	Category    struct {
		UsageType string `json:"usageType"`
	} `json:"category"`
	ServiceRegions []string      `json:"serviceRegions"`
	PricingInfo    []wire.Opaque `json:"pricingInfo"`
}

// pricedFamilies are the machine families that have prices in the sandbox, named as in the billing catalogue.
var pricedFamilies = []string{
	"E2 Instance", "E2 Custom Instance", "N1 Predefined Instance", "N2 Instance", "N2 Custom Instance", "N2D AMD Instance", "N4 Instance",
	"T2A Arm Instance", "T2D AMD Instance", "Compute optimized", "C3 Instance", "C4 Instance", "G2 Instance", "A2 Instance",
}

// pricedRegions are the only regions that have prices.
var pricedRegions = strings.Fields("us-central1 us-east1 us-east4 us-west1 us-west2 europe-west1 europe-west2 europe-west3 europe-west4 asia-east1 asia-northeast1 asia-southeast1")

func listSKUs(*Service, request) (wire.Reply, error) {
	var reply struct {
		SKUs []sku `json:"skus"`
	}
	add := func(onDemand, spot string, price float64) {
		reply.SKUs = append(reply.SKUs, newSKU(onDemand, "OnDemand", price), newSKU(spot, "Preemptible", price*sim.SpotShare))
	}
	for _, family := range pricedFamilies {
		add(family+" Core", "Spot Preemptible "+family+" Core", sim.CorePrice)
		add(family+" Ram", "Spot Preemptible "+family+" Ram", sim.GiBPrice)
	}
	for _, gpu := range []string{"Nvidia Tesla T4 GPU", "Nvidia L4 GPU", "Nvidia Tesla A100 GPU"} {
		add(gpu, gpu+" attached to Spot Preemptible VMs", sim.GPUPrice)
	}
	return reply, nil
}

func newSKU(what, usage string, price float64) sku {
	s := sku{Description: what + " running in Sandbox", ServiceRegions: pricedRegions}
	s.Category.UsageType = usage
	units, fraction := math.Modf(price)
	s.PricingInfo = []wire.Opaque{fmt.Appendf(nil, `{"pricingExpression":{"tieredRates":[{"unitPrice":{"currencyCode":"USD","units":"%.0f","nanos":%.0f}}]}}`, units, fraction*1e9)}
	return s
}

type adviceRequest struct {
	Size               wire.Int64  `json:"size"`
	InstanceProperties wire.Opaque `json:"instanceProperties"`
	DistributionPolicy struct {
		TargetShape string `json:"targetShape"`
		Zones       []struct {
			Zone string `json:"zone"`
		} `json:"zones"`
	} `json:"distributionPolicy"`
	InstanceFlexibilityPolicy struct {
		InstanceSelections map[string]struct {
			MachineTypes []string `json:"machineTypes"`
		} `json:"instanceSelections"`
	} `json:"instanceFlexibilityPolicy"`
}

func (s *Service) adviseOnCapacity(req request) (wire.Reply, error) {
	in, err := wire.Decode[adviceRequest](req.body)
	if err != nil {
		return nil, err
	}
	var zones, machineTypes []string
	for _, zone := range in.DistributionPolicy.Zones {
		zones = append(zones, path.Base(zone.Zone))
	}
	for _, selection := range in.InstanceFlexibilityPolicy.InstanceSelections {
		machineTypes = append(machineTypes, selection.MachineTypes...)
	}
	return wire.Opaque(fmt.Sprintf(`{"recommendations":[{"scores":{"obtainability":%v}}]}`, s.world.SpotScore(zones, machineTypes))), nil
}
