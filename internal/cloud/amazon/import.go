package amazon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// Recast makes these the templates of another fleet in the same place.
func (t *Templates) Recast(f *fleet.Fleet) { t.fleet = f }

// Supports returns the fleet's templates among those that have been listed. No read may be under way.
func (t *Templates) Supports() (supports []cloud.Support) {
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		if found := t.byName[name]; t.owns(found) {
			supports = append(supports, cloud.Support{Resource: Latest(name).Resource(), Group: found.tags[groupTag]})
		}
	}
	return supports
}

// SubnetZones maps subnet ids to their zones.
type SubnetZones map[string]string

// SubnetZones uses a filter, because naming a subnet that has gone would fail the whole call.
func (a *API) SubnetZones(ctx context.Context, ids []string) (SubnetZones, error) {
	var mu sync.Mutex
	zones := SubnetZones{}
	err := Each(ctx, slices.Collect(slices.Chunk(Sorted(ids), valuesPerFilter)), func(ctx context.Context, batch []string) error {
		in := &ec2.DescribeSubnetsInput{Filters: []types.Filter{{Name: aws.String("subnet-id"), Values: batch}}, MaxResults: Int32(1000)}
		found, err := List(ctx, a.Pace, "list subnets", a.ec2.DescribeSubnets, in, &in.NextToken,
			func(out *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken })
		mu.Lock()
		defer mu.Unlock()
		for _, subnet := range found {
			zones[aws.ToString(subnet.SubnetId)] = aws.ToString(subnet.AvailabilityZone)
		}
		return err
	})
	return zones, err
}

// Describe gives a unit its subnets, if a set can hold them.
func (z SubnetZones) Describe(d *cloud.Description, ids []string) {
	set := fleet.Labels{}
	for _, id := range ids {
		set[z[id]] = id
	}
	if len(set) == len(ids) && slices.Equal(set.Keys(), d.Zones) {
		d.Subnets = fleet.SubnetSet(set)
	} else if len(ids) > 0 {
		d.Remark("zones", "a subnet set holds one subnet for each zone, so these are not in the file, and stay: %s", Join(Sorted(ids)))
	}
}

// Describe undoes wantedData. rootDevice is empty where the template names the
// image. It leaves the machine type and the market to the caller.
func (t *Templates) Describe(d *cloud.Description, u *cloud.Unit, v *Version, rootDevice string, wording cloud.Wording) (options fleet.EC2Settings, instanceProfile string, err error) {
	root := cmp.Or(rootDevice, t.rootOf(v))
	rest := v.document(root)
	volume, nic := rest.Get(disks, rootDisk, "Ebs"), rest.Get(nics, primaryNIC)
	d.Image, instanceProfile = rest.Take("ImageId").String(), rest.Take(profile).String()
	d.Disk = fleet.Disk{
		SizeGB: volume.Take("VolumeSize").Number(), Type: volume.Take("VolumeType").String(),
		IOPS: volume.Take("Iops").Number(), Throughput: volume.Take("Throughput").Number(),
	}
	options = fleet.EC2Settings{
		SecurityGroups: rest.Take(securityGroups).Texts(), KeyPair: rest.Take("KeyName").String(),
		PublicIP:      cloud.Flag(nic.Take(publicIP).True(), false),
		DiskEncrypted: cloud.Flag(volume.Take("Encrypted").String() != "false", true), DiskKMSKey: volume.Take("KmsKeyId").String(),
		Reservation: takeReservation(rest), PlacementGroup: rest.Take("Placement", "GroupName").String(),
		Tenancy:          fleet.Tenancy(rest.Take("Placement", "Tenancy").String()),
		MetadataHopLimit: rest.Take("MetadataOptions", "HttpPutResponseHopLimit").Number(),
	}
	if data := rest.Take("UserData"); data != nil {
		d.SetUserData(decoded(data.String()), u, wording)
	}
	rest.Get("MetadataOptions").TakeIf("HttpTokens", "required")
	volume.TakeIf("DeleteOnTermination", "true")
	nic.TakeIf("DeleteOnTermination", "true")
	nic.TakeIf("NetworkCardIndex", "0") // Terraform spells this default out
	rest.Remove("InstanceType")
	if v.Spot() {
		rest.Remove("InstanceMarketOptions")
	}
	for _, field := range ownFields {
		if rest.Take(field.api) != nil {
			d.Remark("", "its template's %s has no place in the file, and stays", field.api)
		}
	}
	for _, name := range rest.Get(nics).Names() {
		rest.Take(nics, name, "SubnetId") // Auto Scaling ignores it
	}
	if found, _ := t.find(v.Ref); u.Mark.Fleet == "" && found.tags[fleetTag] != "" {
		d.Remark("", "fleet %s made its template, so another file may adopt it already; only a fleet of that name can change the template", found.tags[fleetTag])
	}
	options.Raw, err = rawOf(rest, root)
	return options, instanceProfile, err
}

