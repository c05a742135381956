package aws

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func (t instanceType) price() float64 {
	return sim.Hardware{MilliCPU: 1000 * t.vCPUs, MemoryMiB: t.memoryMiB, GPUs: t.gpus}.Price()
}

func formatPrice(dollars float64) string { return strconv.FormatFloat(dollars, 'f', 6, 64) }

// zones returns the region's zones a to f, and any other zone that has a subnet.
func (r *region) zones() []string {
	usual := convert(strings.Split("abcdef", ""), func(letter string) string { return r.name + letter })
	return sortedSet(append(usual, sortedValues(r.SubnetZones)...))
}

func (r *region) zoneID(zone string) string {
	return r.name + "-az" + strconv.Itoa(slices.Index(r.zones(), zone)+1)
}

type getProductsInput struct {
	ServiceCode string
	Filters     []struct{ Type, Field, Value string }
}

type productsOutput struct{ PriceList []string }

// getProducts returns a price only for an EC2 query that filters on an instance type.
func (*region) getProducts(_ jsonRequest, in getProductsInput) (*productsOutput, error) {
	out := &productsOutput{PriceList: []string{}}
	for _, filter := range in.Filters {
		if t, ok := parseInstanceType(filter.Value); ok && realTypes()[t.name] && filter.Field == "instanceType" && in.ServiceCode == "AmazonEC2" {
			out.PriceList = append(out.PriceList, fmt.Sprintf(
				`{"product":{"attributes":{"instanceType":%q}},"terms":{"OnDemand":{"SKU.TERM":{"priceDimensions":{"SKU.TERM.RATE":{"unit":"Hrs","pricePerUnit":{"USD":%q}}}}}}}`,
				t.name, formatPrice(t.price())))
		}
	}
	return out, nil
}

type spotPriceInput struct {
	StartTime          string
	InstanceType       []string
	ProductDescription []string
}

type spotPrice struct{ InstanceType, AvailabilityZone, SpotPrice string }

type spotPriceOutput struct{ SpotPriceHistorySet []spotPrice }

func (r *region) describeSpotPrices(in spotPriceInput) (*spotPriceOutput, error) {
	out := &spotPriceOutput{}
	for _, name := range in.InstanceType {
		t, _ := parseInstanceType(name) // one that does not parse is not offered
		for _, zone := range where(r.zones(), func(zone string) bool { return isOffered(name, zone) }) {
			out.SpotPriceHistorySet = append(out.SpotPriceHistorySet, spotPrice{name, zone, formatPrice(t.price() * sim.SpotShare)})
		}
	}
	return out, nil
}

type placementScoresInput struct {
	InstanceType, RegionName []string
	SingleAvailabilityZone   bool
	TargetCapacity           int
}

type placementScore struct {
	Region, AvailabilityZoneID string
	Score                      int
}

type placementScoresOutput struct{ SpotPlacementScoreSet []placementScore }

// getPlacementScores always scores single zones. As at AWS, fewer than three types score low.
func (r *region) getPlacementScores(in placementScoresInput) (*placementScoresOutput, error) {
	if in.TargetCapacity < 1 || len(in.InstanceType) == 0 {
		return nil, invalidValue("TargetCapacity and InstanceTypes are required.")
	}
	return &placementScoresOutput{convert(r.zones(), func(zone string) placementScore {
		score := int(math.Round(10 * r.world.SpotScore([]string{zone}, in.InstanceType)))
		if len(in.InstanceType) < 3 {
			score = min(score, 3)
		}
		return placementScore{r.name, r.zoneID(zone), score}
	})}, nil
}

type zoneView struct{ ZoneName, ZoneID, ZoneState string }

type zonesOutput struct{ AvailabilityZoneInfo []zoneView }

func (r *region) describeZones(struct{}) (*zonesOutput, error) {
	return &zonesOutput{convert(r.zones(), func(zone string) zoneView { return zoneView{zone, r.zoneID(zone), "available"} })}, nil
}
