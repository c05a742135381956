package terraform

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/layout"
)

const templateResource = "google_compute_instance_template"

// kmsKeyAttributes covers only KMS keys. Customer-supplied keys are secrets, and must not be written to the module.
const kmsKeyAttributes = "kmsKeyName=kms_key_self_link kmsKeyServiceAccount"

var templateForm = form{
	attributes: `machineType minCpuPlatform description=instance_description canIpForward keyRevocationActionType resourcePolicies
		tags.items=tags labels resourceManagerTags metadata.items=metadata`,
	implied: "tags.fingerprint metadata.fingerprint metadata.kind",
	blocks: []form{
		{
			block: "disks=disk",
			attributes: `boot type source deviceName initializeParams.diskName initializeParams.sourceImage initializeParams.sourceSnapshot
				initializeParams.diskType #diskSizeGb #initializeParams.diskSizeGb #initializeParams.provisionedIops
				#initializeParams.provisionedThroughput initializeParams.architecture initializeParams.storagePool
				initializeParams.resourcePolicies guestOsFeatures interface mode autoDelete
				initializeParams.labels initializeParams.resourceManagerTags`,
			implied:   "kind index",
			otherwise: []field{{"auto_delete", boolean(false)}},
			blocks: []form{
				{block: "diskEncryptionKey", attributes: kmsKeyAttributes},
				{block: "initializeParams.sourceImageEncryptionKey", attributes: kmsKeyAttributes},
				{block: "initializeParams.sourceSnapshotEncryptionKey", attributes: kmsKeyAttributes},
			},
		},
		{
			block: "networkInterfaces=network_interface",
			attributes: `network subnetwork networkAttachment networkIP nicType stackType queueCount vlan igmpQuery
				ipv6Address internalIpv6PrefixLength`,
			implied: "kind name fingerprint",
			blocks: []form{
				{block: "accessConfigs=access_config", attributes: "natIP networkTier", implied: "kind type name", meansSomethingEmpty: true},
				{
					block: "ipv6AccessConfigs=ipv6_access_config", attributes: "networkTier", implied: "kind type name", meansSomethingEmpty: true,
					otherwise: []field{{"network_tier", text("PREMIUM")}},
				},
				{block: "aliasIpRanges=alias_ip_range", attributes: "ipCidrRange subnetworkRangeName"},
			},
		},
		{
			block: "scheduling",
			attributes: `provisioningModel preemptible automaticRestart onHostMaintenance instanceTerminationAction terminationTime
				minNodeCpus availabilityDomain`,
			blocks: []form{
				{block: "maxRunDuration", attributes: "#seconds nanos", otherwise: []field{{"seconds", number(0)}}},
				{block: "localSsdRecoveryTimeout", attributes: "#seconds nanos", otherwise: []field{{"seconds", number(0)}}},
				{block: "onInstanceStopAction", attributes: "discardLocalSsd"},
				{block: "nodeAffinities", attributes: "key operator values"},
			},
		},
		{block: "serviceAccounts=service_account", attributes: "email scopes", single: true, otherwise: []field{{"scopes", code("[]")}}},
		{block: "guestAccelerators=guest_accelerator", attributes: "acceleratorType=type acceleratorCount=count"},
		{block: "shieldedInstanceConfig", attributes: "enableSecureBoot enableVtpm enableIntegrityMonitoring"},
		{block: "confidentialInstanceConfig", attributes: "enableConfidentialCompute confidentialInstanceType"},
		{
			block: "reservationAffinity", attributes: "consumeReservationType=type",
			blocks: []form{{block: "=specific_reservation", attributes: "key values"}},
		},
		{
			block:      "advancedMachineFeatures",
			attributes: "enableNestedVirtualization enableUefiNetworking performanceMonitoringUnit threadsPerCore turboMode visibleCoreCount",
		},
		{block: "networkPerformanceConfig", attributes: "totalEgressBandwidthTier"},
	},
}

