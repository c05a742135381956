package eks

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

func tagsOf(u *cloud.Unit) fleet.Labels { return ptr.Deref(recordOf(u).nodegroup).Tags }

var network = amazon.Network{TagsOf: tagsOf, SubnetsOf: func(u *cloud.Unit) []string { return ptr.Deref(recordOf(u).nodegroup).Subnets }}

// newIdentity returns the identity of a new node group: the origin's, if there is one, with the file's settings applied.
func (p *Provider) newIdentity(plan *unitPlan, predecessors []*cloud.Unit) (identity, error) {
	ledger := plan.tags.ledger
	if plan.Origin == nil {
		return wantedIdentity(plan.Want, identity{}, ledger)
	}
	from := identityOf(plan.Origin)
	to, _ := wantedIdentity(plan.Want, from, ledger) // its errors do not apply: the origin has a role, and the subnets are set below
	// If the file sets no image type, the type is adapted whenever the machine types change.
	if g := plan.Want.Group; g.Image == "" && g.EKS.AMIType == "" && !slices.Equal(from.machineTypes, to.machineTypes) {
		to.amiType = refit(to.amiType, standardFor(to.machineTypes))
	}
	var err error
	to.subnets, err = p.api.SuccessorSubnets(plan.Lineage, predecessors, network, ledger)
	return to, err
}

// ReadAttachments implements cloud.AttachmentReader. For a node group without a template, it also reads the template that EKS generated.
func (p *Provider) ReadAttachments(ctx context.Context, have *cloud.Unit) error {
	if r := recordOf(have); r.nodegroup.LaunchTemplate == nil && r.backing != nil {
		version, err := p.templates.Load(ctx, r.backing.Template())
		if err != nil {
			return err
		}
		p.mu.Lock()
		p.backingVersions[have.Name] = version
		p.mu.Unlock()
	}
	return p.Attachments.ReadAttachments(ctx, have)
}

// inherit adds to the plan the tags, labels and taints that others have set on the origin.
// The create call carries all of them, except the tags of the Auto Scaling group, which does not exist until later.
func (p *unitPlan) inherit() {
	if p.Origin == nil {
		return
	}
	origin, g := recordOf(p.Origin), p.Want.Group
	onBacking := origin.backing.TagValues()
	ledger := amazon.LedgerOf(g.Name, onBacking)
	// EKS writes these itself.
	maps.DeleteFunc(onBacking, func(key, _ string) bool {
		return slices.Contains([]string{"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/" + g.Fleet.Cluster(), "kubernetes.io/cluster/" + g.Fleet.Cluster()}, key)
	})
	p.Inherit(&p.backingTags.edit, "tags", p.backingTags.live, onBacking, ledger)
	if p.nodegroup != nil {
		return
	}
	n := origin.nodegroup
	ledger = amazon.LedgerOf(g.Name, n.Tags)
	p.Inherit(&p.tags.edit, "tags", nil, n.Tags, ledger)
	p.Inherit(&p.config.labels, "labels", nil, n.Labels, ledger)
	p.Inherit(&p.config.taints, "taints", nil, taintSlots(amazon.TaintsOf(*n)), ledger)
}

// copyUnmodelled gives a new node group the origin's settings that have no key in the file.
func (p *unitPlan) copyUnmodelled(in *eks.CreateNodegroupInput) {
	n := ptr.Deref(recordOf(p.Origin).nodegroup)
	if in.UpdateConfig == nil {
		in.UpdateConfig = n.UpdateConfig
	} else {
		in.UpdateConfig.UpdateStrategy = ptr.Deref(n.UpdateConfig).UpdateStrategy
	}
	if p.config.autoRepair && aws.ToBool(ptr.Deref(n.NodeRepairConfig).Enabled) {
		in.NodeRepairConfig = n.NodeRepairConfig
	}
	in.WarmPoolConfig = n.WarmPoolConfig
}

func (p *unitPlan) notInherited() []string {
	if ptr.Deref(recordOf(p.Origin).nodegroup).RemoteAccess == nil || len(p.Want.Group.EKS.SecurityGroups) > 0 {
		return nil
	}
	return []string{"the security group that EKS made for SSH to " + p.Origin.Name + " (name one in eks.securityGroups)"}
}

// Note keeps the note in a tag of the node group.
func (p *Provider) Note(ctx context.Context, have *cloud.Unit, kind cloud.NoteKind, text string) error {
	return amazon.Conflicting(p.tag(ctx, recordOf(have).nodegroup, amazon.NoteEdit(kind, text)))
}
