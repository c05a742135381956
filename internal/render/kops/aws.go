package kops

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// awsKeys are the keys of a group's aws block that are carried over to the spec.
var awsKeys = strings.Fields(`subnets securityGroups publicIP diskEncrypted diskKmsKey tenancy metadataHopLimit instanceProfile
	loadBalancers targetGroups spotStrategy capacityRebalance suspendProcesses`)

// rawOnlyKeys are the keys of a group's aws block whose kops counterparts must be given in kops.raw.
var rawOnlyKeys = []string{"bootstrap", "hooks", "warmPool", "groupRaw"}

func (b builder) aws(spec *doc.Node) {
	g, options := b.Group, b.Group.AWS
	set := cmp.Or(options.Subnets, "private")
	if sets := slices.Collect(maps.Keys(g.Fleet.AWS.Subnets)); len(sets) == 1 {
		set = cmp.Or(options.Subnets, sets[0])
	}
	var groups, processes []string
	seen := map[string]bool{}
	for _, key := range rawOnlyKeys {
		if at := g.Source.At("aws"); at.Has(key) {
			b.report.Warnf(at.At(key), "aws.%s is left out; give what kops has for it in kops.raw", key)
		}
	}
	if i := slices.IndexFunc(options.TargetGroups, func(ref fleet.Reference) bool { return !ref.IsID() }); i >= 0 {
		b.report.Errorf(g.Source.At("aws", "targetGroups").Index(i), "kops takes a target group only by its ARN")
	}
	for _, id := range g.SecurityGroups() {
		if !seen[id] {
			groups, seen[id] = append(groups, id), true
		}
	}
	for _, process := range options.SuspendProcesses {
		processes = append(processes, string(process))
	}
	maps.Copy(spec.Fields, doc.Obj(doc.Fields{
		"image": doc.Text(awsImage(g.Image)), "subnets": b.subnets(func(zone string) string { return set + "-" + zone }),
		"cloudLabels": doc.Map(b.awsTags()), "additionalSecurityGroups": list(groups), "externalLoadBalancers": b.balancers(),
		"associatePublicIp": b.flagOr(options.PublicIP, false), "tenancy": doc.Text(string(options.Tenancy)),
		"rootVolumeEncryption": b.flagOr(options.DiskEncrypted, true), "rootVolumeEncryptionKey": doc.Text(options.DiskKMSKey),
		"suspendProcesses": list(processes), "capacityRebalance": optional(options.CapacityRebalance),
	}).Fields)
	spec.Set(doc.Int(options.MetadataHopLimit), "instanceMetadata", "httpPutResponseHopLimit")
	if !b.Adopted {
		spec.Set(doc.Text("required"), "instanceMetadata", "httpTokens")
	}
	if profile := options.InstanceProfile; strings.HasPrefix(profile, "arn:") {
		spec.Set(doc.Text(profile), "iam", "profile")
	} else if profile != "" {
		b.report.Warnf(g.Source.At("aws", "instanceProfile"), "aws.instanceProfile is left out, so kops makes a profile: it takes an ARN, not a name")
	}
	b.purchase(spec)
}

// awsImage converts an SSM alias to the "ssm:" form, which is the only one that kops reads.
func awsImage(image string) string {
	if strings.HasPrefix(image, "/") {
		return "ssm:" + image
	}
	return strings.TrimPrefix(image, "resolve:")
}

func (b builder) awsTags() fleet.Labels {
	g, tags := b.Group, amazon.GroupTags(b.Unit)
	for key, value := range tags {
		_, own := g.Tags[key]
		// kops writes these itself, from nodeLabels and taints.
		derived := strings.Contains(key, "/node-template/label/") || strings.Contains(key, "/node-template/taint/")
		if reserved := isReservedTag(key, value, b.Name); reserved || derived && !own {
			if delete(tags, key); reserved {
				b.report.Warnf(g.Source.At("tags", key).Key(), "tag %s is left out: kops reserves it", key)
			}
		}
	}
	return tags
}

func (b builder) balancers() *doc.Node {
	entries := doc.Of()
	for _, name := range b.Group.AWS.LoadBalancers {
		entries.Items = append(entries.Items, doc.Obj(doc.Fields{"loadBalancerName": doc.Text(name)}))
	}
	for _, arn := range b.Group.TargetGroups() {
		entries.Items = append(entries.Items, doc.Obj(doc.Fields{"targetGroupArn": doc.Text(arn)}))
	}
	if len(entries.Items) == 0 {
		return nil
	}
	return entries
}

// purchase writes the machine types and the spot settings. A spot group with one machine type and only a price needs just
// maxPrice. Any other spot group, and any group with several types, needs a mixed instances policy.
func (b builder) purchase(spec *doc.Node) {
	g, policy := b.Group, doc.Obj(nil)
	several, strategy := len(g.MachineTypes) > 1, g.AWS.SpotStrategy
	if b.Spot {
		if g.Spot.MaxPrice > 0 {
			spec.Set(doc.Text(strconv.FormatFloat(g.Spot.MaxPrice, 'f', -1, 64)), "maxPrice")
		}
		if several || g.Spot.MaxPrice == 0 || b.OnDemandBase > 0 || g.Spot.OnDemandPercent > 0 || strategy != "" {
			if !b.Adopted {
				strategy = cmp.Or(strategy, fleet.PriceCapacityOptimized)
			}
			// kops treats a missing percentage as 100, so 0 must be written too.
			policy = doc.Obj(doc.Fields{
				"onDemandAboveBase": number(g.Spot.OnDemandPercent), "onDemandBase": doc.Int(b.OnDemandBase),
				"spotAllocationStrategy": doc.Text(string(strategy)),
			})
		}
	}
	if several || len(policy.Fields) > 0 {
		policy.Set(list(g.MachineTypes), "instances")
		spec.Set(policy, "mixedInstancesPolicy")
	}
}
