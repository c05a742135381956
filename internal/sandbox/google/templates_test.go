package google_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheServerCompletesATemplate(t *testing.T) {
	c := newCloud(t)
	op := c.write("POST "+templates, templateBody("v1", spot, `{"canIpForward":false,"shieldedInstanceConfig":{"enableSecureBoot":true},
		"networkInterfaces":[{"network":"global/networks/main","subnetwork":"regions/us-west1/subnetworks/z","accessConfigs":[{}]},{"subnetwork":"regions/us-west1/subnetworks/a"}]}`))
	c.get(templates+"/"+op.text("targetId")).want("name", "v1", "selfLink", link+templates+"/v1").at("properties").want(
		"canIpForward", "false",
		"disks.0.index", "0", "disks.0.deviceName", "persistent-disk-0",
		"disks.0.initializeParams.sourceImage", "projects/debian-cloud/global/images/family/debian-12",
		"networkInterfaces.0.subnetwork", link+"regions/us-west1/subnetworks/z",
		"networkInterfaces.0.accessConfigs.0.type", "ONE_TO_ONE_NAT",
		"networkInterfaces.1.name", "nic1", "networkInterfaces.1.network", link+"global/networks/a",
		"scheduling.preemptible", "true", "scheduling.automaticRestart", "false",
		"scheduling.onHostMaintenance", "TERMINATE", "scheduling.instanceTerminationAction", "STOP",
		"shieldedInstanceConfig.enableVtpm", "true", "metadata.kind", "compute#metadata")
	c.get("regions/us-west1/subnetworks/z").want("network", link+"global/networks/main")
	c.try("GET regions/us-west1/instanceTemplates/"+op.text("targetId"), "").refused(404, "notFound", "")
}

func TestTemplateRules(t *testing.T) {
	c := newCloud(t)
	nics := func(networkAndSubnet ...string) string {
		var list []string
		for _, pair := range networkAndSubnet {
			list = append(list, fmt.Sprintf(`{"network":"global/networks/%c","subnetwork":"regions/us-west1/subnetworks/%s"}`, pair[0], pair))
		}
		return `{"machineType":"n2-standard-4","networkInterfaces":[` + strings.Join(list, ",") + `]}`
	}
	item := func(key string, size int) string {
		return fmt.Sprintf(`{"key":%q,"value":%q}`, key, strings.Repeat("x", size))
	}
	metadata := func(items ...string) string { return `{"metadata":{"items":[` + strings.Join(items, ",") + `]}}` }

	for want, properties := range map[string]string{
		"not a URL":                         `{"machineType":"zones/us-west1-b/machineTypes/e2-small"}`,
		"machineType' not specified":        `{"machineType":null}`,
		"cannot be a boot disk":             `{"disks":[{"boot":true,"initializeParams":{"sourceImage":"i","diskType":"hyperdisk-throughput"}}]}`,
		"h4d-standard-192 does not support": `{"machineType":"h4d-standard-192","scheduling":{"onHostMaintenance":"MIGRATE"}}`,
		"No disks":                          `{"disks":[]}`,
		"needs an image":                    `{"disks":[{"boot":true}]}`,
		"name of a disk type":               `{"disks":[{"boot":true,"initializeParams":{"sourceImage":"i","diskType":"zones/z/diskTypes/pd-ssd"}}]}`,
		"metadata.items[0].key":             metadata(item("a.b", 1)),
		"duplicate keys":                    metadata(item("a", 1), item("a", 1)),
		"262144":                            metadata(item("a", 256<<10+1)),
		"524288":                            metadata(item("a", 256<<10), item("b", 256<<10)),
		"label key":                         `{"labels":{"drover/group":"a"}}`,
		"label value":                       `{"labels":{"a":"B"}}`,
		"tags.items[0]":                     `{"tags":{"items":["Web"]}}`,
		"AutomaticRestart is true":          `{"scheduling":{"preemptible":true,"automaticRestart":true}}`,
		"OnHostMaintenance isn't TERMINATE": `{"scheduling":{"provisioningModel":"SPOT","onHostMaintenance":"MIGRATE"}}`,
		"live migration":                    `{"guestAccelerators":[{"acceleratorType":"nvidia-l4","acceleratorCount":1}]}`,
		"needs the vTPM":                    `{"shieldedInstanceConfig":{"enableVtpm":false}}`,
		"At least one network":              `{"networkInterfaces":[]}`,
		"At most one access config":         `{"networkInterfaces":[{"accessConfigs":[{},{}]}]}`,
		"URL is malformed":                  `{"networkInterfaces":[{"subnetwork":"main"}]}`,
		"at most 4 network interfaces":      nics("a1", "b1", "c1", "d1", "e1"),
		"at most 2 network interfaces":      merged(nics("a1", "b1", "c1"), `{"machineType":"e2-medium"}`),
		"Subnetworks must be distinct":      nics("a1", "a1"),
		"only if nic0 is in it":             nics("a1", "b1", "b2"),
	} {
		c.try("POST "+templates, templateBody("v1", properties)).want("error.code", "400").mentions("error.message", want)
	}
	c.try("POST "+templates, templateBody(strings.Repeat("a", 64))).refused(400, "invalid", "resource.name")
	c.try("POST regions/us-east1/instanceTemplates", templateBody("v1", nics("a1"))).refused(400, "invalid", "template's region")
	c.wantResources()
	c.template("v1", nics("a1", "b1", "a2"))
}

func TestATemplateInUseCannotBeDeleted(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 1)
	c.template("v2")
	c.try("DELETE "+templates+"/v1", "").refused(400, "resourceInUseByAnotherResource", "instanceGroupManagers/g")

	c.write("POST "+g+"/setInstanceTemplate", uses("v2"))
	c.write("DELETE "+templates+"/v1", "").want("operationType", "delete") // though a machine was built from it
	c.write("POST "+g+"/recreateInstances", naming(c.members(g)...))
	c.wantResources("instanceGroupManagers/g", "instanceTemplates/v2")
}
