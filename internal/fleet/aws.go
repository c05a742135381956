package fleet

import (
	"cmp"

	"github.com/drover-project/drover/internal/ptr"
)

// AWSFleet says where a fleet of Auto Scaling groups lives.
type AWSFleet struct {
	Region string `json:"region" jsonschema:"required"`
	AWSAccess
	Subnets SubnetSets `json:"subnets" doc:"Named sets of subnets, each a map from zone to subnet ids, or {tags: {KEY: VALUE}}."`
}

// AWSAccess says which account a fleet is in.
type AWSAccess struct {
	Account    string `json:"account" doc:"The account's id. drover refuses credentials for any other."`
	AssumeRole string `json:"assumeRole" doc:"The ARN of a role to work as."`
}

// Access is zero for a fleet that is not on AWS.
func (f *Fleet) Access() AWSAccess {
	if f.EKS != nil {
		return f.EKS.AWSAccess
	}
	return ptr.Deref(f.AWS).AWSAccess
}

// PinAccount is for a fleet on AWS.
func (f *Fleet) PinAccount(account string) {
	if f.EKS != nil {
		f.EKS.Account = account
	} else {
		f.AWS.Account = account
	}
}

// EC2Settings are what Auto Scaling groups and managed node groups both have.
type EC2Settings struct {
	Subnets          string      `json:"subnets" doc:"The name of one of the fleet's subnet sets. Default: private, or the only set."`
	SecurityGroups   []Reference `json:"securityGroups" doc:"Security groups, each by id, by name or by tags."`
	PublicIP         *bool       `json:"publicIP" doc:"Give each machine a public address. Default: false."`
	KeyPair          string      `json:"keyPair" doc:"The name of an EC2 key pair, for SSH."`
	DiskEncrypted    *bool       `json:"diskEncrypted" doc:"Encrypt the boot disk. Default: true."`
	DiskKMSKey       string      `json:"diskKmsKey" doc:"The KMS key of the boot disk. Default: the account's key for EBS."`
	Reservation      string      `json:"reservation" doc:"any, none, a capacity reservation's id, or the ARN of a resource group of them."`
	CapacityBlock    bool        `json:"capacityBlock" doc:"The reservation is a capacity block."`
	PlacementGroup   string      `json:"placementGroup" doc:"The name of an existing placement group."`
	Tenancy          Tenancy     `json:"tenancy" doc:"Whether the hardware is shared with other accounts."`
	MetadataHopLimit int         `json:"metadataHopLimit" jsonschema:"minimum=1,maximum=64" doc:"Network hops that a metadata token may travel. Pods off the host network need 2."`

	Bootstrap Bootstrap `json:"bootstrap" doc:"Has drover write the boot data that joins the EKS cluster."`

	Raw Raw `json:"raw" doc:"A merge patch on the launch template's data."`
}

// Bootstrap names the program that joins a machine to an EKS cluster.
type Bootstrap string

// The programs.
const (
	Nodeadm      Bootstrap = "nodeadm"
	Bottlerocket Bootstrap = "bottlerocket"
)

func (Bootstrap) choices() []string { return names(Nodeadm, Bottlerocket) }

// Bootstrap is "" where the boot data is the file's alone.
func (g *Group) Bootstrap() Bootstrap { return cmp.Or(g.AWS.Bootstrap, g.EKS.Bootstrap) }

