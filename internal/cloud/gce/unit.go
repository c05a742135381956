package gce

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// unitOf describes a MIG from its own fields. The machine counts hold for a
// settled MIG; inspect corrects them for any other.
func (p *Provider) unitOf(r *record) *cloud.Unit {
	if r.live == nil {
		r.live, r.mig = r.mig, withoutHold(r.mig)
	}
	mig := r.mig
	u := &cloud.Unit{
		Resource:           p.resource(kindMIG, mig.SelfLink),
		Mark:               markOf(mig.Name, markTextOf(mig)),
		Manager:            managerOf(r),
		Cluster:            clusterOf(r),
		Revision:           p.link(currentTemplate(mig)).String(),
		Target:             int(mig.TargetSize),
		Running:            int(min(mig.TargetSize, ptr.Deref(mig.CurrentActions).None)),
		Spare:              int(mig.TargetStoppedSize + mig.TargetSuspendedSize),
		CloudUpdaterActive: updaterActive(mig),
		Rolling:            rollsItself(r) && !ptr.Deref(ptr.Deref(mig.Status).VersionTarget).IsReached,
		Uses:               p.templatesOf(mig),
		Native:             r,
	}
	u.HandoverNote, u.MoveNote, u.RequestNote = google.NoteOn(mig, cloud.OfHandover), google.NoteOn(mig, cloud.OfMove), google.NoteOn(mig, cloud.OfRequest)
	u.Held, u.MovesItself, u.ByName = r.live != r.mig, len(toHold(r.live)) > 0, cloud.BySurge
	u.WasAdopted = u.Mark.Fleet != "" && markTextOf(mig) != mig.Description
	if u.Zone != "" {
		u.Zones = []string{u.Zone}
	}
	for _, zone := range ptr.Deref(mig.DistributionPolicy).Zones {
		u.Zones = append(u.Zones, path.Base(zone.Zone))
	}
	slices.Sort(u.Zones)
	if u.Zones = slices.Compact(u.Zones); len(u.Zones) == 1 || u.Target == 0 && len(u.Zones) > 0 {
		u.ByZone = map[string]cloud.ZoneCount{u.Zones[0]: {Machines: u.Target, Running: u.Running}}
	}
	if len(u.Zones) > 1 {
		shape := cmp.Or(fleet.Shape(mig.DistributionPolicy.TargetShape), fleet.ShapeEven)
		u.Placement = cloud.Placement{
			Spreads:      shape == fleet.ShapeEven || shape == fleet.ShapeBalanced,
			FollowsStock: shape == fleet.ShapeAny || shape == fleet.ShapeBalanced,
		}
	}
	if u.Target+u.Spare > 0 {
		u.MachinesUse = slices.Clone(u.Uses)
	}
	if r.scaler != nil {
		u.Uses = append(u.Uses, p.resource(kindAutoscaler, r.scaler.SelfLink))
		describeScaler(u, r.scaler)
		u.Problem = scalerProblem(r.scaler, u)
	}
	return u
}

// markText returns the description of a new MIG or autoscaler.
// It includes the name, because the console copies descriptions and a copy is not drover's.
func markText(want *layout.Unit, name string, inherits bool) string {
	return cloud.MarkOf(want).String() + " name=" + name + either(inherits, " origin=adopted", "")
}

// descendsFromAdopted reports whether the mark in a description says that its resource is adopted, or descends from an adopted one.
func descendsFromAdopted(description string) bool {
	return cloud.MarkField(description, "origin") == "adopted"
}

func markOf(name, description string) cloud.Mark {
	if cloud.MarkField(description, "name") != name {
		return cloud.Mark{}
	}
	return cloud.ParseMark(description)
}

func describeScaler(u *cloud.Unit, scaler *compute.Autoscaler) {
	policy := policyOf(scaler)
	if policy.mode == fleet.ScalerOff {
		if strings.HasSuffix(scaler.Description, pausedNote) {
			u.Scaler = cloud.Paused
		}
		return
	}
	u.SurgeNeedsPause = true
	if u.Scaler = cloud.ScalingOut; policy.mode == fleet.ScalerOn {
		u.Scaler, u.Bounds = cloud.Scaling, &policy.bounds
	} else if restingPolicy(scaler).mode == fleet.ScalerOn {
		u.Scaler, u.AboveScalersMax = cloud.ScaleInBlocked, u.Target > policy.bounds.Max
	}
	if u.Zone == "" {
		u.ResizeRefused = fmt.Sprintf("Google refuses to resize regional MIG %s while its autoscaler is on; raise its min, or set autoscaler.mode to off, and apply", u.Name)
	} else {
		u.ResizeOverridden = "its GCE autoscaler will move the size again as the load asks; to hold a size, change the bounds and apply"
	}
}

// currentTemplate returns the link of a MIG's main template. The field versions, if set, overrides instanceTemplate.
func currentTemplate(mig *compute.InstanceGroupManager) string {
	for _, version := range mig.Versions {
		if size := ptr.Deref(version.TargetSize); len(mig.Versions) == 1 || size.Fixed == 0 && size.Percent == 0 {
			return version.InstanceTemplate
		}
	}
	return mig.InstanceTemplate
}

func (p *Provider) templatesOf(mig *compute.InstanceGroupManager) []cloud.Resource {
	used := []cloud.Resource{p.resource(kindTemplate, mig.InstanceTemplate)}
	for _, version := range mig.Versions {
		used = append(used, p.resource(kindTemplate, version.InstanceTemplate))
	}
	return slices.Compact(used)
}

func managerOf(r *record) string {
	if google.NamedByGKE(r.mig.Name) {
		return "GKE"
	}
	if r.template == nil {
		return ""
	}
	properties := ptr.Deref(r.template.Properties)
	if _, ok := properties.Labels["goog-gke-node"]; ok {
		return "GKE"
	}
	if slices.ContainsFunc(ptr.Deref(properties.Metadata).Items, func(item *compute.MetadataItems) bool {
		return item.Key == "kops-k8s-io-instance-group-name"
	}) {
		return "kops"
	}
	return ""
}

// clusterOf returns the cluster that a MIG's machines join, from the labels and metadata that kops, GKE and kube-up give a node.
func clusterOf(r *record) string {
	if r.template == nil {
		return ""
	}
	properties := ptr.Deref(r.template.Properties)
	cluster := cmp.Or(properties.Labels["k8s-io-cluster-name"], properties.Labels["goog-k8s-cluster-name"])
	for _, item := range ptr.Deref(properties.Metadata).Items {
		if item.Key == "kube-env" {
			cluster = cmp.Or(cluster, "(unnamed)")
		}
	}
	return cluster
}

func scalerProblem(scaler *compute.Autoscaler, u *cloud.Unit) *cloud.Problem {
	for _, detail := range scaler.StatusDetails {
		kind := google.CapacityKind(detail.Type)
		if scaler.Status == "ERROR" || kind != cloud.Other && u.Running < u.Target {
			return &cloud.Problem{Kind: kind, Zone: u.Zone, Message: "autoscaler: " + detail.Message + " (" + detail.Type + ")"}
		}
	}
	return nil
}
