//go:build integration

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// running returns the ids of every machine in the account, in a group or not.
func (a *motoAccount) running(t *testing.T) (ids []string) {
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	out, err := a.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{{Name: aws.String("instance-state-name"), Values: []string{"running"}}},
	})
	must(t, err)
	for _, reservation := range out.Reservations {
		for _, i := range reservation.Instances {
			ids = append(ids, *i.InstanceId)
		}
	}
	slices.Sort(ids)
	return ids
}

// wantReplaced wants as many machines as before, and none of those.
func (a *motoAccount) wantReplaced(t *testing.T, before []string) []string {
	t.Helper()
	after := a.running(t)
	if len(after) != len(before) || slices.ContainsFunc(after, func(id string) bool { return slices.Contains(before, id) }) {
		t.Fatalf("want %v replaced one for one, got %v", before, after)
	}
	return after
}

func rollsAndHandsOverOnAWS(t *testing.T, m *moto) {
	w, s := m.world(t), m.localise(subjectNamed("aws"))
	a := w.cloud.(*motoAccount)
	targetGroup := a.createTargetGroup(t)
	fleet := func(fields ...string) string {
		return s.fleet(group("web", 1, 2, append(fields, fmt.Sprintf("aws: {targetGroups: [%q]}", targetGroup))...))
	}
	w.apply(fleet())
	w.grow("web", 2)
	machines := a.running(t)

	// Only a group behind a load balancer is rolled by raising its size.
	for _, c := range []struct{ file, call, notCall string }{
		{s.fleet(group("web", 1, 2, "disk: {sizeGB: 35}")), "DetachInstances", "&DesiredCapacity="},
		{fleet("disk: {sizeGB: 40}"), "&DesiredCapacity=", "DetachInstances"},
	} {
		w.tap.take()
		wantText(t, w.apply(c.file, "--no-drain").stdout.String(), "4 replaced, 0 lost")
		if writes := fmt.Sprint(w.tap.takeWrites()); !strings.Contains(writes, c.call) || strings.Contains(writes, c.notCall) {
			t.Fatalf("want %s and no %s, got %s", c.call, c.notCall, writes)
		}
		machines = a.wantReplaced(t, machines)
		w.wantEmptyPlan()
	}

	s.extra = "layout: regional"
	wantText(t, w.apply(fleet("disk: {sizeGB: 40}"), "--no-drain").stdout.String(), "4 replaced, 0 lost")
	w.wantMachines("web-g2", 4, a.wantReplaced(t, machines))
	w.wantEmptyPlan()
}

func handsOverOnEKS(t *testing.T, m *moto) {
	w, s := m.world(t), m.localise(subjectNamed("eks"))
	a := w.cloud.(*motoAccount)
	w.apply(s.fleet(group("web", 1, 4)))
	w.grow("web", 2)
	machines := a.running(t)
	// moto gives every node group remote access.
	wantText(t, w.apply(s.fleet(group("web", 1, 4, "spot: true")), "--no-drain", "--allow-left-behind").stdout.String(), "4 replaced, 0 lost")
	w.wantMachines("g2", 4, a.wantReplaced(t, machines))
	w.wantEmptyPlan()
}
