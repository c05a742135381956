package eks

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

func boundsOf(n *types.Nodegroup) fleet.Size {
	sizes := ptr.Deref(ptr.Deref(n).ScalingConfig)
	return fleet.Size{Min: amazon.Int(sizes.MinSize), Max: amazon.Int(sizes.MaxSize)}
}

// recordedSize returns EKS's desiredSize, which lags behind the Auto Scaling group's desired capacity.
func recordedSize(n *types.Nodegroup) int {
	return amazon.Int(ptr.Deref(n.ScalingConfig).DesiredSize)
}

func (p *Provider) unitOf(n *types.Nodegroup, backing *amazon.Group) *cloud.Unit {
	template, bounds := p.templates.Resolve(templateOf(n)), boundsOf(n)
	u := &cloud.Unit{
		Resource: cloud.Resource{Kind: kindNodegroup, Name: aws.ToString(n.NodegroupName)},
		Zones:    amazon.ZonesOf(p.fleet, n.Subnets),
		Mark:     amazon.MarkIn(n.Tags),
		NodeRole: aws.ToString(n.NodeRole),
		Revision: template.String() + " " + aws.ToString(n.ReleaseVersion),
		Deleting: n.Status == types.NodegroupStatusDeleting,
		Busy:     n.Status == types.NodegroupStatusUpdating || n.Status == types.NodegroupStatusCreating,
		Target:   recordedSize(n),
		Bounds:   &bounds,
		ByZone:   map[string]cloud.ZoneCount{},
		Members:  []cloud.Machine{},
		Native:   &record{nodegroup: n, backing: backing},
	}
	amazon.ReadNotes(u, n.Tags)
	u.WasAdopted, u.ByName = amazon.AdoptedWith(n.Tags) != "", cloud.BySurge
	if manager := p.stacks.ManagerIn(n.Tags); manager != amazon.ManagerEKS {
		u.Manager = manager
	}
	if !template.IsZero() {
		u.Uses = []cloud.Resource{template.Resource()}
	}
	if backing == nil {
		u.ResizeRefused = u.Name + " has no Auto Scaling group to resize"
		return u
	}
	backing.Count(u)
	backing.List(u, backing.Current(p.templates.Resolve(backing.Template()), nil))
	// During its own roll, EKS raises the Auto Scaling group's max and size by the same amount. That surge is not part of the target.
	// A max that is raised by more than the whole size is someone else's edit.
	if surge := amazon.Int(backing.MaxSize) - bounds.Max; n.Status == types.NodegroupStatusUpdating && surge > 0 && surge <= u.Target {
		u.Target = bounds.Clamp(u.Target - surge)
	}
	return u
}

// diagnose sets the unit's problem. It takes that from the scaling activities if readLaunches is set
// or EKS reports failed launches, and otherwise from the node group's health issues.
func (p *Provider) diagnose(ctx context.Context, u *cloud.Unit, readLaunches bool) error {
	r := recordOf(u)
	n, issues := r.nodegroup, slices.Clone(ptr.Deref(r.nodegroup.Health).Issues)
	if r.backing != nil {
		// EKS keeps reporting a failed launch long after it is over, so the scaling activities are used instead.
		readLaunches = readLaunches || slices.ContainsFunc(issues, launchFailure)
		issues = slices.DeleteFunc(issues, launchFailure)
	}
	if r.backing != nil && readLaunches {
		if err := p.api.Diagnose(ctx, r.backing.Name(), u); err != nil {
			return err
		}
	}
	if u.Problem == nil && len(issues) > 0 {
		amazon.SetProblem(u, "", describeIssues(issues))
	}
	if u.Problem == nil && n.Status == types.NodegroupStatusCreateFailed {
		u.Problem = &cloud.Problem{Message: "it " + createFailed(n)}
	}
	// A node group stays CREATING until its nodes have joined. If they cannot come, waiting for it is pointless.
	if n.Status == types.NodegroupStatusCreating && u.Problem != nil {
		u.Busy = false
	}
	// The machines may be running, but they never joined the cluster, so none counts as healthy.
	if n.Status == types.NodegroupStatusCreateFailed && len(issues) > 0 {
		u.Running = 0
		for i, m := range u.Members {
			if m.State == cloud.Healthy {
				u.Members[i].State = cloud.Starting
			}
		}
		for zone, count := range u.ByZone {
			u.ByZone[zone] = cloud.ZoneCount{Machines: count.Machines}
		}
	}
	return nil
}

func describeIssues(issues []types.Issue) string {
	texts := make([]string, len(issues))
	for i, issue := range issues {
		texts[i] = aws.ToString(issue.Message) + " (" + string(issue.Code) + ")"
	}
	return strings.Join(texts, "; ")
}
