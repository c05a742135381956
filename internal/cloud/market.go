package cloud

import (
	"context"

	"github.com/drover-project/drover/internal/fleet"
)

// Market describes a cloud's machine types in one region: where they are offered, what they cost, and how likely spot machines are to
// start.
type Market interface {
	// Source names the service and the region that the prices come from, so that a cache keeps them apart.
	Source() string
	// Prices returns list prices in dollars an hour. It leaves out those that it does not know.
	Prices(ctx context.Context, kinds []MachineKind) (map[MachineKind]float64, error)
	// Alike returns the types that can stand in for machineType in a spot group, including machineType itself.
	// It maps each type to the zones that offer it.
	Alike(ctx context.Context, g *fleet.Group, machineType string) (map[string][]string, error)
	// ZoneScores rates each zone from 0 to 1, by how likely it is to start that many spot machines of any of the types.
	ZoneScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error)
	// TypeScores rates each type in the same way, over all the zones. It returns nil if the cloud does not score single types.
	TypeScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error)
}

// MachineKind is all that a machine's price depends on.
type MachineKind struct {
	Type string
	Spot bool
	// GPUs are attached GPUs, as opposed to those that come with the type.
	GPUs fleet.GPUs
}
