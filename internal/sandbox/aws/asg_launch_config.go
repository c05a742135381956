package aws

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

// launchConfig says what a group launches. Exactly one field is set. The value that it points to is never changed in place.
type launchConfig struct {
	LaunchTemplate       *templateRef `json:",omitempty"`
	MixedInstancesPolicy *mixedPolicy `json:",omitempty"`
}

type templateRef struct {
	templateKey
	Version string
}

type mixedPolicy struct {
	LaunchTemplate struct {
		LaunchTemplateSpecification *templateRef
		Overrides                   []override
	}
	InstancesDistribution distribution
}

type override struct {
	InstanceType, ImageID       string       `json:",omitempty"`
	WeightedCapacity            *int         `json:",omitempty"`
	LaunchTemplateSpecification *templateRef `json:",omitempty"`
	InstanceRequirements        *query.Tree  `json:",omitempty"`
}

type distribution struct {
	OnDemandAllocationStrategy, SpotAllocationStrategy        string
	OnDemandBaseCapacity, OnDemandPercentageAboveBaseCapacity *int
	SpotInstancePools                                         *int        `json:",omitempty"`
	SpotMaxPrice                                              *string     `json:",omitempty"`
	DistributionSegments                                      *query.Tree `json:",omitempty"`
}

func (c launchConfig) hasRequirements() bool {
	overrides := valueOr(c.MixedInstancesPolicy, mixedPolicy{}).LaunchTemplate.Overrides
	return slices.ContainsFunc(overrides, func(o override) bool { return o.InstanceRequirements != nil })
}

// split is how a group divides its capacity between on-demand and spot.
type split struct{ base, percent int }

func (c launchConfig) split() split {
	if c.MixedInstancesPolicy == nil {
		return split{0, 100}
	}
	d := c.MixedInstancesPolicy.InstancesDistribution
	return split{*d.OnDemandBaseCapacity, *d.OnDemandPercentageAboveBaseCapacity}
}

// onDemand returns the on-demand part of a total; fractions round up.
func (s split) onDemand(total int) int {
	base := min(s.base, total)
	return base + percentUp(total-base, s.percent)
}

func percentUp(n, percent int) int { return (n*percent + 99) / 100 }

// patchLaunchConfig returns the configuration after a request, checked and with
// the server's defaults filled in.
func (r *region) patchLaunchConfig(old, patch launchConfig) (launchConfig, error) {
	switch {
	case patch.LaunchTemplate != nil && patch.MixedInstancesPolicy != nil, patch == launchConfig{} && old == launchConfig{}:
		return old, validationError("Valid requests must contain either LaunchTemplate, LaunchConfigurationName, InstanceId or MixedInstancesPolicy parameter.")
	case patch.LaunchTemplate != nil:
		ref, _, err := r.checkTemplateRef(*patch.LaunchTemplate, "")
		return launchConfig{LaunchTemplate: ref}, err
	case patch.MixedInstancesPolicy != nil:
		mixed, err := r.patchMixedPolicy(valueOr(old.MixedInstancesPolicy, mixedPolicy{}), *patch.MixedInstancesPolicy)
		return launchConfig{MixedInstancesPolicy: mixed}, err
	}
	return old, nil
}

// checkTemplateRef validates a reference and returns it as a group stores it, with both the id and the name. A non-empty
// image overrides the template's image.
func (r *region) checkTemplateRef(ref templateRef, image string) (*templateRef, templateData, error) {
	unusable := func(why string) (*templateRef, templateData, error) {
		return nil, templateData{}, validationError("You must use a valid fully-formed launch template. %s", why)
	}
	t, err := r.findTemplate(ref.templateKey)
	if err != nil {
		return unusable(err.Error())
	}
	v, err := t.findVersion(ref.Version)
	if err != nil {
		return unusable(err.Error())
	}
	data := v.data()
	image = cmp.Or(image, data.ImageID)
	switch {
	case image == "":
		return unusable("The request must contain the parameter ImageId")
	case !validImageID(image):
		return unusable("The image id '[" + image + "]' does not exist")
	case data.launchFault() != "":
		return unusable(data.launchFault())
	}
	if _, known := parseInstanceType(data.InstanceType); !known && data.InstanceType != "" {
		return unusable("The instance type '" + data.InstanceType + "' does not exist")
	}
	return &templateRef{t.key(), cmp.Or(ref.Version, defaultVersion)}, data, nil
}

