package amazon

import (
	"regexp"
	"strings"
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
	// shape is equal for types with the same processor count and memory.
	shape string
}

var machineTypeName = regexp.MustCompile(`^([a-z]+)-?(\d+)([a-z0-9-]*)\.([a-z0-9-]+)$`)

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
	if class := memoryClass[series]; class != "" {
		t.shape = class + "." + size
	}
	return t, true
}
