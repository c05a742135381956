package compute

import "github.com/drover-project/drover/internal/sandbox/google/wire"

// Pointers and opaque fields keep an explicit zero apart from an absent field.

type templateDoc struct {
	identity
	Description          string              `json:"description"`
	Properties           *instanceProperties `json:"properties,omitempty"`
	SourceInstance       string              `json:"sourceInstance,omitempty"`
	SourceInstanceParams wire.Opaque         `json:"sourceInstanceParams,omitempty"`
}

type instanceProperties struct {
	MachineType            string             `json:"machineType,omitempty"`
	Description            string             `json:"description,omitempty"`
	CanIPForward           *bool              `json:"canIpForward,omitempty"`
	Disks                  []attachedDisk     `json:"disks,omitempty"`
	NetworkInterfaces      []networkInterface `json:"networkInterfaces,omitempty"`
	Labels                 map[string]string  `json:"labels,omitempty"`
	Metadata               *metadata          `json:"metadata,omitempty"`
	Scheduling             *scheduling        `json:"scheduling,omitempty"`
	ShieldedInstanceConfig *shieldedConfig    `json:"shieldedInstanceConfig,omitempty"`
	ServiceAccounts        []serviceAccount   `json:"serviceAccounts,omitempty"`
	Tags                   *networkTags       `json:"tags,omitempty"`
	GuestAccelerators      []accelerator      `json:"guestAccelerators,omitempty"`

	AdvancedMachineFeatures    wire.Opaque `json:"advancedMachineFeatures,omitempty"`
	ConfidentialInstanceConfig wire.Opaque `json:"confidentialInstanceConfig,omitempty"`
	KeyRevocationActionType    wire.Opaque `json:"keyRevocationActionType,omitempty"`
	LocalSSDEncryptionMode     wire.Opaque `json:"localSsdEncryptionMode,omitempty"`
	MinCPUPlatform             wire.Opaque `json:"minCpuPlatform,omitempty"`
	NetworkPerformanceConfig   wire.Opaque `json:"networkPerformanceConfig,omitempty"`
	PrivateIPv6GoogleAccess    wire.Opaque `json:"privateIpv6GoogleAccess,omitempty"`
	ReservationAffinity        wire.Opaque `json:"reservationAffinity,omitempty"`
	ResourceManagerTags        wire.Opaque `json:"resourceManagerTags,omitempty"`
	ResourcePolicies           wire.Opaque `json:"resourcePolicies,omitempty"`
	WorkloadIdentityConfig     wire.Opaque `json:"workloadIdentityConfig,omitempty"`
}

type attachedDisk struct {
	Kind             string      `json:"kind,omitempty"`
	Index            int         `json:"index"`
	DeviceName       string      `json:"deviceName,omitempty"`
	Type             string      `json:"type,omitempty"`
	Mode             string      `json:"mode,omitempty"`
	Boot             *bool       `json:"boot,omitempty"`
	AutoDelete       *bool       `json:"autoDelete,omitempty"`
	Source           string      `json:"source,omitempty"`
	DiskSizeGB       wire.Int64  `json:"diskSizeGb,omitempty"`
	InitializeParams *diskParams `json:"initializeParams,omitempty"`

	Architecture                 wire.Opaque `json:"architecture,omitempty"`
	DiskEncryptionKey            wire.Opaque `json:"diskEncryptionKey,omitempty"`
	ForceAttach                  wire.Opaque `json:"forceAttach,omitempty"`
	GuestOSFeatures              wire.Opaque `json:"guestOsFeatures,omitempty"`
	Interface                    wire.Opaque `json:"interface,omitempty"`
	Licenses                     wire.Opaque `json:"licenses,omitempty"`
	SavedState                   wire.Opaque `json:"savedState,omitempty"`
	ShieldedInstanceInitialState wire.Opaque `json:"shieldedInstanceInitialState,omitempty"`
}

type diskParams struct {
	SourceImage           string     `json:"sourceImage,omitempty"`
	SourceSnapshot        string     `json:"sourceSnapshot,omitempty"`
	DiskType              string     `json:"diskType,omitempty"`
	DiskSizeGB            wire.Int64 `json:"diskSizeGb,omitempty"`
	ProvisionedIOPS       wire.Int64 `json:"provisionedIops,omitempty"`
	ProvisionedThroughput wire.Int64 `json:"provisionedThroughput,omitempty"`

	Architecture                wire.Opaque `json:"architecture,omitempty"`
	Description                 wire.Opaque `json:"description,omitempty"`
	DiskName                    wire.Opaque `json:"diskName,omitempty"`
	EnableConfidentialCompute   wire.Opaque `json:"enableConfidentialCompute,omitempty"`
	Labels                      wire.Opaque `json:"labels,omitempty"`
	Licenses                    wire.Opaque `json:"licenses,omitempty"`
	OnUpdateAction              wire.Opaque `json:"onUpdateAction,omitempty"`
	ReplicaZones                wire.Opaque `json:"replicaZones,omitempty"`
	ResourceManagerTags         wire.Opaque `json:"resourceManagerTags,omitempty"`
	ResourcePolicies            wire.Opaque `json:"resourcePolicies,omitempty"`
	SourceImageEncryptionKey    wire.Opaque `json:"sourceImageEncryptionKey,omitempty"`
	SourceSnapshotEncryptionKey wire.Opaque `json:"sourceSnapshotEncryptionKey,omitempty"`
	StoragePool                 wire.Opaque `json:"storagePool,omitempty"`
}

