// Package autoscaler makes cluster-autoscaler's calls to an externalgrpc provider.
// It encodes the messages by hand, by field number, so that it cannot share a mistake with the generated code.
package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

// Client makes the calls of one cluster-autoscaler release.
type Client struct {
	Call Caller
	// Old selects the wire format of releases up to 1.34.1. The default is that of 1.35 and later.
	Old bool
	// Timeout is the deadline of each call. Unset, it is the autoscaler's 5 seconds.
	Timeout time.Duration
}

// Group is a node group. Client.Groups fills in only the id and the bounds; Client.Loop fills in the rest.
type Group struct {
	ID               string
	Min, Max, Target int
	Instances        []Instance
	// Template is nil if the provider has none.
	Template *corev1.Node
}

// Instance is a machine, or a placeholder for one that does not exist yet.
type Instance struct {
	ID                      string
	State, ErrorClass       int
	ErrorCode, ErrorMessage string
}

// The states of an instance.
const (
	Running = iota + 1
	Creating
	Deleting
)

// IDs returns the ids of the instances in a state that have no error.
func (g Group) IDs(state int) (ids []string) {
	for _, i := range g.Instances {
		if i.State == state && i.ErrorCode == "" {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

// Failures returns the instances that make the autoscaler back off at once.
func (g Group) Failures() (failed []Instance) {
	for _, i := range g.Instances {
		if i.State == Creating && i.ErrorCode != "" {
			failed = append(failed, i)
		}
	}
	return failed
}

func (c Client) call(method string, request message) (message, error) {
	if c.Timeout == 0 {
		c.Timeout = 5 * time.Second
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout)
	defer cancel()
	return c.Call(ctx, method, request)
}

func (c Client) do(method string, request message) error {
	_, err := c.call(method, request)
	return err
}

func about(id string) message { return message{}.withText(1, id) }

func nodeOf(name, providerID string) message {
	label := message{}.withText(1, "kubernetes.io/os").withText(2, "linux")
	return message{}.withText(1, providerID).withText(2, name).with(3, label)
}

func groupIn(m message) Group { return Group{ID: string(m.get(1)), Min: m.number(2), Max: m.number(3)} }

// Groups calls NodeGroups.
func (c Client) Groups() (groups []Group, err error) {
	reply, err := c.call("NodeGroups", nil)
	for _, m := range reply.values(1) {
		groups = append(groups, groupIn(m))
	}
	return groups, err
}

// GroupOf calls NodeGroupForNode, and returns "" for a node that is in none.
func (c Client) GroupOf(providerID string) (string, error) {
	return c.GroupOfNode(providerID, providerID)
}

// GroupOfNode is GroupOf for a machine that has a Node.
func (c Client) GroupOfNode(name, providerID string) (string, error) {
	reply, err := c.call("NodeGroupForNode", message{}.with(1, nodeOf(name, providerID)))
	return groupIn(reply.get(1)).ID, err
}

// Target calls NodeGroupTargetSize.
func (c Client) Target(id string) (int, error) {
	reply, err := c.call("NodeGroupTargetSize", about(id))
	return reply.number(1), err
}

// Instances calls NodeGroupNodes.
func (c Client) Instances(id string) (instances []Instance, err error) {
	reply, err := c.call("NodeGroupNodes", about(id))
	for _, m := range reply.values(1) {
		failure := m.get(2).get(2)
		instances = append(instances, Instance{
			ID: string(m.get(1)), State: m.get(2).number(1),
			ErrorCode: string(failure.get(1)), ErrorMessage: string(failure.get(2)), ErrorClass: failure.number(3),
		})
	}
	return instances, err
}

// Template calls NodeGroupTemplateNodeInfo, and reads only the field that the release knows.
func (c Client) Template(id string) (*corev1.Node, error) {
	reply, err := c.call("NodeGroupTemplateNodeInfo", about(id))
	if status.Code(err) == codes.Unimplemented {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	encoded := reply.get(2)
	if c.Old {
		encoded = reply.get(1)
	}
	if len(encoded) == 0 {
		return nil, errors.New("an empty template would crash the autoscaler")
	}
	node := &corev1.Node{}
	return node, node.Unmarshal(encoded)
}

// checkOptions calls NodeGroupGetOptions, and fails if the reply lacks a duration field that this release reads. Such a
// reply would crash the autoscaler or zero its durations.
func (c Client) checkOptions(id string) error {
	durations, tenMinutes := []protowire.Number{8, 9, 10}, int64(600)
	if c.Old {
		durations, tenMinutes = []protowire.Number{3, 4, 5}, int64(10*time.Minute)
	}
	var defaults message
	for _, field := range durations {
		defaults = defaults.with(field, message{}.withNumber(1, tenMinutes))
	}
	reply, err := c.call("NodeGroupGetOptions", about(id).with(2, defaults))
	for _, options := range reply.values(1) {
		for _, field := range durations {
			if options.get(field) == nil {
				return fmt.Errorf("the options lack field %d", field)
			}
		}
	}
	return err
}

// Increase calls NodeGroupIncreaseSize.
func (c Client) Increase(id string, delta int) error {
	return c.do("NodeGroupIncreaseSize", message{}.withNumber(1, int64(delta)).withText(2, id))
}

// Decrease calls NodeGroupDecreaseTargetSize, whose delta is negative.
func (c Client) Decrease(id string, delta int) error {
	return c.do("NodeGroupDecreaseTargetSize", message{}.withNumber(1, int64(delta)).withText(2, id))
}

// Delete calls NodeGroupDeleteNodes.
func (c Client) Delete(id string, providerIDs ...string) error {
	var request message
	for _, providerID := range providerIDs {
		request = request.with(1, nodeOf(providerID, providerID))
	}
	return c.do("NodeGroupDeleteNodes", request.withText(2, id))
}

// GPULabel makes the two calls about GPUs.
func (c Client) GPULabel() (string, error) {
	reply, err := c.call("GPULabel", nil)
	return string(reply.get(1)), errors.Join(err, c.do("GetAvailableGPUTypes", nil))
}

// Cleanup is an autoscaler's last call.
func (c Client) Cleanup() error { return c.do("Cleanup", nil) }

// Loop makes the reads of one autoscaler loop, and stops at an error that would stop the autoscaler.
func (c Client) Loop() ([]Group, error) {
	if err := c.do("Refresh", nil); err != nil {
		return nil, err
	}
	groups, err := c.Groups()
	for i := range groups {
		g := &groups[i]
		var errs [3]error
		g.Template, errs[0] = c.Template(g.ID)
		g.Target, errs[1] = c.Target(g.ID)
		g.Instances, errs[2] = c.Instances(g.ID)
		if err := errors.Join(append(errs[:], c.checkOptions(g.ID))...); err != nil {
			return nil, fmt.Errorf("%s: %w", g.ID, err)
		}
	}
	return groups, err
}
