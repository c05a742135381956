package cloud

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drover-project/drover/internal/fleet"
)

// Watcher is a Provider that follows units for a long time, on behalf of an autoscaler. Its reads make as few requests as they can,
// and a failure affects only the units concerned. Its writes do not retry, and never change a unit's bounds.
type Watcher interface {
	Provider
	// List returns every unit in the fleet's region or cluster, including those that the fleet does not own.
	// It makes requests for each page, not for each unit. With a Partial error, it still returns the units that it could read.
	List(ctx context.Context) ([]WatchedUnit, error)
	// Inspect returns a listed unit with its Members and its Problem.
	Inspect(ctx context.Context, listed WatchedUnit) (WatchedUnit, error)
	// Look reads and inspects one unit afresh. If the unit no longer exists, the error is NotFound.
	Look(ctx context.Context, unit WatchedUnit) (WatchedUnit, error)
	// NodeOf describes the node that an inspected unit would start. It remembers
	// what it has fetched, so it is cheap to ask again.
	NodeOf(ctx context.Context, unit *Unit) (*Node, error)

	// Resize changes the target by delta. A negative delta only cancels machines that the cloud has not yet created.
	Resize(ctx context.Context, have *Unit, delta int) error
	// Release is Remove, but fails where the unit's minimum is in the way.
	Release(ctx context.Context, have *Unit, machines []Machine) error
}

// ZoneLauncher is a Watcher that can be told where new machines go.
type ZoneLauncher interface {
	// LaunchIn starts machines in one zone, and raises the target by the number that start.
	// If some fail, the error has the cloud's reason. The error is Invalid if the unit does not support such a request.
	LaunchIn(ctx context.Context, have *Unit, zone string, machines int) error
}

// WatchedUnit is a unit as a Watcher sees it.
type WatchedUnit struct {
	*Unit
	// ID is unique among all clouds, and ends in the unit's name.
	ID string
	// BackingID is the ID of the resource that holds the machines: the unit itself, or its Auto Scaling group.
	BackingID string
	// Tags are an Auto Scaling group's.
	Tags fleet.Labels
	// Fingerprint is set if an inspection costs a request and the unit is stable.
	// While the fingerprint stays the same, the members have most likely not changed.
	Fingerprint string
	// NamePrefix is the start of every machine name in the unit, on a platform that names machines that way.
	NamePrefix string
	// Lag is how long reads of the unit may miss a completed write.
	Lag time.Duration
	// UnsupportedReason tells the user why an autoscaler cannot use the unit.
	UnsupportedReason string
}

// Hardware is what a machine type has.
type Hardware struct {
	CPUs, MemoryMiB, GPUs int
	ARM                   bool
}

// Least returns the hardware that a machine of either type is sure to have. If h is the zero value, it returns other.
func (h Hardware) Least(other Hardware) Hardware {
	if h == (Hardware{}) {
		return other
	}
	return Hardware{CPUs: min(h.CPUs, other.CPUs), MemoryMiB: min(h.MemoryMiB, other.MemoryMiB), GPUs: min(h.GPUs, other.GPUs), ARM: h.ARM}
}

// Node is what the cloud can tell of a node that does not exist yet.
type Node struct {
	// MachineType is the unit's first type. Hardware is the minimum over all its types.
	MachineType string
	Hardware
	DiskGB  int
	Windows bool
	// Labels and Taints are those that the unit declares.
	Labels fleet.Labels
	Taints []fleet.Taint
	// Resources override the capacity that Hardware implies. Reserved is what pods may not use.
	// Both hold Kubernetes quantities, by resource name.
	Resources, Reserved fleet.Labels
}

// Memo caches answers that never change, and drops those that go unused. The zero value is ready to use.
type Memo[T any] struct {
	answers Recent[T]
	asking  singleflight.Group
}

// Get returns the cached answer for the key, or calls ask. Errors are not cached.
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
