package asg

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// launch says which machine types a group starts, and how it buys them.
type launch struct {
	// mixed means a mixed instances policy. Without one the template holds the
	// machine type, and may ask for spot machines itself.
	mixed        bool
	machineTypes []string
	split        split
	maxPrice     string
	strategy     fleet.SpotStrategy
}

// split is how a group divides its machines between on-demand and spot.
type split struct{ Base, Percent int }

var (
	allOnDemand = split{Percent: 100}
	allSpot     = split{}
)

func splitOf(base, percent int) split {
	if percent == allOnDemand.Percent {
		return allOnDemand // at 100% on demand, the base makes no difference
	}
	return split{base, percent}
}

func launchOf(r *record) launch {
	policy := ptr.Deref(r.group).MixedInstancesPolicy
	if policy == nil {
		plain := launch{split: allOnDemand}
		if r.descent.Base.MachineType() != "" {
			plain.machineTypes = []string{r.descent.Base.MachineType()}
		}
		if r.descent.Base.Spot() {
			plain.split, plain.maxPrice = allSpot, r.descent.Base.MaxPrice()
		}
		return plain
	}
	d := ptr.Deref(policy.InstancesDistribution)
	percent := cmp.Or(d.OnDemandPercentageAboveBaseCapacity, amazon.Int32(allOnDemand.Percent))
	return launch{
		mixed: true, machineTypes: r.group.MachineTypes(), split: splitOf(amazon.Int(d.OnDemandBaseCapacity), amazon.Int(percent)),
		maxPrice: amazon.Price(aws.ToString(d.SpotMaxPrice)), strategy: fleet.SpotStrategy(aws.ToString(d.SpotAllocationStrategy)),
	}
}

func wantedLaunch(want *layout.Unit, from launch, ledger *amazon.Ledger) launch {
	g, to := want.Group, from
	to.machineTypes = amazon.MachineTypes(want, from.machineTypes, ledger)
	var (
		given *split
		price *string
	)
	switch {
	case want.Spot:
		given = new(splitOf(want.OnDemandBase, g.Spot.OnDemandPercent))
		if g.Spot.MaxPrice != 0 {
			price = new(strconv.FormatFloat(g.Spot.MaxPrice, 'f', -1, 64))
		}
	case g.Spot != nil, !want.Adopted:
		given = new(allOnDemand)
	}
	to.split = amazon.Choose(ledger, "spot", given, from.split, allOnDemand)
	if to.maxPrice = ptr.Deref(price); want.Adopted {
		to.maxPrice = amazon.Choose(ledger, "spot.maxPrice", price, from.maxPrice, "")
	}
	if to.split != allOnDemand {
		fallback := fleet.PriceCapacityOptimized
		if want.Adopted && from.split != allOnDemand {
			fallback = cmp.Or(from.strategy, fallback)
		}
		to.strategy = amazon.Choose(ledger, "spotStrategy", ptr.NonZero(g.AWS.SpotStrategy), fallback, fleet.PriceCapacityOptimized)
	}
	// An adopted template that requests spot machines itself can keep doing so, without a mixed instances policy.
	templateSpot := from.split == allSpot && to.split == allSpot && g.AWS.SpotStrategy == ""
	to.mixed = from.mixed || len(to.machineTypes) > 1 || to.split != allOnDemand && !templateSpot
	return to
}

// templateFields returns the part of the launch that the template holds.
func (l launch) templateFields(d amazon.Descent) doc.Fields {
	// A mixed instances policy overrides the template's type. So the template keeps its type, and the machines do not become outdated.
	fields := doc.Fields{"InstanceType": doc.Text(d.Base.MachineType())}
	if !l.mixed && len(l.machineTypes) > 0 {
		fields["InstanceType"] = doc.Text(l.machineTypes[0])
	}
	if d.WasSpot() && (l.mixed || l.split == allOnDemand) {
		fields["InstanceMarketOptions"] = doc.Absent()
	} else if d.WasSpot() && l.maxPrice != "" {
		fields["InstanceMarketOptions"] = doc.Obj(doc.Fields{"SpotOptions": doc.Obj(doc.Fields{"MaxPrice": doc.Text(l.maxPrice)})})
	}
	return fields
}

