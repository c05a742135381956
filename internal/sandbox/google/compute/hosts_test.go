package compute

import (
	"testing"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestHardwareOf(t *testing.T) {
	for name, want := range map[string]sim.Hardware{
		"e2-small":              {MilliCPU: 2000, MemoryMiB: 2048},
		"n1-standard-1":         {MilliCPU: 1000, MemoryMiB: 3840},
		"n2-highcpu-8":          {MilliCPU: 8000, MemoryMiB: 8192},
		"c3-highmem-22-lssd":    {MilliCPU: 22000, MemoryMiB: 176 << 10},
		"t2a-standard-4":        {MilliCPU: 4000, MemoryMiB: 16 << 10, ARM: true},
		"n2-custom-6-20480-ext": {MilliCPU: 6000, MemoryMiB: 20480},
		"custom-2-4096":         {MilliCPU: 2000, MemoryMiB: 4096},
		"a2-highgpu-2g":         {MilliCPU: 24000, MemoryMiB: 170 << 10, GPUs: 2},
	} {
		if got := hardwareOf(name); got != want {
			t.Errorf("%s: want %+v, got %+v", name, want, got)
		}
	}
}
