package gke

import (
	"strings"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// descendsFromAdopted reports whether a pool descends from an adopted one. Such a pool gets none of drover's defaults.
func descendsFromAdopted(r *record) bool {
	return ptr.Deref(r.pool.Config).ResourceLabels[labelOrigin] == "adopted"
}

// inheritance returns the pool that a new pool's settings are laid over.
// That is its first predecessor without the values that GKE added, or an empty record if there is no predecessor.
func inheritance(u *layout.Unit, predecessors []*cloud.Unit) *record {
	if len(predecessors) == 0 {
		return recordOf(nil)
	}
	first := predecessors[0]
	old := recordOf(first)
	pool := settingsIn(old.document)
	config := ptr.Deref(old.pool.Config)
	if !strings.HasPrefix(config.ImageType, "CUSTOM") {
		pool.Get("config").Remove("nodeImageConfig") // it only tells which image GKE picked
	}
	for _, taint := range config.Taints {
		if addedByGKE(taint.Key, old.pool) {
			pool.Get("config", "taints").Remove(taintID(taint.Key, taint.Effect))
		}
	}
	for key := range config.Labels {
		if gkeLabel.MatchString(key) {
			pool.Get("config", "labels").Remove(key)
		}
	}
	// If another group or fleet made the predecessor, drop its mark and claims. This group must not remove what that one claimed.
	adopted := first.Mark.Fleet != u.Group.Fleet.Name || first.Mark.Group != u.Group.Name
	labels := fleet.Labels{}
	for key, value := range config.ResourceLabels {
		if !strings.HasPrefix(key, "goog-") && key != labelPolicy && (!adopted || !isNote(key)) {
			labels[key] = value
		}
	}
	if adopted {
		labels[labelOrigin] = "adopted"
	}
	if policy := chosenPolicy(old); policy != "" && u.Group.GKE.LocationPolicy == "" {
		labels[labelPolicy] = policy
	}
	pool.Get("config").Remove("resourceLabels")
	pool.Set(doc.Map(labels), "config", "resourceLabels")
	config.ResourceLabels = labels
	return &record{pool: &container.NodePool{Config: &config}, document: forAPI(pool)}
}

// chosenPolicy returns a pool's location policy, in lower case, unless it is GKE's default for it.
func chosenPolicy(r *record) string {
	if ptr.Deref(r.pool.Config).ResourceLabels[labelPolicy] != "" {
		return strings.ToLower(string(policyOf(r))) // it was chosen for a predecessor
	}
	return strings.ToLower(string(cloud.Unless(policyOf(r), usualPolicy(r.pool))))
}

// dropConflicts removes from a successor the inherited settings that GKE would refuse together with what the file asks for.
func dropConflicts(pool *doc.Node, c comparison, raw *doc.Node) {
	for given, other := range map[string]string{"spot": "preemptible", "preemptible": "spot"} {
		if c.wanted.Get("config", given).String() == "true" {
			pool.Get("config").Remove(other)
		}
	}
	// The successor shares its predecessor's pod range. It creates a range only if the file asks for a different one.
	network, asked := pool.Get("networkConfig"), raw.Get("networkConfig")
	network.Remove("podIpv4CidrBlock")
	if asked.Get("createPodRange").String() == "true" && asked.Get("podRange").String() != c.live.Get("networkConfig", "podRange").String() {
		network.Remove("podRange")
		for _, name := range []string{"createPodRange", "podRange", "podIpv4CidrBlock"} {
			pool.Set(asked.Get(name), "networkConfig", name)
		}
	}
}
