package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

func (p *Provider) delete(ctx context.Context, what string, job cloud.Job) error {
	at := job.Edit.Resource
	switch at.Kind {
	case kindTemplate:
		return p.mutate(ctx, what, google.Sender(p.api.InstanceTemplates.Delete(p.project, at.Name).RequestId(job.Token)))
	case kindAutoscaler:
		if job.Have != nil && job.Want == nil {
			p.mu.Lock()
			p.detached[job.Have.Resource] = recordOf(job.Have).scaler
			p.mu.Unlock()
		}
		return p.mutate(ctx, what, p.deleteScaler(at, job.Token))
	}
	err := p.mutate(ctx, what, p.deleteMIG(at, job.Token))
	if cloud.KindOf(err) == cloud.Conflict && google.Status(err) == http.StatusBadRequest {
		// It is not ready, most likely for a killed run's deletion, which lasts as long as its machines take to stop.
		return &cloud.Error{Kind: cloud.Busy, Call: what, Cause: errors.Unwrap(err)}
	}
	if kind := cloud.KindOf(err); err != nil && !slices.Contains(passing, kind) {
		return errors.Join(err, p.reattachScaler(ctx, at))
	}
	return err
}

// passing are the errors after which a deletion is tried again, or is done.
var passing = []cloud.Kind{cloud.Throttled, cloud.Unavailable, cloud.Unreachable, cloud.Conflict, cloud.NotFound}

// reattachScaler puts back the autoscaler of a MIG that could not be deleted,
// which is most likely one that a backend service still sends traffic to.
func (p *Provider) reattachScaler(ctx context.Context, unit cloud.Resource) error {
	p.mu.Lock()
	old := p.detached[unit]
	p.mu.Unlock()
	if old == nil {
		return nil
	}
	policy := ptr.Deref(old.AutoscalingPolicy)
	policy.ForceSendFields = []string{"MinNumReplicas", "MaxNumReplicas"}
	body := &compute.Autoscaler{Name: old.Name, Description: old.Description, Target: old.Target, AutoscalingPolicy: &policy}
	at, id := p.resource(kindAutoscaler, old.SelfLink), uuid.NewString()
	_, err := cloud.Retry(ctx, p.options.Pace, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, p.mutate(ctx, "put back "+at.String(), p.insertScaler(at, body, id))
	})
	return cmp.Or(err, fmt.Errorf("%s was put back", at))
}
