package fleet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/suggest"
)

// maxMachines is far above any cloud's limit, and keeps arithmetic on sizes from overflowing. maxControlPlane limits the members of a
// control plane, each of which is a unit.
const (
	maxMachines     = 100_000
	maxControlPlane = 99
)

var (
	namePattern      = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)
	groupNamePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	googleRegion     = regexp.MustCompile(`^[a-z]+-[a-z]+[0-9]+$`)
	awsRegion        = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)
	// What follows the region in a zone's name. The long AWS form is a Local Zone.
	googleZone = regexp.MustCompile(`^-[a-z][a-z0-9]*$`)
	awsZone    = regexp.MustCompile(`^([a-z]|(-[a-z0-9]+)+)$`)
)

// check reports what is wrong on any platform. Each adapter adds its cloud's rules.
func check(f *Fleet, r *Report) {
	checkName(f.Name, f.Source, r.Errorf)
	regionOK := checkPlatform(f, r)
	for _, zone := range f.Evacuate {
		if at := f.Source.At("evacuate").Item(zone); regionOK && !f.IsInRegion(zone) {
			r.Errorf(at, "zone %q is not in region %s", suggest.Clip(zone), f.Region())
		} else if !f.UsesZone(zone) {
			r.Warnf(at, "no group is in %s, so nothing is evacuated; check its name", zone)
		}
	}
	for i, g := range f.Groups {
		if g.Kops.Imported && g.Name != "" {
			checkKopsName(g, r)
		} else {
			checkGroupName(g, r)
		}
		if i > 0 && g.Name != "" && g.Name == f.Groups[i-1].Name {
			r.Errorf(g.Source.At("name"), "group %q is repeated; it was first given at %s", g.Name, f.Groups[i-1].Source.At("name"))
		}
		checkZones(g, regionOK, r)
		checkSize(g, r)
		checkSignals(g, r)
		checkSchedules(g, r)
		checkMachines(g, r)
		checkNodes(g, r)
		checkUserData(g, r)
		checkKops(g, r)
	}
}

func checkName(name string, owner Source, report func(Source, string, ...any)) {
	if owner.Has("name") && (len(name) > longestName || !namePattern.MatchString(name)) {
		report(owner.At("name"), "name %q must be 1 to 63 lower-case letters, digits and hyphens, start with a letter and not end in a hyphen", suggest.Clip(name))
	}
}

// checkGroupName lets a name start with a digit, except on GKE. There a pool's name begins with its group's name, and
// must start with a letter.
func checkGroupName(g *Group, r *Report) {
	if g.Fleet.Platform() == GKE {
		checkName(g.Name, g.Source, r.Errorf)
	} else if g.Source.Has("name") && (len(g.Name) > longestName || !groupNamePattern.MatchString(g.Name)) {
		r.Errorf(g.Source.At("name"), "name %q must be 1 to 63 lower-case letters, digits and hyphens, with no hyphen at either end", suggest.Clip(g.Name))
	}
}

// checkPlatform checks the platform block. It reports whether the fleet has a valid region, against which zones can be checked.
func checkPlatform(f *Fleet, r *Report) bool {
	platform := f.Platform()
	if platform == "" {
		r.Errorf(f.Source, "the fleet needs one platform block: gce, gke, aws or eks")
		return false
	}
	for _, other := range Platforms {
		if other == platform {
			continue
		}
		if f.Source.Has(string(other)) {
			r.Errorf(f.Source.At(string(other)), "a fleet has one platform, and this one has %s; put %s in a document of its own", platform, other)
		}
		for _, g := range f.Groups {
			if g.Source.Has(string(other)) {
				r.Errorf(g.Source.At(string(other)), "%s settings have no effect in a %s fleet", other, platform)
			}
		}
	}
	key, pattern, example := "region", awsRegion, "us-east-1"
	if onGoogle(platform) {
		pattern, example = googleRegion, "us-central1"
	}
	if platform == GKE {
		key = "location"
	}
	if !f.Source.Has(string(platform), key) {
		return false
	}
	if !pattern.MatchString(f.Region()) {
		r.Errorf(f.Source.At(string(platform), key), "%q is not a region; one looks like %s", suggest.Clip(f.Region()), example)
		return false
	}
	return true
}

