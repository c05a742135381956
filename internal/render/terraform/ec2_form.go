package terraform

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// launchTemplateForm maps EC2's launch template data to aws_launch_template. rootDevice is the device name for a disk that has
// none. securityGroups, if not nil, is used for a network interface that names none.
func launchTemplateForm(rootDevice, securityGroups expr) form {
	nic := networkInterfaceForm
	nic.otherwise = []field{{"security_groups", securityGroups}}
	return form{
		attributes: `KeyName KernelId RamDiskId EbsOptimized DisableApiStop DisableApiTermination InstanceInitiatedShutdownBehavior
			SecurityGroupIds=vpc_security_group_ids`,
		blocks: []form{
			{block: "IamInstanceProfile", attributes: "Name Arn"},
			{
				block: "BlockDeviceMappings", attributes: "DeviceName NoDevice VirtualName", otherwise: []field{{"device_name", rootDevice}},
				blocks: []form{{
					block:      "Ebs",
					attributes: "VolumeType VolumeSize Iops Throughput Encrypted KmsKeyId SnapshotId VolumeInitializationRate DeleteOnTermination",
				}},
			},
			nic,
			{
				block: "SecondaryInterfaces",
				attributes: `NetworkCardIndex DeviceIndex InterfaceType SecondarySubnetId PrivateIpAddresses PrivateIpAddressCount
					DeleteOnTermination`,
			},
			{block: "MetadataOptions", attributes: "HttpEndpoint HttpTokens HttpPutResponseHopLimit HttpProtocolIpv6 InstanceMetadataTags"},
			{block: "Placement", attributes: "GroupName GroupId PartitionNumber Tenancy Affinity HostId HostResourceGroupArn AvailabilityZone SpreadDomain"},
			{
				block: "CapacityReservationSpecification", attributes: "CapacityReservationPreference",
				blocks: []form{{block: "CapacityReservationTarget", attributes: "CapacityReservationId CapacityReservationResourceGroupArn"}},
			},
			{block: "InstanceMarketOptions", attributes: "MarketType"},
			{block: "CpuOptions", attributes: "CoreCount ThreadsPerCore AmdSevSnp NestedVirtualization"},
			{block: "CreditSpecification", attributes: "CpuCredits"},
			{block: "EnclaveOptions", attributes: "Enabled"},
			{block: "HibernationOptions", attributes: "Configured"},
			{block: "LicenseSpecifications=license_specification", attributes: "LicenseConfigurationArn"},
			{block: "MaintenanceOptions", attributes: "AutoRecovery"},
			{block: "Monitoring", attributes: "Enabled"},
			{block: "NetworkPerformanceOptions", attributes: "BandwidthWeighting"},
			{
				block: "PrivateDnsNameOptions",
				attributes: `HostnameType EnableResourceNameDnsARecord=enable_resource_name_dns_a_record
					EnableResourceNameDnsAAAARecord=enable_resource_name_dns_aaaa_record`,
			},
			{block: "TagSpecifications", attributes: "ResourceType Tags"},
		},
	}
}

var networkInterfaceForm = form{
	block: "NetworkInterfaces",
	attributes: `NetworkCardIndex DeviceIndex InterfaceType Description NetworkInterfaceId AssociatePublicIpAddress
		AssociateCarrierIpAddress Groups=security_groups PrivateIpAddress PrivateIpAddresses=ipv4_addresses
		SecondaryPrivateIpAddressCount=ipv4_address_count Ipv4Prefixes Ipv4PrefixCount PrimaryIpv6 Ipv6Addresses Ipv6AddressCount
		Ipv6Prefixes Ipv6PrefixCount DeleteOnTermination`,
	blocks: []form{
		{block: "ConnectionTrackingSpecification", attributes: "TcpEstablishedTimeout UdpStreamTimeout UdpTimeout"},
		{block: "EnaSrdSpecification", attributes: "EnaSrdEnabled", blocks: []form{{block: "EnaSrdUdpSpecification", attributes: "EnaSrdUdpEnabled"}}},
	},
}

// addressLists are the lists that hold objects in the API but strings in Terraform. Each maps to the field that has the string.
var addressLists = map[string]string{
	"PrivateIpAddresses": "PrivateIpAddress", "Ipv4Prefixes": "Ipv4Prefix", "Ipv6Addresses": "Ipv6Address", "Ipv6Prefixes": "Ipv6Prefix",
}

// reshapeLaunchData rewrites the fields whose structure differs between the API and the provider.
func reshapeLaunchData(data *doc.Node, raw fleet.Source, r *fleet.Report) {
	for _, spec := range data.Get("TagSpecifications").Elements() {
		tags := fleet.Labels{}
		for _, tag := range spec.Get("Tags").Elements() {
			tags[tag.Get("Key").String()] = tag.Get("Value").String()
		}
		spec.Set(doc.Map(tags), "Tags")
	}
	for _, nic := range slices.Concat(data.Get("NetworkInterfaces").Elements(), data.Get("SecondaryInterfaces").Elements()) {
		for name, field := range addressLists {
			var addresses []string
			for _, item := range nic.Get(name).Elements() {
				if addresses = append(addresses, item.Get(field).String()); item.Get("Primary").String() == "true" {
					nic.Set(item.Get(field), "PrivateIpAddress")
				}
			}
			nic.Set(doc.Set(addresses), name)
		}
	}
	if disks := data.Get("BlockDeviceMappings"); disks != nil {
		disks.Items = slices.DeleteFunc(disks.Items, func(disk *doc.Node) bool {
			name, omitted := disk.Get("DeviceName").String(), disk.Get("NoDevice")
			if name == amazon.ImagesRoot {
				disk.Remove("DeviceName")
			}
			if omitted == nil || omitted.Text != "" {
				return false
			}
			r.Warnf(raw, "raw: NoDevice is left out, and %s stays as the image has it: the provider cannot send an empty value", name)
			return true
		})
	}
}
