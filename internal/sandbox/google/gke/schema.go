package gke

import "github.com/drover-project/drover/internal/sandbox/google/wire"

// GKE leaves zero and false out of its replies, so few fields need a pointer.

const (
	statusProvisioning = "PROVISIONING"
	statusRunning      = "RUNNING"
	statusReconciling  = "RECONCILING"
	statusStopping     = "STOPPING"
	statusError        = "ERROR"
)

// pool is a NodePool, stored just as it is served.
type pool struct {
	Name             string           `json:"name"`
	Config           nodeConfig       `json:"config"`
	InitialNodeCount int              `json:"initialNodeCount,omitempty"`
	Locations        []string         `json:"locations,omitempty"`
	Version          string           `json:"version,omitempty"`
	Autoscaling      *autoscaling     `json:"autoscaling,omitempty"`
	Management       *management      `json:"management,omitempty"`
	UpgradeSettings  *upgradeSettings `json:"upgradeSettings,omitempty"`
	NetworkConfig    networkConfig    `json:"networkConfig"`
	MaxPods          *maxPods         `json:"maxPodsConstraint,omitempty"`

	AutopilotConfig        wire.Opaque `json:"autopilotConfig,omitempty"`
	BestEffortProvisioning wire.Opaque `json:"bestEffortProvisioning,omitempty"`
	KubeletCertInfo        wire.Opaque `json:"kubeletCertInfo,omitempty"`
	MaintenancePolicy      wire.Opaque `json:"maintenancePolicy,omitempty"`
	NodeDrainConfig        wire.Opaque `json:"nodeDrainConfig,omitempty"`
	PlacementPolicy        wire.Opaque `json:"placementPolicy,omitempty"`
	QueuedProvisioning     wire.Opaque `json:"queuedProvisioning,omitempty"`
	UpdateInfo             wire.Opaque `json:"updateInfo,omitempty"`

	// InstanceGroupURLs has one entry for each of Locations, in the same order.
	InstanceGroupURLs []string    `json:"instanceGroupUrls,omitempty"`
	Status            string      `json:"status,omitempty"`
	StatusMessage     string      `json:"statusMessage,omitempty"`
	Conditions        []condition `json:"conditions,omitempty"`
	PodIPv4CIDRSize   int         `json:"podIpv4CidrSize,omitempty"`
	SelfLink          string      `json:"selfLink,omitempty"`
	Etag              string      `json:"etag,omitempty"`
}

type nodeConfig struct {
	MachineType    string            `json:"machineType,omitempty"`
	DiskType       string            `json:"diskType,omitempty"`
	DiskSizeGB     int               `json:"diskSizeGb,omitempty"`
	BootDisk       bootDisk          `json:"bootDisk"`
	ImageType      string            `json:"imageType,omitempty"`
	Spot           bool              `json:"spot,omitempty"`
	Preemptible    bool              `json:"preemptible,omitempty"`
	ServiceAccount string            `json:"serviceAccount,omitempty"`
	OAuthScopes    []string          `json:"oauthScopes,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	ResourceLabels map[string]string `json:"resourceLabels,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	Tags           []string          `json:"tags,omitempty"`
	Taints         []taint           `json:"taints,omitempty"`
	StoragePools   []string          `json:"storagePools,omitempty"`
	Shielded       *shieldedConfig   `json:"shieldedInstanceConfig,omitempty"`
	Sandbox        *sandboxConfig    `json:"sandboxConfig,omitempty"`
	CgroupMode     string            `json:"effectiveCgroupMode,omitempty"`

	Accelerators                    wire.Opaque `json:"accelerators,omitempty"`
	AdvancedMachineFeatures         wire.Opaque `json:"advancedMachineFeatures,omitempty"`
	BootDiskKMSKey                  wire.Opaque `json:"bootDiskKmsKey,omitempty"`
	ConfidentialNodes               wire.Opaque `json:"confidentialNodes,omitempty"`
	ConsolidationDelay              wire.Opaque `json:"consolidationDelay,omitempty"`
	ContainerdConfig                wire.Opaque `json:"containerdConfig,omitempty"`
	EnableConfidentialStorage       wire.Opaque `json:"enableConfidentialStorage,omitempty"`
	EphemeralStorageLocalSSDConfig  wire.Opaque `json:"ephemeralStorageLocalSsdConfig,omitempty"`
	FastSocket                      wire.Opaque `json:"fastSocket,omitempty"`
	FlexStart                       wire.Opaque `json:"flexStart,omitempty"`
	GCFSConfig                      wire.Opaque `json:"gcfsConfig,omitempty"`
	GPUDirectConfig                 wire.Opaque `json:"gpuDirectConfig,omitempty"`
	GVNIC                           wire.Opaque `json:"gvnic,omitempty"`
	KubeletConfig                   wire.Opaque `json:"kubeletConfig,omitempty"`
	LinuxNodeConfig                 wire.Opaque `json:"linuxNodeConfig,omitempty"`
	LocalNVMeSSDBlockConfig         wire.Opaque `json:"localNvmeSsdBlockConfig,omitempty"`
	LocalSSDCount                   wire.Opaque `json:"localSsdCount,omitempty"`
	LocalSSDEncryptionMode          wire.Opaque `json:"localSsdEncryptionMode,omitempty"`
	LoggingConfig                   wire.Opaque `json:"loggingConfig,omitempty"`
	MaxRunDuration                  wire.Opaque `json:"maxRunDuration,omitempty"`
	MinCPUPlatform                  wire.Opaque `json:"minCpuPlatform,omitempty"`
	NodeGroup                       wire.Opaque `json:"nodeGroup,omitempty"`
	NodeImageConfig                 wire.Opaque `json:"nodeImageConfig,omitempty"`
	ReservationAffinity             wire.Opaque `json:"reservationAffinity,omitempty"`
	ResourceManagerTags             wire.Opaque `json:"resourceManagerTags,omitempty"`
	SecondaryBootDiskUpdateStrategy wire.Opaque `json:"secondaryBootDiskUpdateStrategy,omitempty"`
	SecondaryBootDisks              wire.Opaque `json:"secondaryBootDisks,omitempty"`
	SoleTenantConfig                wire.Opaque `json:"soleTenantConfig,omitempty"`
	TaintConfig                     wire.Opaque `json:"taintConfig,omitempty"`
	WindowsNodeConfig               wire.Opaque `json:"windowsNodeConfig,omitempty"`
	WorkloadMetadataConfig          wire.Opaque `json:"workloadMetadataConfig,omitempty"`
}

