package fleet

// EKSFleet names the cluster that a fleet of managed node groups belongs to.
type EKSFleet struct {
	Region  string `json:"region" jsonschema:"required" doc:"The cluster's AWS region."`
	Cluster string `json:"cluster" jsonschema:"required" doc:"The name of an existing EKS cluster."`
	AWSAccess
	NodeRole string     `json:"nodeRole" doc:"The ARN of the nodes' IAM role. Set it here or in each group. Without it, drover plan fails, but drover validate only warns."`
	Subnets  SubnetSets `json:"subnets" doc:"Named sets of subnets. A set maps each zone to one or more subnet ids. To look the subnets up instead, write the set as {tags: {KEY: VALUE}}. Default: the cluster's subnets."`
}

// EKSGroup holds what only a managed node group has.
type EKSGroup struct {
	EC2Settings
	NodeRole       string `json:"nodeRole" doc:"The ARN of the nodes' IAM role. Default: the fleet's."`
	AMIType        string `json:"amiType" doc:"Which of EKS's images to boot, such as BOTTLEROCKET_x86_64. Amazon Linux 2 has no image for Kubernetes versions after 1.32. Default: the Amazon Linux 2023 image that fits the machine types (x86, Arm, NVIDIA or Neuron)."`
	Version        string `json:"version" doc:"The nodes' Kubernetes version. Write control-plane to follow the cluster's version. To upgrade, give the cluster's version, because EKS upgrades nodes to no other. A version below the nodes' current one rolls them back. Default: the cluster's version when the unit is created."`
	ReleaseVersion string `json:"releaseVersion" doc:"The release of EKS's image, such as 1.34.0-20260101. Default: the newest when the group's first unit is created."`
	AutoRepair     *bool  `json:"autoRepair" doc:"Let EKS replace unhealthy nodes. Default: false."`
}
