package plan

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// WarnOfLastRoles warns if the plans delete the last unit of a cluster that has some node role.
// It takes all the plans of a run, because each may delete what another counts on.
func WarnOfLastRoles(plans []*Plan) {
	withRoles := slicesx.Filter(plans, func(p *Plan) bool { return len(p.nodeRoles) > 0 })
	for _, ofCluster := range slicesx.GroupBy(withRoles, func(p *Plan) string { return p.Account + " " + p.Fleet.Scope() }) {
		stays := rolesThatStay(ofCluster)
		for _, p := range ofCluster {
			for _, g := range p.Groups {
				for _, u := range slicesx.Filter(g.Units, func(u *Unit) bool { return u.Want == nil && !u.Have.Deleting }) {
					role := u.Have.NodeRole
					warning := fmt.Sprintf("group %s: no node group with the role %s is left, so the cluster withdraws it, and any other nodes that have it turn NotReady", g.Name, role)
					if role != "" && !stays[role] && !slices.Contains(p.Warnings, warning) {
						p.Warnings = append(p.Warnings, warning)
					}
				}
			}
		}
	}
}

func rolesThatStay(plans []*Plan) map[string]bool {
	stays, planned := map[string]bool{}, map[cloud.Resource]bool{}
	for _, p := range plans {
		for _, g := range p.Groups {
			for _, u := range g.Units {
				if planned[u.Resource] = true; u.Want != nil {
					stays[u.nodeRole] = true
				}
			}
		}
	}
	for unit, role := range plans[0].nodeRoles {
		stays[role] = stays[role] || !planned[unit]
	}
	return stays
}

// nodeRolesOf returns the node role of each unit that has one and is not being deleted.
func nodeRolesOf(snapshot *cloud.Snapshot) map[cloud.Resource]string {
	roles := map[cloud.Resource]string{}
	for _, u := range snapshot.Units {
		if u.NodeRole != "" && !u.Deleting {
			roles[u.Resource] = u.NodeRole
		}
	}
	return roles
}
