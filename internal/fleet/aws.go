package fleet

import "github.com/drover-project/drover/internal/ptr"

// AWSFleet says where a fleet of Auto Scaling groups lives.
type AWSFleet struct {
	Region string `json:"region" jsonschema:"required"`
	AWSAccess
	Subnets SubnetSets `json:"subnets" doc:"Named sets of subnets, each a map from zone to subnet id."`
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

// SubnetSets maps the name of a set to its subnets.
type SubnetSets map[string]SubnetSet

// SubnetSet maps a zone to a subnet id.
type SubnetSet map[string]string

func (s *SubnetSet) decode(d *decoder, at Source) { *s = d.byZone(at) }

// EC2Settings are what Auto Scaling groups and managed node groups both have.
type EC2Settings struct {
	Subnets          string   `json:"subnets" doc:"The name of one of the fleet's subnet sets. Default: private, or the only set."`
	SecurityGroups   []string `json:"securityGroups" doc:"Security group ids."`
	PublicIP         *bool    `json:"publicIP" doc:"Give each machine a public address. Default: false."`
	KeyPair          string   `json:"keyPair" doc:"The name of an EC2 key pair, for SSH."`
	DiskEncrypted    *bool    `json:"diskEncrypted" doc:"Encrypt the boot disk. Default: true."`
	DiskKMSKey       string   `json:"diskKmsKey" doc:"The KMS key of the boot disk. Default: the account's key for EBS."`
	Reservation      string   `json:"reservation" doc:"any, none, a capacity reservation's id, or the ARN of a resource group of them."`
	CapacityBlock    bool     `json:"capacityBlock" doc:"The reservation is a capacity block."`
	PlacementGroup   string   `json:"placementGroup" doc:"The name of an existing placement group."`
	Tenancy          Tenancy  `json:"tenancy" doc:"Whether the hardware is shared with other accounts."`
	MetadataHopLimit int      `json:"metadataHopLimit" jsonschema:"minimum=1,maximum=64" doc:"Network hops that a metadata token may travel. Pods off the host network need 2."`

	Raw Raw `json:"raw" doc:"A merge patch on the launch template's data."`
}

// AWSGroup holds what only an Auto Scaling group has.
type AWSGroup struct {
	EC2Settings
	InstanceProfile string `json:"instanceProfile" doc:"The name or ARN of an IAM instance profile."`

	LoadBalancers       []string     `json:"loadBalancers" doc:"Existing classic load balancers, by name."`
	TargetGroups        []string     `json:"targetGroups" doc:"Existing target groups, by ARN."`
	HealthCheck         HealthCheck  `json:"healthCheck" doc:"Whose verdict gets a machine replaced. Default: EC2."`
	HealthCheckGrace    *Duration    `json:"healthCheckGrace" doc:"How long a new machine may fail its health check. Default: 5m with ELB, else 0s."`
	SpotStrategy        SpotStrategy `json:"spotStrategy" doc:"How spot pools are picked. Default: price-capacity-optimized."`
	CapacityRebalance   *bool        `json:"capacityRebalance" doc:"Replace spot machines that are likely to be interrupted. Default: false."`
	TerminationPolicies []string     `json:"terminationPolicies" doc:"Which machines go first when the size drops."`
	SuspendProcesses    []Process    `json:"suspendProcesses" doc:"Processes to keep suspended. Default: AZRebalance on nodes in several zones."`
}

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
