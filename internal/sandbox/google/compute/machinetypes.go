package compute

import "github.com/drover-project/drover/internal/sandbox/google/wire"

const kindMachineType = "machineTypes"

type machineTypeDoc struct {
	identity
	Architecture string               `json:"architecture"`
	GuestCpus    int                  `json:"guestCpus"`
	MemoryMb     int                  `json:"memoryMb"`
	Accelerators []bundledAccelerator `json:"accelerators,omitempty"`
}

type bundledAccelerator struct {
	Type  string `json:"guestAcceleratorType"`
	Count int    `json:"guestAcceleratorCount"`
}

// getMachineType answers for any name, with what a machine of that type is given.
func (s *Service) getMachineType(req request) (wire.Reply, error) {
	h := hardwareOf(req.ref.name)
	doc := machineTypeDoc{identity: mentioned(req.ref).identity("machineType"), Architecture: "X86_64", GuestCpus: h.MilliCPU / 1000, MemoryMb: h.MemoryMiB}
	if h.ARM {
		doc.Architecture = "ARM64"
	}
	if h.GPUs > 0 {
		doc.Accelerators = []bundledAccelerator{{"nvidia-tesla-a100", h.GPUs}}
	}
	return doc, checkName("machineType", req.ref.name)
}
