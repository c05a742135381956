package amazon

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
)

// The processor architectures, spelt as EC2 spells them.
const (
	X86 = "x86_64"
	ARM = "arm64"
)

// MachineType is what the name of an instance type tells, offline.
type MachineType struct {
	// Series is "m" in m6gd.large.
	Series       string
	Architecture string
	// NVIDIA and Neuron say which driver its accelerators need.
	NVIDIA, Neuron bool
	// shape is equal for types with the same processor count and memory.
	shape string
}

var machineTypeName = regexp.MustCompile(`^([a-z]+)(?:-m?)?(\d+)([a-z0-9-]*)\.([a-z0-9-]+)$`)

// memoryClass groups the series that have the same memory for each processor.
var memoryClass = map[string]string{"t": "m", "a": "c", "i": "r", "z": "r"}

// ParseMachineType reads a name such as m6gd.large.
func ParseMachineType(name string) (MachineType, bool) {
	parts := machineTypeName.FindStringSubmatch(name)
	if parts == nil {
		return MachineType{}, false
	}
	series, generation, options, size := parts[1], parts[2], parts[3], parts[4]
	t := MachineType{Series: series, Architecture: X86, shape: series + "." + size}
	if series == "a" || series == "mac" && generation != "1" || strings.Contains(options, "g") {
		t.Architecture = ARM
	}
	t.NVIDIA, t.Neuron = series == "p" || series == "gr" || series == "g" && options != "ad", series == "inf" || series == "trn"
	if class := memoryClass[series]; class != "" {
		t.shape = class + "." + size
	}
	return t, true
}

// MachineTypes returns the machine types that a unit should have: the file's or, if it gives none, those that the unit was adopted with.
func MachineTypes(want *layout.Unit, live []string, ledger *Ledger) []string {
	switch given := want.Group.MachineTypes; {
	case len(given) == 0:
		return doc.Original(ledger.Originals, "types", live)
	case want.Adopted && len(live) > 0:
		return doc.Override(ledger.Originals, "types", &given, live)
	}
	return want.Group.MachineTypes
}

// Needs returns what one image must support to run on all the machine types: the first type's architecture, and every type's accelerators.
func Needs(names []string) (needs MachineType) {
	for _, name := range slices.Backward(names) {
		t, _ := ParseMachineType(name)
		t.NVIDIA, t.Neuron = t.NVIDIA || needs.NVIDIA, t.Neuron || needs.Neuron
		needs = t
	}
	return needs
}