// AWSGroup holds what only an Auto Scaling group has.
type AWSGroup struct {
	EC2Settings
	InstanceProfile string `json:"instanceProfile" doc:"The name or ARN of an IAM instance profile."`

	LoadBalancers       []string     `json:"loadBalancers" doc:"Existing classic load balancers, by name."`
	TargetGroups        []Reference  `json:"targetGroups" doc:"Existing target groups, each by ARN, by name or by tags."`
	HealthCheck         HealthCheck  `json:"healthCheck" doc:"Whose verdict gets a machine replaced. Default: EC2."`
	HealthCheckGrace    *Duration    `json:"healthCheckGrace" doc:"How long a new machine may fail its health check. Default: 5m with ELB, else 0s."`
	SpotStrategy        SpotStrategy `json:"spotStrategy" doc:"How spot pools are picked. Default: price-capacity-optimized."`
	CapacityRebalance   *bool        `json:"capacityRebalance" doc:"Replace spot machines that are likely to be interrupted. Default: false."`
	TerminationPolicies []string     `json:"terminationPolicies" doc:"Which machines go first when the size drops."`
	SuspendProcesses    []Process    `json:"suspendProcesses" doc:"Processes to keep suspended. Default: AZRebalance on nodes in several zones."`
	Hooks               []Hook       `json:"hooks" doc:"Lifecycle hooks, which hold a machine as it starts or ends."`
	WarmPool            *WarmPool    `json:"warmPool" doc:"Keeps machines prepared, so that the group grows faster."`

	GroupRaw Raw `json:"groupRaw" doc:"A merge patch on the Auto Scaling group, for fields that have no key."`
}

// Hook is a lifecycle hook.
type Hook struct {
	Name               string     `json:"name" jsonschema:"required" doc:"The name by which it is completed."`
	Event              HookEvent  `json:"event" jsonschema:"required" doc:"When it holds a machine."`
	Timeout            *Duration  `json:"timeout" doc:"How long it holds one unless it is completed, from 30s to 2h. Default: 1h."`
	DefaultResult      HookResult `json:"defaultResult" doc:"What follows the timeout. ABANDON ends a machine that is starting. Default: ABANDON."`
	NotificationTarget string     `json:"notificationTarget" doc:"The ARN of an SNS topic, an SQS queue or a function to tell."`
	Role               string     `json:"role" doc:"The ARN of the role by which AWS tells a topic or a queue."`
	Metadata           string     `json:"metadata" doc:"Text for each notification. It is never printed."`
}

// HookEvent says when a hook holds a machine.
type HookEvent string

// The events.
const (
	OnLaunch    HookEvent = "launch"
	OnTerminate HookEvent = "terminate"
)

func (HookEvent) choices() []string { return names(OnLaunch, OnTerminate) }

// HookResult is how a hook ends.
type HookResult string

func (HookResult) choices() []string { return []string{"CONTINUE", "ABANDON"} }

// WarmPool is a stock of machines that have booted once.
type WarmPool struct {
	Min         int       `json:"min" doc:"The least machines in the pool, for the whole group."`
	MaxPrepared *int      `json:"maxPrepared" doc:"The most machines of the whole group that run or are in the pool. Default: its max."`
	State       PoolState `json:"state" doc:"How they wait. Default: Stopped."`
	Reuse       bool      `json:"reuse" doc:"Return machines to the pool when the group shrinks."`
}

// PoolState says how the machines of a warm pool wait.
type PoolState string

func (PoolState) choices() []string { return []string{"Stopped", "Running", "Hibernated"} }

// Tenancy says whose hardware machines run on.
type Tenancy string

func (Tenancy) choices() []string { return []string{"default", "dedicated", "host"} }

// HealthCheck says whose verdict gets a machine replaced.
type HealthCheck string

// The health checks, spelt as Auto Scaling spells them.
const (
	HealthEC2 HealthCheck = "EC2"
	HealthELB HealthCheck = "ELB"
)

func (HealthCheck) choices() []string { return names(HealthEC2, HealthELB) }

// SpotStrategy says how Auto Scaling picks spot pools.
type SpotStrategy string

// The strategies that drover treats apart from the others.
const (
	PriceCapacityOptimized SpotStrategy = "price-capacity-optimized"
	LowestPrice            SpotStrategy = "lowest-price"
)

func (SpotStrategy) choices() []string {
	return names(PriceCapacityOptimized, "capacity-optimized", "capacity-optimized-prioritized", LowestPrice)
}

// Process is something that Auto Scaling does by itself.
type Process string

// AZRebalance is the process that replaces machines to even out the zones.
const AZRebalance Process = "AZRebalance"

// Launch and Terminate are left out: a group without them cannot follow its bounds.
func (Process) choices() []string {
	return names(AZRebalance, "AddToLoadBalancer", "AlarmNotification", "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions")
}
