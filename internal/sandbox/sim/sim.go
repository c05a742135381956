// Package sim holds what the sandbox's fake services share: the clock, the delays, the stock of machines, and the
// interface through which the server calls them.
package sim

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// World holds the clock, delays and capacity limits of one sandbox. The server holds a single lock around every call into
// a Service, so neither a World nor a Service needs its own locking.
type World struct {
	// Now is the clock. Services start no timers: they catch up in Advance.
	Now func() time.Time
	// BootTime is how long a new machine takes to run.
	BootTime time.Duration
	// OperationTime is how long an asynchronous operation takes.
	OperationTime time.Duration
	// PageSize, if not 0, caps every page below the service's real size.
	PageSize int
	// Stockouts are the zones that start no new machines.
	Stockouts []Stockout
	// Outages are the zones that are down: they answer no request, start no machine, and their machines serve nothing.
	Outages []string
	// SpotStock caps the spot machines of a zone. A zone that is absent has no cap.
	SpotStock map[string]int
	// Quotas caps the machines of a region. A region that is absent has no cap.
	Quotas map[string]int
	// Vacated, if set, reports whether the Node of a Draining host has lost its
	// pods. Without it, GKE and EKS drain nothing.
	Vacated func(providerID string) bool
	// Departed, if set, is called for each machine that leaves. It must not call the sandbox.
	Departed func(Departure)
	// Harmed, if set, is called for each machine that loses its connections or skips its hooks. It must not call the sandbox.
	Harmed func(Harm)
}

// Stockout keeps new machines from starting in a zone. Running machines are not affected.
type Stockout struct {
	Zone     string `json:"zone"`
	SpotOnly bool   `json:"spotOnly,omitempty"`
	// MachineType, if set, narrows the stockout to one type.
	MachineType string `json:"machineType,omitempty"`
}

// InStock reports whether such a machine can start now.
func (w *World) InStock(zone, machineType string, spot bool) bool {
	for _, s := range w.Stockouts {
		if s.Zone == zone && (spot || !s.SpotOnly) && (s.MachineType == "" || s.MachineType == machineType) {
			return false
		}
	}
	return !w.IsDown(zone)
}

// HasSpotLeft reports whether the zone's spot cap allows one more machine. taken counts the zone's spot machines, and is
// called only if the zone has a cap.
func (w *World) HasSpotLeft(zone string, taken func() int) bool {
	stock, capped := w.SpotStock[zone]
	return !capped || taken() < stock
}

// IsDown reports whether the zone is in an outage.
func (w *World) IsDown(zone string) bool { return slices.Contains(w.Outages, zone) }

// Page returns the page size to use where the real service would use size.
func (w *World) Page(size int) int {
	if w.PageSize > 0 {
		return min(size, w.PageSize)
	}
	return size
}

// Call says what a request asks for.
type Call struct {
	// Name is the API method: "compute.autoscalers.patch", "autoscaling.CreateAutoScalingGroup".
	Name string
	// Write is true if the method changes something.
	Write bool
}

// Refusal is an injected error, which each service words in its own way.
type Refusal string

// The refusals that can be injected.
const (
	Throttled   Refusal = "throttled"
	Unavailable Refusal = "unavailable"
	Denied      Refusal = "denied"
)

// Unit is the sandbox's own view of a resource that holds machines.
type Unit struct {
	Platform string    `json:"platform"` // gce, gke, aws or eks
	Name     string    `json:"name"`
	Target   int       `json:"target"`
	Machines []Machine `json:"machines"`

	// The rest is for a caller of Survey. The control API leaves it out.

	// Max is the upper bound that the cloud keeps for the unit, or 0 if it keeps none.
	Max int `json:"-"`
	// TargetByZone splits Target over every zone of a MIG or a node pool.
	TargetByZone map[string]int `json:"-"`
	// Surge is the part of Target that a roll by EKS has added.
	Surge int `json:"-"`
	// Template is what new machines are made from. It is empty for a node pool.
	Template string `json:"-"`
	// Balancers are the backend services, target groups or classic load balancers of a MIG or an Auto Scaling group.
	Balancers []string `json:"-"`
	// Rebalances means that AWS evens out the unit's zones.
	Rebalances bool `json:"-"`
	// Hooks are the names of the unit's lifecycle hooks.
	Hooks []string `json:"-"`
	// Notes are the names of the unit's named ports on Google, or the keys of its tags on AWS.
	Notes    []string `json:"-"`
	Deleting bool     `json:"-"`
}

// Machine is one machine of a Unit. A replaced machine has a new ID.
type Machine struct {
	ID      string `json:"id"`
	Zone    string `json:"zone"`
	Type    string `json:"type"`
	Spot    bool   `json:"spot"`
	Running bool   `json:"running"`

	// The rest is for a caller of Survey. The control API leaves it out.

	Name     string `json:"-"`
	Template string `json:"-"`
	// Since is when it began to run.
	Since time.Time `json:"-"`
	// Passes is when the machine has passed the health checks of all its unit's Balancers. It is zero if there are none,
	// or if the machine will never pass.
	Passes time.Time `json:"-"`
	// Extra means that the machine does not count towards its unit's Target. Either it is detached, or the cloud is
	// replacing a machine and counts only one of the old and the new.
	Extra bool `json:"-"`
}

// Service is one fake cloud.
type Service interface {
	// Match reports whether the request is for this service, and what it asks.
	Match(r *http.Request, body []byte) (Call, bool)
	// Serve answers a matched request without blocking.
	Serve(w http.ResponseWriter, r *http.Request, body []byte)
	// Refuse answers a matched request with an error and changes nothing.
	Refuse(w http.ResponseWriter, r *http.Request, body []byte, why Refusal)
	// Advance brings the state up to World.Now, however long ago the last call was. The server calls it before every
	// request, so it must be cheap when nothing is due.
	Advance()
	// Units lists the units in name order. It leaves out the MIGs and Auto Scaling groups that back a node pool or node group.
	Units() []Unit
	// Scale simulates load: it sets the named unit's size as an autoscaler would.
	Scale(unit string, total int) (found bool, err error)

	// Resources lists every stored resource as "kind/name", sorted.
	Resources() []string
	// Save returns the whole state.
	Save() (json.RawMessage, error)
	// Load replaces the whole state; nil empties it.
	Load(state json.RawMessage) error
}

// Reclaimer is a Service that has spot machines.
type Reclaimer interface {
	// Reclaim ends the zone's newest spot machines, so that at most keep remain. They end after the notice, which may be 0.
	Reclaim(zone string, keep int, notice time.Duration)
}

// ChangeCounter is a Service that can tell cheaply whether its state has changed. The server uses it to skip Save after
// requests that only read.
type ChangeCounter interface {
	// Changes grows whenever Save would return something new.
	Changes() uint64
}
