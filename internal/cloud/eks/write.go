package eks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Write carries out one edit. It waits for an update, a roll included, but not
// for the nodes of a new node group.
func (p *Provider) Write(ctx context.Context, job cloud.Job) error {
	edit := job.Edit
	switch {
	case edit.Action == cloud.Resize:
		return p.resize(ctx, job)
	case edit.Action == cloud.Delete && edit.Resource.Kind == amazon.KindTemplate:
		return p.templates.Delete(ctx, edit.Resource)
	case edit.Action == cloud.Delete:
		return amazon.Do(ctx, "delete "+edit.Resource.String(), p.api.EKS.DeleteNodegroup,
			&eks.DeleteNodegroupInput{ClusterName: &p.cluster, NodegroupName: &edit.Resource.Name})
	}
	plan, err := p.planUnit(job.Want, job.Have, job.Predecessors)
	if err != nil {
		return err
	}
	switch kind := edit.Resource.Kind; {
	case kind == amazon.KindTemplate:
		err = p.templates.Write(ctx, plan.template, job.Token)
	case kind == kindBacking:
		err = p.writeBacking(ctx, plan, edit)
	case edit.Action == cloud.Create:
		return p.create(ctx, plan, job)
	case job.Have == nil:
		err = &cloud.Error{Kind: cloud.Conflict, Call: "update " + plan.unit.String(), Cause: errors.New("it is not listed yet")}
	case edit.Part == cloud.PartMark:
		err = p.tag(ctx, plan.nodegroup, plan.AdoptionTags(plan.template))
	case edit.Part == partVersion:
		err = p.roll(ctx, plan, job)
	default:
		err = p.update(ctx, plan, job)
	}
	return amazon.Conflicting(err)
}

// resize goes to the Auto Scaling group, as cluster-autoscaler does.
func (p *Provider) resize(ctx context.Context, job cloud.Job) error {
	r := recordOf(job.Have)
	if r.backing == nil {
		return errors.New(job.Have.ResizeRefused)
	}
	return p.api.Resize(ctx, r.backing.Name(), job.Size)
}

func (p *Provider) create(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	if err := plan.template.Ready(); err != nil {
		return err
	}
	config, _ := plan.config.patch()
	config.ScalingConfig.DesiredSize = amazon.Int32(job.Size)
	in := &eks.CreateNodegroupInput{
		ClusterName: &p.cluster, NodegroupName: &plan.unit.Name, ClientRequestToken: ptr.NonZero(job.Token),
		NodeRole: &plan.to.role, Subnets: plan.to.subnets, InstanceTypes: plan.to.machineTypes, CapacityType: plan.to.capacity,
		Version: ptr.NonZero(plan.release.version), ReleaseVersion: ptr.NonZero(plan.release.build), LaunchTemplate: specOf(plan.template.Target),
		ScalingConfig: config.ScalingConfig, UpdateConfig: config.UpdateConfig, NodeRepairConfig: config.NodeRepairConfig,
		Labels: plan.config.labels.Put, Taints: ptr.Deref(config.Taints).AddOrUpdateTaints, Tags: plan.firstTags(),
	}
	if plan.copyUnmodelled(in); plan.to.typeIsInTemplate() {
		in.InstanceTypes = nil
	}
	if plan.to.amiType != types.AMITypesCustom {
		in.AmiType = plan.to.amiType
	}
	return amazon.Do(ctx, "create "+plan.unit.String(), p.api.EKS.CreateNodegroup, in)
}

func specOf(ref amazon.TemplateRef) *types.LaunchTemplateSpecification {
	return &types.LaunchTemplateSpecification{Id: &ref.ID, Version: &ref.Version}
}

func (p *Provider) update(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	call := "update " + plan.unit.String()
	config, shrink := plan.configParts()
	if job.Edit.Part == partBounds && shrink != nil {
		config = *shrink
	}
	in, changes := config.patch()
	if len(changes) > 0 {
		if err := checkIdle(call, plan.nodegroup); err != nil {
			return err
		}
	}
	if in.ScalingConfig != nil {
		var err error
		if in.ScalingConfig.DesiredSize, err = p.desiredSize(call, job); err != nil {
			return err
		}
	}
	if err := p.tag(ctx, plan.nodegroup, plan.tags.opening()); err != nil {
		return err
	}
	if in.ScalingConfig != nil {
		if err := p.checkSize(ctx, call, job.Have); err != nil {
			return err
		}
	}
	if len(changes) > 0 {
		in.ClusterName, in.NodegroupName, in.ClientRequestToken = &p.cluster, &plan.unit.Name, ptr.NonZero(job.Token)
		out, err := amazon.Send(ctx, call, p.api.EKS.UpdateNodegroupConfig, &in)
		if err := p.await(ctx, call, plan.nodegroup, ptr.Deref(out).Update, err); err != nil {
			return err
		}
	}
	return p.close(ctx, plan, nil)
}

