package eks

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Read lists the cluster's node groups. EKS lists only names, so each costs a
// request; the Auto Scaling groups behind them come in batches.
func (p *Provider) Read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	if err := p.lookUps.For(ctx, purpose); err != nil {
		return nil, err
	}
	var templates []cloud.Dependency
	if purpose != cloud.ForListing {
		var err error
		if templates, err = p.templates.List(ctx); err != nil {
			return nil, err
		}
	}
	in := &eks.ListNodegroupsInput{ClusterName: &p.cluster, MaxResults: amazon.Int32(amazon.PageSize)}
	names, err := amazon.List(ctx, p.api.Pace, "list node groups of cluster "+p.cluster, p.api.EKS.ListNodegroups, in, &in.NextToken,
		func(out *eks.ListNodegroupsOutput) ([]string, *string) { return out.Nodegroups, out.NextToken })
	if err != nil {
		return nil, err
	}
	units, err := p.readUnits(ctx, slicesx.SortedSet(names))
	if err != nil || purpose == cloud.ForListing {
		return &cloud.Snapshot{Units: units}, err
	}
	owned := slices.DeleteFunc(slices.Clone(units), func(u *cloud.Unit) bool { return u.Deleting || p.owner.GroupOf(u) == "" })
	p.traffic.Remember(p.owner, owned)
	err = amazon.Each(ctx, owned, func(ctx context.Context, u *cloud.Unit) error {
		return p.diagnose(ctx, u, purpose == cloud.ForStatus || amazon.Short(u))
	})
	if err == nil && purpose == cloud.ForPlan {
		err = p.prepare(ctx, owned)
	}
	if err != nil {
		return nil, err
	}
	return &cloud.Snapshot{Units: units, Dependencies: templates}, nil
}

// prepare reads the templates and releases that Diff needs.
func (p *Provider) prepare(ctx context.Context, owned []*cloud.Unit) error {
	if err := p.templates.Prepare(ctx, slicesx.Map(owned, p.templateUser), p.templateName); err != nil {
		return err
	}
	if err := p.api.LocateSubnets(ctx, p.fleet, owned, network); err != nil {
		return err
	}
	p.noteFailures(owned)
	return p.readReleases(ctx, owned)
}

func (p *Provider) templateUser(u *cloud.Unit) amazon.TemplateUser {
	r, group := recordOf(u), p.owner.GroupOf(u)
	return amazon.TemplateUser{
		Unit: u.Name, Group: group, Marked: u.Mark.Fleet == p.fleet.Name && u.Mark.Group == group, AdoptedWith: amazon.AdoptedWith(tagsOf(u)), Inherits: amazon.Inherits(tagsOf(u)),
		Ref: templateOf(r.nodegroup), Descent: &r.descent,
	}
}

// Refresh reads one node group, with its Auto Scaling group and its template.
func (p *Provider) Refresh(ctx context.Context, unit cloud.Resource) (*cloud.Unit, error) {
	units, err := p.readUnits(ctx, []string{unit.Name})
	if err != nil {
		return nil, err
	}
	if len(units) == 0 {
		return nil, p.templates.Refresh(ctx, amazon.TemplateUser{}, p.templateName(unit.Name))
	}
	u := units[0]
	if u.Deleting {
		return u, nil
	}
	if err := p.templates.Refresh(ctx, p.templateUser(u), p.templateName(unit.Name)); err != nil {
		return nil, err
	}
	p.notices.Mark(ctx, u)
	return u, p.diagnose(ctx, u, true)
}

// readUnits leaves out the node groups that do not exist.
func (p *Provider) readUnits(ctx context.Context, names []string) ([]*cloud.Unit, error) {
	found := make([]*types.Nodegroup, len(names))
	err := amazon.Each(ctx, names, func(ctx context.Context, name string) (err error) {
		found[slices.Index(names, name)], err = p.describe(ctx, name)
		return err
	})
	if err == nil {
		var tagged []amazon.Tagged
		for _, n := range slicesx.Filter(found, func(n *types.Nodegroup) bool { return n != nil }) {
			tagged = append(tagged, amazon.Tagged{Name: *n.NodegroupName, Tags: n.Tags})
		}
		err = p.stacks.Ask(ctx, p.owner, tagged)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(n *types.Nodegroup) bool { return n == nil })
	var backingNames []string
	for _, n := range found {
		if name := backingName(n); name != "" {
			backingNames = append(backingNames, name)
		}
	}
	backing := map[string]*amazon.Group{}
	for batch := range slices.Chunk(backingNames, amazon.PageSize) {
		groups, err := p.api.Groups(ctx, batch...)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			backing[g.Name()] = g
		}
	}
	var owned []*amazon.Group
	for _, n := range found {
		named := &cloud.Unit{Resource: cloud.Resource{Name: aws.ToString(n.NodegroupName)}, Mark: amazon.MarkIn(n.Tags)}
		if g := backing[backingName(n)]; g != nil && p.owner.GroupOf(named) != "" {
			owned = append(owned, g)
		}
	}
	if err := p.traffic.Ask(ctx, owned); err != nil {
		return nil, err
	}
	units := make([]*cloud.Unit, len(found))
	for i, n := range found {
		if units[i], err = p.unitWithSurge(ctx, n, backing[backingName(n)]); err != nil {
			return nil, err
		}
	}
	return units, nil
}

// describe returns nil if there is no such node group.
func (p *Provider) describe(ctx context.Context, name string) (*types.Nodegroup, error) {
	out, err := amazon.Get(ctx, p.api.Pace, "read nodegroup/"+name, p.api.EKS.DescribeNodegroup,
		&eks.DescribeNodegroupInput{ClusterName: &p.cluster, NodegroupName: &name})
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	}
	return ptr.Deref(out).Nodegroup, err
}

func backingName(n *types.Nodegroup) string {
	if groups := ptr.Deref(n.Resources).AutoScalingGroups; len(groups) > 0 {
		return aws.ToString(groups[0].Name)
	}
	return ""
}

func templateOf(n *types.Nodegroup) amazon.TemplateRef {
	spec := ptr.Deref(ptr.Deref(n).LaunchTemplate)
	return amazon.TemplateRef{ID: aws.ToString(spec.Id), Name: aws.ToString(spec.Name), Version: aws.ToString(spec.Version)}
}
