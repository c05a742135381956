package eks

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

func launchFailure(i types.Issue) bool {
	return i.Code == types.NodegroupIssueCodeAsgInstanceLaunchFailures
}

// noteFailures finds the CREATE_FAILED node groups that need a successor. A failed launch, such as a
// stockout, is not reason enough, because those nodes may still come. To keep successors from piling up,
// noteFailures runs only in the read for a plan, and skips a slot that has more than one failed node group.
func (p *Provider) noteFailures(owned []*cloud.Unit) {
	bySlot := map[[2]string][]*cloud.Unit{}
	for _, u := range owned {
		if slot := [2]string{p.owner.GroupOf(u), u.Mark.Slot}; recordOf(u).nodegroup.Status == types.NodegroupStatusCreateFailed {
			bySlot[slot] = append(bySlot[slot], u)
		}
	}
	dead := map[string]bool{}
	for _, failed := range bySlot {
		r := recordOf(failed[0])
		lasting := slices.ContainsFunc(ptr.Deref(r.nodegroup.Health).Issues, func(i types.Issue) bool { return !launchFailure(i) })
		dead[failed[0].Name] = len(failed) == 1 && (lasting || r.backing == nil)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deadOnArrival = dead
}

// outliveFailure handles a CREATE_FAILED node group, which EKS never updates.
// It asks for a successor if noteFailures found the node group beyond recovery, or if the file changes it. Otherwise it only warns.
func (p *Provider) outliveFailure(delta *cloud.Delta, plan *unitPlan) {
	p.mu.Lock()
	dead := p.deadOnArrival[plan.unit.Name]
	p.mu.Unlock()
	_, changes := plan.config.patch()
	if i := slices.IndexFunc(delta.Edits, func(e cloud.Edit) bool { return e.Part == partVersion }); i >= 0 {
		changes = slices.Concat(changes, releaseOf(plan.nodegroup).changes(plan.release), plan.template.Changes)
	}
	if !dead && len(changes) == 0 {
		delta.Warnings = append(delta.Warnings, plan.unit.Name+" "+createFailed(plan.nodegroup))
		return
	}
	changes = append(changes, cloud.Change{Field: "status", From: string(plan.nodegroup.Status), To: string(types.NodegroupStatusActive)})
	delta.Edits = []cloud.Edit{{Action: cloud.Update, Resource: plan.unit, Changes: changes, Effect: cloud.NeedsSuccessor}}
}

func createFailed(n *types.Nodegroup) string {
	return fmt.Sprintf("failed while EKS made it, and EKS never updates such a node group; the next change hands it over to a successor, or apply makes it anew after "+
		"`aws eks delete-nodegroup --cluster-name %s --nodegroup-name %s`, which takes its nodes too", ptr.Deref(n.ClusterName), ptr.Deref(n.NodegroupName))
}
