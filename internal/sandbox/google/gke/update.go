package gke

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// poolUpdate is an UpdateNodePoolRequest: a field that is absent stays as it is.
type poolUpdate struct {
	address
	Etag            string           `json:"etag"`
	Locations       []string         `json:"locations"`
	NodeVersion     string           `json:"nodeVersion"`
	ImageType       string           `json:"imageType"`
	MachineType     string           `json:"machineType"`
	DiskType        string           `json:"diskType"`
	DiskSizeGB      wire.Int64       `json:"diskSizeGb"`
	BootDisk        *bootDisk        `json:"bootDisk"`
	StoragePools    []string         `json:"storagePools"`
	UpgradeSettings *upgradeSettings `json:"upgradeSettings"`
	Labels          *labelSet        `json:"labels"`
	ResourceLabels  *labelSet        `json:"resourceLabels"`
	Taints          *taintSet        `json:"taints"`
	Tags            *tagSet          `json:"tags"`
	Network         *networkUpdate   `json:"nodeNetworkConfig"`

	Accelerators           wire.Opaque `json:"accelerators"`
	ConfidentialNodes      wire.Opaque `json:"confidentialNodes"`
	ConsolidationDelay     wire.Opaque `json:"consolidationDelay"`
	ContainerdConfig       wire.Opaque `json:"containerdConfig"`
	FastSocket             wire.Opaque `json:"fastSocket"`
	FlexStart              wire.Opaque `json:"flexStart"`
	GCFSConfig             wire.Opaque `json:"gcfsConfig"`
	GVNIC                  wire.Opaque `json:"gvnic"`
	KubeletConfig          wire.Opaque `json:"kubeletConfig"`
	LinuxNodeConfig        wire.Opaque `json:"linuxNodeConfig"`
	LoggingConfig          wire.Opaque `json:"loggingConfig"`
	MaintenancePolicy      wire.Opaque `json:"maintenancePolicy"`
	MaxRunDuration         wire.Opaque `json:"maxRunDuration"`
	NodeDrainConfig        wire.Opaque `json:"nodeDrainConfig"`
	ResourceManagerTags    wire.Opaque `json:"resourceManagerTags"`
	TaintConfig            wire.Opaque `json:"taintConfig"`
	WindowsNodeConfig      wire.Opaque `json:"windowsNodeConfig"`
	WorkloadMetadataConfig wire.Opaque `json:"workloadMetadataConfig"`
}

// These wrappers replace a whole set, so that an empty one can clear it.
type (
	labelSet struct {
		Labels map[string]string `json:"labels"`
	}
	taintSet struct {
		Taints []taint `json:"taints"`
	}
	tagSet struct {
		Tags []string `json:"tags"`
	}
)

type networkUpdate struct {
	EnablePrivateNodes *bool       `json:"enablePrivateNodes"`
	Performance        wire.Opaque `json:"networkPerformanceConfig"`
}

// effect is what a change to a pool does to its nodes.
type effect int

const (
	untouched effect = iota // the nodes and their template stay
	inPlace                 // the nodes stay, under a new template
	rolls
	relocates
)

// edit is one kind of change that a request asks for.
type edit struct {
	field  string
	effect effect
	sent   bool
	apply  func(*pool)
}

func opaqueEdit(field string, e effect, value wire.Opaque, in func(*pool) *wire.Opaque) edit {
	return edit{field, e, value != nil, func(p *pool) { *in(p) = value }}
}

