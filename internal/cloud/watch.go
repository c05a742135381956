package cloud

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drover-project/drover/internal/fleet"
)

// Watcher is a Provider that follows units for a long time, on an autoscaler's
// behalf. Its reads are as lean as they can be, and fail unit by unit. Its writes
// do not retry, and never move a unit's bounds.
type Watcher interface {
	Provider
	// List returns every unit in the fleet's region or cluster, strangers' too.
	// Its requests follow pages. With a Partial error it returns those that answered.
	List(ctx context.Context) ([]WatchedUnit, error)
	// Inspect returns a listed unit with its Members and its Problem.
	Inspect(ctx context.Context, listed WatchedUnit) (WatchedUnit, error)
	// Look reads and inspects one unit afresh. If that has gone, the error is NotFound.
	Look(ctx context.Context, unit WatchedUnit) (WatchedUnit, error)
	// NodeOf describes the node that an inspected unit would start. It remembers
	// what it has fetched, so it is cheap to ask again.
	NodeOf(ctx context.Context, unit *Unit) (*Node, error)

	// Resize moves the target by delta. A negative one gives up places that no
	// member holds.
	Resize(ctx context.Context, have *Unit, delta int) error
	// Release is Remove, but fails where the unit's minimum is in the way.
	Release(ctx context.Context, have *Unit, machines []Machine) error
}

// ZoneLauncher is a Watcher that can be told where new machines go.
type ZoneLauncher interface {
	// LaunchIn starts machines in one zone, and raises the target by those that start. If some
	// do not, the error has the cloud's reason. It is Invalid for a unit that takes no such request.
	LaunchIn(ctx context.Context, have *Unit, zone string, machines int) error
}

// WatchedUnit is a unit as a Watcher sees it.
type WatchedUnit struct {
	*Unit
	// ID is unique among all clouds, and ends in the unit's name.
	ID string
	// BackingID is the ID of what holds the machines: the unit's own, or its Auto Scaling group's.
	BackingID string
	// Tags are an Auto Scaling group's.
	Tags fleet.Labels
	// Fingerprint is set if an inspection costs a request and the unit is at rest.
	// While it stays the same, so most likely do the members.
	Fingerprint string
	// NamePrefix starts the name of each of its machines, on a platform that names them so.
	NamePrefix string
	// Lag is how far reads of it may trail a write that has ended.
	Lag time.Duration
	// UnsupportedReason says, for people, why no autoscaler can count on the unit.
	UnsupportedReason string
}

// Hardware is what a machine type has.
type Hardware struct {
	CPUs, MemoryMiB, GPUs int
	ARM                   bool
}

// Least returns what a machine is sure to have that is of either type. The zero value is no type.
func (h Hardware) Least(other Hardware) Hardware {
	if h == (Hardware{}) {
		return other
	}
	return Hardware{CPUs: min(h.CPUs, other.CPUs), MemoryMiB: min(h.MemoryMiB, other.MemoryMiB), GPUs: min(h.GPUs, other.GPUs), ARM: h.ARM}
}

// Node is what the cloud can tell of a node that does not exist yet.
type Node struct {
	// MachineType is the unit's first, and Hardware the least of them all.
	MachineType string
	Hardware
	DiskGB  int
	Windows bool
	// Labels and Taints are those that the unit declares.
	Labels fleet.Labels
	Taints []fleet.Taint
	// Resources take the place of what the hardware implies, and Reserved is kept
	// from pods. Both hold Kubernetes quantities, by resource name.
	Resources, Reserved fleet.Labels
}

// Memo remembers answers that do not change, while they are in use. The zero value is ready to use.
type Memo[T any] struct {
	answers Recent[T]
	asking  singleflight.Group
}

// Get asks once for each key, and again only after an error.
func (m *Memo[T]) Get(key string, ask func() (T, error)) (T, error) {
	answer, err, _ := m.asking.Do(key, func() (any, error) {
		if known, ok := m.answers.Load(key); ok {
			return known, nil
		}
		answer, err := ask()
		if err == nil {
			m.answers.Store(key, answer)
		}
		return answer, err
	})
	return answer.(T), err
}
