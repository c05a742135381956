package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Preflight asks the cluster what would stand in the way of the plan's drains,
// and adds that to the plan. It changes nothing.
func (e *Executor) Preflight(ctx context.Context, p *plan.Plan) {
	if e.Cluster != nil && e.Planner.NoDrain && !e.Planner.Destroy {
		// With --no-drain, a run goes on without an unreachable cluster, so that it can repair that cluster. No node has an
		// empty id, so this call only tests the connection.
		if _, err := e.Cluster.Nodes(ctx, []string{""}); err != nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the cluster is out of reach, so a machine counts as healthy once it runs: %v", err))
			e.Cluster = nil
		}
	}
	for _, g := range p.Groups {
		if f := g.MachineCounts(); e.Cluster == nil || f.Lost+f.Replaced == 0 {
			continue
		}
		if err := e.preflightGroup(ctx, p, g); err != nil && !e.Planner.NoDrain {
			p.Refuse(fmt.Sprintf("nodes cannot be drained: %v; pass --no-drain to go on without the cluster", err))
			return
		}
	}
}

func (e *Executor) preflightGroup(ctx context.Context, p *plan.Plan, g *plan.Group) error {
	units := slicesx.Filter(g.Units, func(u *plan.Unit) bool {
		return u.Lost+u.Replaced > 0 && e.seesNodes(g, u)
	})
	var running []cloud.Machine
	for _, u := range units {
		running = append(running, slicesx.Filter(u.Have.Members, runs)...)
	}
	if len(running) == 0 {
		return nil
	}
	found, err := e.Cluster.Nodes(ctx, slicesx.Map(running, func(m cloud.Machine) string { return m.ProviderID }))
	if err != nil {
		return err
	}
	for _, u := range units {
		u.Have = rollout.WithReadiness(u.Have, found)
	}
	if e.Planner.NoDrain {
		return nil
	}
	warn := func(format string, args ...any) {
		p.Warnings = append(p.Warnings, "group "+g.Name+": "+fmt.Sprintf(format, args...))
	}
	strangers := fmt.Sprintf("%d of %d running machines have no Node in context %s, so they are not drained; is that the right cluster?",
		len(running)-len(found), len(running), p.Fleet.Kubernetes.Context)
	// If no machine has a Node, the context may name the wrong cluster. A roll would then stop at its canary, but nothing
	// would stop a loss, so refuse that.
	if len(found) == 0 && g.MachineCounts().Lost > 0 && g.Spec != nil {
		p.Refuse("group " + g.Name + ": " + strangers + " If so, pass --no-drain")
	} else if len(found) < len(running) {
		warn("%s", strangers)
	}
	outlook, err := e.Cluster.Outlook(ctx, slices.Collect(maps.Values(found)))
	platformDrains := slices.ContainsFunc(units, (*plan.Unit).IsRolledByPlatform)
	for _, pod := range outlook.Refused {
		if platformDrains && e.Provider.Capabilities().RollOverridesBudgets {
			p.Refuse(fmt.Sprintf("group %s: no disruption is allowed now for %s, and the platform's roll would evict it in the end; pass --no-drain to accept that", g.Name, pod))
		} else {
			warn("no disruption is allowed now for %s; its node's drain waits for that", pod)
		}
	}
	if outlook.EmptyDirs > 0 {
		warn("pods that lose the data in an emptyDir volume if their node goes: %d", outlook.EmptyDirs)
	}
	for _, pod := range name(outlook.Guarded) {
		switch {
		case e.Planner.EvictAll:
			warn("--evict-all evicts %s", pod)
		case platformDrains:
			p.Refuse(fmt.Sprintf("group %s: the platform's roll would evict %s; pass --evict-all to accept that", g.Name, pod))
		default:
			warn("a drain does not evict %s, and waits for it to go; --evict-all overrides that", pod)
		}
	}
	return err
}

func runs(m cloud.Machine) bool { return m.State == cloud.Healthy || m.State == cloud.NotReady }

// name lists the first few pods, and counts the rest.
func name(pods []nodes.Pod) []string {
	const most = 20
	names := slicesx.Map(slicesx.First(pods, most), nodes.Pod.String)
	if len(pods) > most {
		names = append(names, fmt.Sprintf("%d more such pods", len(pods)-most))
	}
	return names
}
