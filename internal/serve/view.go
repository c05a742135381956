package serve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	pb "github.com/drover-project/drover/internal/serve/externalgrpc"
	"github.com/drover-project/drover/internal/slicesx"
)

// view is what the autoscaler sees at one moment. It is never changed, so reads take no lock.
type view struct {
	// groups are in the order of their ids.
	groups    []*nodeGroup
	byID      map[string]*nodeGroup
	byMachine map[string]*nodeGroup
	gpuLabel  string
	// nextArrival is when a machine next moves to its zone, or zero.
	nextArrival time.Time
}

// nodeGroup is one of the autoscaler's groups.
type nodeGroup struct {
	offer
	// unit is where the group's writes go. Its fields are guarded by Server.mu.
	unit *unit
	// state is the unit as the autoscaler sees it. Its Members include the twins' machines, and in a part only that part's machines.
	state        *cloud.Unit
	placeholders []string
	stuck        map[string]bool
	node         *cloud.Node
	// merged is nil without spot fallback.
	merged *mergedGroup
	// partOf is the whole group, if the unit is offered zone by zone. zone is then "" for the any-zone part.
	partOf       *nodeGroup
	zone, region string

	size     int
	summary  *pb.NodeGroup
	template func() ([]byte, error)
}

// The labels by which each cloud's nodes name their GPUs.
const (
	awsGPULabel    = "k8s.amazonaws.com/accelerator"
	googleGPULabel = "cloud.google.com/gke-accelerator"
)

// publish makes a new view. It is called with mu held.
func (s *Server) publish() {
	old := s.view.Load()
	v := &view{byID: map[string]*nodeGroup{}, byMachine: make(map[string]*nodeGroup, len(old.byMachine)), gpuLabel: awsGPULabel}
	if len(s.sources) > 0 && s.sources[0].fleet.Platform() == fleet.GCE {
		v.gpuLabel = googleGPULabel
	}
	taken, usable := map[string]bool{}, len(s.sources) == 0
	for _, src := range s.sources {
		usable = usable || !src.listed.IsZero()
		for _, u := range src.units {
			if at := u.arrivals.next(time.Now()); !at.IsZero() && (v.nextArrival.IsZero() || at.Before(v.nextArrival)) {
				v.nextArrival = at
			}
		}
		mergedGroups := src.mergedGroups()
		for _, o := range src.choice.offers {
			if u := src.units[o.id]; u != nil && !taken[u.seen.BackingID] && !src.awaitsTwins(ptr.Deref(o.want).Group) {
				taken[u.seen.BackingID] = true
				for _, g := range newNodeGroup(o, u, src.fleet.Region()).withTwins(mergedGroups[u]).parts() {
					v.add(g)
				}
			}
		}
	}
	slices.SortFunc(v.groups, func(a, b *nodeGroup) int { return strings.Compare(a.id, b.id) })
	if s.view.Store(v); usable && !isClosed(s.usable) {
		close(s.usable)
	}
}

func (v *view) add(g *nodeGroup) {
	v.groups, v.byID[g.id] = append(v.groups, g), g
	for _, m := range g.state.Members {
		v.byMachine[m.ProviderID] = g
	}
}

func (v *view) groupOf(providerID string) *nodeGroup {
	return cmp.Or(v.byMachine[providerID], v.byID[groupOfPlaceholder(providerID)])
}

// newNodeGroup returns the node group of an offered unit. Extra machines count in the size and in both bounds. The size then
// accounts for every node, and the group has as much room to grow and shrink as without them.
func newNodeGroup(o offer, u *unit, region string) *nodeGroup {
	g := &nodeGroup{offer: o, unit: u, state: u.seen.Unit, placeholders: u.placeholders, stuck: u.stuckPlaces(), node: u.node, region: region}
	bounds, extra := o.boundsFor(g.state), surplus(g.state)
	g.size = g.state.Target + extra
	g.summary = &pb.NodeGroup{
		Id: o.id, MinSize: int32(bounds.Min + extra), MaxSize: int32(bounds.Max + extra),
		Debug: fmt.Sprintf("%s (%d:%d)", o.id, bounds.Min, bounds.Max),
	}
	return g.withTemplate()
}

