package compute

import "github.com/drover-project/drover/internal/sandbox/google/wire"

const (
	shapeEven       = "EVEN"
	shapeBalanced   = "BALANCED"
	shapeAny        = "ANY"
	shapeSingleZone = "ANY_SINGLE_ZONE"

	proactive = "PROACTIVE"
	yes, no   = "YES", "NO"
)

// groupDoc is an InstanceGroupManager.
type groupDoc struct {
	identity
	groupSpec
	Fingerprint    string         `json:"fingerprint,omitempty"`
	InstanceGroup  string         `json:"instanceGroup,omitempty"`
	CurrentActions *actionSummary `json:"currentActions,omitempty"`
	Status         *groupStatus   `json:"status,omitempty"`
	SatisfiesPZI   bool           `json:"satisfiesPzi,omitempty"`
	SatisfiesPZS   bool           `json:"satisfiesPzs,omitempty"`
}

// groupSpec is the part of a groupDoc that clients set.
type groupSpec struct {
	Description                 string              `json:"description,omitempty"`
	BaseInstanceName            string              `json:"baseInstanceName,omitempty"`
	InstanceTemplate            string              `json:"instanceTemplate,omitempty"`
	Versions                    []version           `json:"versions,omitempty"`
	TargetSize                  *int                `json:"targetSize,omitempty"`
	TargetStoppedSize           int                 `json:"targetStoppedSize"`
	TargetSuspendedSize         int                 `json:"targetSuspendedSize"`
	DistributionPolicy          *distributionPolicy `json:"distributionPolicy,omitempty"`
	UpdatePolicy                updatePolicy        `json:"updatePolicy"`
	InstanceLifecyclePolicy     lifecyclePolicy     `json:"instanceLifecyclePolicy"`
	InstanceFlexibilityPolicy   *flexibilityPolicy  `json:"instanceFlexibilityPolicy,omitempty"`
	AutoHealingPolicies         []autoHealingPolicy `json:"autoHealingPolicies,omitempty"`
	AllInstancesConfig          *allInstancesConfig `json:"allInstancesConfig,omitempty"`
	NamedPorts                  []namedPort         `json:"namedPorts,omitempty"`
	TargetPools                 []string            `json:"targetPools,omitempty"`
	ListManagedInstancesResults string              `json:"listManagedInstancesResults,omitempty"`
	StandbyPolicy               standbyPolicy       `json:"standbyPolicy"`
	TargetSizePolicy            targetSizePolicy    `json:"targetSizePolicy"`
	StatefulPolicy              wire.Opaque         `json:"statefulPolicy,omitempty"`
	ResourcePolicies            wire.Opaque         `json:"resourcePolicies,omitempty"`
}

type version struct {
	Name             string         `json:"name,omitempty"`
	InstanceTemplate string         `json:"instanceTemplate,omitempty"`
	TargetSize       fixedOrPercent `json:"targetSize,omitzero"`
}

type fixedOrPercent struct {
	Fixed      *int `json:"fixed,omitempty"`
	Percent    *int `json:"percent,omitempty"`
	Calculated *int `json:"calculated,omitempty"`
}

func (f fixedOrPercent) isSet() bool { return f.Fixed != nil || f.Percent != nil }

func (f fixedOrPercent) roundedUp(size int) int {
	return wire.Value(f.Fixed) + (wire.Value(f.Percent)*size+99)/100
}

func (f fixedOrPercent) roundedDown(size int) int {
	return wire.Value(f.Fixed) + wire.Value(f.Percent)*size/100
}

type distributionPolicy struct {
	Zones       []zoneEntry `json:"zones,omitempty"`
	TargetShape string      `json:"targetShape,omitempty"`
}

type zoneEntry struct {
	Zone string `json:"zone"`
}

type updatePolicy struct {
	Type                        string         `json:"type,omitempty"`
	InstanceRedistributionType  string         `json:"instanceRedistributionType,omitempty"`
	MinimalAction               disruption     `json:"minimalAction,omitempty"`
	MostDisruptiveAllowedAction disruption     `json:"mostDisruptiveAllowedAction,omitempty"`
	MaxSurge                    fixedOrPercent `json:"maxSurge"`
	MaxUnavailable              fixedOrPercent `json:"maxUnavailable"`
	ReplacementMethod           string         `json:"replacementMethod,omitempty"`
}

type lifecyclePolicy struct {
	ForceUpdateOnRepair    string        `json:"forceUpdateOnRepair,omitempty"`
	DefaultActionOnFailure string        `json:"defaultActionOnFailure,omitempty"`
	OnFailedHealthCheck    string        `json:"onFailedHealthCheck,omitempty"`
	OnRepair               *repairPolicy `json:"onRepair,omitempty"`
}

type repairPolicy struct {
	AllowChangingZone string `json:"allowChangingZone,omitempty"`
}

func (p lifecyclePolicy) repairChangesZone() bool {
	return wire.Value(p.OnRepair).AllowChangingZone == yes
}

type flexibilityPolicy struct {
	InstanceSelections map[string]instanceSelection `json:"instanceSelections,omitempty"`
}

type instanceSelection struct {
	MachineTypes   []string    `json:"machineTypes,omitempty"`
	Rank           *int        `json:"rank,omitempty"`
	Disks          wire.Opaque `json:"disks,omitempty"`
	MinCPUPlatform wire.Opaque `json:"minCpuPlatform,omitempty"`
}

type autoHealingPolicy struct {
	HealthCheck     string `json:"healthCheck,omitempty"`
	InitialDelaySec *int   `json:"initialDelaySec,omitempty"`
}

type allInstancesConfig struct {
	Properties struct {
		Labels   map[string]string `json:"labels,omitempty"`
		Metadata map[string]string `json:"metadata,omitempty"`
	} `json:"properties"`
}

type namedPort struct {
	Name string `json:"name"`
	Port int    `json:"port"`
}

type standbyPolicy struct {
	Mode            string `json:"mode,omitempty"`
	InitialDelaySec *int   `json:"initialDelaySec,omitempty"`
}

type targetSizePolicy struct {
	Mode string `json:"mode,omitempty"`
}

type actionSummary struct {
	None                   int `json:"none"`
	Creating               int `json:"creating"`
	CreatingWithoutRetries int `json:"creatingWithoutRetries"`
	Verifying              int `json:"verifying"`
	Recreating             int `json:"recreating"`
	Deleting               int `json:"deleting"`
	Abandoning             int `json:"abandoning"`
	Restarting             int `json:"restarting"`
	Refreshing             int `json:"refreshing"`
	Suspending             int `json:"suspending"`
	Resuming               int `json:"resuming"`
	Stopping               int `json:"stopping"`
	Starting               int `json:"starting"`
}

type groupStatus struct {
	IsStable                bool `json:"isStable"`
	CurrentInstanceStatuses struct {
		Running  int `json:"running"`
		Stopping int `json:"stopping"`
	} `json:"currentInstanceStatuses"`
	AllInstancesConfig struct {
		Effective bool `json:"effective"`
	} `json:"allInstancesConfig"`
	VersionTarget struct {
		IsReached bool `json:"isReached"`
	} `json:"versionTarget"`
	Stateful struct {
		HasStatefulConfig  bool `json:"hasStatefulConfig"`
		PerInstanceConfigs struct {
			AllEffective bool `json:"allEffective"`
		} `json:"perInstanceConfigs"`
	} `json:"stateful"`
	Autoscaler string `json:"autoscaler,omitempty"`
}
