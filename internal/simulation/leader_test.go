package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/serve"
	pb "github.com/drover-project/drover/internal/serve/externalgrpc"
)

// callTimeout is cluster-autoscaler's.
const callTimeout = 5 * time.Second

// leader is one process of drover serve that believes it leads.
type leader struct {
	*run
	pb.CloudProviderServer
}

func (w *world) newLeader(id int, f file, interval time.Duration) *leader {
	r := w.newRun(id, f)
	server, err := serve.New(r.ctx, serve.Config{
		Fleets: []*fleet.Fleet{load(f)}, Interval: interval, Pace: r.pace,
		Log: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{ReplaceAttr: withoutTime})),
		Watch: func(ctx context.Context, f *fleet.Fleet) (cloud.Watcher, error) {
			return platform.Watch(ctx, f, cloud.Options{Endpoint: endpoint, Transport: r, Pace: r.pace})
		},
		Cluster: func(context.Context, *fleet.Fleet) (nodes.Cluster, error) { return clusterClient{r}, nil },
	})
	w.must(err)
	go server.Run(r.ctx)
	go func() {
		// Only the answer can fail.
		_ = server.Lead(r.ctx, r.ctx, func(ctx context.Context) error { <-ctx.Done(); return nil })
	}()
	return &leader{run: r, CloudProviderServer: server.Provider()}
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// Write puts the run's log in the trace.
func (r *run) Write(line []byte) (int, error) {
	r.log("run %d logs %.300s", r.id, strings.TrimSpace(string(line)))
	return len(line), nil
}

// pass carries out requests for a while.
func (w *world) pass(d time.Duration) {
	end := time.Now().Add(d)
	time.AfterFunc(d, w.nudge)
	w.serve(func() bool { return time.Now().Before(end) })
	w.survey()
}

// call makes one of the autoscaler's calls while the world goes on.
func (l *leader) call(what string, send func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	go func() {
		defer l.nudge()
		defer cancel()
		err = send(ctx)
		l.ended.Store(true)
	}()
	l.serve(func() bool { return !l.ended.Load() })
	l.ended.Store(false)
	l.log("the autoscaler asks run %d to %s: %v", l.id, what, err)
	return err
}

func (l *leader) increase(group string, delta int) error {
	return l.call(fmt.Sprint("add ", delta, " to ", group), func(ctx context.Context) error {
		_, err := l.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: int32(delta)})
		return err
	})
}

func (l *leader) deleteNodes(group string, providerIDs ...string) error {
	request := &pb.NodeGroupDeleteNodesRequest{Id: group}
	for _, id := range providerIDs {
		request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{ProviderID: id})
		if n := l.cluster.byProviderID[id]; n != nil {
			n.unneeded = true
		}
	}
	return l.call(fmt.Sprint("delete ", providerIDs), func(ctx context.Context) error {
		_, err := l.NodeGroupDeleteNodes(ctx, request)
		return err
	})
}

// nodeGroup is what the autoscaler reads of one.
type nodeGroup struct {
	*pb.NodeGroup
	size int
	// These hold the ids of its instances.
	running, starting, failed []string
}

func (l *leader) nodeGroups() (groups []nodeGroup) {
	ctx := context.Background()
	listed, err := l.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	l.must(err)
	for _, summary := range listed.GetNodeGroups() {
		size, err := l.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: summary.GetId()})
		l.must(err)
		instances, err := l.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: summary.GetId()})
		l.must(err)
		g := nodeGroup{NodeGroup: summary, size: int(size.GetTargetSize())}
		for _, i := range instances.GetInstances() {
			switch state := i.GetStatus().GetInstanceState(); {
			case i.GetStatus().GetErrorInfo() != nil:
				g.failed = append(g.failed, i.GetId())
			case state == pb.InstanceStatus_instanceCreating:
				g.starting = append(g.starting, i.GetId())
			case state == pb.InstanceStatus_instanceRunning:
				g.running = append(g.running, i.GetId())
			}
		}
		groups = append(groups, g)
	}
	return groups
}
