package cloud

// Capabilities say how a platform differs from the others. Each adapter declares
// them once, so that shared code never asks which platform it is on.
type Capabilities struct {
	// DrainsNodes means that the platform drains a node before it replaces or removes it.
	DrainsNodes bool
	// ShrinkIgnoresBudgets is set if the platform ignores disruption budgets when a unit shrinks. The text tells the user how.
	ShrinkIgnoresBudgets string
	// RollOverridesBudgets means that the platform's own roll eventually evicts a pod even if its disruption budget forbids that.
	RollOverridesBudgets bool
	// MostAtOnce, if not 0, is how many of a fleet's units the platform works on at a time.
	MostAtOnce int
	// PerZoneSize means that a resize sets one number for every zone of a unit.
	PerZoneSize bool
	// RollMayReduceCapacity means that the platform's own roll may take a machine
	// down before another serves, whatever maxUnavailable says.
	RollMayReduceCapacity bool
	// RollReplacesOnlyChanged means that the platform's own roll only moves the
	// machines that are in the wrong zone or market. It gives none a new template.
	RollReplacesOnlyChanged bool
}
