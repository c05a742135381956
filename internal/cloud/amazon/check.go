package amazon

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

const (
	maxUserData = 16 << 10
	maxKeyPair  = 255
)

var (
	idSuffix      = regexp.MustCompile(`^[0-9a-z]+$`)
	parameterName = regexp.MustCompile(`^[-\w./:]+$`)
)

func isID(text, prefix string) bool {
	rest, ok := strings.CutPrefix(text, prefix+"-")
	return ok && idSuffix.MatchString(rest)
}

// IsImage reports whether the text is an AMI id or an SSM alias.
func IsImage(text string) bool { return isID(text, "ami") || parameterName.MatchString(aliasOf(text)) }

// Samples yields one unit of each group, so that validation checks once what a group's units share.
// It picks the group's last unit, which is a spot unit if any is. A group whose zones are blank or looked up later has no units yet.
// It gets a placeholder unit, so that one run reports all of the group's problems.
func Samples(f *fleet.Fleet) iter.Seq[*layout.Unit] {
	return func(yield func(*layout.Unit) bool) {
		units := layout.AtHome(f)
		for i := range units {
			u := &units[i]
			u.Adopted = len(u.Group.Adopt) > 0
			if (i+1 == len(units) || units[i+1].Group != u.Group) && !yield(u) {
				return
			}
		}
		for _, g := range f.Groups {
			u := &layout.Unit{Group: g, Slot: layout.RegionalSlot, Name: g.Name, Zones: []string{""}, Size: g.Total(), Spot: g.IsSpot(), Adopted: len(g.Adopt) > 0}
			if (g.Source.Blank("zones") || g.LooksUpZones()) && !yield(u) {
				return
			}
		}
	}
}

// CheckSubnetSets checks the fleet's subnet ids.
func CheckSubnetSets(f *fleet.Fleet, r *fleet.Report) {
	sets, zoneOf := f.SubnetSets(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		for _, zone := range slices.Sorted(maps.Keys(sets[name].ByZone)) {
			for _, id := range sets[name].ByZone[zone] {
				switch at := f.Source.At(string(f.Platform()), "subnets", name, zone); {
				case !isID(id, "subnet"):
					r.Errorf(at, "%q is not a subnet id; one looks like subnet-0123456789abcdef0", suggest.Clip(id))
				case !strings.HasPrefix(zone, f.Region()):
					r.Errorf(at.Key(), "zone %q is not in region %s", suggest.Clip(zone), f.Region())
				case zoneOf[id] != "" && zoneOf[id] != zone:
					r.Errorf(at, "a subnet lies in one zone, and %s is also given for %s", id, zoneOf[id])
				default:
					zoneOf[id] = zone
				}
			}
		}
	}
}

// CheckUnit reports what EC2 would refuse of a group, given one of its units.
func CheckUnit(u *layout.Unit, maxTypes int, r *fleet.Report) {
	g := u.Group
	checkSubnets(u, r)
	checkMachineTypes(u, maxTypes, r)
	checkDisk(u, r)
	checkSettings(g, r)
	checkRaw(g, r)
	checkTags(g, r)
	checkHints(g, r)
	checkMetadataTags(u, r)
	checkBootstrap(u, r)
	if g.Image != "" && !IsImage(g.Image) {
		report := r.Errorf
		if g.Kops.Imported {
			report = r.Openf // kops also accepts an image given as owner/name
		}
		report(g.Source.At("image"), "%q is neither an AMI id nor an SSM alias such as ssm:/aws/service/NAME", suggest.Clip(g.Image))
	}
	if size := len(u.UserData()); size > maxUserData {
		r.Errorf(g.UserDataSource(), "the user data of group %q is %d bytes, and EC2 takes at most %d", g.Name, size, maxUserData)
	}
}

