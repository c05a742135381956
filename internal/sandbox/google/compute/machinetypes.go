package compute

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const kindMachineType = "machineTypes"

type machineTypeDoc struct {
	identity
	Architecture string               `json:"architecture"`
	GuestCpus    int                  `json:"guestCpus"`
	MemoryMb     int                  `json:"memoryMb"`
	IsSharedCPU  bool                 `json:"isSharedCpu"`
	Accelerators []bundledAccelerator `json:"accelerators,omitempty"`
}

type bundledAccelerator struct {
	Type  string `json:"guestAcceleratorType"`
	Count int    `json:"guestAcceleratorCount"`
}

var (
	families = strings.Fields(`a2 a3 a4 a4x c2 c2d c3 c3d c4 c4a c4d ct3 ct3p ct4p ct5l ct5lp ct5p ct6e e2 f1 g1 g2 g4 h3 h4d m1 m2 m3 m4 n1 n2 n2d n4 n4a n4d t2a t2d x4 z3`)
	shapes   = regexp.MustCompile(`^(micro|small|medium|custom-\w+-\d+(-ext)?|(standard|highmem|highcpu|(mega|ultra|hyper)mem|(high|mega|ultra|edge|max)gpu|hightpu)-\d+[gt]?(-metal|-(standard|high)?lssd)*)$`)
	// hyperdiskOnly matches the types that take no Persistent Disk.
	hyperdiskOnly = regexp.MustCompile(`^(n4[ad]?|c4[ad]?|g4|a4x?|h4d|m4|x4)-`)
)

// isOffered accepts any size of a real family and shape. A zone that ends in -z offers only the e2 and n1 families.
func isOffered(machineType, zone string) bool {
	family, shape, _ := strings.Cut(machineType, "-")
	if family == "custom" {
		family, shape = "n1", machineType
	}
	return slices.Contains(families, family) && shapes.MatchString(shape) && (!strings.HasSuffix(zone, "-z") || family == "e2" || family == "n1")
}

// NeedsHyperdisk reports whether a machine type cannot boot from a Persistent Disk.
func NeedsHyperdisk(machineType string) bool { return hyperdiskOnly.MatchString(machineType) }

// listMachineTypes gives the usual shapes of the general families.
func (s *Service) listMachineTypes(req request) (wire.Reply, error) {
	id := req.ref.scopePath() + "/" + kindMachineType
	reply := listReply[[]machineTypeDoc]{Kind: "compute#machineTypeList", ID: id, SelfLink: linkRoot + id}
	for _, sharedCore := range []string{"e2-medium", "e2-micro", "e2-small"} {
		reply.Items = append(reply.Items, machineTypeAt(req.ref.named(sharedCore)))
	}
	for _, family := range strings.Fields("c2 c3 c4 e2 n1 n2 n2d n4 t2a t2d") {
		for _, shape := range []string{"highcpu", "highmem", "standard"} {
			for cpus := 2; cpus <= 32 && isOffered(family+"-standard-2", req.ref.location()); cpus *= 2 {
				reply.Items = append(reply.Items, machineTypeAt(req.ref.named(family+"-"+shape+"-"+strconv.Itoa(cpus))))
			}
		}
	}
	return reply, nil
}

func (s *Service) getMachineType(req request) (wire.Reply, error) {
	if !isOffered(req.ref.name, req.ref.location()) {
		return nil, notFound(req.ref)
	}
	return machineTypeAt(req.ref), nil
}

func machineTypeAt(r ref) machineTypeDoc {
	h := hardwareOf(r.name)
	doc := machineTypeDoc{identity: mentioned(r).identity("machineType"), Architecture: "X86_64", GuestCpus: h.MilliCPU / 1000, MemoryMb: h.MemoryMiB}
	_, doc.IsSharedCPU = sharedCoreMemoryMiB[r.name]
	if h.ARM {
		doc.Architecture = "ARM64"
	}
	if strings.HasPrefix(r.name, "g2-") {
		doc.Accelerators = []bundledAccelerator{{"nvidia-l4", h.GPUs}}
	} else if h.GPUs > 0 {
		doc.Accelerators = []bundledAccelerator{{"nvidia-tesla-a100", h.GPUs}}
	}
	return doc
}
