//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/drover-project/drover/internal/fleet"
)

// nodegroupTag is what EKS puts on the Auto Scaling group behind a node group.
const nodegroupTag = "eks:nodegroup-name"

var nodegroupPath = regexp.MustCompile(`^/clusters/[^/]+/node-groups(?:/([^/]+))?(?:/update-config)?$`)

// correctEKS mends moto's node groups. Each names an Auto Scaling group that does
// not exist, so the proxy makes that group in moto and keeps the two in step.
func (p *motoProxy) correctEKS(call motoCall) *motoReply {
	if strings.HasSuffix(call.Header.Get("X-Amz-Target"), ".GetProducts") {
		return replyOf(http.StatusBadRequest, `{"__type": "UnknownOperationException"}`) // moto has no price list, and crashes
	}
	if arn, ok := strings.CutPrefix(call.URL.Path, "/tags/"); ok && p.nodegroupTags[arn] != nil {
		return p.retag(call, p.nodegroupTags[arn])
	}
	reply, path := p.pass(call), nodegroupPath.FindStringSubmatch(call.URL.Path)
	if reply.Code != http.StatusOK || path == nil {
		return reply
	}
	var err error
	switch name := path[1]; {
	case name == "" && call.Method == http.MethodPost:
		err = p.completeCreate(call)
	case name == "":
	case call.Method == http.MethodPost:
		err = p.completeUpdate(call, name)
	case call.Method == http.MethodDelete:
		err = p.deleteBacking(call.Context(), name)
	default:
		err = p.completeDescription(call.Context(), name, reply)
	}
	p.failed(err)
	return reply
}

// retag stands in for TagResource and UntagResource, which moto has only for clusters.
func (p *motoProxy) retag(call motoCall, tags fleet.Labels) *motoReply {
	for _, key := range call.URL.Query()["tagKeys"] {
		delete(tags, key)
	}
	if call.Method == http.MethodPost {
		var in eks.TagResourceInput
		p.failed(json.Unmarshal(call.body, &in))
		maps.Copy(tags, in.Tags)
	}
	return replyOf(http.StatusOK, "{}")
}

func (p *motoProxy) completeCreate(call motoCall) error {
	var in eks.CreateNodegroupInput
	if err := json.Unmarshal(call.body, &in); err != nil {
		return err
	}
	ctx, a, cluster := call.Context(), p.account, aws.String(motoCluster)
	// moto drops these two settings on a create, and takes them in an update.
	if _, err := a.eks.UpdateNodegroupConfig(ctx, &eks.UpdateNodegroupConfigInput{
		ClusterName: cluster, NodegroupName: in.NodegroupName, UpdateConfig: in.UpdateConfig, NodeRepairConfig: in.NodeRepairConfig,
	}); err != nil {
		return err
	}
	out, err := a.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: cluster, NodegroupName: in.NodegroupName})
	if err != nil {
		return err
	}
	n := out.Nodegroup
	p.nodegroupTags[*n.NodegroupArn] = fleet.Labels{}
	maps.Copy(p.nodegroupTags[*n.NodegroupArn], n.Tags)

	// A launch configuration, unlike a template, cannot be taken for something that drover left.
	name, sizes := n.Resources.AutoScalingGroups[0].Name, n.ScalingConfig
	if _, err := a.asg.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: name, ImageId: aws.String(anyImage), InstanceType: &n.InstanceTypes[0],
	}); err != nil {
		return err
	}
	_, err = a.asg.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: name, LaunchConfigurationName: name, VPCZoneIdentifier: aws.String(strings.Join(n.Subnets, ",")),
		MinSize: sizes.MinSize, MaxSize: sizes.MaxSize, DesiredCapacity: sizes.DesiredSize,
		Tags: []asgtypes.Tag{{Key: aws.String("eks:cluster-name"), Value: cluster}, {Key: aws.String(nodegroupTag), Value: n.NodegroupName}},
	})
	return err
}

// completeUpdate hands on the sizes that the request carries, and no others.
func (p *motoProxy) completeUpdate(call motoCall, nodegroup string) error {
	var in eks.UpdateNodegroupConfigInput
	if err := json.Unmarshal(call.body, &in); err != nil || in.ScalingConfig == nil {
		return err
	}
	backing, err := p.backing(call.Context(), nodegroup)
	if err != nil {
		return err
	}
	sizes := in.ScalingConfig
	_, err = p.account.asg.UpdateAutoScalingGroup(call.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: backing.AutoScalingGroupName, MinSize: sizes.MinSize, MaxSize: sizes.MaxSize, DesiredCapacity: sizes.DesiredSize,
	})
	return err
}

func (p *motoProxy) deleteBacking(ctx context.Context, nodegroup string) error {
	backing, err := p.backing(ctx, nodegroup)
	if err != nil {
		return err
	}
	_, err = p.account.asg.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{
		AutoScalingGroupName: backing.AutoScalingGroupName, ForceDelete: aws.Bool(true),
	})
	return err
}

// jsonObject lets some fields be replaced while the rest stay as moto wrote them.
type jsonObject map[string]json.RawMessage

// completeDescription shows the node group's current tags, and lets desiredSize follow the live size.
func (p *motoProxy) completeDescription(ctx context.Context, nodegroup string, reply *motoReply) error {
	backing, err := p.backing(ctx, nodegroup)
	if err != nil {
		return err
	}
	var (
		out struct {
			Nodegroup jsonObject `json:"nodegroup"`
		}
		sizes jsonObject
		arn   string
	)
	if err := json.NewDecoder(reply.Body).Decode(&out); err != nil {
		return err
	}
	n := out.Nodegroup
	if err := errors.Join(json.Unmarshal(n["scalingConfig"], &sizes), json.Unmarshal(n["nodegroupArn"], &arn)); err != nil {
		return err
	}
	sizes["desiredSize"] = fmt.Append(nil, *backing.DesiredCapacity)
	if n["scalingConfig"], err = json.Marshal(sizes); err != nil {
		return err
	}
	if n["tags"], err = json.Marshal(p.nodegroupTags[arn]); err != nil {
		return err
	}
	reply.Body.Reset()
	return json.NewEncoder(reply.Body).Encode(out)
}

func (p *motoProxy) backing(ctx context.Context, nodegroup string) (asgtypes.AutoScalingGroup, error) {
	groups, err := p.account.groups(ctx)
	backing, ok := groups[nodegroup]
	if err == nil && !ok {
		err = fmt.Errorf("node group %s has no Auto Scaling group", nodegroup)
	}
	return backing, err
}
