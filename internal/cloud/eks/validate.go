package eks

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

// EKS's limits.
const (
	maxMachineTypes = 20
	maxTaints       = 50
	maxKeyLength    = 63
	maxUnavailable  = 100
	// tagsFromEKS is the number of tags that EKS puts on every Auto Scaling group behind a node group.
	tagsFromEKS = 5

	// AWS raises these two on request.
	nodegroupQuota = 30
	nodeQuota      = 450
)

var (
	clusterName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9A-Za-z][-\w]{0,99}$`) })
	nodegroupName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9A-Za-z][-\w]{0,62}$`) })
	roleARN       = regexp.MustCompile(`^arn:[-a-z]+:iam::\d+:role/.+$`)
	kubeVersion   = regexp.MustCompile(`^1\.\d{1,3}$`)
	linuxBuild    = regexp.MustCompile(`^1\.\d{1,3}\.\d+-\d{8}$`)
	tagText       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+@-]*$`) })

	reservedLabels = []string{"kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"}
)

// Validate reports, offline, what EKS would refuse or cannot honour.
func Validate(f *fleet.Fleet, r *fleet.Report) {
	at := f.Source.At("eks")
	if at.Has("cluster") && !clusterName().MatchString(f.EKS.Cluster) {
		r.Errorf(at.At("cluster"), "%q is not the name of an EKS cluster", suggest.Clip(f.EKS.Cluster))
	}
	checkRole(f.EKS.NodeRole, at.At("nodeRole"), r)
	amazon.CheckAccess(f, r)
	amazon.CheckSubnetSets(f, r)
	checkSizes(f, r)
	for u := range amazon.Samples(f) {
		g := u.Group
		amazon.CheckUnit(u, maxMachineTypes, r)
		checkIdentity(u, r)
		checkUnsupported(g, r)
		checkImage(u, r)
		checkNodes(g, r)
		checkTags(u, r)
	}
}

func checkRole(role string, at fleet.Source, r *fleet.Report) {
	if role != "" && !roleARN.MatchString(role) {
		r.Errorf(at, "nodeRole must be a role's ARN, such as arn:aws:iam::123456789012:role/nodes")
	}
}

func checkSizes(f *fleet.Fleet, r *fleet.Report) {
	units := layout.AtHome(f)
	if len(units) > nodegroupQuota {
		r.Warnf(f.Source.At("groups"), "these are %d node groups, and a cluster takes %d unless AWS has raised its quota", len(units), nodegroupQuota)
	}
	for _, u := range units {
		if u.Size.Max == 0 {
			r.Errorf(u.Group.SizeSource(), "a node group needs a max of at least 1")
		} else if u.Size.Max > nodeQuota {
			r.Warnf(u.Group.SizeSource(), "a node group holds %d nodes unless AWS has raised its quota", nodeQuota)
		}
	}
}

func checkIdentity(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	checkRole(g.EKS.NodeRole, g.Source.At("eks", "nodeRole"), r)
	if g.EKS.NodeRole == "" && g.Fleet.EKS.NodeRole == "" && !u.Adopted {
		r.Needsf(g.Fleet.Source.At("eks"), "there is no nodeRole, which plan needs to make node groups")
	}
	for _, name := range g.Adopt {
		if !nodegroupName().MatchString(name) {
			r.Errorf(g.Source.At("adopt").Item(name), "%q cannot name a node group; give its name, not its ARN", suggest.Clip(name))
		}
	}
}

func checkUnsupported(g *fleet.Group, r *fleet.Report) {
	if g.Autoscaler != nil {
		r.Errorf(g.Source.At("autoscaler"), "EKS has no autoscaler of its own; leave this out, and cluster-autoscaler finds the group")
	}
	if at := g.Source.At("spot"); g.IsSpot() {
		if g.Spot.MaxPrice != 0 {
			r.Errorf(at.At("maxPrice"), "a node group takes no price cap")
		}
		for _, key := range []string{"onDemandBase", "onDemandPercent"} {
			if at.Has(key) && g.Spot.OnDemandBase+g.Spot.OnDemandPercent > 0 {
				r.Errorf(at.At(key), "a node group is all spot or all on demand; give the on-demand nodes a group of their own")
			}
		}
	}
	if g.Rollout.MaxSurge != nil {
		r.Errorf(g.Source.At("rollout", "maxSurge"), "EKS picks the surge of a roll itself; use maxUnavailable")
	}
	if n := g.Rollout.MaxUnavailable; n != nil && (n.N < 1 || n.N > maxUnavailable) {
		r.Errorf(g.Source.At("rollout", "maxUnavailable"), "on EKS maxUnavailable is 1 to %d", maxUnavailable)
	}
	patch := amazon.RawPatch(g, nil)
	for _, field := range []string{"IamInstanceProfile", "InstanceMarketOptions", "HibernationOptions", "InstanceInitiatedShutdownBehavior"} {
		if value := patch.Get(field); value != nil && value.Kind != doc.Null && value.Get("MarketType").String() != "capacity-block" {
			r.Errorf(amazon.RawSource(g, field), "raw: the template of a node group takes no %s", field)
		}
	}
}

func checkNodes(g *fleet.Group, r *fleet.Report) {
	for _, key := range g.Labels.Keys() {
		at := g.Source.At("labels", key).Key()
		if i := slices.IndexFunc(reservedLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) }); i >= 0 {
			r.Errorf(at, "EKS keeps the labels under %s to itself", reservedLabels[i])
		} else if fleet.KubeletRefuses(key) {
			r.Errorf(at, "the kubelet may not set the label %s, so the nodes would never join", key)
		} else if len(key) > maxKeyLength {
			r.Errorf(at, "on EKS a label key has at most %d characters, its prefix included", maxKeyLength)
		} else if g.Labels[key] == "" {
			r.Errorf(at, `EKS takes no label without a value; give %s one, such as "true"`, key)
		}
	}
	at := g.Source.At("taints")
	if len(g.Taints) > maxTaints {
		r.Errorf(at, "a node group takes at most %d taints", maxTaints)
	}
	for i, t := range g.Taints {
		if len(t.Key) > maxKeyLength {
			r.Errorf(at.Index(i), "on EKS a taint key has at most %d characters, its prefix included", maxKeyLength)
		}
	}
}

func checkTags(u *layout.Unit, r *fleet.Report) {
	g := u.Group
	for _, key := range g.Tags.Keys() {
		if !tagText().MatchString(key + g.Tags[key]) {
			r.Errorf(g.Source.At("tags", key), "on EKS a tag holds only letters, digits, spaces and _ . : / = + - @")
		}
	}
	plan := planOffline(u, nil)
	amazon.CheckTagCount(g, max(len(plan.firstTags()), len(plan.backingTags.opening().Put)+tagsFromEKS), r)
}