func (u poolUpdate) edits() []edit {
	machine := u.MachineType != "" || u.DiskType != "" || u.DiskSizeGB != 0 || u.BootDisk != nil || u.StoragePools != nil
	return []edit{
		{"upgradeSettings", untouched, u.UpgradeSettings != nil, func(p *pool) { p.UpgradeSettings = u.UpgradeSettings }},
		{"locations", relocates, len(u.Locations) > 0, func(p *pool) { p.Locations = u.Locations }},

		{"labels", inPlace, u.Labels != nil, func(p *pool) { p.Config.Labels = u.Labels.Labels }},
		{"taints", inPlace, u.Taints != nil, func(p *pool) { p.Config.Taints = u.Taints.Taints }},
		{"tags", inPlace, u.Tags != nil, func(p *pool) { p.Config.Tags = u.Tags.Tags }},
		opaqueEdit("resourceManagerTags", inPlace, u.ResourceManagerTags, func(p *pool) *wire.Opaque { return &p.Config.ResourceManagerTags }),
		opaqueEdit("taintConfig", inPlace, u.TaintConfig, func(p *pool) *wire.Opaque { return &p.Config.TaintConfig }),

		opaqueEdit("networkPerformanceConfig", rolls, wire.Value(u.Network).Performance, func(p *pool) *wire.Opaque { return &p.NetworkConfig.NetworkPerformanceConfig }),
		{"machine type and disk", rolls, machine, u.editMachine},
		{"resourceLabels", rolls, u.ResourceLabels != nil, func(p *pool) { p.Config.ResourceLabels = u.ResourceLabels.Labels }},
		{"imageType", rolls, u.ImageType != "", func(p *pool) { p.Config.ImageType = u.ImageType }},
		{"nodeVersion", rolls, u.NodeVersion != "", func(p *pool) { p.Version = u.NodeVersion }},
		opaqueEdit("kubeletConfig", rolls, u.KubeletConfig, func(p *pool) *wire.Opaque { return &p.Config.KubeletConfig }),
		opaqueEdit("linuxNodeConfig", rolls, u.LinuxNodeConfig, func(p *pool) *wire.Opaque { return &p.Config.LinuxNodeConfig }),
		opaqueEdit("containerdConfig", rolls, u.ContainerdConfig, func(p *pool) *wire.Opaque { return &p.Config.ContainerdConfig }),
		opaqueEdit("gvnic", rolls, u.GVNIC, func(p *pool) *wire.Opaque { return &p.Config.GVNIC }),
		opaqueEdit("gcfsConfig", rolls, u.GCFSConfig, func(p *pool) *wire.Opaque { return &p.Config.GCFSConfig }),
		opaqueEdit("confidentialNodes", rolls, u.ConfidentialNodes, func(p *pool) *wire.Opaque { return &p.Config.ConfidentialNodes }),

		// Guess: the remaining fields also roll the nodes.
		{"nodeNetworkConfig", rolls, wire.Value(u.Network).EnablePrivateNodes != nil, func(p *pool) { p.NetworkConfig.EnablePrivateNodes = u.Network.EnablePrivateNodes }},
		opaqueEdit("workloadMetadataConfig", rolls, u.WorkloadMetadataConfig, func(p *pool) *wire.Opaque { return &p.Config.WorkloadMetadataConfig }),
		opaqueEdit("nodeDrainConfig", rolls, u.NodeDrainConfig, func(p *pool) *wire.Opaque { return &p.NodeDrainConfig }),
		opaqueEdit("loggingConfig", rolls, u.LoggingConfig, func(p *pool) *wire.Opaque { return &p.Config.LoggingConfig }),
		opaqueEdit("accelerators", rolls, u.Accelerators, func(p *pool) *wire.Opaque { return &p.Config.Accelerators }),
		opaqueEdit("flexStart", rolls, u.FlexStart, func(p *pool) *wire.Opaque { return &p.Config.FlexStart }),
		opaqueEdit("maxRunDuration", rolls, u.MaxRunDuration, func(p *pool) *wire.Opaque { return &p.Config.MaxRunDuration }),
		opaqueEdit("fastSocket", rolls, u.FastSocket, func(p *pool) *wire.Opaque { return &p.Config.FastSocket }),
		opaqueEdit("consolidationDelay", rolls, u.ConsolidationDelay, func(p *pool) *wire.Opaque { return &p.Config.ConsolidationDelay }),
		opaqueEdit("maintenancePolicy", rolls, u.MaintenancePolicy, func(p *pool) *wire.Opaque { return &p.MaintenancePolicy }),
		opaqueEdit("windowsNodeConfig", rolls, u.WindowsNodeConfig, func(p *pool) *wire.Opaque { return &p.Config.WindowsNodeConfig }),
	}
}

func (u poolUpdate) editMachine(p *pool) {
	n, disk := &p.Config, wire.Value(u.BootDisk)
	n.MachineType = cmp.Or(u.MachineType, n.MachineType)
	n.DiskType, n.DiskSizeGB = cmp.Or(u.DiskType, disk.DiskType, n.DiskType), cmp.Or(int(u.DiskSizeGB), int(disk.SizeGB), n.DiskSizeGB)
	if u.BootDisk != nil {
		n.BootDisk = disk
	}
	if u.StoragePools != nil {
		n.StoragePools = u.StoragePools
	}
}

func (s *Service) updatePool(req request) (change, error) {
	u, err := wire.Decode[poolUpdate](req.body)
	if err != nil {
		return change{}, err
	}
	if u.Etag != "" && u.Etag != req.pool.Etag {
		return change{}, refusal(http.StatusConflict, "ABORTED", "aborted", "The etag does not match the node pool's current one.")
	}
	return s.changePool(req.cluster, req.pool, u)
}

// changePool validates an update. It tries each edit on a copy of the pool to see which ones change anything, and allows
// at most one that does.
func (s *Service) changePool(c *cluster, p *pool, u poolUpdate) (_ change, err error) {
	if err := checkNodeEntries(wire.Value(u.Labels).Labels, wire.Value(u.Taints).Taints); err != nil {
		return change{}, err
	}
	if u.NodeVersion != "" {
		if u.NodeVersion, err = c.nodeVersion(u.NodeVersion); err != nil {
			return change{}, err
		}
	}
	next, what, sent := *p, untouched, false
	var changed []string
	for _, e := range u.edits() {
		if !e.sent {
			continue
		}
		sent = true
		edited, err := wire.Patch(*p, nil) // a deep copy
		if err != nil {
			return change{}, err
		}
		e.apply(&edited)
		edited.fillDefaults(c)
		if !wire.Same(&edited, p) {
			next, what, changed = edited, e.effect, append(changed, e.field)
		}
	}
	switch {
	case !sent:
		return change{}, invalid("At least one field of the node pool must be specified.")
	case len(changed) > 1: // a guess: GKE takes some mixes, but does not say which
		return change{}, invalid("Only one kind of change can be made at a time, not %s.", strings.Join(changed, " and "))
	}
	var before *pool
	if what == rolls {
		before = new(*p)
	}
	return change{kind: opUpgrade, pool: p.Name, waits: what == rolls || what == relocates, before: before, apply: func() {
		if what == relocates {
			s.relocate(c, p, next.Locations)
			return
		}
		*p = next
		if what != untouched {
			s.retemplate(c, p, what == rolls)
		}
	}}, next.check(c)
}
