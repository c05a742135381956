package serve

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/drover-project/drover/internal/ptr"
	pb "github.com/drover-project/drover/internal/serve/externalgrpc"
)

// provider answers the autoscaler's calls.
type provider struct {
	pb.UnimplementedCloudProviderServer
	server *Server
}

// Provider returns the gRPC service.
func (s *Server) Provider() pb.CloudProviderServer { return provider{server: s} }

func (p provider) view() *view { return p.server.view.Load() }

func (p provider) group(id string) (*nodeGroup, error) {
	if g := p.view().byID[id]; g != nil {
		return g, nil
	}
	return nil, status.Errorf(codes.NotFound, "there is no node group %q", id)
}

// Refresh does not read the cloud, because the autoscaler's loops may be only milliseconds apart.
func (p provider) Refresh(context.Context, *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	p.server.publishArrivals()
	return &pb.RefreshResponse{}, nil
}

// Cleanup does nothing. An autoscaler calls it when it exits, and the server keeps running for the next one.
func (provider) Cleanup(context.Context, *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return &pb.CleanupResponse{}, nil
}

func (p provider) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	groups := p.view().groups
	response := &pb.NodeGroupsResponse{NodeGroups: make([]*pb.NodeGroup, len(groups))}
	for i, g := range groups {
		response.NodeGroups[i] = g.summary
	}
	return response, nil
}

func (p provider) NodeGroupForNode(_ context.Context, request *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	providerID := request.GetNode().GetProviderID()
	v := p.view()
	if g := v.groupOf(providerID); g != nil {
		// For a machine or place without a Node, the autoscaler invents a Node whose name is the provider id.
		isNode := request.GetNode().GetName() != providerID
		isArriving := func(u *unit) bool { return p.server.noteNode(u, providerID) }
		// A real Node that is not arriving belongs to its zone's node group. That matters when a Node outlives its machine: the
		// autoscaler must not use it as the template of the any-zone group.
		if g.isAnyZone() && isNode && !slices.ContainsFunc(g.whole().holders(), isArriving) {
			m, _ := memberOf(g.state, providerID)
			g = cmp.Or(v.byID[zoneID(g.id, m.Zone)], g)
		}
		return &pb.NodeGroupForNodeResponse{NodeGroup: g.summary}, nil
	}
	p.server.strangers.add(providerID)
	return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}, nil
}

// NodeGroupTargetSize and NodeGroupNodes treat an unknown group as empty. The group may have been deleted since the autoscaler's loop
// began, and an error would abort that loop for all groups.
func (p provider) NodeGroupTargetSize(_ context.Context, request *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	return &pb.NodeGroupTargetSizeResponse{TargetSize: int32(ptr.Deref(p.view().byID[request.GetId()]).size)}, nil
}

func (p provider) NodeGroupNodes(_ context.Context, request *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	response := &pb.NodeGroupNodesResponse{}
	if g := p.view().byID[request.GetId()]; g != nil {
		response.Instances = g.instances()
	}
	return response, nil
}

// NodeGroupTemplateNodeInfo returns Unimplemented for a group without a template. Any other error would abort the autoscaler's loop.
func (p provider) NodeGroupTemplateNodeInfo(_ context.Context, request *pb.NodeGroupTemplateNodeInfoRequest) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	g := p.view().byID[request.GetId()]
	if g == nil || g.node == nil {
		return nil, status.Errorf(codes.Unimplemented, "node group %q has no template", request.GetId())
	}
	node, err := g.template()
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: node, NodeBytes: node}, err
}

// NodeGroupGetOptions overrides nothing, because a response with any options would replace all of the autoscaler's own.
func (provider) NodeGroupGetOptions(context.Context, *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	return &pb.NodeGroupAutoscalingOptionsResponse{}, nil
}

func (p provider) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: p.view().gpuLabel}, nil
}

func (p provider) GetAvailableGPUTypes(context.Context, *pb.GetAvailableGPUTypesRequest) (*pb.GetAvailableGPUTypesResponse, error) {
	v, response := p.view(), &pb.GetAvailableGPUTypesResponse{GpuTypes: map[string]*anypb.Any{}}
	for _, g := range v.groups {
		if name := ptr.Deref(g.node).Labels[v.gpuLabel]; name != "" {
			response.GpuTypes[name] = &anypb.Any{}
		}
	}
	return response, nil
}

func (p provider) NodeGroupIncreaseSize(ctx context.Context, request *pb.NodeGroupIncreaseSizeRequest) (*pb.NodeGroupIncreaseSizeResponse, error) {
	g, err := p.group(request.GetId())
	if err != nil {
		return nil, err
	}
	if request.GetDelta() <= 0 {
		return nil, status.Errorf(codes.InvalidArgument, "delta must be positive, not %d", request.GetDelta())
	}
	if g.zone != "" {
		return &pb.NodeGroupIncreaseSizeResponse{}, p.server.orderInZone(g, int(request.GetDelta()))
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, p.server.write(ctx, g.whole(), grow(int(request.GetDelta())), false)
}

func (p provider) NodeGroupDecreaseTargetSize(ctx context.Context, request *pb.NodeGroupDecreaseTargetSizeRequest) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	g, err := p.group(request.GetId())
	if err != nil {
		return nil, err
	}
	if request.GetDelta() >= 0 {
		return nil, status.Errorf(codes.InvalidArgument, "delta must be negative, not %d", request.GetDelta())
	}
	if g.zone != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "%s has no empty place to give up", g.id)
	}
	g = g.whole()
	if err := g.checkShrink(-int(request.GetDelta())); err != nil {
		return nil, err
	}
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, p.server.write(ctx, g, shrink(-int(request.GetDelta())), false)
}

func (p provider) NodeGroupDeleteNodes(ctx context.Context, request *pb.NodeGroupDeleteNodesRequest) (*pb.NodeGroupDeleteNodesResponse, error) {
	g, err := p.group(request.GetId())
	if err != nil {
		return nil, err
	}
	providerIDs := make([]string, len(request.GetNodes()))
	for i, node := range request.GetNodes() {
		providerIDs[i] = node.GetProviderID()
		if other := p.view().groupOf(providerIDs[i]); other != nil && other.unit != g.unit {
			return nil, status.Errorf(codes.FailedPrecondition, "%s belongs to %s, not to %s", providerIDs[i], other.id, g.id)
		}
	}
	if g.zone != "" {
		// Give up the places of failed zone orders. The zone's other placeholders are ignored, since they are not places in the unit.
		providerIDs = slices.DeleteFunc(p.server.giveUpOrders(g.unit, providerIDs), func(id string) bool { return groupOfPlaceholder(id) == g.id })
	}
	err = p.server.deleteNodes(ctx, g.whole(), providerIDs)
	p.server.noteStuck(g.unit, providerIDs, err != nil)
	return &pb.NodeGroupDeleteNodesResponse{}, err
}
