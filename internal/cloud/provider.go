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

	// Read lists every unit in the fleet's region or cluster, including those that the fleet does not own.
	// It reads in batches and retries by itself. The result is complete except for the zones in Snapshot.Unread.
	Read(ctx context.Context, purpose Purpose) (*Snapshot, error)

	// Refresh reads one unit afresh, with its machines and its problem. It
	// returns nil if there is no such unit.
	Refresh(ctx context.Context, unit Resource) (*Unit, error)

	// Diff returns the edits that turn have into want, in order. A nil have asks for a create, and a nil want for a delete.
	// Diff makes no request, but may use what Read and Refresh have fetched. It does not decide the size.
	// For a successor, the caller passes its predecessors.
	// A new successor starts as a copy of the first predecessor, with its pinned image and the settings that drover does not model.
	Diff(want *layout.Unit, have *Unit, predecessors ...*Unit) (Delta, error)

	// Write carries out one edit and waits for the cloud's operation, but not for machines. It does not retry.
	// The driver retries after a fresh read, so that it never acts on a stale size or count.
	Write(ctx context.Context, job Job) error

	// Remove deletes exactly the order's machines, and the unit starts none in their place. If the unit's minimum is in the way,
	// Remove lowers it first. A machine that has gone or is going counts as removed, and does not lower the size again.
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
	// ForListing wants only what the lists say about each unit.
	// It is cheap, and does not disturb what earlier reads have fetched for Diff.
	ForListing
)

// Job is one edit to carry out.
type Job struct {
	Edit Edit
	// Want and Have are what the edit was computed from. Both are nil when an unused Dependency is deleted.
	// Have may be nil just after a create.
	Want *layout.Unit
	Have *Unit
	// Predecessors are as they were given to Diff.
	Predecessors []*Unit
	// Size is the unit's total target after all its edits.
	// An adapter may send it only to create or resize the unit, or when the cloud refuses new bounds that exclude the current size.
	Size int
	// ZoneSizes are set if the unit's zones are sized one by one.
	ZoneSizes map[string]int
	// Token is a UUID that stays the same while one edit is retried after a
	// reply was lost, for APIs that take an idempotency key.
	Token string
}

// Options configure an adapter.
type Options struct {
	// Endpoint, if set, is the root URL of one server that stands in for every service. The adapter then reads no credentials.
	Endpoint string
	// SandboxAccount, if set, is the AWS account that the server at Endpoint should answer as.
	SandboxAccount string
	// Transport, if set, carries the requests to Endpoint in place of the network.
	Transport http.RoundTripper
	Images    ImageMove
	// Resolved, if set, overrides the cloud's answer for each image family or alias that it already holds.
	Resolved *Resolved
	// MarkAdopted gives adopted units their group's mark.
	MarkAdopted bool
	// Importing means that the fleet may come to adopt any unit.
	Importing bool
	// IgnoreBalancers counts a machine as serving whatever its load balancers say.
	IgnoreBalancers bool
	// Preview means that the plan will not be applied. An adapter may then skip the load balancers unless the plan has steps.
	Preview bool
	Pace    Pace
	// Limits, if set, keeps requests inside the cloud's rate limits.
	Limits *limits.Limiter
}
