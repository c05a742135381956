package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// file is a fleet file, as far as histories vary it.
type file struct {
	name       string
	platform   fleet.Platform
	hasCluster bool
	groups     []group
	evacuate   []string
}

type group struct {
	name         string
	controlPlane bool
	layout       fleet.Layout
	// zones holds letters.
	zones string
	// size is for each zone.
	size             fleet.Size
	autoscaler, spot bool
	flexible         bool
	surge, missing   int
	// rollout holds more keys of that block.
	rollout string
	// release changes the template, and identity what cannot be changed in place.
	release, identity int
	broken            bool
	// fallback, if not 0, makes it a spot group with that fallback.max.
	fallback int
	// total, if set, is written in the place of size, as the bounds of the whole group.
	total fleet.Size
	// even gives a regional MIG the shape EVEN.
	even bool
	// balanced puts it behind a load balancer, and hooked gives its first units a termination hook.
	balanced, hooked bool
	// adopts has another tool make its first units, and adopted names them.
	adopts  bool
	adopted []string
}

var headers = map[fleet.Platform]string{
	fleet.GCE: "gce: {project: demo-project, region: us-west1}\n",
	fleet.GKE: "gke: {project: demo-project, location: us-west1, cluster: main}\n",
	fleet.AWS: "aws: {region: us-east-1, " + subnets + "}\n",
	fleet.EKS: "eks: {region: us-east-1, cluster: main, nodeRole: 'arn:aws:iam::123456789012:role/nodes', " + subnets + "}\n",
}

const subnets = "subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b, us-east-1c: subnet-0000000c}}"

func (f file) onGoogle() bool { return f.platform == fleet.GCE || f.platform == fleet.GKE }

func (f file) zone(letter rune) string {
	if f.onGoogle() {
		return "us-west1-" + string(letter)
	}
	return "us-east-1" + string(letter)
}

// drains is false where the cloud's own updater replaces nodes, which takes --no-drain.
func (f file) drains() bool {
	return f.hasCluster && !slices.ContainsFunc(f.groups, func(g group) bool { return g.autoscaler })
}

func (f file) group(name string) (group, bool) {
	i := slices.IndexFunc(f.groups, func(g group) bool { return g.name == name })
	if i < 0 {
		return group{}, false
	}
	return f.groups[i], true
}

func (f file) String() string {
	text := "apiVersion: drover/v1\nkind: Fleet\nname: " + f.name + "\n" + headers[f.platform]
	if f.hasCluster {
		text += "kubernetes: {cluster: main, context: main}\n"
	}
	if len(f.evacuate) > 0 {
		text += "evacuate: [" + strings.Join(f.evacuate, ", ") + "]\n"
	}
	text += "groups:\n"
	for _, g := range f.groups {
		text += "  - {" + strings.Join(f.fields(g), ", ") + "}\n"
	}
	return text
}

func (f file) fields(g group) []string {
	var zones []string
	for _, letter := range g.zones {
		zones = append(zones, f.zone(letter))
	}
	fields := []string{"name: " + g.name, "zones: [" + strings.Join(zones, ", ") + "]", fmt.Sprintf("disk: {sizeGB: %d}", 30+g.release)}
	add := func(format string, args ...any) { fields = append(fields, fmt.Sprintf(format, args...)) }
	if g.controlPlane {
		add("role: control-plane, size: 3")
	} else if g.total.Max > 0 {
		add("layout: %s, size: {min: %d, max: %d}", g.layout, g.total.Min, g.total.Max)
	} else {
		add("layout: %s, sizePerZone: {min: %d, max: %d}", g.layout, g.size.Min, g.size.Max)
	}
	if f.platform == fleet.EKS {
		add("rollout: {timeout: 10m, maxUnavailable: %d}", max(g.missing, 1))
	} else {
		add("rollout: {timeout: 10m, maxSurge: %d, maxUnavailable: %d, %s}", g.surge, g.missing, g.rollout)
	}
	if g.autoscaler {
		add("autoscaler: {cpu: 0.6}")
	}
	if g.spot {
		add("spot: true")
	}
	if g.fallback > 0 {
		add("spot: {fallback: {max: %d, returnAfter: %s}}", g.fallback, returnAfter)
	}
	if len(g.adopted) > 0 {
		add("adopt: [%s]", strings.Join(g.adopted, ", "))
	}
	if g.balanced && f.platform == fleet.AWS {
		add("aws: {targetGroups: ['%s']}", targetGroup)
	}
	switch {
	case !g.broken, f.platform == fleet.GKE:
	case f.platform == fleet.EKS:
		add("userData: %q", "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n"+brokenImage+"\n--B--\n")
	default:
		add("userData: %s", brokenImage)
	}
	switch f.platform {
	case fleet.GCE:
		shape := ""
		if g.even {
			shape = ", shape: EVEN"
		}
		add("image: projects/debian-cloud/global/images/family/debian-12, gce: {nics: [{subnetwork: net%d}]%s}", g.identity, shape)
		if g.flexible && g.layout == fleet.Regional {
			add("machineTypes: [e2-small, e2-medium]")
		} else {
			add("machineTypes: [e2-small]")
		}
	case fleet.GKE:
		metadata := ""
		if g.broken {
			metadata = ", metadata: {image: " + brokenImage + "}"
		}
		add("machineTypes: [e2-medium], gke: {serviceAccount: nodes%d@demo-project.iam.gserviceaccount.com%s}", g.identity, metadata)
	case fleet.AWS:
		add("machineTypes: [m5.large], image: ami-0123456789abcdef0")
	case fleet.EKS:
		add("machineTypes: [%s.large]", []string{"m5", "m6i", "m7i", "m6a", "m7a", "m5a", "m5n", "m5d"}[g.identity%8])
	}
	return fields
}

