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
	maxNICs          = 10
)

var (
	metadataKeyPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)
	vCPUPattern        = regexp.MustCompile(`(?:standard|highmem|highcpu|custom)-([0-9]+)`)
	sharedCorePattern  = regexp.MustCompile(`-(micro|small|medium)$`)

	// These take 12 ms to compile, which most runs need not pay.
	labelKeyPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`) })
	labelValuePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`) })
)

// completeProperties checks the properties of the template r and fills in what the server does.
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

func (s *Service) completeNICs(r ref, p *instanceProperties) error {
	const field = propertiesField + "networkInterfaces"
	nics := p.NetworkInterfaces
	if len(nics) == 0 {
		return invalid(field, "", "At least one network interface is required.")
	}
	if limit := nicLimit(p.MachineType); len(nics) > limit {
		return invalid(field, len(nics), fmt.Sprintf("Machine type %s allows at most %d network interfaces.", p.MachineType, limit))
	}
	for i := range nics {
		nic := &nics[i]
		nic.Kind, nic.Name = "compute#networkInterface", "nic"+strconv.Itoa(i)
		if err := s.completeNIC(r, fmt.Sprintf("%s[%d].", field, i), nic); err != nil {
			return err
		}
		for _, earlier := range nics[:i] {
			switch {
			case nic.NetworkAttachment != "":
			case nic.attachment() == earlier.attachment():
				return invalid(field, nic.attachment(), "Subnetworks must be distinct for NICs attached to a VM.")
			case nic.Network == earlier.Network && nic.Network != nics[0].Network:
				return invalid(field, nic.Network, "NICs can share a network only if nic0 is in it.")
			}
		}
	}
	return nil
}

// attachment is the most exact name of what the interface is plugged into.
func (n networkInterface) attachment() string {
	return cmp.Or(n.NetworkAttachment, n.Subnetwork, n.Network)
}

func (s *Service) completeNIC(r ref, field string, nic *networkInterface) error {
	if len(nic.AccessConfigs) > 1 {
		return invalid(field+"accessConfigs", len(nic.AccessConfigs), "At most one access config is supported.")
	}
	for i := range nic.AccessConfigs {
		c := &nic.AccessConfigs[i]
		c.Kind, c.Type = "compute#accessConfig", cmp.Or(c.Type, "ONE_TO_ONE_NAT")
		c.Name, c.NetworkTier = cmp.Or(c.Name, "external-nat"), cmp.Or(c.NetworkTier, "PREMIUM")
	}
	if nic.NetworkAttachment != "" {
		return nil
	}
	network := ref{project: r.project, scope: scopeGlobal, kind: kindNetwork, name: "default"}
	if nic.Subnetwork != "" {
		subnet, err := r.resolve(field+"subnetwork", nic.Subnetwork, kindSubnet)
		if err != nil {
			return err
		}
		if !subnet.isRegional() || (r.isRegional() && subnet.scope != r.scope) {
			return invalid(field+"subnetwork", nic.Subnetwork, "The subnetwork must be in the template's region.")
		}
		nic.Subnetwork, network = subnet.link(), s.networkOf(subnet)
	}
	if nic.Network != "" {
		var err error
		if network, err = r.resolve(field+"network", nic.Network, kindNetwork); err != nil {
			return err
		}
	}
	nic.Network = network.link()
	return nil
}

// nicLimit reads the vCPUs from a machine type's name. Types that do not show
// them, such as those with accelerators, get the highest limit.
func nicLimit(machineType string) int {
	if sharedCorePattern.MatchString(machineType) {
		return 2
	}
	if match := vCPUPattern.FindStringSubmatch(machineType); match != nil {
		if vCPUs, err := strconv.Atoi(match[1]); err == nil {
			return min(max(vCPUs, 2), maxNICs)
		}
	}
	return maxNICs
}

func (m *metadata) complete() error {
	total, seen := 0, map[string]bool{}
	for i, item := range m.Items {
		field := fmt.Sprintf("%smetadata.items[%d].", propertiesField, i)
		switch {
		case !metadataKeyPattern.MatchString(item.Key):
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
