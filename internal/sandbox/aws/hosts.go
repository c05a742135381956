package aws

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const nodeTemplateTag = "k8s.io/cluster-autoscaler/node-template/"

var kubernetesEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

// Hosts implements sim.HostLister.
func (s *Service) Hosts() []sim.Host {
	var hosts []sim.Host
	for _, name := range sortedKeys(s.regions) {
		r := s.regions.open(name, s.world)
		userData := map[templateRef]string{}
		for _, i := range r.allInstances() {
			if !i.running(r.now) {
				continue
			}
			if _, decoded := userData[i.Template]; !decoded {
				userData[i.Template] = r.userData(i.Template)
			}
			t, _ := parseInstanceType(i.Type)
			host := sim.Host{
				ID: i.ID, NodeName: r.privateName(i), ProviderID: i.providerID(), Region: r.name, Zone: i.Zone, Type: i.Type,
				Hardware: sim.Hardware{MilliCPU: 1000 * t.vCPUs, MemoryMiB: t.memoryMiB, GPUs: t.gpus, ARM: t.architecture == "arm64"},
				Image:    i.Image, Startup: []string{userData[i.Template]}, Since: i.ReadyAt,
				Dark: s.world.IsDown(i.Zone), Answers: !i.NeverServes && !s.world.IsDown(i.Zone) && !r.now.Before(s.world.BootedAt(i.ReadyAt)),
			}
			if g := r.Groups[i.Group]; g != nil {
				r.addGroupSettings(&host, g)
				host.Receives = r.isTarget(g, i, targetHealthy)
			}
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (i *instance) providerID() string { return "aws:///" + i.Zone + "/" + i.ID }

// userData returns a template version's decoded user data, or "" if the template or the version has been deleted.
func (r *region) userData(ref templateRef) string {
	t := r.lookupTemplate(ref.templateKey)
	if t == nil {
		return ""
	}
	version, err := t.findVersion(ref.Version)
	if err != nil {
		return ""
	}
	data, _ := base64.StdEncoding.DecodeString(version.Data.Text("UserData")) // It decoded before it was stored.
	return string(data)
}

func (r *region) addGroupSettings(host *sim.Host, g *group) {
	if g.Owner == nil {
		for _, tag := range sortedKeys(g.Tags) {
			if key, ok := strings.CutPrefix(tag, nodeTemplateTag+"label/"); ok {
				host.Labels = append(host.Labels, key+"="+g.Tags[tag])
			} else if key, ok := strings.CutPrefix(tag, nodeTemplateTag+"taint/"); ok {
				host.Taints = append(host.Taints, key+"="+g.Tags[tag])
			}
		}
		return
	}
	n := r.Clusters[g.Owner.Cluster].Nodegroups[g.Owner.Nodegroup]
	host.Managed = true
	host.Labels = []string{"eks.amazonaws.com/nodegroup=" + n.Spec.NodegroupName, "eks.amazonaws.com/capacityType=" + n.Spec.CapacityType}
	for _, key := range sortedKeys(n.Spec.Labels) {
		host.Labels = append(host.Labels, key+"="+n.Spec.Labels[key])
	}
	host.Taints = convert(n.Spec.Taints, func(t taint) string { return t.Key + "=" + t.Value + ":" + kubernetesEffects[t.Effect] })
	if u := n.runningUpdate(); u != nil && u.Roll != nil {
		host.Draining = slices.Contains(u.Roll.Draining, host.ID)
	}
}
