package gke

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Emptier = (*Provider)(nil)

// Empty deletes every node by name. Google drains each machine's connections for as long as its backend services specify.
func (p *Provider) Empty(ctx context.Context, have *cloud.Unit) error {
	return p.Remove(ctx, cloud.Order{Have: have, Machines: have.Members})
}

// Note keeps the note in the named ports of the pool's MIGs, because a change to the pool itself would queue behind the cluster's
// other operations. A handover note goes on one MIG. The other notes go on every MIG, since any zone may be dropped.
func (p *Provider) Note(ctx context.Context, have *cloud.Unit, kind cloud.NoteKind, text string) error {
	r := recordOf(have)
	if r.noteMIG == nil {
		return noMIGYet("note the "+string(kind), have.Name)
	}
	if kind == cloud.OfHandover {
		return p.migs.SetNote(ctx, migAt(r.noteMIG.SelfLink), r.noteMIG, kind, text)
	}
	// Write over the newest copy last. If it were cleared first and a later write failed, an older copy would count again.
	byAge := func(a, b *compute.InstanceGroupManager) int {
		return strings.Compare(google.NoteOn(a, kind), google.NoteOn(b, kind))
	}
	for _, mig := range slices.SortedStableFunc(slices.Values(r.ownMIGs()), byAge) {
		if google.NoteOn(mig, kind) == text {
			continue
		}
		if err := p.migs.SetNote(ctx, migAt(mig.SelfLink), mig, kind, text); err != nil {
			return err
		}
		ctx = cloud.FreshUntil(ctx, time.Time{}) // the remaining writes are guarded by their fingerprints
	}
	return nil
}

func noMIGYet(call, pool string) error {
	return &cloud.Error{Kind: cloud.Busy, Call: call, Cause: errors.New(pool + " has no instance group yet")}
}
