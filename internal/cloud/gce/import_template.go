package gce

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// describeTemplate undoes builder.properties.
func (p *Provider) describeTemplate(d *cloud.Description, u *cloud.Unit, wording cloud.Wording) {
	t, options := recordOf(u).template, &d.GCE
	rest := t.properties().Clone()
	if name := rest.Take("machineType").String(); name != "" {
		d.MachineTypes = []string{name}
	}
	if d.Tags = rest.Take("labels").Labels(); d.Tags["goog-terraform-provisioned"] != "" && u.Mark.Fleet == "" {
		d.Remark("", "Terraform made its template; if the MIG is still in a state, take it out before you apply this file")
	}
	options.NetworkTags = rest.Take("tags").Get("items").Texts()
	options.CanIPForward = cloud.Flag(rest.Take("canIpForward").True(), false)
	options.MinCPUPlatform = rest.Take("minCpuPlatform").String()
	options.Reservation = google.TakeReservation(rest)
	options.GPUs = google.TakeGPUs(rest, "guestAccelerators")
	if account := rest.Get("serviceAccounts", "0"); len(rest.Get("serviceAccounts").Elements()) == 1 && account.Get("scopes") != nil {
		options.ServiceAccount, options.Scopes = account.Get("email").String(), google.ShortScopes(account.Get("scopes").Texts())
		rest.Remove("serviceAccounts")
	}
	if s := rest.Take("shieldedInstanceConfig"); s != nil {
		options.Shielded = &fleet.Shielded{
			SecureBoot: new(s.Get("enableSecureBoot").True()), VTPM: cloud.Flag(s.Get("enableVtpm").True(), true),
			IntegrityMonitoring: cloud.Flag(s.Get("enableIntegrityMonitoring").True(), true),
		}
	}
	p.takeDisks(d, rest, wording)
	if t.family != "none" && t.family != "" && d.Image != "" {
		d.Image = t.family
	}
	p.takeNICs(d, rest)
	takeScheduling(d, rest, t.properties())
	describeMetadata(d, rest.Take("metadata").Get("items").Labels(), u, wording)
	options.Raw = rest.Raw()
}

// takeDisks turns the disks into the file's own keys, if those can express all of them.
// Otherwise it leaves the whole list in rest, because gce.raw replaces a list and cannot add to it.
func (p *Provider) takeDisks(d *cloud.Description, rest *doc.Node, wording cloud.Wording) {
	for _, disk := range rest.Get("disks").Elements() {
		disk.Remove("kind")
		disk.Remove("index")
		disk.TakeIf("mode", "READ_WRITE")
		params := disk.Get("initializeParams")
		if repeatsSize(disk) {
			disk.Remove("diskSizeGb")
		}
		for _, key := range []*doc.Node{disk.Get("diskEncryptionKey"), params.Get("sourceImageEncryptionKey"), params.Get("sourceSnapshotEncryptionKey")} {
			for _, name := range key.Names() {
				if keyMaterial.MatchString("."+name) && !wording.Secrets {
					d.Withhold("gce.raw.disks."+name, key.Take(name).String())
				}
			}
		}
	}
	disks := rest.Get("disks").Clone()
	boot := disks.Get("0")
	params := boot.Get("initializeParams")
	image, key := params.Take("sourceImage").String(), boot.Take("diskEncryptionKey", "kmsKeyName").String()
	size := fleet.Disk{
		SizeGB: params.Take("diskSizeGb").Number(), Type: params.Take("diskType").String(),
		IOPS: params.Take("provisionedIops").Number(), Throughput: params.Take("provisionedThroughput").Number(),
	}
	boot.TakeIf("boot", "true")
	boot.TakeIf("type", "PERSISTENT")
	boot.TakeIf("interface", "SCSI")
	plain := image != ""
	for i, disk := range disks.Elements() {
		disk.Remove("deviceName")
		disk.TakeIf("autoDelete", "true")
		if params := disk.Get("initializeParams"); i > 0 {
			params.TakeIf("diskSizeGb", "375")
			plain = plain && disk.TakeIf("type", "SCRATCH") && disk.TakeIf("interface", "NVME") && params.TakeIf("diskType", "local-ssd")
		}
	}
	if !plain || !disks.Prune() {
		d.Remark("gce.raw.disks", "the disks have settings that only raw can hold, and raw replaces the whole list; change the image and the boot disk here")
		return
	}
	rest.Remove("disks")
	d.Image, d.Disk = p.shorten(image, "global", "images"), size
	d.GCE.DiskKMSKey, d.GCE.LocalSSDs = key, len(disks.Items)-1
}

