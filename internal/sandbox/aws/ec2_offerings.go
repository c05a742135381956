package aws

import (
	"cmp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// realTypes are the instance types that AWS's SDK knows.
var realTypes = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, t := range types.InstanceType("").Values() {
		names[string(t)] = true
	}
	return names
})

// isOffered reports whether a zone offers an instance type. A zone that ends in z offers only m5; all others offer every real type.
func isOffered(instanceType, zone string) bool {
	return realTypes()[instanceType] && (!strings.HasSuffix(zone, "z") || strings.HasPrefix(instanceType, "m5."))
}

type describeOfferingsInput struct {
	ec2Page
	LocationType string
	Filters      []ec2Filter `query:"Filter"`
}

type offering struct{ InstanceType, LocationType, Location string }

type offeringsOutput struct {
	InstanceTypeOfferingSet []offering
	NextToken               string
}

var offeringFields = filterFields[offering]{
	"instance-type": func(o offering) string { return o.InstanceType },
	"location":      func(o offering) string { return o.Location },
}

func (r *region) describeOfferings(in describeOfferingsInput) (*offeringsOutput, error) {
	locations, names := []string{r.name}, mentioned(nil, in.Filters, "instance-type")
	if in.LocationType == "availability-zone" {
		locations = r.zones()
	}
	if len(names) == 0 {
		names = sortedKeys(realTypes())
	}
	var found []offering
	for _, name := range names {
		for _, location := range where(locations, func(location string) bool { return isOffered(name, location) }) {
			found = append(found, offering{name, cmp.Or(in.LocationType, "region"), location})
		}
	}
	found, err := applyFilters(found, in.Filters, offeringFields, nil)
	if err != nil {
		return nil, err
	}
	found, next, err := paginate(r, found, func(o offering) string { return o.InstanceType + " " + o.Location }, in.page(), pageSizes{5, 1000, 1000})
	return &offeringsOutput{found, next}, err
}