func (r *region) patchMixedPolicy(mixed, patch mixedPolicy) (_ *mixedPolicy, err error) {
	launch := &mixed.LaunchTemplate
	if patch.LaunchTemplate.Overrides != nil {
		launch.Overrides = patch.LaunchTemplate.Overrides
		if err := r.checkOverrides(launch.Overrides); err != nil {
			return nil, err
		}
	}
	if ref := patch.LaunchTemplate.LaunchTemplateSpecification; ref != nil {
		image := ""
		if len(launch.Overrides) > 0 {
			image = launch.Overrides[0].ImageID
		}
		if launch.LaunchTemplateSpecification, err = r.checkMixedTemplate(*ref, image); err != nil {
			return nil, err
		}
	}
	if launch.LaunchTemplateSpecification == nil {
		return nil, validationError("A mixed instances policy needs a LaunchTemplateSpecification.")
	}
	mixed.InstancesDistribution, err = mixed.InstancesDistribution.patched(patch.InstancesDistribution)
	return &mixed, err
}

func (r *region) checkMixedTemplate(ref templateRef, image string) (*templateRef, error) {
	checked, data, err := r.checkTemplateRef(ref, image)
	if data.spot() {
		return nil, validationError("Incompatible launch template: You cannot use a launch template that is set to request Spot Instances (InstanceMarketOptions) when you configure an Auto Scaling group with a mixed instances policy.")
	}
	return checked, err
}

// checkOverrides validates the overrides, and fills in their template references in place.
func (r *region) checkOverrides(overrides []override) (err error) {
	if len(overrides) > 40 {
		return validationError("A mixed instances policy may have at most 40 overrides.")
	}
	seen := map[string]bool{}
	for n, o := range overrides {
		_, known := parseInstanceType(o.InstanceType)
		switch weight := valueOr(o.WeightedCapacity, 1); {
		case !known && o.InstanceRequirements == nil:
			return validationError("The specified instance type '%s' is not valid", o.InstanceType)
		case known && seen[o.InstanceType]:
			return validationError("Cannot add same instance type override more than once: %s", o.InstanceType)
		case weight < 1 || weight > 999 || (o.WeightedCapacity == nil) != (overrides[0].WeightedCapacity == nil):
			return validationError("WeightedCapacity must be between 1 and 999, and set on all overrides or on none.")
		}
		seen[o.InstanceType] = true
		if o.LaunchTemplateSpecification != nil {
			if overrides[n].LaunchTemplateSpecification, err = r.checkMixedTemplate(*o.LaunchTemplateSpecification, o.ImageID); err != nil {
				return err
			}
		}
	}
	return nil
}

const lowestPrice = "lowest-price"

var spotStrategies = []string{lowestPrice, "capacity-optimized", "capacity-optimized-prioritized", "price-capacity-optimized"}

func (d distribution) patched(p distribution) (distribution, error) {
	d.OnDemandAllocationStrategy = cmp.Or(p.OnDemandAllocationStrategy, d.OnDemandAllocationStrategy, "prioritized")
	d.SpotAllocationStrategy = cmp.Or(p.SpotAllocationStrategy, d.SpotAllocationStrategy, lowestPrice)
	d.OnDemandBaseCapacity = cmp.Or(p.OnDemandBaseCapacity, d.OnDemandBaseCapacity, new(0))
	d.OnDemandPercentageAboveBaseCapacity = cmp.Or(p.OnDemandPercentageAboveBaseCapacity, d.OnDemandPercentageAboveBaseCapacity, new(100))
	d.SpotInstancePools = cmp.Or(p.SpotInstancePools, d.SpotInstancePools, new(2))
	d.SpotMaxPrice = clearedBy("", cmp.Or(p.SpotMaxPrice, d.SpotMaxPrice))
	d.DistributionSegments = cmp.Or(p.DistributionSegments, d.DistributionSegments)
	price, err := strconv.ParseFloat(valueOr(d.SpotMaxPrice, "1"), 64)
	switch percent := *d.OnDemandPercentageAboveBaseCapacity; {
	case !slices.Contains(spotStrategies, d.SpotAllocationStrategy):
		return d, validationError("'%s' is not a valid SpotAllocationStrategy.", d.SpotAllocationStrategy)
	case d.OnDemandAllocationStrategy != "prioritized" && d.OnDemandAllocationStrategy != lowestPrice:
		return d, validationError("'%s' is not a valid OnDemandAllocationStrategy.", d.OnDemandAllocationStrategy)
	case *d.OnDemandBaseCapacity < 0 || percent < 0 || percent > 100:
		return d, validationError("OnDemandBaseCapacity cannot be negative, and OnDemandPercentageAboveBaseCapacity must be between 0 and 100.")
	case p.SpotInstancePools != nil && d.SpotAllocationStrategy != lowestPrice:
		return d, validationError("SpotInstancePools option is only available with the lowest-price allocation strategy.")
	case *d.SpotInstancePools < 1 || *d.SpotInstancePools > 20:
		return d, validationError("SpotInstancePools must be between 1 and 20.")
	case err != nil || price < 0.001:
		return d, validationError("SpotMaxPrice must be a number of at least 0.001.")
	}
	if d.SpotAllocationStrategy != lowestPrice {
		d.SpotInstancePools = nil
	}
	return d, nil
}
