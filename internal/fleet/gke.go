package fleet

import "strings"

// GKEFleet names the cluster that a fleet of node pools belongs to.
type GKEFleet struct {
	Project  string `json:"project" jsonschema:"required"`
	Location string `json:"location" jsonschema:"required" doc:"The cluster's region or zone."`
	Cluster  string `json:"cluster" jsonschema:"required"`
}

// Region returns the region of the cluster's location.
func (g *GKEFleet) Region() string {
	if parts := strings.Split(g.Location, "-"); len(parts) == 3 {
		return parts[0] + "-" + parts[1]
	}
	return g.Location
}

// GKEGroup holds what only a node pool has.
type GKEGroup struct {
	ServiceAccount string   `json:"serviceAccount"`
	NetworkTags    []string `json:"networkTags"`
	AutoUpgrade    *bool    `json:"autoUpgrade"`
	Sandbox        string   `json:"sandbox"`
	MinCPUPlatform string   `json:"minCpuPlatform"`

	Raw Raw `json:"raw" doc:"A merge patch on the node pool."`
}
