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

// Compute refuses to start machines by name in a MIG that redistributes or updates its machines by itself.
// A hold switches both features off. google.HoldNote holds these words to say which of them to switch on again.
const (
	heldRedistribution = "redistribution"
	heldUpdater        = "updater"
)

// withoutHold returns the MIG with the settings that it had before the hold, so that a hold does not look like drift.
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

// toHold returns the features that a hold must switch off on the MIG.
func toHold(mig *compute.InstanceGroupManager) (words []string) {
	if settingsOf(mig).redistribute {
		words = append(words, heldRedistribution)
	}
	if proactive(mig) && !updaterActive(mig) {
		words = append(words, heldUpdater)
	}
	return words
}

// Hold implements cloud.Holder. It writes the note first, so that a later run can undo the hold if this run is killed.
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

// setHeld sets the held features to the given values. It reads the MIG again first, because writing a note changes the fingerprint.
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
