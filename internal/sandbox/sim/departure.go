package sim

import "time"

// Departure is the instant at which a machine starts to shut down or is let go.
// The clouds catch up lazily, so At may lie in the past.
type Departure struct {
	At time.Time
	// Group is the MIG or Auto Scaling group that it was in. For a node group it is the node group's name.
	Group   string
	Machine Machine
	Cause   Cause
}

// Cause is the part of a cloud that ended a machine.
type Cause string

// The causes of a Departure.
const (
	// Ordered is a request that names the machine or its unit, or a size that has no room for it.
	Ordered Cause = "ordered"
	// Updated is a MIG's updater, an instance refresh, a roll by GKE or EKS, or AWS following new zones.
	Updated Cause = "updated"
	// Rebalanced is the cloud evening out the zones, unasked.
	Rebalanced Cause = "rebalanced"
	// Reclaimed is the cloud taking a spot machine back.
	Reclaimed Cause = "reclaimed"
)