// changes returns the changes to a mixed instances policy that do not make Auto Scaling replace machines.
func (l launch) changes(to launch) (changes cloud.Changes) {
	if to.mixed {
		changes.Add("machineTypes", amazon.Join(l.machineTypes), amazon.Join(to.machineTypes))
		changes.Add("spot.maxPrice", l.maxPrice, to.maxPrice)
		changes.Add("spotStrategy", string(l.strategy), string(to.strategy))
	}
	return changes
}

// splitChanges returns the changes to the spot share, which make Auto Scaling replace machines.
func (l launch) splitChanges(to launch) (changes cloud.Changes) {
	if to.mixed {
		changes.Add("spot", strconv.FormatBool(l.split != allOnDemand), strconv.FormatBool(to.split != allOnDemand))
		changes.Add("spot.onDemandBase", l.split.describe(l.split.Base), to.split.describe(to.split.Base))
		changes.Add("spot.onDemandPercent", l.split.describe(l.split.Percent), to.split.describe(to.split.Percent))
	}
	return changes
}

func (s split) describe(part int) string {
	if s == allOnDemand || part == 0 {
		return ""
	}
	return strconv.Itoa(part)
}

// request returns the launch as either a template or a mixed instances policy; the other result is nil.
// The policy is sent as a whole, so the fields that drover does not model are copied from live.
func (l launch) request(template amazon.TemplateRef, live *amazon.Group) (*types.LaunchTemplateSpecification, *types.MixedInstancesPolicy) {
	if !l.mixed {
		return specOf(template), nil
	}
	d := ptr.Deref(ptr.Deref(ptr.Deref(live).MixedInstancesPolicy).InstancesDistribution)
	d.OnDemandBaseCapacity, d.OnDemandPercentageAboveBaseCapacity = amazon.Int32(l.split.Base), amazon.Int32(l.split.Percent)
	d.SpotAllocationStrategy = ptr.NonZero(string(l.strategy))
	if l.strategy != fleet.LowestPrice {
		d.SpotInstancePools = nil
	}
	if l.maxPrice != "" || d.SpotMaxPrice != nil {
		d.SpotMaxPrice = &l.maxPrice // "" clears it
	}
	overrides := slices.Clone(live.Overrides())
	if !slices.Equal(l.machineTypes, live.MachineTypes()) {
		overrides = make([]types.LaunchTemplateOverrides, len(l.machineTypes))
		for i, name := range l.machineTypes {
			overrides[i] = overrideFor(live, name)
		}
	}
	for i, o := range overrides {
		if o.LaunchTemplateSpecification != nil {
			overrides[i].LaunchTemplateSpecification = specOf(amazon.RefOf(o.LaunchTemplateSpecification))
		}
	}
	return nil, &types.MixedInstancesPolicy{
		LaunchTemplate: &types.LaunchTemplate{LaunchTemplateSpecification: specOf(template), Overrides: overrides}, InstancesDistribution: &d,
	}
}

// overrideFor returns the live entry of a machine type, or else a bare one.
func overrideFor(live *amazon.Group, machineType string) types.LaunchTemplateOverrides {
	for _, o := range live.Overrides() {
		if aws.ToString(o.InstanceType) == machineType {
			return o
		}
	}
	return types.LaunchTemplateOverrides{InstanceType: &machineType}
}

// specOf refers to a template by its id, or else by its name. Replies give both, but a request may have only one.
func specOf(ref amazon.TemplateRef) *types.LaunchTemplateSpecification {
	spec := &types.LaunchTemplateSpecification{LaunchTemplateId: ptr.NonZero(ref.ID), Version: ptr.NonZero(ref.Version)}
	if ref.ID == "" {
		spec.LaunchTemplateName = &ref.Name
	}
	return spec
}
