package fleet

// EKSFleet names the cluster that a fleet of managed node groups belongs to.
type EKSFleet struct {
	Region   string     `json:"region" jsonschema:"required"`
	Cluster  string     `json:"cluster" jsonschema:"required"`
	NodeRole string     `json:"nodeRole" doc:"The ARN of the nodes' IAM role."`
	Subnets  SubnetSets `json:"subnets" doc:"Named sets of subnets, each a map from zone to subnet id."`
}

// EKSGroup holds what only a managed node group has.
type EKSGroup struct {
	Raw Raw `json:"raw" doc:"A merge patch on the launch template's data."`
}
