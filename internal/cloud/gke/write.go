package gke

import (
	"context"
	"fmt"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
)

// Write carries out one edit. GKE takes no idempotency key, so the job's token is used only to resize MIGs through Compute.
func (p *Provider) Write(ctx context.Context, job cloud.Job) error {
	switch {
	case job.Edit.Resource.Kind == google.KindNote:
		return p.writeOriginals(ctx, job)
	case job.Edit.Action == cloud.Resize && job.ZoneSizes != nil:
		return p.resizeZones(ctx, job)
	case job.Edit.JoinsBalancer:
		return p.join(ctx, job)
	case job.Edit.NeedsEmptyUnit:
		return p.services.Leave(ctx, job.Edit.Resource, backendsOf(job.Have))
	case job.Edit.Part == cloud.PartJoined:
		return p.noteNewZones(ctx, job, true)
	case (job.Edit.DropsZones || job.Edit.AddsZones) && job.Have.MoveNote != "":
		// A killed run may have left the move note only on a MIG that is about to be deleted, so copy it to all MIGs first.
		// An edit that adds zones needs this too, because it also drops the old zones that are empty.
		if err := p.Note(ctx, job.Have, cloud.OfMove, job.Have.MoveNote); err != nil {
			return err
		}
	}
	if job.Edit.DropsZones || job.Edit.AddsZones {
		// Likewise, the MIG of a zone that was added later has no originals yet.
		if err := p.storeOriginals(ctx, job.Have, recordOf(job.Have).originalsText()); err != nil {
			return err
		}
	}
	if job.Edit.Action == cloud.Create || job.Edit.AddsZones {
		if err := p.noteNewZones(ctx, job, false); err != nil {
			return err
		}
	}
	what := string(job.Edit.Action) + " " + job.Edit.Resource.String()
	send, err := p.request(job)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return p.operate(ctx, what, job.Edit.Resource, send)
}

func (p *Provider) request(job cloud.Job) (mutation, error) {
	pools, name := p.api.Projects.Locations.Clusters.NodePools, p.poolName(job.Edit.Resource.Name)
	switch job.Edit.Action {
	case cloud.Create:
		if job.ZoneSizes != nil {
			job.Size -= job.Size % len(job.Want.Zones) // a later step adds the rest
		}
		pool, err := p.newPool(job.Want, job.Size, job.Predecessors)
		return google.Sender(pools.Create(p.cluster, &container.CreateNodePoolRequest{NodePool: pool})), err
	case cloud.Delete:
		return google.Sender(pools.Delete(name)), nil
	case cloud.Resize:
		count, err := perZone(job.Size, job.Want.Zones)
		body := &container.SetNodePoolSizeRequest{NodeCount: count, ForceSendFields: []string{"NodeCount"}}
		return google.Sender(pools.SetSize(name, body)), err
	}

	switch job.Edit.Part {
	case partAutoscaling:
		policy := p.compareExisting(job.Want, job.Have, job.Predecessors).policy
		body := &container.SetNodePoolAutoscalingRequest{Autoscaling: wantedScaling(job.Want, policy).withRoomForUnread(job.Have).request()}
		return google.Sender(pools.SetAutoscaling(name, body)), nil
	case partManagement:
		body, err := google.Decode[container.SetNodePoolManagementRequest](p.compareExisting(job.Want, job.Have, job.Predecessors).request(partManagement))
		return google.Sender(pools.SetManagement(name, body)), err
	}
	body, err := p.updateRequest(job)
	return google.Sender(pools.Update(name, body)), err
}

func (p *Provider) updateRequest(job cloud.Job) (*container.UpdateNodePoolRequest, error) {
	live, body := recordOf(job.Have), doc.Obj(nil)
	switch {
	case job.Edit.AddsZones:
		body.Set(doc.Set(widened(job.Want.Zones, job.Have)), "locations")
	case job.Edit.DropsZones:
		body.Set(doc.Set(job.Want.Zones), "locations")
	default:
		body = p.compareExisting(job.Want, job.Have, job.Predecessors).request(job.Edit.Part)
	}
	// A request replaces a whole set, so it must not land on a pool that has changed since it was read.
	body.Set(doc.Text(live.pool.Etag), "etag")
	return google.Decode[container.UpdateNodePoolRequest](body)
}

func perZone(total int, zones []string) (int64, error) {
	if len(zones) == 0 || total%len(zones) != 0 {
		return 0, fmt.Errorf("GKE takes one size for all zones, and %d machines do not divide by %d", total, len(zones))
	}
	return int64(total / len(zones)), nil
}