func checkSubnets(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	sets, name, named := g.Fleet.SubnetSets(), g.SubnetSetName(), SettingsOf(g).Subnets != ""
	names := slices.Sorted(maps.Keys(sets))
	_, exists := sets[name]
	switch _, err := subnetsIn(g, g.Zones); {
	case g.LooksUpSubnets(), err == nil && len(sets[name].ByZone) > 0, u.Adopted && !named:
	case len(sets) == 0, err == nil && exists:
		r.Needsf(g.Fleet.Source.At(string(g.Fleet.Platform())), "there are no subnets, whose ids plan needs to make machines")
	case !exists && named:
		r.Errorf(blockOf(g).At("subnets"), "there is no subnet set %q%s", suggest.Clip(name), suggest.Hint(name, names))
	case !exists:
		r.Errorf(g.Source, "group %q needs %s.subnets to name one of the sets: %s", g.Name, g.Fleet.Platform(), Join(names))
	default:
		r.Needsf(g.Source.At("zones"), "%v, which plan needs", err)
	}
}

func checkMachineTypes(u *layout.Unit, limit int, r *fleet.Report) {
	g, at := u.Group, u.Group.Source.At("machineTypes")
	if len(g.MachineTypes) == 0 && !u.Adopted {
		r.Lacksf(g.Source, "machineTypes", g.Source, "group %q needs machineTypes", g.Name)
	}
	if len(g.MachineTypes) > limit {
		r.Errorf(at, "a group takes at most %d machine types, and this is %d", limit, len(g.MachineTypes))
	}
	var first MachineType
	firstName, warned := "", false
	for i, name := range g.MachineTypes {
		switch t, ok := ParseMachineType(name); {
		case !ok:
			r.Errorf(at.Index(i), "%q is not an EC2 instance type; one looks like m6i.large", suggest.Clip(name))
		case firstName == "":
			first, firstName = t, name
		case t.Architecture != first.Architecture:
			r.Errorf(at.Index(i), "%s is %s and %s is %s; one image cannot boot both", name, t.Architecture, firstName, first.Architecture)
		case t.shape != first.shape && !warned:
			consequence := "each counts as one machine"
			if Autoscaled(g) {
				consequence = "cluster-autoscaler takes every node to be like the first"
			} else if len(g.Adopt) > 0 {
				consequence += " unless the adopted group has weights"
			}
			r.Warnf(at.Index(i), "%s and %s differ in size, and %s", firstName, name, consequence)
			warned = true
		}
	}
}

func checkSettings(g *fleet.Group, r *fleet.Report) {
	options, at := SettingsOf(g), blockOf(g)
	for i, ref := range options.SecurityGroups {
		if id := ref.Name; ref.IsID() && !isID(id, "sg") {
			r.Errorf(at.At("securityGroups").Index(i), "%q is not a security group id; one looks like sg-0123456789abcdef0", suggest.Clip(id))
		}
	}
	if len(options.KeyPair) > maxKeyPair {
		r.Errorf(at.At("keyPair"), "the name of a key pair has at most %d characters", maxKeyPair)
	}
	if options.DiskKMSKey != "" && options.DiskEncrypted != nil && !*options.DiskEncrypted {
		r.Errorf(at.At("diskKmsKey"), "diskKmsKey needs an encrypted disk")
	}
	allSpot := g.IsSpot() && g.Spot.OnDemandBase == 0 && g.Spot.OnDemandPercent == 0
	switch name := options.Reservation; {
	case name == "", strings.EqualFold(name, "any"), strings.EqualFold(name, "none"):
	case !isID(name, "cr") && !isARN(name):
		r.Errorf(at.At("reservation"), "reservation is any, none, an id such as cr-0123456789abcdef0, or the ARN of a resource group")
	case allSpot:
		r.Errorf(at.At("reservation"), "spot machines cannot use a reservation")
	}
	if options.CapacityBlock && (!isID(options.Reservation, "cr") || len(g.MachineTypes) > 1 || g.IsSpot()) {
		r.Errorf(at.At("capacityBlock"), "a capacity block needs its id in reservation and one machine type, and is not spot")
	}
	if options.Tenancy == "host" && g.IsSpot() {
		r.Errorf(at.At("tenancy"), "spot machines cannot run on dedicated hosts")
	}
}