type networkInterface struct {
	Kind              string         `json:"kind,omitempty"`
	Name              string         `json:"name,omitempty"`
	Network           string         `json:"network,omitempty"`
	Subnetwork        string         `json:"subnetwork,omitempty"`
	NetworkAttachment string         `json:"networkAttachment,omitempty"`
	AccessConfigs     []accessConfig `json:"accessConfigs,omitempty"`

	AliasIPRanges            wire.Opaque `json:"aliasIpRanges,omitempty"`
	AliasIPv6Ranges          wire.Opaque `json:"aliasIpv6Ranges,omitempty"`
	EnableVPCScopedDNS       wire.Opaque `json:"enableVpcScopedDns,omitempty"`
	Fingerprint              wire.Opaque `json:"fingerprint,omitempty"`
	IGMPQuery                wire.Opaque `json:"igmpQuery,omitempty"`
	InternalIPv6PrefixLength wire.Opaque `json:"internalIpv6PrefixLength,omitempty"`
	IPv6AccessConfigs        wire.Opaque `json:"ipv6AccessConfigs,omitempty"`
	IPv6AccessType           wire.Opaque `json:"ipv6AccessType,omitempty"`
	IPv6Address              wire.Opaque `json:"ipv6Address,omitempty"`
	NetworkIP                wire.Opaque `json:"networkIP,omitempty"`
	NICType                  wire.Opaque `json:"nicType,omitempty"`
	ParentNICName            wire.Opaque `json:"parentNicName,omitempty"`
	QueueCount               wire.Opaque `json:"queueCount,omitempty"`
	ServiceClassID           wire.Opaque `json:"serviceClassId,omitempty"`
	StackType                wire.Opaque `json:"stackType,omitempty"`
	VLAN                     wire.Opaque `json:"vlan,omitempty"`
}

type accessConfig struct {
	Kind        string `json:"kind,omitempty"`
	Type        string `json:"type,omitempty"`
	Name        string `json:"name,omitempty"`
	NetworkTier string `json:"networkTier,omitempty"`

	ExternalIPv6             wire.Opaque `json:"externalIpv6,omitempty"`
	ExternalIPv6PrefixLength wire.Opaque `json:"externalIpv6PrefixLength,omitempty"`
	IPCollection             wire.Opaque `json:"ipCollection,omitempty"`
	NatIP                    wire.Opaque `json:"natIP,omitempty"`
	PublicPtrDomainName      wire.Opaque `json:"publicPtrDomainName,omitempty"`
	SecurityPolicy           wire.Opaque `json:"securityPolicy,omitempty"`
	SetPublicPtr             wire.Opaque `json:"setPublicPtr,omitempty"`
}

type metadata struct {
	Kind        string     `json:"kind,omitempty"`
	Fingerprint string     `json:"fingerprint,omitempty"`
	Items       []keyValue `json:"items,omitempty"`
}

type scheduling struct {
	AutomaticRestart          *bool  `json:"automaticRestart,omitempty"`
	Preemptible               *bool  `json:"preemptible,omitempty"`
	OnHostMaintenance         string `json:"onHostMaintenance,omitempty"`
	ProvisioningModel         string `json:"provisioningModel,omitempty"`
	InstanceTerminationAction string `json:"instanceTerminationAction,omitempty"`

	AvailabilityDomain       wire.Opaque   `json:"availabilityDomain,omitempty"`
	ExposeHostTopology       wire.Opaque   `json:"exposeHostTopology,omitempty"`
	GracefulShutdown         wire.Opaque   `json:"gracefulShutdown,omitempty"`
	HostErrorTimeoutSeconds  wire.Opaque   `json:"hostErrorTimeoutSeconds,omitempty"`
	LocalSSDRecoveryTimeout  wire.Opaque   `json:"localSsdRecoveryTimeout,omitempty"`
	LocationHint             wire.Opaque   `json:"locationHint,omitempty"`
	MaxRunDuration           wire.Opaque   `json:"maxRunDuration,omitempty"`
	MinNodeCPUs              wire.Opaque   `json:"minNodeCpus,omitempty"`
	NodeAffinities           []wire.Opaque `json:"nodeAffinities,omitempty"`
	OnInstanceStopAction     wire.Opaque   `json:"onInstanceStopAction,omitempty"`
	PreemptionNoticeDuration wire.Opaque   `json:"preemptionNoticeDuration,omitempty"`
	ProtectionTier           wire.Opaque   `json:"protectionTier,omitempty"`
	SkipGuestOSShutdown      wire.Opaque   `json:"skipGuestOsShutdown,omitempty"`
	TerminationTime          wire.Opaque   `json:"terminationTime,omitempty"`
}

type shieldedConfig struct {
	EnableSecureBoot          *bool `json:"enableSecureBoot,omitempty"`
	EnableVTPM                *bool `json:"enableVtpm,omitempty"`
	EnableIntegrityMonitoring *bool `json:"enableIntegrityMonitoring,omitempty"`
}

type serviceAccount struct {
	Email  string   `json:"email,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
}

type networkTags struct {
	Items       []string `json:"items,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
}

type accelerator struct {
	Type  string `json:"acceleratorType,omitempty"`
	Count int    `json:"acceleratorCount,omitempty"`
}
