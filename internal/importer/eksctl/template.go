package eksctl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// readVolume reads the boot disk of a group, or one of its additionalVolumes, with eksctl's defaults.
func readVolume(in *fields) fleet.Disk {
	disk := fleet.Disk{
		SizeGB: in.countOr("volumeSize", defaultVolumeSize), Type: cmp.Or(lower(in.text("volumeType")), defaultVolumeType),
		IOPS: in.countOr("volumeIOPS", 0), Throughput: in.countOr("volumeThroughput", 0),
	}
	if strings.HasPrefix(disk.Type, "io") {
		disk.IOPS = cmp.Or(disk.IOPS, defaultIOPS)
	}
	return disk
}

func (g *nodeGroup) readDisk() {
	if g.has("launchTemplate") {
		return
	}
	disk := readVolume(g.fields)
	g.settings.Add("volumeSize", func(out *fleet.Group) { out.Disk.SizeGB = disk.SizeGB })
	g.settings.Add("volumeType", func(out *fleet.Group) {
		if out.Disk.Type = disk.Type; strings.HasPrefix(disk.Type, "io") {
			out.Disk.IOPS = disk.IOPS // an io1 or io2 volume is invalid without IOPS
		}
	})
	g.settings.Add("volumeIOPS", func(out *fleet.Group) { out.Disk.IOPS = disk.IOPS })
	g.settings.Add("volumeThroughput", func(out *fleet.Group) { out.Disk.Throughput = disk.Throughput })
	encrypted, key := g.flag("volumeEncrypted"), g.text("volumeKmsKeyID")
	g.ec2("volumeEncrypted", func(out *fleet.EC2Settings) { out.DiskEncrypted = encrypted })
	g.ec2("volumeKmsKeyID", func(out *fleet.EC2Settings) { out.DiskKMSKey = key })

	volumes := doc.Of()
	for i, item := range g.items("additionalVolumes") {
		in := newFields(item, "an additional volume", g.report)
		disk := readVolume(in)
		volumes.Items = append(volumes.Items, doc.Obj(doc.Fields{"DeviceName": doc.Text(in.text("volumeName")), "Ebs": doc.Obj(doc.Fields{
			"VolumeSize": doc.Int(disk.SizeGB), "VolumeType": doc.Text(disk.Type), "Iops": doc.Int(disk.IOPS), "Throughput": doc.Int(disk.Throughput),
			"Encrypted": optional(in.flag("volumeEncrypted")), "KmsKeyId": doc.Text(in.text("volumeKmsKeyID")), "SnapshotId": doc.Text(in.text("snapshotID")),
		})}))
		g.noteRest(fmt.Sprintf("additionalVolumes[%d]", i), in)
	}
	if len(volumes.Items) > 0 {
		g.raw("additionalVolumes", volumes, "BlockDeviceMappings")
	}
}

func optional(value *bool) *doc.Node {
	if value == nil {
		return nil
	}
	return doc.Bool(*value)
}

// raw adds a setting that the fleet file has no key for, as a raw patch to the launch template. It does nothing if value is nil.
func (g *nodeGroup) raw(key string, value *doc.Node, path ...string) {
	if value == nil {
		return
	}
	g.ec2(key, func(out *fleet.EC2Settings) {
		patch, _ := doc.Parse(out.Raw) // nil until the first raw setting
		patch = cmp.Or(patch, doc.Obj(nil))
		patch.Set(value, path...)
		out.Raw = patch.JSON()
	})
}

// readTemplate reads the rest of what eksctl puts in a launch template.
func (g *nodeGroup) readTemplate() {
	hops := 2
	if g.is("disablePodIMDS", true) {
		hops = 1
	}
	if g.is("disableIMDSv1", false) && hops > 1 {
		g.raw("disableIMDSv1", doc.Text("optional"), "MetadataOptions", "HttpTokens")
	}
	g.ec2("disablePodIMDS", func(out *fleet.EC2Settings) { out.MetadataHopLimit = hops })

	if g.is("ssh.allow", false) {
		g.get("ssh")
	} else if keyPair := g.text("ssh.publicKeyName"); keyPair != "" {
		g.ec2("ssh.publicKeyName", func(out *fleet.EC2Settings) { out.KeyPair = keyPair })
	} else if g.has("ssh.allow") || g.has("ssh.publicKey") || g.has("ssh.publicKeyPath") {
		g.note(g.block("keyPair"), "eksctl imports the SSH key as a key pair; give that one's name")
	}

	const target = "capacityReservation.capacityReservationTarget."
	preferences := map[string]string{"open": "any"}
	preference := g.text("capacityReservation.capacityReservationPreference")
	reservation := cmp.Or(g.text(target+"capacityReservationID"), g.text(target+"capacityReservationResourceGroupARN"), preferences[preference], preference)
	placement := g.text("placement.groupName")
	g.ec2("capacityReservation", func(out *fleet.EC2Settings) { out.Reservation = reservation })
	g.ec2("placement.groupName", func(out *fleet.EC2Settings) { out.PlacementGroup = placement })

	g.raw("instanceMarketOptions", doc.Text(g.text("instanceMarketOptions.marketType")), "InstanceMarketOptions", "MarketType")
	g.raw("cpuCredits", doc.Text(lower(g.text("cpuCredits"))), "CreditSpecification", "CpuCredits")
	g.raw("ebsOptimized", optional(g.flag("ebsOptimized")), "EbsOptimized")
	g.raw("enableDetailedMonitoring", optional(g.flag("enableDetailedMonitoring")), "Monitoring", "Enabled")
	g.raw("enclaveEnabled", optional(g.flag("enclaveEnabled")), "EnclaveOptions", "Enabled")
	if g.is("efaEnabled", true) {
		g.note(g.block("raw"), "efaEnabled is not carried over: eksctl looks up the machines' network cards, and makes a placement group and a security group")
	}
}
