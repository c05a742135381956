package eks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
)

// amiTypeOf returns the image type of a group's new units.
func amiTypeOf(g *fleet.Group) types.AMITypes {
	switch {
	case g.Image != "":
		return types.AMITypesCustom
	case g.EKS.AMIType != "":
		return types.AMITypes(g.EKS.AMIType)
	}
	return standardFor(g.MachineTypes)
}

// standardFor returns the image type of Amazon Linux 2023 that has the drivers for all the machine types.
func standardFor(machineTypes []string) types.AMITypes {
	switch needs := amazon.Needs(machineTypes); {
	case needs.Architecture == amazon.ARM && needs.NVIDIA:
		return types.AMITypesAl2023Arm64Nvidia
	case needs.Architecture == amazon.ARM:
		return types.AMITypesAl2023Arm64Standard
	case needs.NVIDIA:
		return types.AMITypesAl2023X8664Nvidia
	case needs.Neuron:
		return types.AMITypesAl2023X8664Neuron
	}
	return types.AMITypesAl2023X8664Standard
}

// driverless returns the first machine type whose accelerators have no driver in the image type, or "".
func driverless(t types.AMITypes, machineTypes []string) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(string(t), word) })
	}
	for _, name := range machineTypes {
		machine, _ := amazon.ParseMachineType(name)
		if !has("CUSTOM", "WINDOWS") && (machine.NVIDIA && !has("NVIDIA", "GPU") || machine.Neuron && !has("NEURON", "GPU", "BOTTLEROCKET")) {
			return name
		}
	}
	return ""
}

// lastOfAL2 is the last minor version of Kubernetes that has images of Amazon Linux 2.
const lastOfAL2 = 32

func checkAL2(t types.AMITypes, version string) error {
	if familyOf(t) == "AL2" && minor(version) > lastOfAL2 {
		return fmt.Errorf("EKS has Amazon Linux 2 only up to Kubernetes 1.%d, not for %s; use an amiType of AL2023", lastOfAL2, version)
	}
	return nil
}

func architectureOf(t types.AMITypes) string {
	if strings.Contains(string(t), "ARM_64") {
		return amazon.ARM
	}
	return amazon.X86
}

func isAmazonLinux(t types.AMITypes) bool { return osimage.Named(string(t)) == osimage.AmazonLinux }

// dataDevice names the disk that holds containers, or "" for a custom image.
func dataDevice(t types.AMITypes) string {
	os := osimage.Named(string(t))
	return cmp.Or(os.DataDevice, os.RootDevice)
}

// familyOf returns an image type's family, such as AL2023. The types of one family share their release versions.
func familyOf(t types.AMITypes) string {
	family, _, _ := strings.Cut(string(t), "_")
	return family
}

// refit adapts image type t to new machine types, and keeps its family. standard is the default image type for those machine types.
func refit(t, standard types.AMITypes) types.AMITypes {
	switch {
	case familyOf(t) == familyOf(standard):
		return standard
	case architectureOf(standard) == amazon.ARM:
		return types.AMITypes(strings.Replace(string(t), "x86_64", "ARM_64", 1))
	}
	return types.AMITypes(strings.Replace(string(t), "ARM_64", "x86_64", 1))
}
