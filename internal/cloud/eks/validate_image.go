package eks

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

func checkImage(u *layout.Unit, r *fleet.Report) {
	if u.Group.Image != "" {
		checkCustomImage(u, r)
		return
	}
	g, options, at := u.Group, u.Group.EKS, u.Group.Source.At("eks")
	if options.Version == fleet.ControlPlaneVersion {
		if options.Version = ""; options.ReleaseVersion != "" {
			r.Errorf(at.At("releaseVersion"), "a release has a version of its own, so the nodes cannot also follow the control plane")
		}
	}
	if options.Version != "" && !kubeVersion.MatchString(options.Version) {
		r.Errorf(at.At("version"), "%q is not a Kubernetes version; one looks like 1.34, and control-plane follows the cluster", suggest.Clip(options.Version))
	}
	amiType := amiTypeOf(g)
	switch known := amiTypes(); {
	case u.Adopted && options.AMIType == "":
		return // only the cloud knows the type
	case amiType == types.AMITypesCustom:
		r.Errorf(at.At("amiType"), "for a custom image give image, and no amiType")
		return
	case !slices.Contains(known, string(amiType)):
		r.Errorf(at.At("amiType"), "%q is not an image type of EKS%s", suggest.Clip(options.AMIType), suggest.Hint(options.AMIType, known))
		return
	}
	for _, name := range g.MachineTypes {
		if t, ok := amazon.ParseMachineType(name); ok && options.AMIType != "" && t.Architecture != architectureOf(amiType) {
			r.Errorf(at.At("amiType"), "%s does not boot on %s, which is %s", amiType, name, t.Architecture)
		}
	}
	if name := driverless(amiType, g.MachineTypes); name != "" {
		r.Warnf(g.Source.At("machineTypes").Item(name), "%s has no driver for the accelerators of %s", amiType, name)
	}
	if err := checkAL2(amiType, wantedVersion(options, amiType)); err != nil {
		r.Errorf(at.At("amiType"), "%v", err)
	}
	if !isAmazonLinux(amiType) {
		return
	}
	switch build := options.ReleaseVersion; {
	case build == "":
	case !linuxBuild.MatchString(build):
		r.Errorf(at.At("releaseVersion"), "%q is not a release of Amazon Linux for EKS; one looks like 1.34.0-20260101", suggest.Clip(build))
	case options.Version != "" && !strings.HasPrefix(build, options.Version+"."):
		r.Errorf(at.At("releaseVersion"), "release %s is not of version %s", build, options.Version)
	}
	if data := u.UserData(); data != "" && !strings.Contains(strings.ToLower(data), "multipart/mixed") {
		r.Errorf(g.UserDataSource(), "EKS merges this with its own boot data, so on Amazon Linux it must be a MIME multipart/mixed document")
	}
}

func amiTypes() (names []string) {
	for _, t := range types.AMITypes("").Values() {
		names = append(names, string(t))
	}
	return names
}

func checkCustomImage(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	for _, key := range []string{"amiType", "version", "releaseVersion"} {
		if g.Source.Has("eks", key) {
			r.Errorf(g.Source.At("eks", key), "eks.%s picks one of EKS's images, and group %q has its own", key, g.Name)
		}
	}
	switch {
	case u.UserData() == "" && (!u.Adopted || g.UserData != nil):
		r.Lacksf(g.Source, "userData", g.Source.At("image"), "a custom image needs eks.bootstrap, or userData that joins the cluster: EKS adds no boot data to it")
	case g.UserData == nil, g.Bootstrap() != "":
	default:
		for key, placeholder := range map[string]string{"labels": fleet.LabelsPlaceholder, "taints": fleet.TaintsPlaceholder} {
			if g.Source.Has(key) && !strings.Contains(*g.UserData, placeholder) {
				r.Warnf(g.Source.At(key), "with a custom image, %s reach the kubelet only through %s in the user data", key, placeholder)
			}
		}
	}
}
