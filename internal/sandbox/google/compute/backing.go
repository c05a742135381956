package compute

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// This file is the API through which the fake GKE builds node pools out of groups. A backing group is identified by its
// link. Calls for a group that a client has deleted do nothing.

// Node describes the machines of a node pool.
type Node struct {
	MachineType string
	Spot        bool
	DiskType    string
	DiskSizeGB  int
	GPUType     string
	GPUs        int
	Image       string
	// Subnetwork is a full or partial URL with a project.
	Subnetwork string
	Labels     map[string]string
	Tags       []string
	// KubeEnv is the metadata value from which a node learns its labels and taints.
	KubeEnv  string
	Metadata map[string]string
}

// NewBacking describes one zone of a node pool.
type NewBacking struct {
	Project, Zone string
	// Prefix starts the names of the group, its templates and its machines.
	Prefix string
	Node   Node
	Size   int
	// Running creates the machines already running, ignoring stockouts and quotas.
	Running bool
}

// BackingState is what a node pool can see of one of its groups.
type BackingState struct {
	Target   int
	Machines []sim.Machine
	// TargetByZone has an entry for each group.
	TargetByZone map[string]int
	// Ports are the names of its named ports.
	Ports []string
	// Outdated counts the machines that a roll has yet to replace.
	Outdated int
	// Settled says that every machine runs the group's template and none is missing.
	Settled bool
	// Problem is the error of a machine that cannot be created, or "". OverQuota means that the cause is a quota.
	Problem   string
	OverQuota bool
}

// CreateBacking makes a group and returns its link.
func (s *Service) CreateBacking(b NewBacking) string {
	base := fmt.Sprintf("%s-%08x", b.Prefix, uint32(s.newID()))
	r := ref{project: b.Project, kind: kindGroup, name: base + "-grp"}.inZone(b.Zone)
	g := &group{record: s.newRecord(r), Backing: true, HeldUntil: s.operationEnd()}
	link := s.addNodeTemplate(g, base, b.Node).link()
	s.groups.put(g)
	s.setSpec(g, groupSpec{
		BaseInstanceName: base, TargetSize: &b.Size, InstanceTemplate: link, Versions: []version{{InstanceTemplate: link}},
		UpdatePolicy: updatePolicy{
			Type: "OPPORTUNISTIC", MinimalAction: disruptReplace, ReplacementMethod: "SUBSTITUTE",
			MaxSurge: fixedOrPercent{Fixed: new(1)}, MaxUnavailable: fixedOrPercent{Fixed: new(1)},
		},
		InstanceLifecyclePolicy:     lifecyclePolicy{ForceUpdateOnRepair: yes, DefaultActionOnFailure: "REPAIR", OnFailedHealthCheck: "DEFAULT_ACTION"},
		ListManagedInstancesResults: "PAGINATED",
		StandbyPolicy:               standbyPolicy{Mode: "MANUAL"},
		TargetSizePolicy:            targetSizePolicy{Mode: "INDIVIDUAL"},
	})
	for b.Running && len(g.Machines) < b.Size {
		m := s.plan(g, "", b.Zone)
		s.materialise(m)
		m.Type, m.Spot = b.Node.MachineType, b.Node.Spot
		m.Status, m.Action, m.Due = statusRunning, actionNone, time.Time{}
	}
	s.reconcile(g)
	return r.link()
}

func (s *Service) addNodeTemplate(g *group, name string, n Node) ref {
	r := ref{project: g.Ref.project, scope: "regions/" + g.Ref.region(), kind: kindTemplate, name: name}
	subnet := linked(n.Subnetwork)
	p := instanceProperties{
		MachineType: n.MachineType, Labels: n.Labels, CanIPForward: new(true),
		Tags: &networkTags{Items: n.Tags},
		Disks: []attachedDisk{{
			Kind: "compute#attachedDisk", DeviceName: "persistent-disk-0", Type: "PERSISTENT", Mode: "READ_WRITE", Boot: new(true), AutoDelete: new(true),
			InitializeParams: &diskParams{SourceImage: n.Image, DiskType: n.DiskType, DiskSizeGB: wire.Int64(n.DiskSizeGB)},
		}},
		NetworkInterfaces: []networkInterface{{Kind: "compute#networkInterface", Name: "nic0", Network: s.networkOf(subnet).link(), Subnetwork: subnet.link()}},
		Metadata:          &metadata{Kind: "compute#metadata", Fingerprint: fingerprint(n.KubeEnv), Items: []keyValue{{"kube-env", n.KubeEnv}}},
		Scheduling:        &scheduling{AutomaticRestart: new(!n.Spot), Preemptible: new(n.Spot), OnHostMaintenance: "MIGRATE", ProvisioningModel: "STANDARD"},
	}
	for _, key := range slices.Sorted(maps.Keys(n.Metadata)) {
		p.Metadata.Items = append(p.Metadata.Items, keyValue{key, n.Metadata[key]})
	}
	if n.GPUs > 0 {
		p.GuestAccelerators = []accelerator{{Type: n.GPUType, Count: n.GPUs}}
	}
	if sc := p.Scheduling; n.Spot {
		sc.OnHostMaintenance, sc.ProvisioningModel, sc.InstanceTerminationAction = "TERMINATE", "SPOT", "STOP"
	}
	s.addTemplate(&template{record: s.newRecord(r), Properties: p, Backing: true})
	g.NodeTemplates = append(g.NodeTemplates, r)
	return r
}

