package gke

import (
	"maps"
	"regexp"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
)

// Claims distinguish a setting that has left the file from one that someone else made. They are kept in resource labels,
// and GKE rolls the nodes whenever those change. So the stored claims cover only settings that change at the same time:
// the resource labels themselves, and whatever is fixed when the pool is created.

// claimedAtCreation are the fields of config that need stored claims, because GKE may add entries to them by itself.
var claimedAtCreation = []string{"resourceLabels", "metadata", "accelerators", "reservationAffinity"}

// addedByGKE reports whether GKE itself puts a taint with this key on the nodes of such a pool.
func addedByGKE(key string, pool *container.NodePool) bool {
	config := ptr.Deref(pool.Config)
	switch key {
	case "nvidia.com/gpu":
		return len(config.Accelerators) > 0 || withGPUs.MatchString(config.MachineType)
	case "kubernetes.io/arch":
		return google.IsARM(config.MachineType)
	case "node.kubernetes.io/os":
		return osimage.Named(config.ImageType) == osimage.Windows
	}
	return key == "google.com/tpu" || key == "cloud.google.com/gke-queued"
}

var withGPUs = regexp.MustCompile(`^[ag]\d`)

// initialClaims returns the claims of a new pool.
// They include the nulls in raw, so that a default which GKE fills in at such a path does not look like a change.
func initialClaims(wanted, raw *doc.Node) doc.Claims {
	claimed := doc.Obj(nil)
	for _, name := range claimedAtCreation {
		claimed.Set(wanted.Get("config", name).Clone(), "config", name)
	}
	claimed.Get("config", "metadata").Remove(legacyEndpointsKey)
	return doc.Overlay(nil, doc.Patch(claimed, nullsOf(raw)), nil, doc.Rules{}).Claims
}

// nullsOf returns a patch with only its nulls, or nil if it has none.
func nullsOf(patch *doc.Node) *doc.Node {
	if patch == nil || patch.Kind == doc.Null {
		return patch
	}
	nulls := doc.Obj(nil)
	for name, value := range patch.Fields {
		nulls.Set(nullsOf(value), name)
	}
	if len(nulls.Fields) == 0 {
		return nil
	}
	return nulls
}

// claimsOn returns the claims of a pool that drover made.
// Node labels, taints and network tags have no stored claims, so all of them count as claimed, except the taints that GKE adds.
func claimsOn(r *record) doc.Claims {
	config := ptr.Deref(r.pool.Config)
	claims := readClaims(config.ResourceLabels)
	for key := range config.Labels {
		claims.Add("config.labels." + key)
	}
	for _, tag := range config.Tags {
		claims.Add("config.tags." + tag)
	}
	for _, taint := range config.Taints {
		if !addedByGKE(taint.Key, r.pool) {
			claims.Add("config.taints." + taintID(taint.Key, taint.Effect))
		}
	}
	return claims
}

// claimsAfter returns the claims to store when a pool's resource labels are updated.
func claimsAfter(r *record, wanted *doc.Node) doc.Claims {
	claimsOf := func(pool *doc.Node) doc.Claims {
		claims, labels := doc.Claims{}, pool.Get("config", "resourceLabels")
		for _, key := range labels.Names() {
			if labels.Get(key).Kind != doc.Null {
				claims.Add("config.resourceLabels." + key)
			}
		}
		return claims
	}
	claims, old := readClaims(ptr.Deref(r.pool.Config).ResourceLabels), claimsOf(r.document)
	// A pool that descends from an adopted one gets no new claims, and keeps those that it has.
	if !descendsFromAdopted(r) {
		maps.DeleteFunc(claims, func(claim string, _ bool) bool { return old[claim] })
	}
	maps.Copy(claims, claimsOf(wanted))
	return claims
}

// noWorkloadIdentity is a claim that is not a path. It records that the cluster lacked Workload Identity when the pool was created.
const noWorkloadIdentity = "no workload identity"
