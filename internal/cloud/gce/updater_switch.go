package gce

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

// SetUpdater switches a MIG's updater on, or off again.
// It writes the roll note first and removes it last, so that if the run is killed in between, the next run knows what to restore.
func (p *Provider) SetUpdater(ctx context.Context, have *cloud.Unit, limits *cloud.UpdaterLimits) error {
	mig, what := recordOf(have).mig, either(limits != nil, "start", "stop")+" the updater of "+have.String()
	if limits == nil && !updaterActive(mig) || rollsItself(recordOf(have)) {
		return nil
	}
	resting := restingUpdater(mig)
	to := resting
	if limits != nil {
		l := nearest(*limits, len(have.Zones))
		to = updater{on: true, surge: limit{count: l.Surge}, unavailable: limit{count: l.Unavailable}, least: "REPLACE", most: "REPLACE", replacing: "SUBSTITUTE"}
		if updaterActive(mig) && to == updaterOf(mig) {
			return nil
		}
	}
	var err error
	if !updaterActive(mig) {
		if err = p.dropEmptyConfigs(ctx, have); err != nil {
			return err
		}
		if err = p.setNote(ctx, what, have.Resource, mig, resting.note()); err != nil {
			return err
		}
		if mig, err = p.reread(ctx, what, have); err != nil {
			return err
		}
	}
	if to != updaterOf(mig) {
		body := &compute.InstanceGroupManager{UpdatePolicy: to.request(have.Target, len(have.Zones))}
		if err := p.patch(ctx, what, have.Resource, mig.Fingerprint, body, uuid.NewString()); err != nil {
			return err
		}
	}
	if limits == nil {
		if err := p.setNote(ctx, what, have.Resource, mig); err != nil {
			return err
		}
	}
	// One run may have removed the note just as another switched the updater on. If so, write the note again.
	if mig, err = p.migs().Get(ctx, have.Resource); err != nil || !proactive(mig) || updaterActive(mig) {
		return err
	}
	return p.setNote(ctx, what, have.Resource, mig, resting.note())
}

// reread reads the MIG again for its new fingerprint. It returns a Conflict if the MIG is gone or its template has changed.
func (p *Provider) reread(ctx context.Context, what string, have *cloud.Unit) (*compute.InstanceGroupManager, error) {
	mig, err := p.migs().Get(ctx, have.Resource)
	if err == nil && (mig == nil || p.link(currentTemplate(mig)).String() != have.Revision) {
		err = google.Conflict(what, errors.New("it is not as it was read"))
	}
	return mig, err
}

func (p *Provider) setNote(ctx context.Context, what string, at cloud.Resource, mig *compute.InstanceGroupManager, note ...*compute.NamedPort) error {
	others := slices.DeleteFunc(slices.Clone(mig.NamedPorts), isRollNote)
	return p.migs().SetNamedPorts(ctx, what, at, mig.NamedPorts, append(others, note...))
}
