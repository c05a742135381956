package main

import (
	"fmt"
	"strconv"
	"strings"
)

// The kinds of fleet. A growth fleet is a GCE fleet that runs with drover's rate limits lifted. Otherwise a large fleet
// would measure only those limits.
const (
	gce    = "gce"
	aws    = "aws"
	growth = "growth"
)

type fleet struct {
	Kind   string `json:"kind"`
	Groups int    `json:"groups"`
}

func parseFleet(name string) (fleet, error) {
	kind, count, _ := strings.Cut(name, ":")
	groups, err := strconv.Atoi(count)
	if err != nil || groups < 1 || kind != gce && kind != aws && kind != growth {
		return fleet{}, fmt.Errorf("%q is no fleet; write %s:100, %s:100 or %s:1000", name, gce, aws, growth)
	}
	return fleet{kind, groups}, nil
}

func (f fleet) label() string {
	if f.Kind == growth {
		return thousands(f.Groups)
	}
	return strings.ToUpper(f.Kind) + " " + thousands(f.Groups)
}

const gceHeader = `gce: {project: demo-project, region: us-west1}
defaults:
  zones: [us-west1-b, us-west1-c]
  machineTypes: [e2-small]
  image: projects/debian-cloud/global/images/family/debian-12
  autoscaler: {cpu: 0.6}
`

const awsHeader = `aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
defaults:
  zones: [us-east-1a, us-east-1b]
  machineTypes: [m5.large]
  image: ami-0123456789abcdef0
`

// file returns the fleet file. It adds raise to the first group's maximum.
func (f fleet) file(raise int) string {
	header := gceHeader
	if f.Kind == aws {
		header = awsHeader
	}
	var text strings.Builder
	text.WriteString("apiVersion: drover/v1\nkind: Fleet\nname: shop\n" + header + "groups:\n")
	for i := range f.Groups {
		fmt.Fprintf(&text, "  - {name: g%d, size: {min: 2, max: %d}}\n", i, 8+raise)
		raise = 0
	}
	return text.String()
}