// rawOf puts what is left of a document in the API's own form.
func rawOf(rest *doc.Node, root string) (fleet.Raw, error) {
	if rest.Prune() {
		return nil, nil
	}
	request, err := requestOf(rest, root)
	if err != nil {
		return nil, err
	}
	patch, err := doc.From(request)
	return withoutBlanks(patch).Raw(), err
}

func takeReservation(rest *doc.Node) string {
	const field = "CapacityReservationSpecification"
	var name string
	spec := rest.Get(field)
	switch target, preference := spec.Get("CapacityReservationTarget"), spec.Get("CapacityReservationPreference").String(); {
	case target == nil && preference == "open":
		name = "any"
	case target == nil && preference == "none":
		name = "none"
	case len(target.Names()) == 1 && preference == "":
		name = target.Get(target.Names()[0]).String()
	default:
		return ""
	}
	rest.Remove(field)
	return name
}

// FileTags returns the tags that a file may give.
func FileTags(live fleet.Labels) fleet.Labels {
	tags := maps.Clone(live)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
	})
	return tags
}

// DescribeTags undoes GroupTags, once the size is known.
func DescribeTags(d *cloud.Description, live fleet.Labels, wording cloud.Wording) {
	d.Tags, d.Labels = FileTags(live), fleet.Labels{}
	for _, key := range d.Tags.Keys() {
		for _, prefix := range []string{autoscalerPrefix, "kubernetes.io/cluster/"} {
			if rest, ok := strings.CutPrefix(key, prefix); ok {
				if d.Kubernetes = cmp.Or(d.Kubernetes, &fleet.Kubernetes{}); rest != "enabled" && !strings.Contains(rest, "/") {
					d.Kubernetes.Cluster = cmp.Or(d.Kubernetes.Cluster, rest)
				}
			}
		}
	}
	d.NoNodes = d.Size.Elastic() && live[autoscalerPrefix+"enabled"] == ""
	// Only an elastic group gets these tags from its labels and taints.
	if d.Kubernetes == nil || !d.Size.Elastic() {
		return
	}
	implied := fleet.Labels{autoscalerPrefix + "enabled": "true", autoscalerPrefix + d.Kubernetes.Cluster: "owned"}
	for _, key := range d.Tags.Keys() {
		value := d.Tags[key]
		label, isLabel := strings.CutPrefix(key, labelPrefix)
		taintKey, isTaint := strings.CutPrefix(key, taintPrefix)
		switch taint, ok := fleet.ParseTaint(taintKey + "=" + value); {
		case isLabel && label != fleet.GroupLabel:
			d.Labels[label] = value
		case isTaint && ok:
			d.Taints = append(d.Taints, taint)
		case isLabel, implied[key] != "" && implied[key] == value:
		case wording.Own && key == nodeTemplatePrefix+"resources/ephemeral-storage":
		default:
			continue
		}
		delete(d.Tags, key)
	}
}