func (p *Provider) takeNICs(d *cloud.Description, rest *doc.Node) {
	var nics []fleet.NIC
	for _, nic := range rest.Get("networkInterfaces").Elements() {
		nic.Remove("kind")
		nic.Remove("name")
		nic.TakeIf("stackType", "IPV4_ONLY")
		for _, access := range slices.Concat(nic.Get("accessConfigs").Elements(), nic.Get("ipv6AccessConfigs").Elements()) {
			access.Remove("kind")
		}
	}
	list := rest.Get("networkInterfaces").Clone()
	for _, nic := range list.Elements() {
		access := nic.Get("accessConfigs", "0")
		nics = append(nics, fleet.NIC{
			Network:    p.shorten(nic.Take("network").String(), "global", "networks"),
			Subnetwork: p.shorten(nic.Take("subnetwork").String(), "regions/"+p.region, "subnetworks"),
			PublicIP:   cloud.Flag(access != nil, false),
		})
		access.Remove("name")
		access.TakeIf("type", "ONE_TO_ONE_NAT")
		access.TakeIf("networkTier", "PREMIUM")
	}
	if !list.Prune() {
		d.Remark("gce.raw.networkInterfaces", "the interfaces have settings that only raw can hold, and raw replaces the whole list; change them here")
		return
	}
	rest.Remove("networkInterfaces")
	if !slices.Equal(nics, []fleet.NIC{{Network: "default"}}) {
		d.GCE.NICs = nics
	}
}

// takeScheduling sets spot or preemptible in the description.
// It leaves in rest only the scheduling fields that differ from what drover would send for such machines.
func takeScheduling(d *cloud.Description, rest, live *doc.Node) {
	scheduling := rest.Get("scheduling")
	if scheduling.Get("provisioningModel").String() == "SPOT" {
		d.Spot = &fleet.Spot{Enabled: true}
	} else if scheduling.Get("preemptible").True() {
		d.GCE.Preemptible = new(true)
	}
	b := builder{unit: &layout.Unit{Group: &fleet.Group{Settings: d.Settings}, Spot: d.Spot != nil}, options: d.GCE, live: live}
	asked := b.scheduling()
	b.defaults = true
	for name, usual := range b.scheduling().Fields {
		scheduling.TakeIf(name, usual.String())
	}
	for _, name := range asked.Names() {
		if value := asked.Get(name); live.Get("scheduling", name) == nil && value.Kind != doc.Null && value.Text != "false" {
			rest.Set(doc.Absent(), "scheduling", name)
		}
	}
}

func describeMetadata(d *cloud.Description, items fleet.Labels, u *cloud.Unit, wording cloud.Wording) {
	env, isNode := items[kubeEnv]
	if d.NoNodes = !isNode; isNode {
		d.Kubernetes = &fleet.Kubernetes{}
		var node cloud.Node
		readKubeEnv(&node, env)
		delete(node.Labels, fleet.GroupLabel)
		d.Labels, d.Taints = node.Labels, node.Taints
		g := &fleet.Group{Name: u.Mark.Group, Fleet: &fleet.Fleet{Kubernetes: d.Kubernetes}, Settings: fleet.Settings{Role: fleet.Node, Labels: d.Labels, Taints: d.Taints}}
		if wording.Own && env == kubeEnvOf(&layout.Unit{Group: g}, osimage.Named(d.Image)) {
			delete(items, kubeEnv)
		} else if len(d.Labels)+len(d.Taints) > 0 {
			d.Remark("", "its labels and taints were read from the kube-env metadata, which does not follow a change to them")
		}
	}
	for _, key := range []string{"startup-script", "user-data"} {
		if data := items[key]; data != "" {
			delete(items, key)
			if d.SetUserData(data, u, wording); d.UserData != nil {
				d.GCE.UserDataKey = cloud.Unless(key, userDataKey(&fleet.Group{Settings: d.Settings}))
			}
			break
		}
	}
	d.GCE.Metadata = d.Metadata("gce.metadata", items, wording)
}