// maxTemplatePrefix is the longest name_prefix to which the provider appends its full unique suffix.
const maxTemplatePrefix = 37

// gceTemplate adds the instance template for u. The group's other units share it, unless they differ in being spot.
func gceTemplate(m *module, u *layout.Unit) *block {
	g, properties := u.Group, gce.TemplateOf(u)
	name := g.Fleet.Name + "-" + g.Name
	if g.IsSpot() && !u.Spot {
		name += "-on-demand"
	}
	b := m.resource(g.Source, templateResource, name)
	b.set("project", text(g.Fleet.GCE.Project))
	b.set("name_prefix", text(layout.Fit(name, maxTemplatePrefix-1)+"-"))
	if properties.Get("machineType") == nil {
		b.set("machine_type", m.variable(g.Source, name+"-machine-type", "string", fmt.Sprintf("the machine type of group %q", g.Name)))
	}
	boot := properties.Get("disks", "0")
	image := boot.Get("initializeParams", "sourceImage").String()
	blank := image == "" && boot.Get("source") == nil && boot.Get("initializeParams", "sourceSnapshot") == nil
	if strings.Contains(image, "/family/") {
		m.report.Warnf(g.Source.At("image"), "Terraform does not pin an image family: each new machine boots the newest image of %s", image)
	}

	respellTemplate(properties)
	templateForm.fill(b, properties)
	warnOfLeftovers(m.report, g.Source.At("gce", "raw"), templateResource, properties)
	if blank && boot != nil {
		b.blocks[0].set("source_image", m.variable(g.Source, name+"-image", "string", fmt.Sprintf("the image of group %q", g.Name)))
	}
	lifecycle := b.block("lifecycle")
	lifecycle.comment("create_before_destroy", "A template cannot change, nor go while a group uses it.")
	lifecycle.set("create_before_destroy", boolean(true))
	return b
}

// The provider defaults the disk type to pd-standard, from which these machine series cannot boot.
var (
	needsBalancedDisk = regexp.MustCompile(`^([a-z]3|g2)[a-z]*-`)
	needsHyperdisk    = regexp.MustCompile(`^[a-z][4-9][a-z]*-`)
)

const localSSDGB = 375

// respellTemplate adjusts the properties where the provider and the API differ in defaults or structure.
func respellTemplate(properties *doc.Node) {
	dropDefault(properties, "canIpForward", "false")
	// Google sets this field on a spot template. If the module omitted it, the provider would see a change and replace the template.
	if scheduling := properties.Get("scheduling"); scheduling.Get("provisioningModel").String() == "SPOT" {
		scheduling.Set(doc.Text("STOP"), "instanceTerminationAction")
	}
	machineType := properties.Get("machineType").String()
	for _, disk := range properties.Get("disks").Elements() {
		dropDefault(disk, "type", "PERSISTENT")
		switch untyped := disk.Get("source") == nil && disk.Get("initializeParams", "diskType") == nil; {
		case disk.Get("type").String() == "SCRATCH":
			disk.Set(doc.Text("local-ssd"), "initializeParams", "diskType")
			if disk.Get("diskSizeGb") == nil && disk.Get("initializeParams", "diskSizeGb") == nil {
				disk.Set(doc.Int64(localSSDGB), "diskSizeGb")
			}
		case untyped && needsBalancedDisk.MatchString(machineType):
			disk.Set(doc.Text("pd-balanced"), "initializeParams", "diskType")
		case untyped && needsHyperdisk.MatchString(machineType):
			disk.Set(doc.Text("hyperdisk-balanced"), "initializeParams", "diskType")
		}
		features := disk.Get("guestOsFeatures").Elements()
		for i, feature := range features {
			features[i] = &doc.Node{Kind: doc.String, Text: feature.Get("type").String()}
		}
	}
	for _, nic := range properties.Get("networkInterfaces").Elements() {
		if nic.Get("network") == nil && nic.Get("subnetwork") == nil && nic.Get("networkAttachment") == nil {
			nic.Set(doc.Text("default"), "network")
		}
	}
}
