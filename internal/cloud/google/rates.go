package google

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

const computeService = "services/6F81-5844-456A"

// rate names what one SKU charges for, such as "n2 core" or "nvidia t4 gpu".
type rate struct {
	item string
	spot bool
}

// rates are in dollars an hour.
type rates map[rate]float64

// readRates reads all of Compute's SKUs, since the catalogue takes no filter.
func (m *market) readRates(ctx context.Context) (rates, error) {
	const what = "read the price list"
	return cloud.Retry(ctx, m.Pace, func(ctx context.Context) (rates, error) {
		found := rates{}
		call := m.billing.Services.Skus.List(computeService).CurrencyCode("USD").
			Fields("skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression/tieredRates)", "nextPageToken")
		return found, Wrap(what, call.Pages(ctx, func(page *cloudbilling.ListSkusResponse) error {
			for _, sku := range page.Skus {
				found.add(sku, m.Region)
			}
			return nil
		}))
	})
}

func (r rates) add(sku *cloudbilling.Sku, region string) {
	usage := ptr.Deref(sku.Category).UsageType
	if usage != "OnDemand" && usage != "Preemptible" || !slices.Contains(sku.ServiceRegions, region) || len(sku.PricingInfo) == 0 {
		return
	}
	// The last tier is the one past any free allowance.
	for _, tier := range ptr.Deref(sku.PricingInfo[0].PricingExpression).TieredRates {
		price := ptr.Deref(tier.UnitPrice)
		r[rate{itemOf(sku.Description), usage == "Preemptible"}] = float64(price.Units) + float64(price.Nanos)/1e9
	}
}

var (
	// filler matches the words of a SKU's description that do not help to identify its item.
	filler = regexp.MustCompile(`\b(spot|preemptible|predefined|instance|amd|arm|tesla)\b|( attached to .*)? running in .*`)
	// familyNames translates the descriptions that do not use the family's own name.
	familyNames = strings.NewReplacer("compute optimized", "c2", "micro with burstable cpu", "f1-micro", "small with 1 vcpu", "g1-small")
)

// itemOf reads a SKU's description, since no field names the family.
func itemOf(description string) string {
	item := strings.Join(strings.Fields(filler.ReplaceAllString(strings.ToLower(description), "")), " ")
	if strings.HasPrefix(item, "custom ") {
		item = "n1 " + item
	}
	if rest, old := strings.CutPrefix(item, "memory-optimized "); old {
		return "m1 " + rest
	}
	return familyNames.Replace(strings.Replace(item, " memory-optimized", "", 1))
}

// billedCPUs are the vCPUs that Google charges for on the shared-core types.
var billedCPUs = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}

// priceOf returns a machine's price in dollars an hour, or 0 if some part of the machine has no rate.
func (r rates) priceOf(kind cloud.MachineKind, t *compute.MachineType) (price float64) {
	family, _, _ := strings.Cut(kind.Type, "-")
	switch {
	case family == "custom":
		family = "n1 custom"
	case strings.Contains(kind.Type, "-custom-"):
		family += " custom"
	}
	amounts := map[string]float64{family + " core": cmp.Or(billedCPUs[kind.Type], float64(t.GuestCpus)), family + " ram": float64(t.MemoryMb) / 1024}
	if family == "f1" || family == "g1" {
		amounts = map[string]float64{kind.Type: 1}
	}
	if gpus := cmp.Or(kind.GPUs, bundledGPUs(t)); gpus.Count > 0 {
		amounts[itemOf(strings.ReplaceAll(gpus.Type, "-", " "))+" gpu"] = float64(gpus.Count)
	}
	for _, item := range slices.Sorted(maps.Keys(amounts)) {
		each := r[rate{item, kind.Spot}]
		if each == 0 || strings.HasSuffix(kind.Type, "-ext") {
			return 0
		}
		price += each * amounts[item]
	}
	return price
}

func bundledGPUs(t *compute.MachineType) (gpus fleet.GPUs) {
	for _, a := range t.Accelerators {
		gpus = fleet.GPUs{Type: a.GuestAcceleratorType, Count: int(a.GuestAcceleratorCount)}
	}
	return gpus
}
