package kops

import (
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer/trial"
	"github.com/drover-project/drover/internal/render/kops"
)

// settingsOf maps the parts of a spec to fields of the fleet file, as settings that trial.Fit can keep or drop one by one.
func settingsOf(spec *doc.Node, platform fleet.Platform, zones []string) trial.Settings {
	var s trial.Settings
	s.Add("zones", func(g *fleet.Group) { g.Zones = zones })
	s.Add("size", func(g *fleet.Group) { g.Size = sizeOf(spec, g.Role) })
	s.Add("machineTypes", func(g *fleet.Group) {
		g.MachineTypes = kops.Strings(spec.Get("mixedInstancesPolicy", "instances"))
		if machineType := spec.Get("machineType").String(); len(g.MachineTypes) == 0 && machineType != "" {
			g.MachineTypes = []string{machineType}
		}
	})
	s.Add("rootVolumeSize", func(g *fleet.Group) { g.Disk.SizeGB = kops.Int(spec.Get("rootVolumeSize")) })
	s.Add("rootVolumeType", func(g *fleet.Group) {
		g.Disk.Type = spec.Get("rootVolumeType").String()
		g.Disk.IOPS, g.Disk.Throughput = kops.Int(spec.Get("rootVolumeIops")), kops.Int(spec.Get("rootVolumeThroughput"))
	})
	s.AddLabels("nodeLabels", labelsOf(spec.Get("nodeLabels")), func(g *fleet.Group) *fleet.Labels { return &g.Labels })
	s.AddLabels("cloudLabels", labelsOf(spec.Get("cloudLabels")), func(g *fleet.Group) *fleet.Labels { return &g.Tags })
	s.Add("taints", func(g *fleet.Group) { g.Taints = taintsOf(kops.Strings(spec.Get("taints")), platform) })
	s.Add("rollingUpdate", func(g *fleet.Group) {
		if g.Role != fleet.ControlPlane {
			g.Rollout.MaxSurge = fleet.Machines(countOf(spec.Get("rollingUpdate", "maxSurge")))
			g.Rollout.MaxUnavailable = fleet.Machines(countOf(spec.Get("rollingUpdate", "maxUnavailable")))
		}
	})
	if platform == fleet.GCE {
		addGCE(&s, spec)
	} else {
		addAWS(&s, spec)
	}
	return s
}

// sizeOf returns the bounds that are closest to the spec's and still valid in a fleet file.
func sizeOf(spec *doc.Node, role fleet.Role) *fleet.Size {
	size := kops.Size(spec)
	if spec.Get("maxSize") == nil {
		size.Max = max(size.Max, size.Min)
	}
	size.Min = min(size.Min, size.Max)
	if role == fleet.ControlPlane {
		size.Max = min(size.Max, 1)
		size.Min = size.Max
	}
	return &size
}

func labelsOf(n *doc.Node) fleet.Labels {
	labels := fleet.Labels{}
	for _, key := range n.Names() {
		labels[key] = n.Fields[key].String()
	}
	return labels
}

// taintsOf parses the taints. It returns nil unless each one would render back to the same text. They then all go into
// kops.raw, since a merge patch can only replace a whole list.
func taintsOf(texts []string, platform fleet.Platform) []fleet.Taint {
	var taints []fleet.Taint
	for _, text := range texts {
		t, ok := fleet.ParseTaint(text)
		if !ok || kops.TaintText(t, platform) != text {
			return nil
		}
		taints = append(taints, t)
	}
	return taints
}

// countOf returns a number, or nil if the value is absent or a percentage.
func countOf(n *doc.Node) *int {
	if n == nil || n.Kind != doc.Literal {
		return nil
	}
	return new(kops.Int(n))
}

func flagOf(n *doc.Node) *bool {
	if n == nil {
		return nil
	}
	return new(n.Text == "true")
}

