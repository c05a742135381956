package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

var (
	_ cloud.ScaleInBlocker = (*Provider)(nil)
	_ cloud.ScalerPauser   = (*Provider)(nil)
)

// resumeNote is appended to the description of an autoscaler whose mode drover has changed for a while.
// It is followed by the mode to go back to. One PATCH writes both the note and the new mode.
const resumeNote = "drover-resume="

// pausedNote follows the resumeNote of an autoscaler that is off for a surge.
const pausedNote = ",paused"

func withResumeNote(description string, mode fleet.ScalerMode) string {
	if description, _ = cutResumeNote(description); description != "" {
		description += " "
	}
	return description + resumeNote + string(mode)
}

func cutResumeNote(description string) (rest string, mode fleet.ScalerMode) {
	for mode := range modeNames {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(description, pausedNote), resumeNote+string(mode)); ok {
			return strings.TrimSuffix(rest, " "), mode
		}
	}
	return description, ""
}

// restingPolicy returns an autoscaler's policy with the mode from its resume note, if it has one.
func restingPolicy(scaler *compute.Autoscaler) policy {
	p := policyOf(scaler)
	_, resume := cutResumeNote(scaler.Description)
	p.mode = cmp.Or(resume, p.mode)
	return p
}

// BlockScaleIn lets a MIG's autoscaler only add machines. With blocked false, it restores the autoscaler's own mode.
func (p *Provider) BlockScaleIn(ctx context.Context, have *cloud.Unit, blocked bool) error {
	if have.Scaler != cloud.Paused && have.Scaler != either(blocked, cloud.Scaling, cloud.ScaleInBlocked) {
		return nil
	}
	live := recordOf(have).scaler
	description, _ := cutResumeNote(live.Description)
	mode := restingPolicy(live).mode
	if blocked && mode == fleet.ScalerOn {
		description, mode = withResumeNote(description, fleet.ScalerOn), fleet.ScalerOutOnly
	}
	if have.Scaler == cloud.Paused {
		if err := p.dropEmptyConfigs(ctx, have); err != nil {
			return err
		}
	}
	return p.setScalerMode(ctx, either(blocked, "block scale-in of", "allow scale-in of"), live, mode, description)
}

// PauseScaler implements cloud.ScalerPauser.
func (p *Provider) PauseScaler(ctx context.Context, have *cloud.Unit) error {
	live := recordOf(have).scaler
	return p.setScalerMode(ctx, "pause", live, fleet.ScalerOff, withResumeNote(live.Description, restingPolicy(live).mode)+pausedNote)
}

func (p *Provider) setScalerMode(ctx context.Context, verb string, live *compute.Autoscaler, mode fleet.ScalerMode, description string) error {
	return p.changeScaler(ctx, verb, live, &compute.Autoscaler{
		Description: description, ForceSendFields: []string{"Description"}, AutoscalingPolicy: &compute.AutoscalingPolicy{Mode: modeNames[mode]},
	})
}

// resize sets a MIG's size. A unit that takes over again after a rollback still has its autoscaler, which would
// refuse or undo a resize. Such a unit is grown by raising the autoscaler's min instead.
func (p *Provider) resize(ctx context.Context, what string, job cloud.Job) error {
	have := ptr.Deref(job.Have)
	takesOver := job.Size > have.Target && (have.Scaler == cloud.ScaleInBlocked || len(job.Predecessors) > 0)
	size := job.Size + have.Surplus
	if !takesOver || have.Scaler == cloud.NoScaler || have.Scaler == cloud.Paused || have.Scaler != cloud.Scaling && have.Zone != "" {
		return p.mutate(ctx, what, p.resizeMIG(job.Edit.Resource, int64(size), job.Token))
	}
	if policyOf(recordOf(job.Have).scaler).bounds.Min >= size {
		return &cloud.Error{Kind: cloud.Busy, Call: what, Cause: errors.New("its autoscaler has yet to act on its min")}
	}
	return p.moveMinimum(ctx, job.Have, fleet.Size{Min: size, Max: ptr.Deref(job.Want).Size.Max})
}

// moveMinimum sets the min of a MIG's autoscaler. It also raises the max if that is below the new min.
// A later step puts the file's min back.
func (p *Provider) moveMinimum(ctx context.Context, have *cloud.Unit, to fleet.Size) error {
	live := recordOf(have).scaler
	if !p.mayChange(live, have) {
		return foreignScalerError(p.resource(kindAutoscaler, live.SelfLink), have.Resource)
	}
	policy := &compute.AutoscalingPolicy{MinNumReplicas: int64(to.Min), ForceSendFields: []string{"MinNumReplicas"}}
	if to.Min > policyOf(live).bounds.Max {
		policy.MaxNumReplicas = int64(max(to.Min, to.Max))
	}
	return p.changeScaler(ctx, "move the min of", live, &compute.Autoscaler{AutoscalingPolicy: policy})
}

// changeScaler sends a PATCH that does no harm when it is repeated.
func (p *Provider) changeScaler(ctx context.Context, verb string, live, body *compute.Autoscaler) error {
	at := p.resource(kindAutoscaler, live.SelfLink)
	body.Name = at.Name
	err := p.mutate(ctx, verb+" "+at.String(), p.patchScaler(at, body, uuid.NewString()))
	if cloud.KindOf(err) == cloud.NotFound {
		return google.Conflict(verb+" "+at.String(), errors.Unwrap(err))
	}
	return err
}

// marks reports whether the autoscaler bears the fleet's mark.
func (p *Provider) marks(scaler *compute.Autoscaler) bool {
	return markOf(scaler.Name, scaler.Description).Fleet == p.fleet.Name
}

// mayChange reports whether the autoscaler of a unit is marked or adopted.
func (p *Provider) mayChange(scaler *compute.Autoscaler, u *cloud.Unit) bool {
	return p.marks(scaler) || u != nil && (u.WasAdopted || p.owner.Adopts(u.Resource))
}

// followsFile reports whether the group's `autoscaler` key fully defines the autoscaler, because drover made it for this group.
// One that was made for another group, as before a rename, is treated like any adopted autoscaler.
func (p *Provider) followsFile(scaler *compute.Autoscaler, g *fleet.Group) bool {
	return p.marks(scaler) && markOf(scaler.Name, scaler.Description).Group == g.Name && !descendsFromAdopted(scaler.Description)
}

func foreignScalerError(scaler, unit cloud.Resource) error {
	return fmt.Errorf("%s has %s, which drover did not make; to take it over add `adopt: [%s]` to the group, or else delete it", unit.Name, scaler, unit.Name)
}
