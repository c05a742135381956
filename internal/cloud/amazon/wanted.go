package amazon

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

const defaultVolumeType = "gp3"

// wantedData returns the template data that the file asks for, before raw is applied. An adopted unit gets none of drover's defaults.
func wantedData(u *layout.Unit, image string) *doc.Node {
	g, options := u.Group, SettingsOf(u.Group)
	volume := doc.Obj(doc.Fields{
		"VolumeSize": doc.Int(g.Disk.SizeGB), "VolumeType": doc.Text(g.Disk.Type),
		"Iops": doc.Int(g.Disk.IOPS), "Throughput": doc.Int(g.Disk.Throughput), "KmsKeyId": doc.Text(options.DiskKMSKey),
	})
	data := doc.Obj(doc.Fields{
		"ImageId": doc.Text(image), "KeyName": doc.Text(options.KeyPair), "UserData": userData(u),
		profile: doc.Text(g.AWS.InstanceProfile), securityGroups: doc.Set(g.SecurityGroups()),
		"CapacityReservationSpecification": reservation(options.Reservation),
	})
	if options.CapacityBlock {
		data.Set(doc.Text(capacityBlock), "InstanceMarketOptions", "MarketType")
	}
	data.Set(doc.Text(options.PlacementGroup), "Placement", "GroupName")
	data.Set(doc.Text(string(options.Tenancy)), "Placement", "Tenancy")
	data.Set(doc.Int(options.MetadataHopLimit), "MetadataOptions", "HttpPutResponseHopLimit")
	if !u.Adopted {
		data.Set(doc.Text("required"), "MetadataOptions", "HttpTokens")
		data.Set(doc.Bool(true), nics, primaryNIC, "DeleteOnTermination")
		volume.Set(doc.Bool(true), "DeleteOnTermination")
		volume.Set(doc.Text(cmp.Or(g.Disk.Type, defaultVolumeType)), "VolumeType")
	}
	if !u.Adopted || options.PublicIP != nil {
		data.Set(doc.Text(strconv.FormatBool(ptr.Deref(options.PublicIP))), nics, primaryNIC, publicIP)
	}
	if !u.Adopted || options.DiskEncrypted != nil || options.DiskKMSKey != "" {
		volume.Set(doc.Bool(options.DiskEncrypted == nil || *options.DiskEncrypted), "Encrypted")
	}
	if len(volume.Fields) > 0 {
		data.Set(volume, disks, rootDisk, "Ebs")
	}
	return data
}

func userData(u *layout.Unit) *doc.Node {
	if u.Group.UserData != nil && u.UserData() == "" {
		return doc.Absent()
	}
	return doc.Text(base64.StdEncoding.EncodeToString([]byte(u.UserData())))
}

// reservation returns the CapacityReservationSpecification for the reservation key.
// It marks the other ways to name a reservation as absent, because EC2 accepts only one of them.
func reservation(name string) *doc.Node {
	preference, id, group := doc.Absent(), doc.Absent(), doc.Absent()
	switch {
	case name == "":
		return nil
	case strings.EqualFold(name, "any"):
		preference = doc.Text("open")
	case strings.EqualFold(name, "none"):
		preference = doc.Text("none")
	case isARN(name):
		group = doc.Text(name)
	default:
		id = doc.Text(name)
	}
	target := doc.Obj(doc.Fields{"CapacityReservationId": id, "CapacityReservationResourceGroupArn": group})
	return doc.Obj(doc.Fields{"CapacityReservationPreference": preference, "CapacityReservationTarget": target})
}

const capacityBlock = "capacity-block"

// UsesCapacityBlock reports whether the file asks for a capacity block, by the capacityBlock key or in raw.
func UsesCapacityBlock(g *fleet.Group) bool {
	return SettingsOf(g).CapacityBlock || RawPatch(g, nil).Get("InstanceMarketOptions", "MarketType").String() == capacityBlock
}
