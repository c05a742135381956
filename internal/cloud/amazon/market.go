package amazon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// pricingRegion is one of the three regions that host the Price List API. It has the prices of all regions.
const pricingRegion = "us-east-1"

// market is a cloud.Market.
type market struct {
	api            *API
	pricing        *pricing.Client
	source, region string
}

// OpenMarket returns the market of a fleet's region. It makes no request.
func OpenMarket(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Market, error) {
	cfg, err := configOf(ctx, f, options)
	if err != nil {
		return nil, err
	}
	m := &market{api: NewAPI(cfg, options.Pace), region: f.Region(), source: "aws " + f.Region()}
	m.pricing = pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = pricingRegion })
	if options.Endpoint != "" {
		m.source += " sandbox"
	} else {
		m.source += aws.ToString(m.api.ec2.Options().BaseEndpoint) + aws.ToString(m.pricing.Options().BaseEndpoint)
	}
	return m, nil
}

func (m *market) Source() string { return m.source }

// Prices returns the prices for Linux. A spot price is the mean over the region's zones.
func (m *market) Prices(ctx context.Context, kinds []cloud.MachineKind) (map[cloud.MachineKind]float64, error) {
	prices, spotErr := m.spotPrices(ctx, slicesx.Filter(kinds, func(k cloud.MachineKind) bool { return k.Spot }))
	var mu sync.Mutex
	err := Each(ctx, slicesx.Filter(kinds, func(k cloud.MachineKind) bool { return !k.Spot }), func(ctx context.Context, kind cloud.MachineKind) error {
		price, err := m.onDemandPrice(ctx, kind.Type)
		mu.Lock()
		defer mu.Unlock()
		prices[kind] = price
		return err
	})
	return prices, cmp.Or(spotErr, err)
}

func (m *market) spotPrices(ctx context.Context, kinds []cloud.MachineKind) (map[cloud.MachineKind]float64, error) {
	prices := map[cloud.MachineKind]float64{}
	if len(kinds) == 0 {
		return prices, nil
	}
	in := &ec2.DescribeSpotPriceHistoryInput{
		StartTime: aws.Time(time.Now()), ProductDescriptions: []string{"Linux/UNIX"},
		InstanceTypes: slicesx.Map(kinds, func(k cloud.MachineKind) types.InstanceType { return types.InstanceType(k.Type) }),
	}
	history, err := List(ctx, m.api.Pace, "read spot prices", m.api.ec2.DescribeSpotPriceHistory, in, &in.NextToken,
		func(out *ec2.DescribeSpotPriceHistoryOutput) ([]types.SpotPrice, *string) {
			return out.SpotPriceHistory, out.NextToken
		})
	for _, kind := range kinds {
		byZone := slicesx.Filter(history, func(p types.SpotPrice) bool { return string(p.InstanceType) == kind.Type })
		for _, p := range byZone {
			prices[kind] += dollars(aws.ToString(p.SpotPrice)) / float64(len(byZone))
		}
	}
	return prices, err
}

// dollars parses a price. It returns 0, which means unknown, if the text is not a number.
func dollars(text string) float64 {
	amount, _ := strconv.ParseFloat(text, 64)
	return amount
}