// IsAWSRegion reports whether the text has the form of an AWS region's name.
func IsAWSRegion(text string) bool { return awsRegion.MatchString(text) }

func onGoogle(p Platform) bool { return p == GCE || p == GKE }

// IsInRegion reports whether the name is that of a zone of the fleet's region.
func (f *Fleet) IsInRegion(zone string) bool {
	suffix := awsZone
	if onGoogle(f.Platform()) {
		suffix = googleZone
	}
	rest, inside := strings.CutPrefix(zone, f.Region())
	return inside && suffix.MatchString(rest)
}

func checkZones(g *Group, regionOK bool, r *Report) {
	at := g.Source.At("zones")
	if len(g.Zones) == 0 && !g.LooksUpZones() {
		hint := ""
		if g.LooksUpSubnets() {
			hint = "; only a group with size and layout: regional takes its zones from its subnets"
		}
		r.Lacksf(g.Source, "zones", at, "group %q needs at least one zone in zones%s", g.Name, hint)
	}

	for i, zone := range g.Zones {
		if i > 0 && zone == g.Zones[i-1] {
			r.Errorf(at.Item(zone), "zone %s is repeated", zone)
		}
		if regionOK && !g.Fleet.IsInRegion(zone) {
			r.Errorf(at.Item(zone), "zone %q is not in region %s", suggest.Clip(zone), g.Fleet.Region())
		}
	}
}

func checkSize(g *Group, r *Report) {
	size, at := g.Size, g.SizeSource()
	if size == nil {
		size = g.SizePerZone
	}
	switch {
	case size == nil:
		r.Errorf(g.Source, "group %q needs size or sizePerZone", g.Name)
	case g.Size != nil && g.SizePerZone != nil:
		r.Errorf(at, "give size or sizePerZone, not both")
	case size.Min > size.Max:
		if at.Has("max") && !r.isUnreadable(at.At("max")) {
			r.Errorf(at.At("min"), "min %d is above max %d; lower min or raise max", size.Min, size.Max)
		}
	case g.Total().Max > maxMachines:
		r.Errorf(at, "a group has at most %d machines", maxMachines)
	case g.Role == ControlPlane && (size.Elastic() || g.Total().Max > maxControlPlane):
		r.Errorf(at, "a control plane has a fixed size of at most %d", maxControlPlane)
	case g.Role == ControlPlane && g.Autoscaler != nil:
		r.Errorf(g.Source.At("autoscaler"), "a control plane takes no autoscaler")
	case g.Autoscaler != nil && !size.Elastic() && len(g.Schedules) == 0:
		r.Warnf(at, "the autoscaler has nothing to do, because the size is fixed")
	}
	if g.Autoscaler != nil && g.IsWorker() && !g.Fleet.Platform().InCluster() {
		r.Warnf(g.Source.At("autoscaler"), "the cloud's autoscaler removes nodes without draining them, and fights cluster-autoscaler")
	}
}

func checkMachines(g *Group, r *Report) {
	for i, machineType := range g.MachineTypes {
		if slices.Contains(g.MachineTypes[max(0, i-100):i], machineType) {
			r.Errorf(g.Source.At("machineTypes").Index(i), "machine type %s is repeated", machineType)
		}
	}
	if g.IsSpot() {
		if base, total := g.Spot.OnDemandBase, g.Total().Max; base > total {
			r.Errorf(g.Source.At("spot", "onDemandBase"), "onDemandBase %d is above the %s that group %q can have", base, plural.Machines(total), g.Name)
		}
		checkFallback(g, r)
	}
	checkRollout(g, r)
}

// Sound reports whether the group has the zones and the valid size that are needed to divide it into units. It is false for a group whose
// zones have yet to be looked up.
func (g *Group) Sound() bool {
	total := g.Total()
	return len(g.Zones) > 0 && (g.Size != nil || g.SizePerZone != nil) && total.Min <= total.Max &&
		(g.Role != ControlPlane || total.Max <= maxControlPlane)
}