type bootDisk struct {
	DiskType              string     `json:"diskType,omitempty"`
	SizeGB                wire.Int64 `json:"sizeGb,omitempty"`
	ProvisionedIOPS       wire.Int64 `json:"provisionedIops,omitempty"`
	ProvisionedThroughput wire.Int64 `json:"provisionedThroughput,omitempty"`
}

type taint struct {
	Key    string `json:"key,omitempty"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty"`
}

type shieldedConfig struct {
	EnableSecureBoot          bool `json:"enableSecureBoot,omitempty"`
	EnableIntegrityMonitoring bool `json:"enableIntegrityMonitoring,omitempty"`
}

type sandboxConfig struct {
	Type string `json:"type,omitempty"`
}

type autoscaling struct {
	Enabled           bool   `json:"enabled,omitempty"`
	MinNodeCount      int    `json:"minNodeCount,omitempty"`
	MaxNodeCount      int    `json:"maxNodeCount,omitempty"`
	TotalMinNodeCount int    `json:"totalMinNodeCount,omitempty"`
	TotalMaxNodeCount int    `json:"totalMaxNodeCount,omitempty"`
	LocationPolicy    string `json:"locationPolicy,omitempty"`
	Autoprovisioned   bool   `json:"autoprovisioned,omitempty"`
}

type management struct {
	AutoRepair     bool        `json:"autoRepair,omitempty"`
	AutoUpgrade    bool        `json:"autoUpgrade,omitempty"`
	UpgradeOptions wire.Opaque `json:"upgradeOptions,omitempty"`
}

type upgradeSettings struct {
	MaxSurge          int         `json:"maxSurge,omitempty"`
	MaxUnavailable    int         `json:"maxUnavailable,omitempty"`
	Strategy          string      `json:"strategy,omitempty"`
	BlueGreenSettings wire.Opaque `json:"blueGreenSettings,omitempty"`
}

type maxPods struct {
	MaxPodsPerNode wire.Int64 `json:"maxPodsPerNode,omitempty"`
}

type networkConfig struct {
	Subnetwork         string `json:"subnetwork,omitempty"`
	PodRange           string `json:"podRange,omitempty"`
	PodIPv4CIDRBlock   string `json:"podIpv4CidrBlock,omitempty"`
	EnablePrivateNodes *bool  `json:"enablePrivateNodes,omitempty"`

	AcceleratorNetworkProfile    wire.Opaque `json:"acceleratorNetworkProfile,omitempty"`
	AdditionalNodeNetworkConfigs wire.Opaque `json:"additionalNodeNetworkConfigs,omitempty"`
	AdditionalPodNetworkConfigs  wire.Opaque `json:"additionalPodNetworkConfigs,omitempty"`
	CreatePodRange               wire.Opaque `json:"createPodRange,omitempty"`
	DatapathProvider             wire.Opaque `json:"datapathProvider,omitempty"`
	Network                      wire.Opaque `json:"network,omitempty"`
	NetworkPerformanceConfig     wire.Opaque `json:"networkPerformanceConfig,omitempty"`
	NetworkTierConfig            wire.Opaque `json:"networkTierConfig,omitempty"`
	PodCIDROverprovisionConfig   wire.Opaque `json:"podCidrOverprovisionConfig,omitempty"`
	PodIPv4RangeUtilization      wire.Opaque `json:"podIpv4RangeUtilization,omitempty"`
}

type condition struct {
	Code          string `json:"code"`
	CanonicalCode string `json:"canonicalCode"`
	Message       string `json:"message"`
}
