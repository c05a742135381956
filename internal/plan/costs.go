package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// cost adds a warning that the plan breaks one of drover's promises. Unless a flag has accepted that, the warning gets the
// advice appended and becomes a refusal.
func (u *Unit) cost(accepted bool, warning, advice string) {
	if !accepted {
		warning += "; " + advice
		u.refusals = append(u.refusals, warning)
	}
	u.warn("%s", warning)
}

// Unchecked is cloud.Delta.Unchecked for a unit whose templates may not have been read. The Delta of a deletion needs none.
func (p *Planner) Unchecked(have *cloud.Unit) string {
	delta, _ := p.Differ.Diff(nil, have) // a refusal to delete does not matter here
	return delta.Unchecked
}

// checkCosts checks for load balancers that cannot be asked, connections that would be cut, attachments that cannot be carried
// over, and protected machines that would be deleted. planDrain checks the drains of nodes.
func (p *Planner) checkCosts(u *Unit, delta cloud.Delta) {
	if u.Unchecked = delta.Unchecked; u.Unchecked != "" {
		isNewSibling := u.Have == nil
		risksTraffic := !p.Destroy && (u.Replaced+u.Lost > 0 || isNewSibling)
		u.cost(p.IgnoreBalancers || !risksTraffic, u.Unchecked, "mend that, or pass --ignore-balancers to go on as if there were no load balancer")
	}
	for _, step := range u.Steps {
		if step.CutsConnections != "" && u.Now > 0 {
			u.cost(p.NoDrain, step.CutsConnections, "pass --no-drain to accept that")
		}
	}
	if len(delta.LeftBehind) > 0 {
		u.cost(p.AllowLeftBehind, u.Name()+" cannot get "+strings.Join(delta.LeftBehind, "; nor "), "pass --allow-left-behind to go on without")
	}
	if u.Want == nil && u.Have.Protected > 0 && !u.Have.Deleting {
		warning := fmt.Sprintf("%s has machines that are protected from scale-in (%d), which go with it", u.Name(), u.Have.Protected)
		u.cost(p.AllowProtected || p.Destroy, warning, "lift the protection, or pass --allow-protected")
	}
}

// checkSenders reports a load balancer that sends only to units which the plan deletes or empties, while the group keeps machines.
func (p *Planner) checkSenders(g *Group) {
	if g.Spec == nil || p.Destroy {
		return
	}
	hasMachinesAfter := g.MachineCounts().After > 0
	stopsServing := func(u *Unit) bool {
		return u.Want == nil && u.Now > 0 || u.Want != nil && u.After == 0 && ptr.Deref(u.Have).Running > 0 && hasMachinesAfter
	}
	for _, u := range slicesx.Filter(g.Units, stopsServing) {
		for _, sender := range u.senders {
			takesOver := func(other *Unit) bool {
				return other.Want != nil && (other.After > 0 || !hasMachinesAfter) && slices.Contains(other.senders, sender)
			}
			if !slices.ContainsFunc(g.Units, takesOver) {
				u.cost(p.AllowLeftBehind, sender+" will send to none of the group's machines", "have it send to those that stay, or pass --allow-left-behind")
			}
		}
	}
}