func (s *Service) dropUnusedNodeTemplates(g *group) {
	g.NodeTemplates = slices.DeleteFunc(g.NodeTemplates, func(t ref) bool {
		_, used := s.templateUser(t)
		// A node takes its labels and taints from its template, and a rollback returns to it.
		used = used || slices.ContainsFunc(g.Machines, func(m *machine) bool { return m.Template == t })
		if !used {
			s.removeTemplate(t)
		}
		return !used
	})
}

// UpdateBacking gives a group a new template. If roll is set, the machines are replaced within that budget. If it is nil,
// they move to the new template in place.
func (s *Service) UpdateBacking(link string, n Node, roll *Budget) {
	g, ok := s.groups.get(linked(link))
	if !ok {
		return
	}
	prefix := g.Spec.BaseInstanceName[:max(len(g.Spec.BaseInstanceName)-len("-12345678"), 1)]
	next := version{InstanceTemplate: s.addNodeTemplate(g, fmt.Sprintf("%s-%08x", prefix, uint32(s.newID())), n).link()}
	s.moveBacking(g, next, roll)
}

// RollBackBacking rolls a group back to its previous template. If that template no longer exists, it builds a new one from n.
func (s *Service) RollBackBacking(link string, n Node, roll Budget) {
	if g, ok := s.groups.get(linked(link)); ok && len(g.NodeTemplates) > 1 {
		s.moveBacking(g, version{InstanceTemplate: g.NodeTemplates[len(g.NodeTemplates)-2].link()}, &roll)
	} else {
		s.UpdateBacking(link, n, &roll)
	}
}

// StopBacking ends a roll. The machines that the roll has not reached keep their old template.
func (s *Service) StopBacking(link string) {
	if g, ok := s.groups.get(linked(link)); ok {
		g.Roll = nil
		s.reconcile(g)
	}
}

func (s *Service) moveBacking(g *group, next version, roll *Budget) {
	for _, m := range g.Machines {
		if roll == nil && g.versionIndex(m) >= 0 {
			m.assign(next)
		}
	}
	if roll != nil {
		g.Roll, g.HeldUntil = new(*roll), s.operationEnd()
	}
	spec := g.Spec
	spec.InstanceTemplate, spec.Versions = next.InstanceTemplate, []version{next}
	s.setSpec(g, spec)
	s.reconcile(g)
}

// ResizeBacking sets a group's target size.
func (s *Service) ResizeBacking(link string, size int) {
	if g, ok := s.groups.get(linked(link)); ok && size != g.targetSize() {
		s.setTargetSize(g, size)
		s.reconcile(g)
	}
}

// DeleteBacking removes a group with its machines and templates.
func (s *Service) DeleteBacking(link string) {
	s.changes++
	s.removeGroup(linked(link))
}

// Backing returns a group's state.
func (s *Service) Backing(link string) BackingState {
	g, ok := s.groups.get(linked(link))
	if !ok {
		return BackingState{Settled: true}
	}
	state := BackingState{Target: g.targetSize(), Machines: s.simMachines(g), Ports: g.portNames(), Settled: g.isStable() && g.Roll == nil}
	state.TargetByZone = map[string]int{g.Ref.location(): state.Target}
	for _, m := range g.Machines {
		if g.versionIndex(m) < 0 {
			state.Outdated++
		}
		if m.LastError != nil {
			state.Problem, state.OverQuota = m.LastError.Message, m.LastError.Code == codeQuota
		}
	}
	return state
}

// SubnetPath shortens a subnet's URL to its path. It also reports whether the URL names a subnet in the region.
func SubnetPath(link, project, region string) (string, bool) {
	r, ok := parseLink(link, project)
	return r.path(), ok && r.kind == kindSubnet && r.scope == "regions/"+region
}
