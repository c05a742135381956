package amazon

import (
	"cmp"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
)

const rootVolume = disks + "." + rootDisk + ".Ebs."

// fieldNames turns the API's paths into the fleet file's.
var fieldNames = map[string]string{
	"ImageId":                                 "image",
	"InstanceType":                            "machineTypes",
	"KeyName":                                 "keyPair",
	profile:                                   "instanceProfile",
	securityGroups:                            "securityGroups",
	nics + "." + primaryNIC + "." + publicIP:  "publicIP",
	rootVolume + "VolumeSize":                 "disk.sizeGB",
	rootVolume + "VolumeType":                 "disk.type",
	rootVolume + "Iops":                       "disk.iops",
	rootVolume + "Throughput":                 "disk.throughput",
	rootVolume + "Encrypted":                  "diskEncrypted",
	rootVolume + "KmsKeyId":                   "diskKmsKey",
	"Placement.GroupName":                     "placementGroup",
	"Placement.Tenancy":                       "tenancy",
	"MetadataOptions.HttpPutResponseHopLimit": "metadataHopLimit",
}

// changesOf turns a template's differences into changes for the plan. It hides the content of user data.
func changesOf(differences []doc.Difference, isNew bool) []cloud.Change {
	var changes []cloud.Change
	for _, d := range differences {
		switch {
		case d.Path == "UserData":
			changes = append(changes, cloud.Hidden("userData", decoded(d.From), decoded(d.To)))
		case isNew && strings.HasSuffix(d.Path, ".DeleteOnTermination") && d.To == "true":
			// Every new template has this setting, so it is not worth showing.
		default:
			changes = append(changes, cloud.Change{Field: cmp.Or(fieldNames[d.Path], d.Path), From: d.From, To: d.To})
		}
	}
	return changes
}
