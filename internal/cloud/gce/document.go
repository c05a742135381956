package gce

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
)

// documentOf returns a template's properties in the form that they are compared in.
func documentOf(properties *compute.InstanceProperties) *doc.Node {
	n, err := doc.From(properties)
	if err != nil || n == nil {
		return doc.Obj(nil) // what was decoded from JSON always encodes
	}
	// The client's types drop false when they are encoded, and two of these three flags default to true.
	if s := properties.ShieldedInstanceConfig; s != nil {
		n.Set(shieldedConfig(s.EnableSecureBoot, s.EnableVtpm, s.EnableIntegrityMonitoring), "shieldedInstanceConfig")
	}
	for i, disk := range properties.Disks {
		n.Get("disks").Items[i].Set(doc.Bool(disk.AutoDelete), "autoDelete")
	}
	n.Get("metadata").Remove("fingerprint")
	n.Get("metadata").Remove("kind")
	n.Get("tags").Remove("fingerprint")
	return canonical(n)
}

// canonical keys metadata by name and sorts the lists whose order means nothing.
func canonical(n *doc.Node) *doc.Node {
	if items := n.Get("metadata", "items"); items != nil && items.Kind == doc.List {
		byKey := doc.Obj(nil)
		for _, item := range items.Items {
			value := item.Get("value")
			if value == nil {
				value = &doc.Node{Kind: doc.String}
			}
			byKey.Set(value, item.Get("key").String())
		}
		n.Set(byKey, "metadata", "items")
	}
	sortSet(n.Get("tags"), "items")
	for _, account := range n.Get("serviceAccounts").Elements() {
		sortSet(account, "scopes")
	}
	return n
}

func sortSet(parent *doc.Node, name string) {
	var values []string
	for _, item := range parent.Get(name).Elements() {
		values = append(values, item.String())
	}
	parent.Set(doc.Set(values), name)
}

// propertiesOf undoes documentOf.
func propertiesOf(n *doc.Node) (*compute.InstanceProperties, error) {
	n = n.Clone()
	if byKey := n.Get("metadata", "items"); byKey != nil {
		items := doc.Of()
		for _, key := range byKey.Names() {
			items.Items = append(items.Items, doc.Obj(doc.Fields{"key": doc.Text(key), "value": byKey.Fields[key]}))
		}
		n.Set(items, "metadata", "items")
	}
	return google.Decode[compute.InstanceProperties](n)
}

// fieldNames turns the API's paths into the fleet file's. The first match counts.
var fieldNames = strings.NewReplacer(
	"disks[0].initializeParams.sourceImage", "image",
	"disks[0].initializeParams.diskSizeGb", "disk.sizeGB",
	"disks[0].initializeParams.diskType", "disk.type",
	"disks[0].initializeParams.provisionedIops", "disk.iops",
	"disks[0].initializeParams.provisionedThroughput", "disk.throughput",
	"disks[0].diskEncryptionKey.kmsKeyName", "diskKmsKey",
	"serviceAccounts[0].email", "serviceAccount",
	"serviceAccounts[0].scopes", "scopes",
	"networkInterfaces", "nics",
	"tags.items", "networkTags",
)

var (
	keyMaterial = regexp.MustCompile(`\.(rawKey|rsaEncryptedKey)$`)
	// nicIdentity matches what a replacement template may not change.
	nicIdentity = regexp.MustCompile(`^networkInterfaces\[\d+\](\.(network|subnetwork|networkAttachment))?$`)
	// everyTemplate matches the fields that every new template has. A plan does not show that they are added.
	everyTemplate = regexp.MustCompile(`^disks\[0\]\.(boot|autoDelete|type)$`)
	// serverAdded matches the fields that Compute adds to a disk or NIC. A plan does not show that they are removed.
	serverAdded = regexp.MustCompile(`^(disks|networkInterfaces).*\.(kind|index|name)$`)
)

// changesOf turns a template's differences into changes for the plan. It hides secret values.
func changesOf(differences []doc.Difference, userDataKey string) []cloud.Change {
	var changes []cloud.Change
	for _, d := range differences {
		key, isMetadata := strings.CutPrefix(d.Path, "metadata.items.")
		label, isLabel := strings.CutPrefix(d.Path, "labels.")
		disk, isSize := strings.CutSuffix(d.Path, "].diskSizeGb")
		switch {
		case isMetadata && key == userDataKey:
			changes = append(changes, cloud.Hidden("userData", d.From, d.To))
		case isMetadata:
			changes = append(changes, cloud.MetadataChange("metadata."+key, d.From, d.To))
		case isLabel:
			changes = append(changes, cloud.Change{Field: "tags." + label, From: d.From, To: d.To})
		case keyMaterial.MatchString(d.Path):
			changes = append(changes, cloud.Hidden(d.Path, d.From, d.To))
		case isSize && slices.Contains(differences, doc.Difference{Path: disk + "].initializeParams.diskSizeGb", From: d.From, To: d.To}):
		case d.From == "" && everyTemplate.MatchString(d.Path), d.To == "" && serverAdded.MatchString(d.Path):
		default:
			changes = append(changes, cloud.Change{Field: fieldNames.Replace(d.Path), From: short(d.From), To: short(d.To)})
			if last := &changes[len(changes)-1]; last.From == last.To {
				last.From, last.To = d.From, d.To
			}
		}
	}
	return changes
}

// short returns a link's name, and any other value as it is.
func short(value string) string {
	if link, ok := google.ParseLink(value); ok {
		return link.Name
	}
	return value
}
