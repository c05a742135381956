package amazon

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// Template data is compared in a form that has one spelling for each meaning.
// Disks, interfaces and tags are maps instead of lists, the primary interface's
// security groups are at the top, and the instance profile is one string.
const (
	disks          = "BlockDeviceMappings"
	rootDisk       = "root"
	nics           = "NetworkInterfaces"
	primaryNIC     = "primary"
	publicIP       = "AssociatePublicIpAddress"
	securityGroups = "SecurityGroupIds"
	profile        = "IamInstanceProfile"
	tagSpecs       = "TagSpecifications"
)

// document returns the version in the form that it is compared in.
func (v *Version) document(rootDevice string) *doc.Node {
	if v == nil {
		return nil
	}
	if v.decoded != nil && rootDevice == v.note.root {
		return v.decoded
	}
	n, _ := doc.From(&v.data) // the SDK's types always encode
	n.Remove("Operator")
	n.Get("MetadataOptions").Remove("State")
	return canonical(withoutBlanks(n), rootDevice)
}

// withoutBlanks removes empty strings, lists and objects, which is how the SDK's unset enumerations and lists encode.
func withoutBlanks(n *doc.Node) *doc.Node {
	for _, item := range n.Items {
		withoutBlanks(item)
	}
	maps.DeleteFunc(n.Fields, func(name string, field *doc.Node) bool {
		withoutBlanks(field)
		// NoDevice takes effect by being present, even with an empty value.
		return field.Text == "" && len(field.Items)+len(field.Fields) == 0 && name != "NoDevice"
	})
	return n
}

// canonical rewrites template data, or a patch on it, into the form that it is compared in. It changes n in place.
func canonical(n *doc.Node, rootDevice string) *doc.Node {
	if n == nil {
		return nil
	}
	keyBy(n, disks, func(disk *doc.Node) (string, *doc.Node) {
		name := disk.Get("DeviceName").String()
		if disk.Remove("DeviceName"); name == rootDevice {
			name = rootDisk
		}
		return name, disk
	})
	keyBy(n, nics, func(nic *doc.Node) (string, *doc.Node) {
		sortSet(nic, "Groups")
		key := "card" + cmp.Or(nic.Get("NetworkCardIndex").String(), "0") + "device" + cmp.Or(nic.Get("DeviceIndex").String(), "0")
		if key != "card0device0" {
			return key, nic
		}
		n.Set(nic.Get("Groups"), securityGroups)
		nic.Remove("Groups")
		nic.Remove("DeviceIndex")
		// Store the flag as text, so that false differs from absent. Absent leaves the choice to the subnet.
		nic.Set(doc.Text(nic.Get(publicIP).String()), publicIP)
		return primaryNIC, nic
	})
	keyBy(n, tagSpecs, func(spec *doc.Node) (string, *doc.Node) {
		keyBy(spec, "Tags", func(tag *doc.Node) (string, *doc.Node) {
			return tag.Get("Key").String(), cmp.Or(tag.Get("Value"), &doc.Node{Kind: doc.String})
		})
		return spec.Get("ResourceType").String(), spec.Get("Tags")
	})
	sortSet(n, securityGroups)
	n.Set(doc.Text(cmp.Or(n.Get(profile, "Arn").String(), n.Get(profile, "Name").String())), profile)
	return n
}

// keyBy turns a list into a map.
func keyBy(parent *doc.Node, name string, entry func(item *doc.Node) (key string, value *doc.Node)) {
	list := parent.Get(name)
	if list == nil || list.Kind != doc.List {
		return
	}
	byKey := doc.Obj(nil)
	for _, item := range list.Items {
		if item.Kind == doc.Object {
			key, value := entry(item)
			byKey.Set(value, key)
		}
	}
	parent.Set(byKey, name)
}

// listOf undoes keyBy.
func listOf(parent *doc.Node, name string, item func(key string, value *doc.Node) *doc.Node) {
	byKey, list := parent.Get(name), doc.Of()
	for _, key := range byKey.Names() {
		list.Items = append(list.Items, item(key, byKey.Fields[key]))
	}
	if parent.Remove(name); len(list.Items) > 0 {
		parent.Set(list, name)
	}
}

func sortSet(parent *doc.Node, name string) {
	slices.SortFunc(parent.Get(name).Elements(), func(a, b *doc.Node) int { return strings.Compare(a.Text, b.Text) })
}

// requestOf undoes canonical.
func requestOf(n *doc.Node, rootDevice string) (*types.RequestLaunchTemplateData, error) {
	n = n.Clone()
	listOf(n, disks, func(name string, disk *doc.Node) *doc.Node {
		if name == rootDisk {
			name = rootDevice
		}
		disk.Set(doc.Text(name), "DeviceName")
		return disk
	})
	// Once there is an interface, EC2 wants the security groups on it.
	if groups := n.Get(securityGroups); len(n.Get(nics).Names()) > 0 {
		n.Set(groups, nics, primaryNIC, "Groups")
		n.Set(&doc.Node{Kind: doc.Literal, Text: "0"}, nics, primaryNIC, "DeviceIndex")
		n.Remove(securityGroups)
	}
	if public := n.Get(nics, primaryNIC, publicIP); public != nil {
		public.Kind = doc.Literal
	}
	listOf(n, nics, func(_ string, nic *doc.Node) *doc.Node { return nic })
	if list := n.Get(nics).Elements(); len(list) > 1 {
		// The primary interface sorts last by its key. Move it to the front, where people expect it.
		n.Get(nics).Items = slices.Concat(list[len(list)-1:], list[:len(list)-1])
	}
	listOf(n, tagSpecs, func(resourceType string, tags *doc.Node) *doc.Node {
		spec := doc.Obj(doc.Fields{"ResourceType": doc.Text(resourceType), "Tags": tags})
		listOf(spec, "Tags", func(key string, value *doc.Node) *doc.Node {
			return doc.Obj(doc.Fields{"Key": doc.Text(key), "Value": value})
		})
		return spec
	})
	if name := n.Get(profile); isARN(name.String()) {
		n.Set(doc.Obj(doc.Fields{"Arn": name}), profile)
	} else if name != nil {
		n.Set(doc.Obj(doc.Fields{"Name": name}), profile)
	}
	return doc.Decode[types.RequestLaunchTemplateData](n)
}

func isARN(text string) bool { return strings.HasPrefix(text, "arn:") }

var spelling = doc.Rules{Same: sameValue}

// sameValue reports whether two different spellings of the value at a path mean the same.
func sameValue(at, live, wanted string) bool {
	switch at {
	case profile:
		return isARN(live) != isARN(wanted) && path.Base(live) == path.Base(wanted)
	case "InstanceMarketOptions.SpotOptions.MaxPrice":
		return Price(live) == Price(wanted)
	case "UserData":
		return decoded(live) == decoded(wanted)
	}
	return false
}

// Price returns a price in its shortest spelling, and any other text as it is.
func Price(text string) string {
	if price, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(price, 'f', -1, 64)
	}
	return text
}

func decoded(userData string) string {
	if data, err := base64.StdEncoding.DecodeString(userData); err == nil {
		return string(data)
	}
	return userData
}
