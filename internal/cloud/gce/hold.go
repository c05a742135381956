package gce

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

var _ cloud.Holder = (*Provider)(nil)

// A MIG that moves or updates machines by itself starts none by name. A hold switches that off,
// and google.HoldNote says which of the two to switch on again.
const (
	heldRedistribution = "redistribution"
	heldUpdater        = "updater"
)

// withoutHold returns the MIG as its owner has set it, so that a hold is no drift.
func withoutHold(mig *compute.InstanceGroupManager) *compute.InstanceGroupManager {
	held := strings.Fields(google.HoldNote.In(mig.NamedPorts))
	if len(held) == 0 {
		return mig
	}
	own, policy := *mig, ptr.Deref(mig.UpdatePolicy)
	if own.UpdatePolicy = &policy; slices.Contains(held, heldRedistribution) {
		policy.InstanceRedistributionType = "PROACTIVE"
	}
	if slices.Contains(held, heldUpdater) {
		policy.Type = "PROACTIVE"
	}
	return &own
}

// toHold names what a MIG does by itself.
func toHold(mig *compute.InstanceGroupManager) (words []string) {
	if settingsOf(mig).redistribute {
		words = append(words, heldRedistribution)
	}
	if proactive(mig) && !updaterActive(mig) {
		words = append(words, heldUpdater)
	}
	return words
}

// Hold implements cloud.Holder. The note comes first, so that a later run can undo the rest.
func (p *Provider) Hold(ctx context.Context, have *cloud.Unit, _ []string) error {
	mig, what := recordOf(have).mig, "hold "+have.String()
	if !have.Held {
		if err := p.migs().SetNamedPorts(ctx, what, have.Resource, mig.NamedPorts, google.HoldNote.With(mig.NamedPorts, strings.Join(toHold(mig), " "))); err != nil {
			return err
		}
	}
	return p.setHeld(ctx, what, have.Resource, toHold(mig), "NONE", opportunistic)
}

// EndHold implements cloud.Holder.
func (p *Provider) EndHold(ctx context.Context, have *cloud.Unit) error {
	mig, what := recordOf(have).mig, "end the hold on "+have.String()
	if err := p.dropEmptyConfigs(ctx, have); err != nil {
		return err
	}
	if err := p.setHeld(ctx, what, have.Resource, toHold(mig), "PROACTIVE", "PROACTIVE"); err != nil {
		return err
	}
	return p.migs().SetNamedPorts(ctx, what, have.Resource, mig.NamedPorts, google.HoldNote.With(mig.NamedPorts, ""))
}

// setHeld reads the fingerprint anew, which a note changes.
func (p *Provider) setHeld(ctx context.Context, what string, at cloud.Resource, held []string, redistribution, updater string) error {
	mig, err := p.migs().Get(ctx, at)
	if mig == nil {
		return cmp.Or(err, google.Conflict(what, errors.New("it has been deleted")))
	}
	policy := &compute.InstanceGroupManagerUpdatePolicy{
		InstanceRedistributionType: either(slices.Contains(held, heldRedistribution), redistribution, ""),
		Type:                       either(slices.Contains(held, heldUpdater), updater, ""),
	}
	return p.patch(ctx, what, at, mig.Fingerprint, &compute.InstanceGroupManager{UpdatePolicy: policy}, uuid.NewString())
}
