package fleet

// AWSFleet says where a fleet of Auto Scaling groups lives.
type AWSFleet struct {
	Region  string     `json:"region" jsonschema:"required"`
	Subnets SubnetSets `json:"subnets" doc:"Named sets of subnets, each a map from zone to subnet id."`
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
