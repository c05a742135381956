package aws

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

// templateData is the part of a launch template that the fake acts on. The full template is stored as a query.Tree, so
// that every field is returned as it was sent.
type templateData struct {
	ImageID, InstanceType, UserData string
	IamInstanceProfile              *query.Tree
	InstanceRequirements            *query.Tree
	HibernationOptions              struct{ Configured bool }
	MetadataOptions                 struct{ InstanceMetadataTags string }
	InstanceMarketOptions           struct {
		MarketType  string
		SpotOptions struct{ MaxPrice string }
	}
	SecurityGroupIDs  []string           `query:"SecurityGroupId"`
	SecurityGroups    []string           `query:"SecurityGroup"`
	NetworkInterfaces []networkInterface `query:"NetworkInterface"`
	BlockDevices      []blockDevice      `query:"BlockDeviceMapping"`
	TagSpecifications []tagSpecification `query:"TagSpecification"`
}

type networkInterface struct {
	SubnetID                 string
	AssociatePublicIPAddress bool `query:"AssociatePublicIpAddress"`
}

type blockDevice struct {
	DeviceName string
	Ebs        *volume
}

type volume struct {
	VolumeType                   string
	VolumeSize, Iops, Throughput *int
}

func (d templateData) spot() bool { return d.InstanceMarketOptions.MarketType == "spot" }

func (d templateData) exposesTags() bool { return d.MetadataOptions.InstanceMetadataTags == "enabled" }

var metadataTagKey = regexp.MustCompile(`^[-+=.,_:@0-9a-zA-Z]+$`)

// metadataTagFault returns EC2's message for the first key that is not allowed when tags are exposed in instance metadata, or "".
func metadataTagFault(keys []string) string {
	if i := slices.IndexFunc(keys, func(key string) bool { return !metadataTagKey.MatchString(key) }); i >= 0 {
		return "'" + keys[i] + "' is not a valid tag key. Tag keys must match pattern ([0-9a-zA-Z\\-_+=,.@:]{1,255}), and must not be a reserved name ('.', '..', '_index')"
	}
	return ""
}

// checkTemplateData makes the few checks that EC2 makes when a version is stored.
func checkTemplateData(tree *query.Tree) error {
	if tree == nil || len(tree.Fields) == 0 {
		return badRequest("MissingParameter", "The request must contain the parameter LaunchTemplateData")
	}
	data, err := query.Decode[templateData](tree)
	if err != nil {
		return invalidValue("%v", err)
	}
	userData, err := base64.StdEncoding.DecodeString(data.UserData)
	if err != nil {
		return badRequest("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	}
	if len(userData) > 16<<10 {
		return badRequest("InvalidUserData.Malformed", "User data is limited to 16384 bytes.")
	}
	return nil
}

// launchFault returns why no instance could start from the data, or "". EC2 accepts such data in a template, and reports
// the fault only when the template is used.
func (d templateData) launchFault() string {
	if len(d.NetworkInterfaces) > 0 && len(d.SecurityGroupIDs)+len(d.SecurityGroups) > 0 {
		return "When a network interface is provided, the security groups must be a part of it."
	}
	if len(d.NetworkInterfaces) > 1 && slices.ContainsFunc(d.NetworkInterfaces, func(n networkInterface) bool { return n.AssociatePublicIPAddress }) {
		return "The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces."
	}
	for _, device := range d.BlockDevices {
		if device.Ebs != nil && device.Ebs.fault() != "" {
			return device.Ebs.fault()
		}
	}
	return ""
}

func (v volume) fault() string {
	kind := cmp.Or(v.VolumeType, "gp3")
	provisioned := kind == "io1" || kind == "io2"
	switch {
	case provisioned && valueOr(v.Iops, 0) < 100:
		return "The parameter iops must be at least 100 for " + kind + " volumes."
	case v.Iops != nil && !provisioned && kind != "gp3":
		return "The parameter iops is not supported for " + kind + " volumes."
	case v.Iops != nil && kind == "gp3" && (*v.Iops < 3000 || *v.Iops > 80000):
		return "The parameter iops must be between 3000 and 80000 for gp3 volumes."
	case v.Throughput != nil && kind != "gp3":
		return "The parameter throughput is not supported for " + kind + " volumes."
	case v.Throughput != nil && (*v.Throughput < 125 || *v.Throughput > 2000):
		return "The parameter throughput must be between 125 and 2000 for gp3 volumes."
	}
	return ""
}

// listSpelling is how a reply names a list and its elements.
type listSpelling struct{ list, item string }

// oddLists holds the exceptions to the rule that a reply names a list by adding "Set" to its name in the request. The keys
// are "Parent.Name", as the request spells them.
var oddLists = map[string]listSpelling{
	".LicenseSpecification":               {"LicenseSet", "item"},
	"NetworkInterface.SecurityGroupId":    {"GroupSet", "groupId"},
	"SecondaryInterface.PrivateIpAddress": {"PrivateIpAddressesSet", "item"},
}

// respell converts template data from the field names of a request to those of a reply.
func respell(tree *query.Tree, parent string) *query.Tree {
	reply := &query.Tree{Value: tree.Value}
	for name, field := range tree.Fields {
		if !field.IsList() {
			reply.Set(name, respell(field, name))
			continue
		}
		spelling := cmp.Or(oddLists[parent+"."+name], listSpelling{name + "Set", "item"})
		items := &query.Tree{}
		for position, item := range field.Fields {
			items.Set(position, respell(item, name))
		}
		reply.Set(spelling.list, &query.Tree{Fields: map[string]*query.Tree{spelling.item: items}})
	}
	return reply
}

func withImage(tree *query.Tree, id string) *query.Tree {
	return tree.Merge(&query.Tree{Fields: map[string]*query.Tree{"ImageId": {Value: id}}})
}

func validImageID(id string) bool {
	return strings.HasPrefix(id, "ami-") || strings.HasPrefix(id, "resolve:ssm:")
}