// unitBounds are those of each of the group's units.
func (g group) unitBounds() fleet.Size {
	switch {
	case g.controlPlane:
		return fleet.Size{Min: 1, Max: 1}
	case g.layout == fleet.PerZone:
		return g.size
	}
	return fleet.Size{Min: g.size.Min * len(g.zones), Max: g.size.Max * len(g.zones)}
}

func (g group) unitCount() int {
	switch {
	case g.controlPlane:
		return 3
	case g.layout == fleet.PerZone:
		return len(g.zones)
	}
	return 1
}

func (w *world) newFile() file {
	f := file{name: "shop", platform: pick(w, fleet.GCE, fleet.GCE, fleet.GCE, fleet.AWS, fleet.AWS, fleet.GKE, fleet.EKS), hasCluster: w.chance(55)}
	f.groups = []group{w.newGroup(f, "web")}
	f.groups[0].adopts = w.chance(15)
	f.groups[0].balanced = !f.platform.InCluster() && w.chance(30)
	f.groups[0].hooked = f.platform == fleet.AWS && w.chance(20)
	if w.chance(25) {
		jobs := w.newGroup(f, "jobs")
		if !f.platform.InCluster() && w.chance(60) {
			jobs = group{name: "jobs", controlPlane: true, zones: "abc", surge: 1}
		}
		f.groups = append(f.groups, jobs)
	}
	return f
}

func (w *world) newGroup(f file, name string) group {
	g := group{name: name, layout: pick(w, fleet.Regional, fleet.PerZone), zones: pick(w, "a", "ab", "ab", "abc"), surge: pick(w, 1, 2, 3), spot: w.chance(30)}
	g.size.Min = pick(w, 1, 1, 2)
	if g.size.Max = g.size.Min + pick(w, 0, 2, 3); w.chance(15) {
		g.size.Min = 0
	}
	if f.platform == fleet.GKE {
		g.layout = fleet.Regional
	}
	if w.chance(20) {
		g.surge, g.missing = pick(w, 0, 0, 1), pick(w, 1, 2)
	}
	g.autoscaler = !f.platform.InCluster() && g.size.Elastic() && g.size.Min > 0 && (!f.hasCluster && w.chance(50) || w.chance(10))
	g.flexible = w.chance(30)
	return g
}

// edit returns the file as a user might change it.
func (w *world) edit(f file) file {
	f.groups = slices.Clone(f.groups)
	g := &f.groups[w.rng.IntN(len(f.groups))]
	for range pick(w, 1, 1, 1, 2) {
		switch n := w.rng.IntN(100); {
		case n < 35:
			g.release++
		case n < 42 && (g.balanced || f.hasCluster && !f.platform.InCluster() && !g.autoscaler):
			g.broken = !g.broken
		case n < 57:
			g.identity++
		case g.controlPlane:
		case n < 72 && f.platform != fleet.GKE:
			otherLayout(g)
		case n < 80 && g.adopts: // a unit that goes must be taken out of adopt by hand
		case n < 80:
			g.zones = pick(w, "a", "ab", "bc", "abc")
		case n < 84:
			g.release++
			g.size.Max = max(g.size.Max-2, 1)
			g.size.Min = min(g.size.Min, g.size.Max)
		case n < 97:
			g.size.Min = max(g.size.Min+pick(w, -1, 0, 1), 1)
			g.size.Max = max(g.size.Max+pick(w, -2, -1, 1, 2), g.size.Min)
		case len(f.groups) > 1:
			f.groups = f.groups[:1]
			return f
		}
	}
	return f
}

func release(g *group) { g.release++ }

func identity(g *group) { g.identity++ }

func toRegional(g *group) { g.layout = fleet.Regional }

func toZones(g *group) { g.layout = fleet.PerZone }

func otherLayout(g *group) {
	g.layout = map[fleet.Layout]fleet.Layout{fleet.Regional: fleet.PerZone, fleet.PerZone: fleet.Regional}[g.layout]
}

// change edits the file's first group.
func (h *history) change(edit func(*group)) {
	f := h.file
	f.groups = slices.Clone(f.groups)
	edit(&f.groups[0])
	h.setFile(f)
}