func (g *nodeGroup) withTemplate() *nodeGroup {
	g.template = sync.OnceValues(func() ([]byte, error) { return templateNode(g, g.region).Marshal() })
	return g
}

// isFailedSurge reports whether m is a roll's extra machine that failed to start. The roll reports that failure. It is hidden from the
// autoscaler, which would back off from the group and delete the machine.
func isFailedSurge(m cloud.Machine) bool { return m.Replaces != "" && m.State == cloud.Failed }

// surplus counts the machines beyond the target. They are a roll's, except those that have failed to start, and the cloud's own:
// when AWS evens out a group's zones, it starts a machine before it ends one.
func surplus(u *cloud.Unit) int {
	twins := slicesx.Count(u.Members, func(m cloud.Machine) bool { return m.Replaces != "" && m.Exists() })
	detached := slicesx.Count(u.Members, isDetached)
	if u.Problem != nil {
		detached -= min(max(u.Target-slicesx.Count(u.Members, holdsPlace), 0), detached)
	}
	beyondTarget := max(slicesx.Count(u.Members, holdsPlace)-u.Target, 0)
	return twins + detached + beyondTarget
}

func (g *nodeGroup) instances() []*pb.Instance {
	instances := make([]*pb.Instance, 0, len(g.state.Members)+len(g.placeholders))
	add := func(id string, state cloud.MachineState) {
		if g.stuck[id] {
			state = cloud.Starting
		}
		instances = append(instances, &pb.Instance{Id: id, Status: statusOf(state, g.state.Problem)})
	}
	for _, m := range g.state.Members {
		if !isFailedSurge(m) {
			add(m.ProviderID, m.State)
		}
	}
	vacant := cloud.Starting
	if g.state.Problem != nil && g.state.Failed > slicesx.Count(g.state.Members, func(m cloud.Machine) bool { return m.State == cloud.Failed }) {
		vacant = cloud.Failed
	}
	for _, id := range g.placeholders {
		add(id, vacant)
	}
	return instances
}

// The autoscaler's classes of error.
const (
	outOfResources = 1
	otherError     = 99
)

// failures maps each kind of problem to an error code and class. The codes follow the autoscaler's built-in GCE provider, because
// dashboards may rely on them.
var failures = map[cloud.Kind]struct {
	code  string
	class int32
}{
	cloud.Stockout: {"RESOURCE_POOL_EXHAUSTED", outOfResources},
	cloud.Quota:    {"QUOTA_EXCEEDED", outOfResources},
	cloud.Price:    {"SPOT_PRICE_TOO_LOW", outOfResources},
	cloud.Other:    {"OTHER", otherError},
}

// statusOf converts a machine's state. It reports a failure as "creating, with an error", because only that status makes the
// autoscaler back off at once.
func statusOf(state cloud.MachineState, problem *cloud.Problem) *pb.InstanceStatus {
	switch state {
	case cloud.Healthy:
		return &pb.InstanceStatus{InstanceState: pb.InstanceStatus_instanceRunning}
	case cloud.Leaving:
		return &pb.InstanceStatus{InstanceState: pb.InstanceStatus_instanceDeleting}
	}
	status := &pb.InstanceStatus{InstanceState: pb.InstanceStatus_instanceCreating}
	if state == cloud.Failed {
		failure := cmp.Or(failures[ptr.Deref(problem).Kind], failures[cloud.Other])
		status.ErrorInfo = &pb.InstanceErrorInfo{ErrorCode: failure.code, InstanceErrorClass: failure.class, ErrorMessage: strings.ToValidUTF8(problem.String(), "")}
	}
	return status
}
