package fleet

import (
	"cmp"

	"github.com/drover-project/drover/internal/ptr"
)

// AWSFleet says where a fleet of Auto Scaling groups lives.
type AWSFleet struct {
	Region string `json:"region" jsonschema:"required" doc:"The AWS region of every group."`
	AWSAccess
	Subnets SubnetSets `json:"subnets" doc:"Named sets of subnets. A set maps each zone to one or more subnet ids. To look the subnets up instead, write the set as {tags: {KEY: VALUE}}. drover plan needs a set, unless a group's bootstrap key lets drover use the cluster's subnets."`
}

// AWSAccess says which account a fleet is in.
type AWSAccess struct {
	Account    string `json:"account" doc:"The account's 12-digit id. drover refuses credentials for any other account."`
	AssumeRole string `json:"assumeRole" doc:"The ARN of a role that drover assumes with the credentials that it finds."`
}

// Access returns the fleet's account and role. It is zero for a fleet on Google Cloud.
func (f *Fleet) Access() AWSAccess {
	if f.EKS != nil {
		return f.EKS.AWSAccess
	}
	return ptr.Deref(f.AWS).AWSAccess
}

// PinAccount sets the fleet's account. The fleet must be on AWS or EKS.
func (f *Fleet) PinAccount(account string) {
	if f.EKS != nil {
		f.EKS.Account = account
	} else {
		f.AWS.Account = account
	}
}

// EC2Settings are what Auto Scaling groups and managed node groups both have.
type EC2Settings struct {
	Subnets          string      `json:"subnets" doc:"The name of one of the fleet's subnet sets. Default: the set named private, or the only set."`
	SecurityGroups   []Reference `json:"securityGroups" doc:"Security groups, each by id, name or tags. Default: the VPC's default security group, or on EKS the cluster security group. On EKS your list replaces the cluster security group, so include it or allow the same traffic. If bootstrap is set, drover always adds the cluster security group, on AWS as well as EKS."`
	PublicIP         *bool       `json:"publicIP" doc:"Give each machine a public address, whatever the subnet's own setting. It rules out a second network interface. Default: false."`
	KeyPair          string      `json:"keyPair" doc:"The name of an EC2 key pair, for SSH."`
	DiskEncrypted    *bool       `json:"diskEncrypted" doc:"Encrypt the boot disk. Default: true."`
	DiskKMSKey       string      `json:"diskKmsKey" doc:"The KMS key of the boot disk. Auto Scaling's service role must be allowed to use it. Default: the account's key for EBS."`
	Reservation      string      `json:"reservation" doc:"The capacity reservation to use: any, none, a cr- id, or the ARN of a resource group."`
	CapacityBlock    bool        `json:"capacityBlock" doc:"The reservation is a capacity block. This needs a cr- id and one machine type, and rules out spot. Default: false."`
	PlacementGroup   string      `json:"placementGroup" doc:"The name of an existing placement group."`
	Tenancy          Tenancy     `json:"tenancy" doc:"Whether the hardware is shared with other accounts."`
	MetadataHopLimit int         `json:"metadataHopLimit" jsonschema:"minimum=1,maximum=64" doc:"How many network hops a metadata token may travel. drover requires IMDSv2, so pods off the host network need 2. Default: the account's or the AMI's."`

	Bootstrap Bootstrap `json:"bootstrap" doc:"Have drover write the boot data that joins the EKS cluster. nodeadm is for Amazon Linux 2023."`

	Raw Raw `json:"raw" doc:"A merge patch on the launch template's data, with the field names of EC2's RequestLaunchTemplateData."`
}

// Bootstrap names the program that joins a machine to an EKS cluster.
type Bootstrap string

// The programs.
const (
	Nodeadm      Bootstrap = "nodeadm"
	Bottlerocket Bootstrap = "bottlerocket"
)

func (Bootstrap) choices() []string { return names(Nodeadm, Bottlerocket) }

// Bootstrap returns the group's bootstrap program, or "" if drover adds nothing to the file's boot data.
func (g *Group) Bootstrap() Bootstrap { return cmp.Or(g.AWS.Bootstrap, g.EKS.Bootstrap) }

// AWSGroup holds what only an Auto Scaling group has.
type AWSGroup struct {
	EC2Settings
	InstanceProfile string `json:"instanceProfile" doc:"The name or ARN of an IAM instance profile."`

	LoadBalancers       []string     `json:"loadBalancers" doc:"Up to 50 existing classic load balancers, by name."`
	TargetGroups        []Reference  `json:"targetGroups" doc:"Up to 50 existing target groups, each by ARN, name or tags."`
	HealthCheck         HealthCheck  `json:"healthCheck" doc:"With ELB, AWS also replaces machines that fail a load balancer's check. With either setting, drover asks the load balancers whether a machine serves. Default: EC2."`
	HealthCheckGrace    *Duration    `json:"healthCheckGrace" doc:"How long a new machine may fail its health check. Default: 5m with ELB, else 0s."`
	SpotStrategy        SpotStrategy `json:"spotStrategy" doc:"How AWS picks spot pools. Default: price-capacity-optimized."`
	CapacityRebalance   *bool        `json:"capacityRebalance" doc:"Let AWS replace spot machines that are likely to be interrupted. It does not drain them. Default: false."`
	TerminationPolicies []string     `json:"terminationPolicies" doc:"Which machines go first when the size drops. Each is one of AWS's policy names or the ARN of a function. Default: [Default]."`
	SuspendProcesses    []Process    `json:"suspendProcesses" doc:"Auto Scaling processes to keep suspended. The list may not include Launch or Terminate. A list replaces the default, and [] suspends nothing. Default: AZRebalance for a unit of nodes that spans several zones, otherwise none."`
	Hooks               []Hook       `json:"hooks" doc:"Lifecycle hooks, which hold a machine as it starts or ends."`
	WarmPool            *WarmPool    `json:"warmPool" doc:"Keeps machines that have booted once, so that the group grows faster. A spot group cannot have one."`

	GroupRaw Raw `json:"groupRaw" doc:"A merge patch on the Auto Scaling group, for fields that have no key."`
}

// Hook is a lifecycle hook.
type Hook struct {
	Name               string     `json:"name" jsonschema:"required" doc:"The hook's name, which the caller that completes it must give."`
	Event              HookEvent  `json:"event" jsonschema:"required" doc:"Whether the hook holds machines as they start or as they end."`
	Timeout            *Duration  `json:"timeout" doc:"How long the hook holds a machine if nothing completes it, from 30s to 2h. Default: 1h."`
	DefaultResult      HookResult `json:"defaultResult" doc:"What happens after the timeout. ABANDON terminates a machine that is starting. Default: ABANDON."`
	NotificationTarget string     `json:"notificationTarget" doc:"The ARN of an SNS topic, an SQS queue or a function to notify."`
	Role               string     `json:"role" doc:"The ARN of the role that AWS uses to notify a topic or a queue."`
	Metadata           string     `json:"metadata" doc:"Text to include in each notification. drover never prints it."`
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
	Min         int       `json:"min" doc:"The fewest machines to keep in the pool, counted over the whole group."`
	MaxPrepared *int      `json:"maxPrepared" doc:"The most machines in service and in the pool together, counted over the whole group. Default: the group's max."`
	State       PoolState `json:"state" doc:"The state in which machines wait in the pool. Default: Stopped."`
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

// The strategies that need special handling in drover.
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