func (m *market) onDemandPrice(ctx context.Context, machineType string) (float64, error) {
	in := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2")}
	for _, term := range [][2]string{
		{"instanceType", machineType}, {"regionCode", m.region}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"},
		{"preInstalledSw", "NA"}, {"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		in.Filters = append(in.Filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	out, err := Get(ctx, m.api.Pace, "read the price of "+machineType, m.pricing.GetProducts, in)
	for _, text := range ptr.Deref(out).PriceList {
		var product struct {
			Terms struct {
				OnDemand map[string]struct {
					PriceDimensions map[string]struct{ PricePerUnit struct{ USD string } }
				}
			}
		}
		if err := json.Unmarshal([]byte(text), &product); err != nil {
			return 0, fmt.Errorf("read the price of %s: %w", machineType, err)
		}
		for _, term := range product.Terms.OnDemand {
			for _, dimension := range term.PriceDimensions {
				if price := dollars(dimension.PricePerUnit.USD); price > 0 {
					return price, nil
				}
			}
		}
	}
	return 0, err
}

func (m *market) Alike(ctx context.Context, _ *fleet.Group, machineType string) (map[string][]string, error) {
	named, err := m.instanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(machineType)}})
	if len(named) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s has no instance type %s", m.region, machineType))
	}
	shape := shapeOf(named[0])
	similar, err := m.instanceTypes(ctx, &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{
		{Name: aws.String("vcpu-info.default-vcpus"), Values: []string{strconv.Itoa(shape.CPUs)}},
		{Name: aws.String("memory-info.size-in-mib"), Values: []string{strconv.Itoa(shape.MemoryMiB)}},
	}})
	if err != nil {
		return nil, err
	}
	names := []string{machineType}
	for _, t := range similar {
		// Newer images do not boot on Xen, so Xen types are left out unless the named type is one.
		// Filtering by CurrentGeneration instead would also rule out types such as m6i.
		isOlder := t.Hypervisor == types.InstanceTypeHypervisorXen && named[0].Hypervisor != t.Hypervisor
		if shapeOf(t) == shape && !isOlder && slices.Contains(t.SupportedUsageClasses, types.UsageClassTypeSpot) {
			names = append(names, string(t.InstanceType))
		}
	}
	return m.api.zonesOffering(ctx, slicesx.SortedSet(names))
}

func (m *market) instanceTypes(ctx context.Context, in *ec2.DescribeInstanceTypesInput) ([]types.InstanceTypeInfo, error) {
	return List(ctx, m.api.Pace, "list instance types", m.api.ec2.DescribeInstanceTypes, in, &in.NextToken,
		func(out *ec2.DescribeInstanceTypesOutput) ([]types.InstanceTypeInfo, *string) {
			return out.InstanceTypes, out.NextToken
		})
}

// shape is what two types must share for one to stand in for the other.
type shape struct {
	cloud.Hardware
	burstable, hasOtherAccelerator bool
	gpuMemoryMiB                   int // a fraction of a GPU cannot replace a whole one
}

func shapeOf(t types.InstanceTypeInfo) shape {
	s := shape{Hardware: hardwareOf(t), burstable: aws.ToBool(t.BurstablePerformanceSupported)}
	s.gpuMemoryMiB = Int(ptr.Deref(t.GpuInfo).TotalGpuMemoryInMiB)
	s.hasOtherAccelerator = t.FpgaInfo != nil || t.InferenceAcceleratorInfo != nil || t.NeuronInfo != nil || t.MediaAcceleratorInfo != nil || t.GpuInfo != nil && s.GPUs == 0
	return s
}

// ZoneScores returns spot placement scores from 0 to 1. AWS scores only the ten best zones, so other zones have no entry.
func (m *market) ZoneScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error) {
	placed, err := Get(ctx, m.api.Pace, "read spot placement scores", m.api.ec2.GetSpotPlacementScores, &ec2.GetSpotPlacementScoresInput{
		InstanceTypes: machineTypes, RegionNames: []string{m.region}, SingleAvailabilityZone: aws.Bool(true), TargetCapacity: Int32(machines),
	})
	if err != nil {
		return nil, err
	}
	listed, err := Get(ctx, m.api.Pace, "list zones", m.api.ec2.DescribeAvailabilityZones, &ec2.DescribeAvailabilityZonesInput{})
	scores := map[string]float64{}
	for _, zone := range ptr.Deref(listed).AvailabilityZones {
		for _, score := range placed.SpotPlacementScores {
			if name := aws.ToString(zone.ZoneName); aws.ToString(score.AvailabilityZoneId) == aws.ToString(zone.ZoneId) && slices.Contains(zones, name) {
				scores[name] = float64(Int(score.Score)) / 10
			}
		}
	}
	return scores, err
}

// TypeScores returns nil. AWS gives a low score to any request for fewer than three types, so it cannot rank single types.
func (*market) TypeScores(context.Context, []string, []string, int) (map[string]float64, error) {
	return nil, nil
}
