// Package fleet reads fleet files: their types, defaults and checks, with the
// source position of every value.
package fleet

import (
	"slices"
)

// The header of every fleet document.
const (
	APIVersion = "drover/v1"
	Kind       = "Fleet"
)

// Platform is the kind of cloud resource that holds a fleet's machines.
type Platform string

// The platforms, named as their blocks are in the file.
const (
	GCE Platform = "gce"
	GKE Platform = "gke"
	AWS Platform = "aws"
	EKS Platform = "eks"
)

// Platforms lists every platform.
var Platforms = []Platform{GCE, GKE, AWS, EKS}

// InCluster reports whether the platform's units live inside a managed cluster.
func (p Platform) InCluster() bool { return p == GKE || p == EKS }

// Fleet is one document: the groups of one platform in one region or cluster.
type Fleet struct {
	APIVersion string      `json:"apiVersion" jsonschema:"required,enum=drover/v1" doc:"The version of the file format."`
	Kind       string      `json:"kind" jsonschema:"required,enum=Fleet" doc:"The type of the document."`
	Extends    string      `json:"extends" doc:"The path of a base fleet file, relative to this file. This file's values override the base's."`
	Name       string      `json:"name" jsonschema:"required" doc:"The fleet's name: up to 63 lower-case letters, digits and hyphens, starting with a letter. drover marks every unit with it, so a renamed fleet is a new fleet."`
	GCE        *GCEFleet   `json:"gce" doc:"Makes the groups GCE managed instance groups. A fleet has exactly one of gce, gke, aws and eks."`
	GKE        *GKEFleet   `json:"gke" doc:"Makes the groups GKE node pools."`
	AWS        *AWSFleet   `json:"aws" doc:"Makes the groups AWS Auto Scaling groups."`
	EKS        *EKSFleet   `json:"eks" doc:"Makes the groups EKS managed node groups."`
	Kubernetes *Kubernetes `json:"kubernetes" doc:"Says that the machines are Kubernetes nodes. On GKE and EKS they always are."`
	Evacuate   []string    `json:"evacuate" doc:"Zones to move out of. Each group's machines in these zones move to its other zones."`
	Defaults   *Settings   `json:"defaults" doc:"Settings for every group. Maps are merged key by key, and a group's own list, scalar or size replaces the default."`
	// Groups are in name order, with the defaults merged in.
	Groups []*Group `json:"groups" jsonschema:"required" doc:"The fleet's groups. Their order does not matter."`

	Source Source `json:"-"`
	// Found is set by the first read for a plan.
	Found Found `json:"-"`
}

// Kubernetes describes the cluster that the machines join.
type Kubernetes struct {
	Cluster        string `json:"cluster" doc:"The cluster's name, by which cluster-autoscaler discovers the groups."`
	RequireOneNode bool   `json:"requireOneNode" doc:"If every node group has a minimum of 0, raises one unit's minimum to 1, so that the cluster has a node. drover picks the node group whose name sorts first, and within it the zone whose name sorts first."`
	Context        string `json:"context" doc:"The kubeconfig context that drover uses to wait for Ready nodes and to drain old ones. Without it, drover contacts no cluster."`
}

// Platform returns the platform whose block the document has.
func (f *Fleet) Platform() Platform {
	switch {
	case f.GCE != nil:
		return GCE
	case f.GKE != nil:
		return GKE
	case f.AWS != nil:
		return AWS
	case f.EKS != nil:
		return EKS
	}
	return ""
}

// Region returns the region that all the fleet's zones lie in.
func (f *Fleet) Region() string {
	switch f.Platform() {
	case GCE:
		return f.GCE.Region
	case GKE:
		return f.GKE.Region()
	case AWS:
		return f.AWS.Region
	case EKS:
		return f.EKS.Region
	}
	return ""
}

// Scope names where the fleet lives, such as "demo-project/us-west1".
func (f *Fleet) Scope() string {
	switch f.Platform() {
	case GCE:
		return f.GCE.Project + "/" + f.GCE.Region
	case GKE:
		return f.GKE.Project + "/" + f.GKE.Location + "/" + f.GKE.Cluster
	case EKS:
		return f.EKS.Region + "/" + f.EKS.Cluster
	}
	return f.Region()
}

// HasNodes reports whether the machines are Kubernetes nodes.
func (f *Fleet) HasNodes() bool { return f.Kubernetes != nil || f.Platform().InCluster() }

// Cluster returns the name of the Kubernetes cluster, or "".
func (f *Fleet) Cluster() string {
	switch {
	case f.GKE != nil:
		return f.GKE.Cluster
	case f.EKS != nil:
		return f.EKS.Cluster
	case f.Kubernetes != nil:
		return f.Kubernetes.Cluster
	}
	return ""
}

// UsesZone reports whether any group is in the zone. A group whose zones have yet to be looked up counts for every zone of the region.
func (f *Fleet) UsesZone(zone string) bool {
	return slices.ContainsFunc(f.Groups, func(g *Group) bool { return slices.Contains(g.Zones, zone) || g.LooksUpZones() && f.IsInRegion(zone) })
}
