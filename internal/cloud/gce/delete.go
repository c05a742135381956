package gce

import (
	"context"
	"errors"
	"net/http"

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
			p.deletedScalers[job.Have.Resource] = recordOf(job.Have).scaler
			p.mu.Unlock()
		}
		return p.mutate(ctx, what, p.deleteScaler(at, job.Token))
	}
	err := p.mutate(ctx, what, p.deleteMIG(at, job.Token))
	if cloud.KindOf(err) == cloud.Conflict && google.Status(err) == http.StatusBadRequest {
		// The MIG is not ready, most likely because a killed run has begun to delete it. That lasts until its machines have stopped.
		return &cloud.Error{Kind: cloud.Busy, Call: what, Cause: errors.Unwrap(err)}
	}
	return err
}

var _ cloud.ScalerRestorer = (*Provider)(nil)

// RestoreScaler puts back the autoscaler of a MIG that is not to be deleted after all.
func (p *Provider) RestoreScaler(ctx context.Context, have *cloud.Unit) error {
	p.mu.Lock()
	old := p.deletedScalers[have.Resource]
	p.mu.Unlock()
	if old == nil || recordOf(have).scaler != nil {
		return nil
	}
	policy := ptr.Deref(old.AutoscalingPolicy)
	policy.ForceSendFields = []string{"MinNumReplicas", "MaxNumReplicas"}
	body := &compute.Autoscaler{Name: old.Name, Description: old.Description, Target: old.Target, AutoscalingPolicy: &policy}
	at := p.resource(kindAutoscaler, old.SelfLink)
	return p.mutate(ctx, "put back "+at.String(), p.insertScaler(at, body, uuid.NewString()))
}
