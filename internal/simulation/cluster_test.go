package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
)

// brokenImage in a machine's user data keeps its Node from ever being Ready, and any load balancer from passing it.
const brokenImage = "never-serves"

func isBroken(host sim.Host) bool {
	return slices.ContainsFunc(host.Startup, func(text string) bool { return strings.Contains(text, brokenImage) })
}

// cluster has a Node for each running machine.
type cluster struct {
	byProviderID map[string]*node
	byMachine    map[string]*node
}

type node struct {
	// drainedByEKS means that EKS has drained it itself, as it does in its own roll and when AWS evens out the zones.
	drainedByEKS bool
	nodes.Node
	joined          time.Time
	broken, drained bool
	forgotten       bool
	// empty means that it has stayed cordoned since it was drained, and settled that its connections have had their time.
	empty, settled bool
	// uncordoned is when a run last let pods come back to it.
	uncordoned   time.Time
	uncordonedBy *run
	// unneeded means that the autoscaler has emptied it.
	unneeded bool
}

func newCluster() *cluster { return &cluster{} }

func (c *cluster) follow(hosts []sim.Host) {
	known := c.byMachine
	c.byProviderID, c.byMachine = make(map[string]*node, len(hosts)), make(map[string]*node, len(hosts))
	for _, host := range hosts {
		n := known[host.ID]
		if n == nil {
			n = &node{Node: nodes.Node{Name: host.NodeName, UID: host.ID, ProviderID: host.ProviderID, Zone: host.Zone}, joined: host.Since}
			n.broken = isBroken(host)
		}
		// The sandbox's GKE and EKS take a machine that runs for a Ready node.
		n.Ready = !n.broken && !host.Dark && (host.Managed || time.Since(n.joined) >= joinTime)
		n.ReadySince = n.joined.Add(joinTime)
		c.byProviderID[host.ProviderID], c.byMachine[host.ID] = n, n
	}
}

func (c *cluster) ready() (nodes int) {
	for _, n := range c.byMachine {
		if n.Ready {
			nodes++
		}
	}
	return nodes
}

// clusterClient is a run's nodes.Cluster. Each call is a request like the cloud's.
type clusterClient struct{ *run }

func (c clusterClient) call(ctx context.Context, write bool, text string, do func()) error {
	return c.submit(ctx, &request{run: c.run, kind: toCluster, text: text, call: sim.Call{Name: "cluster", Write: write}, do: do})
}

func (c clusterClient) change(ctx context.Context, verb string, target nodes.Node, change func(*node)) error {
	return c.visit(ctx, true, verb, target, change)
}

func (c clusterClient) visit(ctx context.Context, write bool, verb string, target nodes.Node, do func(*node)) error {
	return c.call(ctx, write, verb+" "+target.Name, func() {
		if n := c.cluster.byMachine[target.UID]; n != nil {
			do(n)
		}
	})
}

func (c clusterClient) Nodes(ctx context.Context, providerIDs []string) (map[string]nodes.Node, error) {
	found := map[string]nodes.Node{}
	return found, c.call(ctx, false, "nodes "+strings.Join(slicesx.First(providerIDs, 1), ""), func() {
		for _, id := range providerIDs {
			if n := c.cluster.byProviderID[id]; n != nil && !n.forgotten {
				found[id] = n.Node
			}
		}
	})
}

func (c clusterClient) All(ctx context.Context) (all []nodes.Node, err error) {
	err = c.call(ctx, false, "all nodes", func() {
		for _, n := range c.cluster.byMachine {
			all = append(all, n.Node)
		}
	})
	return all, err
}

func (c clusterClient) Mark(ctx context.Context, target nodes.Node, marks nodes.Marks) error {
	return c.change(ctx, fmt.Sprintf("mark %+v", marks), target, func(n *node) {
		if n.Marks.Cordoned && !marks.Cordoned {
			n.uncordoned, n.uncordonedBy, n.empty = time.Now(), c.run, false
		}
		n.Marks = marks
	})
}

func (c clusterClient) Drain(ctx context.Context, target nodes.Node, _ func([]nodes.Pod)) error {
	empty := false
	if err := c.visit(ctx, false, "pods of", target, func(n *node) { empty = n.empty }); err != nil || empty {
		return err
	}
	if err := errors.Join(c.change(ctx, "evict", target, func(n *node) { n.Marks.Cordoned = true }), sleep(ctx, drainTime)); err != nil {
		return err
	}
	return c.change(ctx, "drained", target, func(n *node) { n.drained, n.empty = true, n.Marks.Cordoned })
}

func (c clusterClient) Settle(ctx context.Context, target nodes.Node) error {
	if err := sleep(ctx, settleTime); err != nil {
		return err
	}
	return c.visit(ctx, false, "volumes of", target, func(n *node) { n.settled = true })
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (c clusterClient) Forget(ctx context.Context, target nodes.Node) error {
	return c.change(ctx, "forget", target, func(n *node) { n.forgotten = true })
}

func (clusterClient) Outlook(context.Context, []nodes.Node) (nodes.Outlook, error) {
	return nodes.Outlook{}, nil
}

func (clusterClient) Schedule(context.Context) (nodes.Schedule, error) { return roomy{}, nil }

// roomy is the schedule of a cluster whose pods fit anywhere.
type roomy struct{}

func (roomy) Stranded([]nodes.Node) *nodes.Pod { return nil }
