package amazon

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// Currency reports whether an instance is what its group would start now.
type Currency func(types.Instance) bool

// Current returns a test that passes the machines made from the template version. If machine types are given, a machine
// must also have one of them. A type with its own template in the mixed instances policy passes on any version.
func (g *Group) Current(template TemplateRef, machineTypes []string) Currency {
	return func(i types.Instance) bool {
		machineType := aws.ToString(i.InstanceType)
		ownTemplate := slices.ContainsFunc(g.Overrides(), func(o types.LaunchTemplateOverrides) bool {
			return o.LaunchTemplateSpecification != nil && aws.ToString(o.InstanceType) == machineType
		})
		// A reply may leave the type out, which is no reason to replace a machine.
		ofType := len(machineTypes) == 0 || machineType == "" || slices.Contains(machineTypes, machineType)
		return ofType && (ownTemplate || RefOf(i.LaunchTemplate).Same(template))
	}
}

// Outdated counts the machines that are not current, and those of them that are protected.
func (g *Group) Outdated(current Currency) (outdated, protected int) {
	for _, i := range g.Machines() {
		if current(i) {
			continue
		}
		if outdated += weight(i); g.protects(i) {
			protected += weight(i)
		}
	}
	return outdated, protected
}

// List fills in a unit's members and counts the outdated ones.
// It leaves out machines on standby, which do no work and do not count toward the desired capacity.
func (g *Group) List(u *cloud.Unit, current Currency) {
	u.Outdated, _ = g.Outdated(current)
	u.Members = make([]cloud.Machine, 0, len(g.Instances))
	for _, i := range g.Instances {
		m := MachineOf(aws.ToString(i.InstanceId), aws.ToString(i.AvailabilityZone))
		switch {
		case holdsPlace(i):
			m.Outdated, m.Protected, m.Weight = !current(i), g.protects(i), weight(i)
			if healthy(i) {
				m.State = cloud.Healthy
			}
		case IsTerminating(i), i.LifecycleState == types.LifecycleStateDetaching:
			m.State = cloud.Leaving
		default:
			continue
		}
		u.Members = append(u.Members, m)
	}
	SortMembers(u)
	if len(g.rejected) == 0 {
		return
	}
	u.Withhold(func(m cloud.Machine) string {
		if balancer, found := g.rejected[m.Name]; found {
			return balancer.String() + " does not pass " + m.Name
		}
		return ""
	})
}

// SortMembers puts a unit's members in name order.
func SortMembers(u *cloud.Unit) {
	slices.SortFunc(u.Members, func(a, b cloud.Machine) int { return strings.Compare(a.Name, b.Name) })
}

// MachineOf returns the Machine for an instance id, in the state Starting.
func MachineOf(id, zone string) cloud.Machine {
	return cloud.Machine{Name: id, ID: id, Zone: zone, ProviderID: "aws:///" + zone + "/" + id}
}

// Unstarted reports whether a member stands for a machine that AWS has yet to launch.
func Unstarted(m cloud.Machine) bool {
	return m.ID == "" && strings.HasPrefix(m.ProviderID, unstartedPrefix)
}

const unstartedPrefix = "aws:///unstarted/"

// UnstartedMachine returns a unit's n-th placeholder for a machine that AWS has yet to launch.
func UnstartedMachine(unit string, n int) cloud.Machine {
	name := unit + "-unstarted-" + strconv.Itoa(n)
	return cloud.Machine{Name: name, ProviderID: unstartedPrefix + name}
}

// holdsPlace reports whether an instance counts toward the desired capacity.
func holdsPlace(i types.Instance) bool {
	return i.LifecycleState == types.LifecycleStateInService || strings.HasPrefix(string(i.LifecycleState), "Pending")
}

// IsTerminating reports whether an instance is on its way out for good.
func IsTerminating(i types.Instance) bool {
	return strings.HasPrefix(string(i.LifecycleState), "Terminating")
}

func healthy(i types.Instance) bool {
	return i.LifecycleState == types.LifecycleStateInService && strings.EqualFold(aws.ToString(i.HealthStatus), "Healthy")
}

// Among returns the group's instances for the given machines, without those that do not count toward the desired capacity.
// It keeps the caller's order, which is chosen so that removing them one by one keeps the zones even.
func (g *Group) Among(machines []cloud.Machine) []types.Instance {
	byName := map[string]types.Instance{}
	for _, i := range g.Machines() {
		byName[aws.ToString(i.InstanceId)] = i
	}
	var among []types.Instance
	for _, m := range machines {
		if i, ok := byName[m.Name]; ok {
			among = append(among, i)
			delete(byName, m.Name)
		}
	}
	return among
}

// EarlierTemplates returns the template versions, other than the current one, that the group's machines run.
// The version with the most machines comes first.
func (g *Group) EarlierTemplates(current TemplateRef) []TemplateRef {
	machines := map[TemplateRef]int{}
	for _, i := range g.Machines() {
		if ref := RefOf(i.LaunchTemplate); !ref.IsZero() && !ref.Same(current) {
			machines[ref]++
		}
	}
	return slices.SortedFunc(maps.Keys(machines), func(a, b TemplateRef) int {
		return cmp.Or(machines[b]-machines[a], strings.Compare(a.String(), b.String()))
	})
}

// Keeps reports whether a machine is in the group and is not being detached. A nil group keeps none.
func (g *Group) Keeps(id string) bool {
	return slices.ContainsFunc(ptr.Deref(g).Instances, func(i types.Instance) bool {
		return aws.ToString(i.InstanceId) == id && !strings.HasPrefix(string(i.LifecycleState), "Detach")
	})
}
