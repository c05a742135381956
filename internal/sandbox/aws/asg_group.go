package aws

import (
	"net/http"
	"slices"
	"time"
)

// group is an Auto Scaling group.
type group struct {
	Name, ARN         string
	Created           time.Time
	Min, Max, Desired int
	Launch            launchConfig
	Zones, Subnets    []string
	Settings          groupSettings
	Tags              tags
	// Propagated holds the keys of the tags that new instances get.
	Propagated                             map[string]bool
	Suspended, LoadBalancers, TargetGroups []string    `json:",omitempty"`
	Policies                               []*policy   `json:",omitempty"`
	Schedules                              []*schedule `json:",omitempty"`
	// SchedulesRunTo is the time up to which its scheduled actions have been run.
	SchedulesRunTo time.Time      `json:",omitzero"`
	Hooks          []hook         `json:",omitempty"`
	Notifications  []notification `json:",omitempty"`
	Metrics        []string       `json:",omitempty"`
	WarmPool       *warmPool      `json:",omitempty"`
	Operator       *operator      `json:",omitempty"`
	Owner          *owner         `json:",omitempty"`

	Members    []*instance `json:",omitempty"`
	Activities []*activity `json:",omitempty"`
	Refreshes  []*refresh  `json:",omitempty"`
	Shortage   shortage    `json:",omitzero"`
	// LastUpdate describes the update that set Desired, until the next activity names it as its cause.
	LastUpdate   string    `json:",omitempty"`
	LastUpdateAt time.Time `json:",omitzero"`
	// LastLaunch is the reply to the last LaunchInstances, which a retry with the same token gets again.
	LastLaunch *launchInstancesOutput `json:",omitempty"`
	// TrafficSources is the subset of TargetGroups that was attached with AttachTrafficSources.
	TrafficSources []string `json:",omitempty"`
	// BalancerChanges holds when each balancer was last attached or detached.
	BalancerChanges map[string]time.Time `json:",omitempty"`
	// Resplit is set while the group replaces members to reach a new split between on-demand and spot.
	Resplit bool `json:",omitzero"`
	// Blocked is the reason that rebalance last reported for a replacement that could not launch.
	Blocked  string    `json:",omitzero"`
	DeleteAt time.Time `json:",omitzero"`
	// Stepped is the time of the group's last turn, and Due the time of its next.
	Stepped, Due time.Time `json:",omitzero"`
}

type operator struct{ Principal string }

// owner names the EKS node group that an Auto Scaling group belongs to.
type owner struct{ Cluster, Nodegroup string }

func (g *group) deleting() bool { return !g.DeleteAt.IsZero() }

func (g *group) runs(process string) bool { return !slices.Contains(g.Suspended, process) }

// wake schedules a turn for the group no later than the given time.
func (g *group) wake(at time.Time) { g.Due = earlier(g.Due, at) }

func (g *group) setDesired(desired int) {
	if desired != g.Desired {
		g.Desired, g.Shortage, g.LastUpdate = desired, shortage{}, ""
	}
}

func (r *region) findGroup(name string) (*group, error) {
	if g := r.Groups[name]; g != nil {
		return g, nil
	}
	return nil, validationError("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
}

// groupToChange finds a group and checks that it accepts writes. It also schedules a turn, so that the group reacts to the write.
func (r *region) groupToChange(name string) (*group, error) {
	g, err := r.findGroup(name)
	if err != nil {
		return nil, err
	}
	if err := g.checkOperator(); err != nil {
		return nil, err
	}
	if g.deleting() {
		return nil, validationError("AutoScalingGroup %s is pending delete.", name)
	}
	g.wake(r.now)
	return g, nil
}

func (g *group) checkOperator() error {
	if g.Operator == nil {
		return nil
	}
	return &apiError{http.StatusForbidden, "AccessDenied", "AutoScalingGroup " + g.Name + " is managed by " + g.Operator.Principal + "."}
}

// groupsToRead returns the named group, or all of them if the name is empty.
func (r *region) groupsToRead(name string) ([]*group, error) {
	if name == "" {
		return sortedValues(r.Groups), nil
	}
	// Guess: an unknown group is an error here, not an empty list.
	g, err := r.findGroup(name)
	return []*group{g}, err
}

// active returns the members that are neither terminating nor detaching.
func (g *group) active() []*instance {
	return where(g.Members, func(i *instance) bool { return i.alive() && i.DetachedAt.IsZero() })
}

// staying returns the members that count toward the desired capacity.
func (g *group) staying() []*instance {
	return where(g.active(), func(i *instance) bool { return !i.Retiring })
}

func (g *group) inService(now time.Time) []*instance {
	return where(g.active(), func(i *instance) bool { return i.arrived(now) })
}

func (g *group) booting(now time.Time) bool { return len(g.inService(now)) < len(g.active()) }
func (g *group) replacing() bool            { return len(g.staying()) < len(g.active()) }

// steady reports whether the group has its desired capacity, with no member booting or being replaced.
func (g *group) steady(now time.Time) bool {
	return !g.booting(now) && !g.replacing() && capacity(g.active()) >= g.Desired
}

func (i *instance) units() int { return max(i.Weight, 1) }

func capacity(instances []*instance) int {
	total := 0
	for _, i := range instances {
		total += i.units()
	}
	return total
}

func onDemandCapacity(instances []*instance) int {
	return capacity(where(instances, func(i *instance) bool { return !i.Spot }))
}

func capacityByZone(instances []*instance) map[string]int {
	byZone := map[string]int{}
	for _, i := range instances {
		byZone[i.Zone] += i.units()
	}
	return byZone
}
