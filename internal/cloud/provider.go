// Package cloud is what the planner and the adapters agree on: the unit, the
// edits that change one, marks and typed errors. It holds no SDK.
package cloud

import (
	"context"
	"net/http"

	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/layout"
)

// Provider is one fleet's view of its platform. Its methods may be called from
// many goroutines, but never two writes at once for one unit.
type Provider interface {
	Capabilities() Capabilities

	// Read lists every unit in the fleet's region or cluster, strangers' too,
	// in batches. It retries by itself. It leaves out nothing but the zones that it names as Unread.
	Read(ctx context.Context, purpose Purpose) (*Snapshot, error)

	// Refresh reads one unit afresh, with its machines and its problem. It
	// returns nil if there is no such unit.
	Refresh(ctx context.Context, unit Resource) (*Unit, error)

	// Diff returns the edits that turn have into want, in order. A nil have
	// asks for a create and a nil want for a delete. It makes no request, but
	// may use what Read and Refresh have fetched. It decides no size.
	// A successor is given its predecessors, and a new one starts as a copy of
	// the first: its pinned image, and the settings that drover does not model.
	Diff(want *layout.Unit, have *Unit, predecessors ...*Unit) (Delta, error)

	// Write carries out one edit and waits for the cloud's operation, but not
	// for machines. It does not retry the write: the driver does, after a
	// fresh read, so that no stale size or count is ever acted on.
	Write(ctx context.Context, job Job) error

	// Remove ends exactly the order's machines, and none is started in their
	// place. If the unit's minimum is in the way, it is lowered first. A machine
	// that has gone or is going counts as done, and is not counted twice.
	Remove(ctx context.Context, order Order) error

	// Note sets one of a unit's notes, or with "" removes it.
	Note(ctx context.Context, have *Unit, kind NoteKind, text string) error
}

// Purpose tells Read how much to fetch beyond the lists.
type Purpose int

// The purposes.
const (
	// ForInventory wants units and their sizes.
	ForInventory Purpose = iota
	// ForPlan also wants whatever Diff needs, such as the newest images.
	ForPlan
	// ForStatus also wants each owned unit's machines by zone and its problem.
	ForStatus
	// ForListing wants no more than the lists say of each unit. It is cheap, and
	// leaves alone what earlier reads have fetched for Diff.
	ForListing
)

// Job is one edit to carry out.
type Job struct {
	Edit Edit
	// Want and Have are what the edit was worked out from. Both are nil when
	// an unused Dependency is deleted, and Have may be nil just after a create.
	Want *layout.Unit
	Have *Unit
	// Predecessors are as they were given to Diff.
	Predecessors []*Unit
	// Size is the unit's total target once all its edits are done. It may be
	// sent only to create or resize the unit, or where bounds cannot move
	// past the size without it.
	Size int
	// ZoneSizes are set if the unit's zones are sized one by one.
	ZoneSizes map[string]int
	// Token is a UUID that stays the same while one edit is retried after a
	// reply was lost, for APIs that take an idempotency key.
	Token string
}

// Options configure an adapter.
type Options struct {
	// Endpoint, if set, is the root URL of a server that stands for every
	// service. No credential is read then.
	Endpoint string
	// SandboxAccount, if set, is the AWS account that such a server is to answer as.
	SandboxAccount string
	// Transport, if set, carries the requests to Endpoint in place of the network.
	Transport http.RoundTripper
	Images    ImageMove
	// Resolved, if set, has the last word on what an image family or alias stands for.
	Resolved *Resolved
	// MarkAdopted gives adopted units their group's mark.
	MarkAdopted bool
	// Importing means that every unit may come to be the fleet's.
	Importing bool
	// IgnoreBalancers counts a machine as serving whatever its load balancers say.
	IgnoreBalancers bool
	// Preview means that no plan will be applied, so one without steps need not know of load balancers.
	Preview bool
	Pace    Pace
	// Limits, if set, keeps requests inside the cloud's rate limits.
	Limits *limits.Limiter
}
