package gce

import (
	"cmp"
	"strconv"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// builder turns a group's settings into a template's properties.
type builder struct {
	unit    *layout.Unit
	options fleet.GCEGroup
	// live holds the properties of the template that the result will be laid over, if there is one.
	live *doc.Node
	// liveTypes are the machine types that the existing MIG picks from.
	liveTypes []string
	defaults  bool
	// asLinux builds the metadata for Linux whatever the image is, to match an existing template that was built that way.
	asLinux bool
}

func (b builder) properties(image string) *doc.Node {
	g := b.unit.Group
	wanted := doc.Obj(doc.Fields{
		"machineType":            b.machineType(),
		"disks":                  b.disks(image),
		"networkInterfaces":      b.nics(),
		"canIpForward":           b.flag(g.GCE.CanIPForward),
		"scheduling":             b.scheduling(),
		"serviceAccounts":        b.serviceAccounts(),
		"reservationAffinity":    reservation(g.GCE.Reservation),
		"shieldedInstanceConfig": b.shielded(),
		"minCpuPlatform":         doc.Text(g.GCE.MinCPUPlatform),
		"labels":                 doc.Map(g.Tags),
	})
	wanted.Set(doc.Set(g.GCE.NetworkTags), "tags", "items")
	wanted.Set(doc.Map(b.metadata()), "metadata", "items")
	if gpus := g.GCE.GPUs; gpus != nil {
		wanted.Set(doc.Of(doc.Obj(doc.Fields{"acceleratorType": doc.Text(gpus.Type), "acceleratorCount": doc.Int(gpus.Count)})), "guestAccelerators")
	}
	wanted = doc.Patch(wanted, rawPatch(g, nil))
	for i, disk := range wanted.Get("disks").Elements() {
		if disk.Get("diskSizeGb") == nil && repeatsSize(b.live.Get("disks", strconv.Itoa(i))) {
			disk.Set(disk.Get("initializeParams", "diskSizeGb"), "diskSizeGb")
		}
	}
	return wanted
}

// repeatsSize reports whether a disk gives its size in both places, as Terraform's do.
func repeatsSize(disk *doc.Node) bool {
	size := disk.Get("diskSizeGb")
	return size != nil && size.String() == disk.Get("initializeParams", "diskSizeGb").String()
}

// rawPatch parses gce.raw, which may be a patch of the template's properties or of the whole template.
func rawPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	at := g.Source.At("gce", "raw")
	if at.Has("properties") {
		type template struct {
			Properties *compute.InstanceProperties `json:"properties"`
		}
		return canonical(doc.Conform[template](g.GCE.Raw, at, r).Get("properties"))
	}
	return canonical(doc.Conform[compute.InstanceProperties](g.GCE.Raw, at, r))
}

// flag returns a boolean whose default is false.
func (b builder) flag(value *bool) *doc.Node {
	if value == nil && !b.defaults {
		return nil
	}
	return doc.Bool(ptr.Deref(value))
}

func (b builder) machineType() *doc.Node {
	types, live := b.unit.Group.MachineTypes, b.live.Get("machineType")
	// With several machine types, the MIG's own list overrides the type in the template.
	if len(types) == 0 || len(types) > 1 && !b.defaults {
		return live
	}
	return doc.Text(types[0])
}

func (b builder) disks(image string) *doc.Node {
	disk := b.unit.Group.Disk
	boot := doc.Obj(nil)
	if b.defaults {
		boot = doc.Obj(doc.Fields{"boot": doc.Bool(true), "autoDelete": doc.Bool(true), "type": doc.Text("PERSISTENT")})
	}
	for name, value := range (doc.Fields{
		"sourceImage": doc.Text(image), "diskSizeGb": doc.Int64(disk.SizeGB), "diskType": doc.Text(disk.Type),
		"provisionedIops": doc.Int64(disk.IOPS), "provisionedThroughput": doc.Int64(disk.Throughput),
	}) {
		boot.Set(value, "initializeParams", name)
	}
	boot.Set(doc.Text(b.options.DiskKMSKey), "diskEncryptionKey", "kmsKeyName")
	disks := doc.Of(boot)
	for left := b.options.LocalSSDs; left > 0; {
		// Disks are matched by position, so someone else's data disk keeps its place.
		next := doc.Obj(nil)
		if live := b.live.Get("disks", strconv.Itoa(len(disks.Items))); live == nil || live.Get("type").String() == "SCRATCH" {
			next = doc.Obj(doc.Fields{"type": doc.Text("SCRATCH"), "interface": doc.Text("NVME"), "autoDelete": doc.Bool(true)})
			next.Set(doc.Text("local-ssd"), "initializeParams", "diskType")
			left--
		}
		disks.Items = append(disks.Items, next)
	}
	return disks
}