var errSizeChanged = errors.New("its size has just changed")

// desiredSize returns the size to send with new bounds, or nil to send none.
//
// EKS's desiredSize lags behind the live size. EKS refuses bounds that exclude desiredSize, and may write the
// stale value to the Auto Scaling group. So if the size is not meant to change, drover returns a conflict
// until desiredSize has caught up, and then sends no size. If that takes too long, it sends the live size.
func (p *Provider) desiredSize(call string, job cloud.Job) (*int32, error) {
	live, recorded := job.Have.Target, recordedSize(recordOf(job.Have).nodegroup)
	p.mu.Lock()
	defer p.mu.Unlock()
	since, waiting := p.lagging[job.Have.Name]
	switch {
	case job.Size == live && live == recorded:
		delete(p.lagging, job.Have.Name)
		return nil, nil
	case job.Size != live, waiting && time.Since(since) > p.api.Pace.Retry/4:
		return amazon.Int32(job.Size), nil
	case !waiting:
		p.lagging[job.Have.Name] = time.Now()
	}
	return nil, &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: fmt.Errorf("desiredSize is %d and has yet to follow the live size of %d", recorded, live)}
}

// checkSize fails if the live size has changed since the unit was read. It is the last request before new bounds
// are sent, because that update may set the size too, and would undo what an autoscaler did in the meantime.
func (p *Provider) checkSize(ctx context.Context, call string, have *cloud.Unit) error {
	backing := groupOf(have)
	if backing == nil {
		return nil
	}
	groups, err := p.api.Groups(ctx, backing.Name())
	if len(groups) > 0 && amazon.Int(groups[0].DesiredCapacity) != amazon.Int(backing.DesiredCapacity) {
		return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: errSizeChanged}
	}
	return err
}

// roll starts EKS's roll and waits for it. It names the release even if that does not change, because EKS would otherwise use the newest.
func (p *Provider) roll(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	call := "roll " + plan.unit.String()
	if err := errors.Join(checkIdle(call, plan.nodegroup), plan.template.Ready()); err != nil {
		return err
	}
	notes := plan.tags.ledger.Opening(amazon.MapEdit{})
	if plan.previous != "" {
		notes.Put[previousTag] = plan.previous
	}
	if err := p.tag(ctx, plan.nodegroup, notes); err != nil {
		return err
	}
	in := &eks.UpdateNodegroupVersionInput{
		ClusterName: &p.cluster, NodegroupName: &plan.unit.Name, ClientRequestToken: ptr.NonZero(job.Token),
		Version: ptr.NonZero(plan.release.version), ReleaseVersion: ptr.NonZero(plan.release.build),
	}
	if target := plan.template.Target; !target.IsZero() {
		in.LaunchTemplate = specOf(target)
	}
	out, err := amazon.Send(ctx, call, p.api.EKS.UpdateNodegroupVersion, in)
	return p.close(ctx, plan, p.await(ctx, call, plan.nodegroup, ptr.Deref(out).Update, err))
}

// close drops the ledger's old claims, if this was the node group's last edit and err is nil. Otherwise it returns err.
func (p *Provider) close(ctx context.Context, plan *unitPlan, err error) error {
	if err != nil || slicesx.Count(plan.updateEdits(), func(e cloud.Edit) bool { return e.Resource == plan.unit }) > 1 {
		return err
	}
	return p.tag(ctx, plan.nodegroup, plan.tags.ledger.Closing())
}

func (p *Provider) tag(ctx context.Context, n *types.Nodegroup, edit amazon.MapEdit) error {
	// Tagging removes no machine, and sometimes follows a long update, so the age of the last read is not checked.
	ctx = cloud.FreshUntil(ctx, time.Time{})
	arn, unit := n.NodegroupArn, kindNodegroup+"/"+ptr.Deref(n.NodegroupName)
	if len(edit.Remove) > 0 {
		if err := amazon.Do(ctx, "untag "+unit, p.api.EKS.UntagResource, &eks.UntagResourceInput{ResourceArn: arn, TagKeys: edit.Remove}); err != nil {
			return err
		}
	}
	if len(edit.Put) == 0 {
		return nil
	}
	return amazon.Do(ctx, "tag "+unit, p.api.EKS.TagResource, &eks.TagResourceInput{ResourceArn: arn, Tags: edit.Put})
}
