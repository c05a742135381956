package cloud

import (
	"context"

	"github.com/drover-project/drover/internal/fleet"
)

// Market is what a cloud says of its machine types in one region: where they are offered, what they cost and how likely spot is.
type Market interface {
	// Source names the service and the region that the prices come from, so that a cache keeps them apart.
	Source() string
	// Prices returns list prices in dollars an hour. It leaves out those that it does not know.
	Prices(ctx context.Context, kinds []MachineKind) (map[MachineKind]float64, error)
	// Alike returns the types that can take the place of one in a spot group, that one included, each with the zones that offer it.
	Alike(ctx context.Context, g *fleet.Group, machineType string) (map[string][]string, error)
	// ZoneScores say, from 0 to 1, how likely each zone is to give so many spot machines of any of the types.
	ZoneScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error)
	// TypeScores say the same of each type, in any of the zones. They are nil where the cloud scores no single type.
	TypeScores(ctx context.Context, machineTypes, zones []string, machines int) (map[string]float64, error)
}

// MachineKind is all that a machine's price depends on.
type MachineKind struct {
	Type string
	Spot bool
	// GPUs are those that are attached beside the type's own.
	GPUs fleet.GPUs
}