func (b builder) nics() *doc.Node {
	nics, place := b.options.NICs, b.unit.Group.Fleet.GCE
	if len(nics) == 0 {
		if !b.defaults {
			return nil
		}
		nics = []fleet.NIC{{}}
	}
	list := doc.Of()
	for _, nic := range nics {
		out := doc.Obj(nil)
		if nic.Subnetwork != "" {
			out.Set(doc.Text(subnetworkLink(place, nic).String()), "subnetwork")
		}
		if nic.Network != "" || nic.Subnetwork == "" && b.defaults {
			out.Set(doc.Text(networkLink(place, nic).String()), "network")
		}
		switch public := b.flag(nic.PublicIP).String(); public {
		case "true":
			out.Set(doc.Of(doc.Obj(doc.Fields{"type": doc.Text("ONE_TO_ONE_NAT")})), "accessConfigs")
		case "false":
			out.Set(doc.Absent(), "accessConfigs")
		}
		list.Items = append(list.Items, out)
	}
	for len(list.Items) < len(b.live.Get("networkInterfaces").Elements()) {
		list.Items = append(list.Items, doc.Absent())
	}
	return list
}

func subnetworkLink(place *fleet.GCEFleet, nic fleet.NIC) google.Link {
	return google.Resolve(nic.Subnetwork, google.Link{Project: place.Project, Scope: "regions/" + place.Region, Kind: "subnetworks"})
}

func networkLink(place *fleet.GCEFleet, nic fleet.NIC) google.Link {
	return google.Resolve(cmp.Or(nic.Network, "default"), google.Link{Project: place.Project, Scope: "global", Kind: "networks"})
}

func (b builder) serviceAccounts() *doc.Node {
	if b.options.ServiceAccount == "" {
		return nil
	}
	names := b.options.Scopes
	if len(names) == 0 && (b.defaults || b.live.Get("serviceAccounts") == nil) {
		names = []string{"cloud-platform"}
	}
	scopes := doc.Set(google.Scopes(names))
	if scopes == nil {
		scopes = b.live.Get("serviceAccounts", "0", "scopes")
	}
	return doc.Of(doc.Obj(doc.Fields{"email": doc.Text(b.options.ServiceAccount), "scopes": scopes}))
}

func reservation(name string) *doc.Node {
	affinity := google.Reservation(name)
	if affinity != nil && affinity.Get("key") == nil {
		// An adopted template may name a reservation. Only SPECIFIC_RESERVATION allows that, so remove the name.
		affinity.Set(doc.Absent(), "key")
		affinity.Set(doc.Absent(), "values")
	}
	return affinity
}

func (b builder) shielded() *doc.Node {
	s := b.options.Shielded
	if s == nil {
		return nil
	}
	value := func(given *bool, name string, fallback bool) bool {
		if live := b.live.Get("shieldedInstanceConfig", name); live != nil && !b.defaults {
			fallback = live.String() == "true"
		}
		return *cmp.Or(given, &fallback)
	}
	vtpm := value(s.VTPM, "enableVtpm", true)
	return shieldedConfig(value(s.SecureBoot, "enableSecureBoot", false), vtpm, vtpm && value(s.IntegrityMonitoring, "enableIntegrityMonitoring", true))
}

func shieldedConfig(secureBoot, vtpm, monitoring bool) *doc.Node {
	return doc.Obj(doc.Fields{"enableSecureBoot": doc.Bool(secureBoot), "enableVtpm": doc.Bool(vtpm), "enableIntegrityMonitoring": doc.Bool(monitoring)})
}
