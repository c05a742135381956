package kops

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

var roles = map[fleet.Role]string{fleet.Node: "Node", fleet.ControlPlane: "Master", fleet.Bastion: "Bastion"}

// builder builds one InstanceGroup's spec. The unit of an imported group has Adopted set: it gets only what the file sets, and
// none of drover's defaults.
type builder struct {
	*layout.Unit
	report *fleet.Report
}

func (b builder) spec() *doc.Node {
	g := b.Group
	spec := doc.Obj(doc.Fields{
		// kops defaults a missing size to 1 or 2, so 0 must be written too.
		"role": doc.Text(roles[g.Role]), "minSize": number(b.Size.Min), "maxSize": number(b.Size.Max),
		"rootVolumeSize": doc.Int(g.Disk.SizeGB), "rootVolumeType": doc.Text(g.Disk.Type),
		"rootVolumeIops": doc.Int(g.Disk.IOPS), "rootVolumeThroughput": doc.Int(g.Disk.Throughput),
		"nodeLabels": doc.Map(b.NodeLabels()), "taints": list(b.taints()), "additionalUserData": b.userData(),
	})
	if len(g.MachineTypes) > 0 {
		spec.Set(doc.Text(g.MachineTypes[0]), "machineType")
	}
	b.rollingUpdate(spec)
	if g.Fleet.Platform() == fleet.GCE {
		b.gce(spec)
	} else {
		b.aws(spec)
	}
	return spec
}

// list returns the values as a list in the same order, or nil if there are none.
func list(values []string) *doc.Node {
	if len(values) == 0 {
		return nil
	}
	out := doc.Of()
	for _, v := range values {
		out.Items = append(out.Items, &doc.Node{Kind: doc.String, Text: v})
	}
	return out
}

// flagOr returns the file's value if it is set. Otherwise it returns drover's default, or nil for an imported group.
func (b builder) flagOr(given *bool, fallback bool) *doc.Node {
	if given == nil && !b.Adopted {
		return doc.Bool(fallback)
	}
	return optional(given)
}

func optional(value *bool) *doc.Node {
	if value == nil {
		return nil
	}
	return doc.Bool(*value)
}

func (b builder) taints() []string {
	var taints []string
	for _, t := range b.Group.Taints {
		taints = append(taints, TaintText(t, b.Group.Fleet.Platform()))
	}
	return taints
}

// TaintText formats a taint for kops. On GCE the equals sign stays even if the value is empty: kops copies the text into
// kube-env, where cluster-autoscaler requires it.
func TaintText(t fleet.Taint, platform fleet.Platform) string {
	if t.Value == "" && platform != fleet.GCE {
		return t.Key + ":" + string(t.Effect)
	}
	return t.String()
}

func amount(a fleet.Amount) *doc.Node {
	if a.Percent {
		return doc.Text(a.String())
	}
	return number(a.N)
}

func (b builder) rollingUpdate(spec *doc.Node) {
	g := b.Group
	if n := g.Rollout.MaxSurge; n != nil && g.Role != fleet.ControlPlane {
		spec.Set(amount(*n), "rollingUpdate", "maxSurge")
	} else if n != nil && n.N > 0 {
		b.report.Warnf(g.Source.At("rollout", "maxSurge"), "rollout.maxSurge is left out of the control plane, which kops never surges")
	}
	if n := g.Rollout.MaxUnavailable; n != nil && (n.N > 0 || g.Role != fleet.ControlPlane) {
		spec.Set(amount(*n), "rollingUpdate", "maxUnavailable")
	}
}

// partTypes pairs each prefix of boot data with the MIME type that cloud-init gives it. The first match wins, so a prefix comes
// after any longer one that starts with it.
var partTypes = [][2]string{
	{"#cloud-config-archive", "text/cloud-config-archive"}, {"#cloud-config", "text/cloud-config"},
	{"#cloud-boothook", "text/cloud-boothook"}, {"#include-once", "text/x-include-once-url"}, {"#include", "text/x-include-url"},
	{"#upstart-job", "text/upstart-job"}, {"#part-handler", "text/part-handler"}, {"", "text/x-shellscript"},
}

func (b builder) userData() *doc.Node {
	data, at := b.UserData(), b.Group.UserDataSource()
	start := strings.ToLower(data[:min(len(data), 32)])
	switch {
	case data == "":
		return nil
	case !utf8.ValidString(data) || strings.HasPrefix(start, "content-type:") || strings.HasPrefix(start, "mime-version:"):
		b.report.Warnf(at, "the user data is left out: kops takes parts of plain text, not MIME or binary; give them in kops.raw.additionalUserData")
		return nil
	}
	b.report.Warnf(at, "the user data becomes additionalUserData, which runs beside kops's own boot script; that one joins the cluster and sets labels and taints")
	i := slices.IndexFunc(partTypes, func(t [2]string) bool { return strings.HasPrefix(start, t[0]) })
	return doc.Of(doc.Obj(doc.Fields{"name": doc.Text("user-data"), "type": doc.Text(partTypes[i][1]), "content": doc.Text(data)}))
}

// groupTag is the only tag reserved by kops that a group may also set, provided that its value is the InstanceGroup's name.
const groupTag = "kops.k8s.io/instancegroup"

func isReservedTag(key, value, instanceGroup string) bool {
	if key == groupTag {
		return value != instanceGroup
	}
	return key == "Name" || key == "KubernetesCluster" ||
		slices.ContainsFunc([]string{"kubernetes.io/cluster/", "k8s.io/role/", "kops.k8s.io/"}, func(p string) bool { return strings.HasPrefix(key, p) })
}

// subnets returns the names of the unit's subnets. fallback gives the default name for a zone.
func (b builder) subnets(fallback func(zone string) string) *doc.Node {
	given := b.Group.Kops.Subnets
	if given == nil {
		given = &fleet.KopsSubnets{}
	}
	if len(given.Names) > 0 {
		return list(b.listedSubnets(given.Names))
	}
	var names []string
	for _, zone := range b.Zones {
		if name := given.ByZone[zone]; name != "" {
			names = append(names, name)
		} else if !b.Adopted {
			names = append(names, fallback(zone))
		}
	}
	return list(slices.Compact(names))
}

// listedSubnets returns the unit's subnets when kops.subnets is a list. A per-zone unit on AWS gets only the subnets of its
// zone, matched by name or else by position. Any other unit gets the whole list.
func (b builder) listedSubnets(names []string) []string {
	g, at := b.Group, b.Group.Source.At("kops", "subnets")
	if g.Fleet.Platform() == fleet.GCE {
		return names
	}
	if len(b.Zones) == len(g.Zones) {
		if len(names) < len(g.Zones) {
			b.report.Warnf(at, "kops.subnets decides the zones of group %q, and has too few for its %d", g.Name, len(g.Zones))
		}
		return names
	}
	zone := b.Zones[0]
	mentions := func(zone string) func(string) bool {
		return func(name string) bool { return strings.Contains(name, zone) }
	}
	if own := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !mentions(zone)(name) }); len(own) > 0 {
		return own
	}
	named := slices.ContainsFunc(g.Zones, func(zone string) bool { return slices.ContainsFunc(names, mentions(zone)) })
	if named || len(names) != len(g.Zones) {
		b.report.Errorf(at, "nothing tells which of kops.subnets lies in %s; write them as a map from zone to name", zone)
		return names
	}
	b.report.Warnf(at, "kops.subnets is matched to the zones in their name order; a map from zone to name leaves no doubt")
	i := slices.Index(g.Zones, zone)
	return names[i : i+1]
}
