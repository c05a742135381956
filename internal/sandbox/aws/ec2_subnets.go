package aws

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const vpcID = "vpc-05a4db0c500000001"

func validSubnetID(id string) bool {
	return strings.HasPrefix(id, "subnet-") && id != "subnet-"
}

// subnetZone returns a subnet's zone. The first request that mentions a subnet fixes its zone permanently.
func (r *region) subnetZone(id string) string {
	if r.SubnetZones[id] == "" {
		r.SubnetZones[id] = r.zoneSuggestedBy(id)
		r.changes++
	}
	return r.SubnetZones[id]
}

// namesItsZone matches subnet ids that end in 000 and a zone letter. Such a subnet gets that zone even if it is first
// looked up with a filter for another.
var namesItsZone = regexp.MustCompile(`000[a-f]$`)

// isAnothers reports whether the subnet belongs to another account, which it does if that account mentioned it first. The
// sample and cluster subnets exist in every account.
func (r *region) isAnothers(id string) bool {
	for key, other := range r.all {
		if name, _ := splitRegionKey(key); name == r.name && r.SubnetZones[id] == "" && other.SubnetZones[id] != "" && !slices.Contains(clusterSubnets, id) && sampleSubnets[id] == nil {
			return true
		}
	}
	return false
}

// zoneSuggestedBy derives a zone from the last character of a subnet id: a to f is the zone's letter, and 1 to 9 its position.
func (r *region) zoneSuggestedBy(subnetID string) string {
	letter := 'a'
	switch last := rune(subnetID[len(subnetID)-1]); {
	case 'a' <= last && last <= 'f':
		letter = last
	case '1' <= last && last <= '9':
		letter += last - '1'
	}
	return r.name + string(letter)
}

// pairSubnets assigns each new subnet to one of the request's zones, by position if the lists are equally long. If the
// subnets' zones then differ from the request's, it stores nothing and returns false.
func (r *region) pairSubnets(subnets, zones []string) bool {
	paired := map[string]string{}
	for i, id := range subnets {
		switch {
		case r.SubnetZones[id] != "":
			paired[id] = r.SubnetZones[id]
		case len(subnets) == len(zones):
			paired[id] = zones[i]
		case len(zones) == 1:
			paired[id] = zones[0]
		default:
			paired[id] = r.zoneSuggestedBy(id)
		}
	}
	if !slices.Equal(sortedSet(sortedValues(paired)), sortedSet(zones)) {
		return false
	}
	maps.Copy(r.SubnetZones, paired)
	return true
}

type describeSubnetsInput struct {
	ec2Page
	SubnetIDs []string    `query:"SubnetId"`
	Filters   []ec2Filter `query:"Filter"`
}

type subnetView struct {
	SubnetID, SubnetArn, AvailabilityZone, VpcID, State, OwnerID string
	AvailableIPAddressCount                                      int  `query:"availableIpAddressCount"`
	MapPublicIPOnLaunch                                          bool `query:"mapPublicIpOnLaunch"`
}

type subnetsOutput struct {
	SubnetSet []subnetView
	NextToken string
}

var subnetFields = filterFields[subnetView]{
	"subnet-id":               func(s subnetView) string { return s.SubnetID },
	"availability-zone":       func(s subnetView) string { return s.AvailabilityZone },
	"vpc-id":                  func(s subnetView) string { return s.VpcID },
	"map-public-ip-on-launch": func(s subnetView) string { return strconv.FormatBool(s.MapPublicIPOnLaunch) },
	"state":                   func(s subnetView) string { return s.State },
}

func (r *region) describeSubnets(in describeSubnetsInput) (*subnetsOutput, error) {
	if err := in.checkBeside(in.SubnetIDs, "subnetSet"); err != nil {
		return nil, err
	}
	for _, id := range in.SubnetIDs {
		if !validSubnetID(id) {
			return nil, badRequest("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
		}
	}
	ids := where(mentioned(in.SubnetIDs, in.Filters, "subnet-id"), validSubnetID)
	if len(ids) == 0 {
		ids = sortedSet(append(sortedKeys(r.SubnetZones), sortedKeys(sampleSubnets)...))
	}
	ids = where(ids, func(id string) bool { return !r.isAnothers(id) })
	if zones := mentioned(nil, in.Filters, "availability-zone"); len(zones) == 1 {
		for _, id := range where(ids, func(id string) bool { return r.SubnetZones[id] == "" && !namesItsZone.MatchString(id) }) {
			r.SubnetZones[id] = zones[0]
			r.changes++
		}
	}
	subnets := convert(ids, func(id string) subnetView {
		return subnetView{id, r.arn("ec2", "subnet/"+id), r.subnetZone(id), vpcID, "available", r.account, 4091, sampleSubnets[id]["tier"] == "public"}
	})
	subnets, err := applyFilters(subnets, in.Filters, subnetFields, func(s subnetView) tags { return sampleSubnets[s.SubnetID] })
	if err != nil {
		return nil, err
	}
	subnets, next, err := paginate(r, subnets, subnetFields["subnet-id"], in.page(), pageSizes{5, 1000, 1000})
	return &subnetsOutput{subnets, next}, err
}
