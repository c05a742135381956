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

// AWSGroup holds what only an Auto Scaling group has.
type AWSGroup struct {
	Subnets         string   `json:"subnets"`
	InstanceProfile string   `json:"instanceProfile"`
	SecurityGroups  []string `json:"securityGroups"`

	Raw Raw `json:"raw" doc:"A merge patch on the launch template's data."`
}
