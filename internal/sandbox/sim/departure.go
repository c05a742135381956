package sim

import "time"

// Departure records that a machine has started to shut down or to leave its group. The clouds catch up lazily, so At may
// lie in the past.
type Departure struct {
	At time.Time
	// Group names the machine's MIG or Auto Scaling group. On EKS it is the node group's name.
	Group   string
	Machine Machine
	Cause   Cause
}

// Cause says why a machine departed.
type Cause string

// The causes of a Departure.
const (
	// Ordered means that a request named the machine or its unit, or lowered the unit's size.
	Ordered Cause = "ordered"
	// Updated means that the cloud replaced the machine to apply a change: through a MIG's updater, an instance refresh, a
	// GKE or EKS roll, or AWS moving a group to new zones.
	Updated Cause = "updated"
	// Rebalanced means that the cloud evened out the zones without being asked.
	Rebalanced Cause = "rebalanced"
	// Reclaimed means that the cloud took a spot machine back.
	Reclaimed Cause = "reclaimed"
)
