package google

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/suggest"
)

// No API tells which disks a machine family takes.
var (
	hyperdiskOnly  = regexp.MustCompile(`^(n4[ad]?|c4[ad]?|g4|a4x?|h4d|m4|x4)-|-metal$`)
	noStandard     = regexp.MustCompile(`^(c3d?|h3|m3|a3|g2|z3)-`)
	noHyperdisk    = regexp.MustCompile(`^(e2|n1|t2a|f1|g1)-`)
	takesNoDevices = regexp.MustCompile(`^(e2|t2[ad]|f1|g1)-`)
	commonDisks    = []string{"pd-standard", "pd-balanced", "pd-ssd", "pd-extreme", "hyperdisk-balanced"}
	armFamily      = regexp.MustCompile(`^([a-z]\da|a4x)-`)
)

// IsARM reports whether a machine type has Arm processors.
func IsARM(machineType string) bool { return armFamily.MatchString(machineType) }

// BootsFrom reports whether a machine type takes a boot disk of the type.
func BootsFrom(machineType, disk string) bool {
	if strings.HasPrefix(disk, "hyperdisk-") {
		return !noHyperdisk.MatchString(machineType)
	}
	return !hyperdiskOnly.MatchString(machineType) && (disk != "pd-standard" || !noStandard.MatchString(machineType))
}

// DefaultDisk returns a type of boot disk that the machine type takes.
func DefaultDisk(machineType string) string {
	if hyperdiskOnly.MatchString(machineType) {
		return "hyperdisk-balanced"
	}
	return "pd-balanced"
}

// CheckDisk reports a boot disk type, devices or an image that the machine types cannot take.
// disk is the type from the file, or else the one that the unit keeps. It may be "".
func CheckDisk(g *fleet.Group, machineTypes []string, disk string, found *cloud.Findings) {
	if disk != "" && !strings.HasPrefix(disk, "hyperdisk-") && !slices.Contains(commonDisks, disk) {
		found.Errorf(g.Source.At("disk", "type"), "there is no disk type %q%s", suggest.Clip(disk), suggest.Hint(disk, commonDisks))
		return
	}
	for _, machineType := range machineTypes {
		if takesNoDevices.MatchString(machineType) && (g.GCE.GPUs != nil || g.GKE.GPUs != nil || g.GCE.LocalSSDs+g.GKE.LocalSSDs > 0) {
			found.Errorf(g.Source.At("machineTypes"), "%s takes no GPU and no local SSD", machineType)
		}
		if IsARM(machineType) && osimage.Declared(g) == osimage.Windows {
			found.Errorf(g.Source.At("image"), "Windows is for x86, and %s is Arm", machineType)
		}
		if disk != "" && !BootsFrom(machineType, disk) {
			found.Errorf(g.Source.At("disk", "type"), "%s does not boot from a %s disk; set disk.type to %s", machineType, disk, DefaultDisk(machineType))
		}
	}
}

// CheckOffers checks that the intents' machine types are offered in their zones. It makes one request for each type and zone.
func (s MIGs) CheckOffers(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	type place struct{ machineType, zone string }
	var (
		mu     sync.Mutex
		asked  = map[place]bool{}
		offers = cloud.Offers{Zones: map[string][]string{}}
	)
	reads, readCtx := crash.WithContext(ctx)
	reads.SetLimit(mostLookUps)
	for _, intent := range intents {
		for _, name := range intent.Want.Group.MachineTypes {
			for _, zone := range slicesx.Filter(intent.Want.Group.Zones, func(zone string) bool { return !asked[place{name, zone}] }) {
				asked[place{name, zone}] = true
				if s.Outage.Has(zone) {
					mu.Lock()
					offers.Zones[name] = slices.Sorted(slices.Values(append(offers.Zones[name], zone))) // assume that it is offered
					mu.Unlock()
					continue
				}
				reads.Go(func() error {
					machineType, err := Find(readCtx, s.Pace, "machine type "+name, Sender(s.API.MachineTypes.Get(s.Project, zone, name)))
					mu.Lock()
					defer mu.Unlock()
					if machineType != nil {
						offers.Zones[name] = slices.Sorted(slices.Values(append(offers.Zones[name], zone)))
					}
					if cloud.KindOf(err) == cloud.Invalid {
						return nil // Compute answers so for a zone that does not exist
					}
					return err
				})
			}
		}
	}
	if err := reads.Wait(); found.Denied(err, "compute.machineTypes.get", "the machine types") || err != nil {
		return cloud.UnlessDenied(err)
	}
	for _, intent := range intents {
		isUnknown := func(name string) bool { return offers.Zones[name] == nil }
		if offers.Known == nil && slices.ContainsFunc(intent.Want.Group.MachineTypes, isUnknown) {
			listed, _ := s.machineTypes(ctx, intent.Want.Zones[0]) // the list is only used to suggest a name
			offers.Known = slicesx.Map(listed, func(t *compute.MachineType) string { return t.Name })
		}
		offers.Check(intent.Want, found)
	}
	return nil
}

const mostLookUps = 8

func (s MIGs) machineTypes(ctx context.Context, zone string) ([]*compute.MachineType, error) {
	return ListAll(ctx, s.Pace, "list the machine types of "+zone, s.Region, func(ctx context.Context, token string) (page Page[*compute.MachineType], _ error) {
		list, err := s.API.MachineTypes.List(s.Project, zone).
			Fields("items(name,guestCpus,memoryMb,isSharedCpu,accelerators,deprecated)", "nextPageToken").Context(ctx).Do(PageToken(token)...)
		page.Items, page.Next = ptr.Deref(list).Items, ptr.Deref(list).NextPageToken
		return page, err
	})
}
