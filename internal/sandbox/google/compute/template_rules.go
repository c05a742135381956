package compute

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	propertiesField  = "resource.properties."
	maxMetadataValue = 256 << 10
	maxMetadataTotal = 512 << 10
	maxLabels        = 64
)

// These patterns compile lazily: their large repeat counts take milliseconds to compile, and most runs never use them.
var (
	metadataKeyPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`) })

	labelKeyPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`) })
	labelValuePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`) })
)

// completeProperties validates the properties of the template r and fills in the server's defaults.
func (s *Service) completeProperties(r ref, p *instanceProperties) error {
	if strings.Contains(p.MachineType, "/") {
		return invalid(propertiesField+"machineType", p.MachineType, "A template takes the name of a machine type, not a URL.")
	}
	wire.Default(&p.Metadata, metadata{})
	wire.Default(&p.Scheduling, scheduling{})
	err := firstError(
		checkName(propertiesField+"machineType", p.MachineType),
		completeDisks(p.Disks),
		s.completeNICs(r, p),
		p.Metadata.complete(),
		p.Scheduling.checkMigration(p.MachineType),
		p.Scheduling.complete(len(p.GuestAccelerators) > 0),
		p.ShieldedInstanceConfig.complete(),
		CheckLabels(p.Labels),
	)
	// Guess: the template is refused. The real Compute may accept it, and fail only when it creates machines.
	if err == nil && NeedsHyperdisk(p.MachineType) && strings.HasPrefix(wire.Value(p.Disks[0].InitializeParams).DiskType, "pd-") {
		return invalid(propertiesField+"disks[0].initializeParams.diskType", p.Disks[0].InitializeParams.DiskType, "This disk type cannot be used by machine type "+p.MachineType+".")
	}
	for i, tag := range wire.Value(p.Tags).Items {
		err = firstError(err, checkName(fmt.Sprintf("%stags.items[%d]", propertiesField, i), tag))
	}
	return err
}

// CheckLabels applies Compute's rules for the labels of a machine.
func CheckLabels(labels map[string]string) error {
	const field = propertiesField + "labels"
	if len(labels) > maxLabels {
		return invalid(field, len(labels), "At most 64 labels are allowed.")
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !labelKeyPattern().MatchString(key) {
			return invalid(field, key, "A label key starts with a lowercase letter and has at most 63 lowercase letters, digits, underscores and dashes.")
		}
		if !labelValuePattern().MatchString(labels[key]) {
			return invalid(field, labels[key], "A label value has at most 63 lowercase letters, digits, underscores and dashes.")
		}
	}
	return nil
}

func completeDisks(disks []attachedDisk) error {
	if len(disks) == 0 {
		return invalid(propertiesField+"disks", "", "No disks are specified.")
	}
	for i := range disks {
		d, field := &disks[i], fmt.Sprintf("%sdisks[%d].", propertiesField, i)
		params := wire.Value(d.InitializeParams)
		switch boot := wire.Value(d.Boot); {
		case boot != (i == 0):
			return invalid(field+"boot", boot, "The first disk, and no other, must be the boot disk.")
		case boot && d.Source == "" && params.SourceImage == "" && params.SourceSnapshot == "":
			return invalid(field+"initializeParams.sourceImage", "", "A boot disk needs an image, a snapshot or a source.")
		case boot && slices.Contains([]string{"hyperdisk-extreme", "hyperdisk-ml", "hyperdisk-throughput"}, params.DiskType):
			return invalid(field+"initializeParams.diskType", params.DiskType, "This disk type cannot be a boot disk.")
		case strings.Contains(params.DiskType, "/"):
			return invalid(field+"initializeParams.diskType", params.DiskType, "A template takes the name of a disk type, not a URL.")
		}
		if err := firstError(oneOf(field+"type", d.Type, "PERSISTENT", "SCRATCH"), oneOf(field+"mode", d.Mode, "READ_WRITE", "READ_ONLY")); err != nil {
			return err
		}
		d.Kind, d.Index = "compute#attachedDisk", i
		d.DeviceName = cmp.Or(d.DeviceName, "persistent-disk-"+strconv.Itoa(i))
		d.Type, d.Mode = cmp.Or(d.Type, "PERSISTENT"), cmp.Or(d.Mode, "READ_WRITE")
	}
	return nil
}

func (m *metadata) complete() error {
	total, seen := 0, map[string]bool{}
	for i, item := range m.Items {
		field := fmt.Sprintf("%smetadata.items[%d].", propertiesField, i)
		switch {
		case !metadataKeyPattern().MatchString(item.Key):
			return invalid(field+"key", item.Key, "Must be a match of regex '[a-zA-Z0-9-_]{1,128}'")
		case seen[item.Key]:
			return invalid(field+"key", item.Key, "Metadata has duplicate keys.")
		case len(item.Value) > maxMetadataValue:
			return invalid(field+"value", item.Key, "A value can have at most 262144 bytes.")
		}
		seen[item.Key] = true
		total += len(item.Key) + len(item.Value)
	}
	if total > maxMetadataTotal {
		return invalid(propertiesField+"metadata", total, "Metadata can have at most 524288 bytes in all.")
	}
	m.Kind, m.Fingerprint = "compute#metadata", fingerprint(m.Items)
	return nil
}

func (sc *scheduling) checkMigration(machineType string) error {
	series, _, _ := strings.Cut(machineType, "-")
	fixed := slices.Contains([]string{"a2", "a3", "a4", "a4x", "g2", "g4", "h4d"}, series) || strings.HasPrefix(series, "ct") || strings.HasSuffix(machineType, "-metal")
	if fixed && sc.OnHostMaintenance == "MIGRATE" {
		return invalid(propertiesField+"scheduling.onHostMaintenance", "MIGRATE", "Machine type "+machineType+" does not support live migration.")
	}
	return nil
}

func (sc *scheduling) complete(hasAccelerators bool) error {
	const field = propertiesField + "scheduling."
	err := firstError(
		oneOf(field+"onHostMaintenance", sc.OnHostMaintenance, "MIGRATE", "TERMINATE"),
		oneOf(field+"provisioningModel", sc.ProvisioningModel, "STANDARD", "SPOT", "FLEX_START", "RESERVATION_BOUND"),
		oneOf(field+"instanceTerminationAction", sc.InstanceTerminationAction, "STOP", "DELETE", "INSTANCE_TERMINATION_ACTION_UNSPECIFIED"),
	)
	if err != nil {
		return err
	}
	// Terraform's provider starts this list with a null, and would crash on reading one back.
	sc.NodeAffinities = slices.DeleteFunc(sc.NodeAffinities, wire.IsEmpty)
	if wire.Value(sc.Preemptible) && sc.ProvisioningModel == "STANDARD" {
		return invalid(field+"provisioningModel", "STANDARD", "For preemptible, only allowed provisioning_model value is SPOT.")
	}
	spot := sc.ProvisioningModel == "SPOT"
	wire.Default(&sc.Preemptible, spot)
	preemptible := *sc.Preemptible
	wire.Default(&sc.AutomaticRestart, !preemptible)
	sc.ProvisioningModel = cmp.Or(sc.ProvisioningModel, "STANDARD")
	if preemptible {
		sc.OnHostMaintenance = cmp.Or(sc.OnHostMaintenance, "TERMINATE")
	}
	sc.OnHostMaintenance = cmp.Or(sc.OnHostMaintenance, "MIGRATE")
	if spot {
		sc.InstanceTerminationAction = cmp.Or(sc.InstanceTerminationAction, "STOP")
	}
	switch {
	case spot && !preemptible:
		return invalid(field+"preemptible", false, "Scheduling must have preemptible be true when the provisioning model is SPOT.")
	case preemptible && *sc.AutomaticRestart:
		return invalid(field+"preemptible", true, "Scheduling must have preemptible be false when AutomaticRestart is true.")
	case preemptible && sc.OnHostMaintenance != "TERMINATE":
		return invalid(field+"preemptible", true, "Scheduling must have preemptible be false when OnHostMaintenance isn't TERMINATE.")
	case hasAccelerators && sc.OnHostMaintenance != "TERMINATE":
		return refusal(http.StatusBadRequest, "badRequest", "Instances with guest accelerators do not support live migration.")
	}
	return nil
}

func (c *shieldedConfig) complete() error {
	if c == nil {
		return nil
	}
	wire.Default(&c.EnableSecureBoot, false)
	wire.Default(&c.EnableVTPM, true)
	wire.Default(&c.EnableIntegrityMonitoring, true)
	if *c.EnableIntegrityMonitoring && !*c.EnableVTPM { // a guess
		return invalid(propertiesField+"shieldedInstanceConfig.enableIntegrityMonitoring", true, "Integrity monitoring needs the vTPM.")
	}
	return nil
}
