package eks

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
)

// amiTypeOf returns the image type of a group's new units.
func amiTypeOf(g *fleet.Group) types.AMITypes {
	switch {
	case g.Image != "":
		return types.AMITypesCustom
	case g.EKS.AMIType != "":
		return types.AMITypes(g.EKS.AMIType)
	}
	var first amazon.MachineType
	if len(g.MachineTypes) > 0 {
		first, _ = amazon.ParseMachineType(g.MachineTypes[0])
	}
	switch nvidia := first.Series == "p" || first.Series == "gr" || first.Series == "g" && !strings.HasPrefix(g.MachineTypes[0], "g4ad"); {
	case first.Architecture == amazon.ARM && nvidia:
		return types.AMITypesAl2023Arm64Nvidia
	case first.Architecture == amazon.ARM:
		return types.AMITypesAl2023Arm64Standard
	case nvidia:
		return types.AMITypesAl2023X8664Nvidia
	case first.Series == "inf" || first.Series == "trn":
		return types.AMITypesAl2023X8664Neuron
	}
	return types.AMITypesAl2023X8664Standard
}

func architectureOf(t types.AMITypes) string {
	if strings.Contains(string(t), "ARM_64") {
		return amazon.ARM
	}
	return amazon.X86
}

func isAmazonLinux(t types.AMITypes) bool { return strings.HasPrefix(string(t), "AL2") }

// dataDevice names the disk that holds containers, or "" for a custom image.
func dataDevice(t types.AMITypes) string {
	switch name := string(t); {
	case t == types.AMITypesCustom:
		return ""
	case strings.HasPrefix(name, "BOTTLEROCKET"):
		return "/dev/xvdb"
	case strings.HasPrefix(name, "WINDOWS"):
		return "/dev/sda1"
	}
	return "/dev/xvda"
}

// familyOf returns the part of an image type that shares its builds, such as AL2023.
func familyOf(t types.AMITypes) string {
	family, _, _ := strings.Cut(string(t), "_")
	return family
}

// refit returns the image type of the same family that suits other machine types, given their default.
func refit(t, standard types.AMITypes) types.AMITypes {
	switch {
	case familyOf(t) == familyOf(standard):
		return standard
	case architectureOf(standard) == amazon.ARM:
		return types.AMITypes(strings.Replace(string(t), "x86_64", "ARM_64", 1))
	}
	return types.AMITypes(strings.Replace(string(t), "ARM_64", "x86_64", 1))
}