func addGCE(s *trial.Settings, spec *doc.Node) {
	s.Add("image", func(g *fleet.Group) {
		g.Image = spec.Get("image").String()
		if project, name, found := strings.Cut(g.Image, "/"); found {
			g.Image = "projects/" + project + "/global/images/" + name
		}
	})
	if spec.Get("gcpProvisioningModel").String() == "SPOT" {
		s.Add("gcpProvisioningModel", func(g *fleet.Group) { g.Spot = &fleet.Spot{Enabled: true} })
	}
	if public := flagOf(spec.Get("associatePublicIp")); public != nil {
		s.Add("associatePublicIp", func(g *fleet.Group) { g.GCE.NICs = []fleet.NIC{{PublicIP: public}} })
	}
	if gpus := spec.Get("guestAccelerators").Elements(); len(gpus) == 1 {
		s.Add("guestAccelerators", func(g *fleet.Group) {
			g.GCE.GPUs = &fleet.GPUs{Type: gpus[0].Get("acceleratorType").String(), Count: kops.Int(gpus[0].Get("acceleratorCount"))}
		})
	}
}

func addAWS(s *trial.Settings, spec *doc.Node) {
	text := func(path ...string) string { return spec.Get(path...).String() }
	s.Add("image", func(g *fleet.Group) { g.Image = text("image") })
	s.Add("spot", func(g *fleet.Group) {
		if g.Spot = spotOf(spec); g.Spot != nil {
			g.AWS.SpotStrategy = fleet.SpotStrategy(text("mixedInstancesPolicy", "spotAllocationStrategy"))
		}
	})
	s.Add("flags", func(g *fleet.Group) {
		g.AWS.PublicIP, g.AWS.DiskEncrypted = flagOf(spec.Get("associatePublicIp")), flagOf(spec.Get("rootVolumeEncryption"))
		g.AWS.CapacityRebalance = flagOf(spec.Get("capacityRebalance"))
	})
	s.Add("rootVolumeEncryptionKey", func(g *fleet.Group) { g.AWS.DiskKMSKey = text("rootVolumeEncryptionKey") })
	s.Add("additionalSecurityGroups", func(g *fleet.Group) {
		g.AWS.SecurityGroups = fleet.References(kops.Strings(spec.Get("additionalSecurityGroups")))
	})
	s.Add("tenancy", func(g *fleet.Group) { g.AWS.Tenancy = fleet.Tenancy(text("tenancy")) })
	s.Add("iam", func(g *fleet.Group) { g.AWS.InstanceProfile = text("iam", "profile") })
	s.Add("instanceMetadata", func(g *fleet.Group) {
		g.AWS.MetadataHopLimit = kops.Int(spec.Get("instanceMetadata", "httpPutResponseHopLimit"))
	})
	s.Add("suspendProcesses", func(g *fleet.Group) {
		for _, process := range kops.Strings(spec.Get("suspendProcesses")) {
			g.AWS.SuspendProcesses = append(g.AWS.SuspendProcesses, fleet.Process(process))
		}
	})
	s.Add("externalLoadBalancers", func(g *fleet.Group) {
		for _, entry := range spec.Get("externalLoadBalancers").Elements() {
			if arn := entry.Get("targetGroupArn"); arn != nil {
				g.AWS.TargetGroups = append(g.AWS.TargetGroups, fleet.Reference{Name: arn.Text})
			} else {
				g.AWS.LoadBalancers = append(g.AWS.LoadBalancers, entry.Get("loadBalancerName").String())
			}
		}
	})
}

// spotOf returns nil for a group that is all on demand.
func spotOf(spec *doc.Node) *fleet.Spot {
	policy, price := spec.Get("mixedInstancesPolicy"), spec.Get("maxPrice")
	percent := policy.Get("onDemandAboveBase")
	if policy == nil && price.String() == "" || policy != nil && (percent == nil || kops.Int(percent) >= 100) {
		return nil
	}
	limit, _ := strconv.ParseFloat(price.String(), 64) // a price that is not a number ends up in kops.raw
	return &fleet.Spot{Enabled: true, MaxPrice: limit, OnDemandBase: kops.Int(policy.Get("onDemandBase")), OnDemandPercent: kops.Int(percent)}
}
