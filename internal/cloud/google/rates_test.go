package google

import (
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

func TestADescriptionNamesItsRate(t *testing.T) {
	for description, want := range map[string]string{
		"N1 Predefined Instance Core running in Americas":                          "n1 core",
		"Spot Preemptible N2D AMD Instance Ram running in Virginia":                "n2d ram",
		"T2A Arm Instance Core running in Americas":                                "t2a core",
		"Compute optimized Core running in Americas":                               "c2 core",
		"Memory-optimized Instance Ram running in Americas":                        "m1 ram",
		"M3 Memory-optimized Instance Core running in Americas":                    "m3 core",
		"Custom Instance Core running in Americas":                                 "n1 custom core",
		"N2 Custom Instance Ram running in Americas":                               "n2 custom ram",
		"N2 Sole Tenancy Instance Core running in Americas":                        "n2 sole tenancy core",
		"Micro Instance with burstable CPU running in Americas":                    "f1-micro",
		"Nvidia Tesla T4 GPU attached to Spot Preemptible VMs running in Americas": "nvidia t4 gpu",
	} {
		if got := itemOf(description); got != want {
			t.Errorf("%s: got %q, want %q", description, got, want)
		}
	}
}

func TestAMachineCostsTheSumOfItsParts(t *testing.T) {
	r := rates{{"n1 core", false}: 1, {"n1 ram", false}: 0.5, {"nvidia t4 gpu", false}: 10, {"e2 core", false}: 2, {"e2 ram", false}: 1}
	twoCores := &compute.MachineType{GuestCpus: 2, MemoryMb: 2048}
	for kind, want := range map[cloud.MachineKind]float64{
		{Type: "n1-highcpu-2"}: 3,
		{Type: "e2-small"}:     3,
		{Type: "n1-highcpu-2", GPUs: fleet.GPUs{Type: "nvidia-tesla-t4", Count: 2}}:   23,
		{Type: "n1-highcpu-2", GPUs: fleet.GPUs{Type: "nvidia-tesla-v100", Count: 1}}: 0,
		{Type: "n1-highcpu-2", Spot: true}:                                            0,
	} {
		if got := r.priceOf(kind, twoCores); got != want {
			t.Errorf("%v: got %v, want %v", kind, got, want)
		}
	}
}
