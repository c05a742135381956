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
	APIVersion string      `json:"apiVersion" jsonschema:"required,enum=drover/v1"`
	Kind       string      `json:"kind" jsonschema:"required,enum=Fleet"`
	Extends    string      `json:"extends" doc:"A fleet file that this one is laid over, relative to this one."`
	Name       string      `json:"name" jsonschema:"required" doc:"Names the fleet in marks and unit names."`
	GCE        *GCEFleet   `json:"gce" doc:"The groups are GCE managed instance groups."`
	GKE        *GKEFleet   `json:"gke" doc:"The groups are GKE node pools."`
	AWS        *AWSFleet   `json:"aws" doc:"The groups are AWS Auto Scaling groups."`
	EKS        *EKSFleet   `json:"eks" doc:"The groups are EKS managed node groups."`
	Kubernetes *Kubernetes `json:"kubernetes" doc:"Says that the machines are Kubernetes nodes."`
	Evacuate   []string    `json:"evacuate" doc:"Zones whose share of every group moves to its other zones."`
	Defaults   *Settings   `json:"defaults" doc:"Settings for every group. Maps merge by key; a group's list, scalar or size wins."`
	// Groups are in name order, with the defaults merged in.
	Groups []*Group `json:"groups" jsonschema:"required" doc:"The groups of like machines."`

	Source Source `json:"-"`
	// Found is set by the first read for a plan.
	Found Found `json:"-"`
}

// Kubernetes describes the cluster that the machines join.
type Kubernetes struct {
	Cluster        string `json:"cluster" doc:"The cluster's name, as cluster-autoscaler discovers it."`
	RequireOneNode bool   `json:"requireOneNode" doc:"Raise the first node unit's minimum to 1 when all node minimums are 0."`
	Context        string `json:"context" doc:"The kubeconfig context. Without it no cluster is contacted."`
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

// UsesZone reports whether one of the groups is in the zone.
func (f *Fleet) UsesZone(zone string) bool {
	return slices.ContainsFunc(f.Groups, func(g *Group) bool { return slices.Contains(g.Zones, zone) })
}
