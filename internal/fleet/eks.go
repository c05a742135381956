package fleet

// EKSFleet names the cluster that a fleet of managed node groups belongs to.
type EKSFleet struct {
	Region  string `json:"region" jsonschema:"required"`
	Cluster string `json:"cluster" jsonschema:"required"`
	AWSAccess
	NodeRole string     `json:"nodeRole" doc:"The ARN of the nodes' IAM role."`
	Subnets  SubnetSets `json:"subnets" doc:"Named sets of subnets, each a map from zone to subnet ids, or {tags: {KEY: VALUE}}."`
}

// EKSGroup holds what only a managed node group has.
type EKSGroup struct {
	EC2Settings
	NodeRole       string `json:"nodeRole" doc:"The ARN of the nodes' IAM role. Default: the fleet's."`
	AMIType        string `json:"amiType" doc:"Which of EKS's images to boot. Default: Amazon Linux 2023, for the machine types."`
	Version        string `json:"version" doc:"The nodes' Kubernetes version, or control-plane to follow the cluster. Default: the cluster's, when the unit is made."`
	ReleaseVersion string `json:"releaseVersion" doc:"The release of EKS's image. Default: the newest, pinned when first used."`
	AutoRepair     *bool  `json:"autoRepair" doc:"Let EKS replace unhealthy nodes. Default: false."`
}
