package gke

import (
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/suggest"
)

// notForRaw says why raw may not hold some fields of a pool.
var notForRaw = map[string]string{
	"name":             "a pool's name follows from its group's",
	"locations":        "use zones",
	"initialNodeCount": "use size or sizePerZone",
	"autoscaling":      "use size or sizePerZone, and gke.locationPolicy",
}

// outputOnly are the fields that GKE sets and a request cannot.
var outputOnly = []string{
	"conditions", "etag", "instanceGroupUrls", "kubeletCertInfo", "podIpv4CidrSize", "selfLink", "status", "statusMessage", "updateInfo",
	"config.effectiveCgroupMode", "management.upgradeOptions", "networkConfig.networkTierConfig", "networkConfig.podIpv4RangeUtilization",
}

// filledIn are the fields that raw may not remove, because GKE would fill them in again.
var filledIn = []string{
	"upgradeSettings", "management", "config.kubeletConfig",
	"config.kubeletConfig.maxParallelImagePulls", "config.kubeletConfig.insecureKubeletReadonlyPortEnabled",
}

func (s settings) checkRaw() {
	g, r, patch, at := s.group, s.report, s.raw, s.group.Source.At("gke", "raw")
	for _, name := range patch.Names() {
		if why := notForRaw[name]; why != "" {
			r.Errorf(at.At(name).Key(), "raw cannot set %s: %s", name, why)
		}
	}
	switch version, own := g.GKE.Version, g.Source.At("gke", "version"); {
	case version == "":
	case patch.Get("version") != nil:
		r.Errorf(own, "give gke.version or gke.raw.version, not both")
	case version != fleet.ControlPlaneVersion && (!versionName.MatchString(version) || len(versionNumbers(version)) == 0):
		r.Errorf(own, "%q is not a version; one looks like 1.34 or 1.34.1-gke.1000, and control-plane follows the cluster", suggest.Clip(version))
	}
	if version := patch.Get("version"); version != nil && version.Kind != doc.Null && !versionName.MatchString(version.String()) {
		r.Errorf(at.At("version"), "%q is not a version; one looks like 1.34 or 1.34.1-gke.1000", suggest.Clip(version.String()))
	}
	for _, name := range outputOnly {
		if path := strings.Split(name, "."); patch.Get(path...) != nil {
			r.Errorf(at.At(path...).Key(), "raw cannot set %s: GKE fills it in", name)
		}
	}
	for _, path := range [][]string{{"config"}, {"config", "resourceLabels"}} {
		if n := patch.Get(path...); n != nil && n.Kind == doc.Null {
			r.Errorf(at.At(path...), "raw cannot remove %s, which holds drover's mark", strings.Join(path, "."))
		}
	}
	for _, name := range filledIn {
		if path := strings.Split(name, "."); patch.Get(path...) != nil && patch.Get(path...).Kind == doc.Null {
			r.Errorf(at.At(path...), "raw cannot remove %s, since GKE would fill it in again; set only the fields that you added to null", name)
		}
	}
	if strategy := patch.Get("upgradeSettings", "strategy").String(); strategy != "" && strategy != strategySurge {
		for _, key := range []string{"maxSurge", "maxUnavailable"} {
			if g.Source.Has("rollout", key) {
				r.Errorf(g.Source.At("rollout", key), "rollout.%s is for surge upgrades, and gke.raw sets another strategy", key)
			}
		}
	}
}
