package amazon

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// Describe turns a template version into fleet file settings; it is the inverse of wantedData.
// rootDevice is "" if the template names the image. The caller describes the machine type and the spot settings.
func (t *Templates) Describe(d *cloud.Description, u *cloud.Unit, v *Version, rootDevice string, wording cloud.Wording) (options fleet.EC2Settings, instanceProfile string, err error) {
	root := cmp.Or(rootDevice, t.rootOf(v))
	rest := v.document(root).Clone()
	volume, nic := rest.Get(disks, rootDisk, "Ebs"), rest.Get(nics, primaryNIC)
	d.Image, instanceProfile = rest.Take("ImageId").String(), rest.Take(profile).String()
	d.Disk = fleet.Disk{
		SizeGB: volume.Take("VolumeSize").Number(), Type: volume.Take("VolumeType").String(),
		IOPS: volume.Take("Iops").Number(), Throughput: volume.Take("Throughput").Number(),
	}
	options = fleet.EC2Settings{
		SecurityGroups: fleet.References(rest.Take(securityGroups).Texts()), KeyPair: rest.Take("KeyName").String(),
		PublicIP:      cloud.Flag(nic.Take(publicIP).True(), false),
		DiskEncrypted: cloud.Flag(volume.Take("Encrypted").String() != "false", true), DiskKMSKey: volume.Take("KmsKeyId").String(),
		Reservation: takeReservation(rest), PlacementGroup: rest.Take("Placement", "GroupName").String(),
		Tenancy:          fleet.Tenancy(rest.Take("Placement", "Tenancy").String()),
		MetadataHopLimit: rest.Take("MetadataOptions", "HttpPutResponseHopLimit").Number(),
	}
	if data := rest.Take("UserData"); data != nil {
		options.Bootstrap = describeBootData(d, decoded(data.String()), u, wording)
	}
	rest.Get("MetadataOptions").TakeIf("HttpTokens", "required")
	volume.TakeIf("DeleteOnTermination", "true")
	nic.TakeIf("DeleteOnTermination", "true")
	nic.TakeIf("NetworkCardIndex", "0") // Terraform spells this default out
	rest.Remove("InstanceType")
	options.CapacityBlock = isID(options.Reservation, "cr") && rest.Get("InstanceMarketOptions").TakeIf("MarketType", capacityBlock)
	if u.Mark.Fleet != "" {
		rest.Get("MetadataOptions").TakeIf(metadataTags, "disabled")
	}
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

// rawOf converts the fields that have no key in the file back to the API's form, for raw.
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

// FileTags returns the live tags without those whose prefix is reserved, which a file may not set.
func FileTags(live fleet.Labels) fleet.Labels {
	tags := maps.Clone(live)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
	})
	return tags
}

// DescribeTags turns an Auto Scaling group's tags into the file's tags, labels and taints; it is the inverse of GroupTags.
// d.Size must be set.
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
	// GroupTags derives cluster-autoscaler's tags only for an elastic group. In any other group they stay plain tags.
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
