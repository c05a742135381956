package aws

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const groupNameTag = "aws:autoscaling:groupName"

type membersInput struct {
	AutoScalingGroupName, InstanceID                     string
	InstanceIDs                                          []string
	ShouldDecrementDesiredCapacity, ProtectedFromScaleIn bool
}

// membersToChange finds the group and the members that a request names. The request may name at most limit instances.
func (r *region) membersToChange(in membersInput, limit int) (*group, []*instance, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return nil, nil, err
	}
	if len(in.InstanceIDs) < 1 || len(in.InstanceIDs) > limit {
		return nil, nil, validationError("The number of instance ids must be between 1 and %d", limit)
	}
	var members []*instance
	for _, id := range sortedSet(in.InstanceIDs) {
		i := g.member(id)
		if i == nil {
			return nil, nil, validationError("The instance %s is not part of Auto Scaling group %s.", id, g.Name)
		}
		members = append(members, i)
	}
	return g, members, nil
}

func (g *group) member(id string) *instance {
	if at := slices.IndexFunc(g.Members, func(i *instance) bool { return i.ID == id }); at >= 0 {
		return g.Members[at]
	}
	return nil
}

func (g *group) decrementFor(leaving []*instance, verb string) error {
	if g.Desired-capacity(leaving) < g.Min {
		return validationError("Currently, desired capacity is %d and min size is %d. %s instance without replacement will violate group's min size constraint. "+
			"Either set shouldDecrementDesiredCapacity flag to false or lower group's min size.", g.Desired, g.Min, verb)
	}
	g.setDesired(g.Desired - capacity(leaving))
	return nil
}

type terminateMembersOutput struct {
	Activity   *activityView
	Activities []activityView
}

func (r *region) terminateMembers(in membersInput) (*terminateMembersOutput, error) {
	if in.InstanceID != "" {
		if len(in.InstanceIDs) > 0 {
			return nil, validationError("Specify either InstanceId or InstanceIds, but not both.")
		}
		in.InstanceIDs = []string{in.InstanceID}
		for _, g := range r.Groups {
			if in.AutoScalingGroupName == "" && g.member(in.InstanceID) != nil {
				in.AutoScalingGroupName = g.Name
			}
		}
		if in.AutoScalingGroupName == "" {
			return nil, noManagedInstance(in.InstanceID)
		}
	}
	g, members, err := r.membersToChange(in, 100)
	if err != nil {
		return nil, err
	}
	for _, i := range members {
		if !i.DetachedAt.IsZero() {
			return nil, noManagedInstance(i.ID)
		}
	}
	cause, before := " was taken out of service in response to a user request", g.Desired
	// Guess: repeating the call while the instance terminates decrements again.
	if in.ShouldDecrementDesiredCapacity {
		if err := g.decrementFor(members, "Terminating"); err != nil {
			return nil, err
		}
		cause += fmt.Sprintf(", shrinking the capacity from %d to %d", before, g.Desired)
	}
	views := convert(members, func(i *instance) activityView {
		return r.viewActivity(activityOf{g, r.terminate(g, i, sim.Ordered, "instance "+i.ID+cause)})
	})
	if in.InstanceID != "" {
		return &terminateMembersOutput{Activity: &views[0]}, nil
	}
	return &terminateMembersOutput{Activities: views}, nil
}

func noManagedInstance(id string) error {
	return validationError("Instance Id not found - No managed instance found for instance ID: %s", id)
}

func (r *region) detachMembers(in membersInput) (*activitiesOutput, error) {
	g, members, err := r.membersToChange(in, 20)
	if err != nil {
		return nil, err
	}
	for _, i := range members {
		if i.lifecycleState(r.now) != "InService" {
			return nil, validationError("The instance %s is not in InService or Standby.", i.ID)
		}
	}
	if in.ShouldDecrementDesiredCapacity {
		if err := g.decrementFor(members, "Detaching"); err != nil {
			return nil, err
		}
	}
	views := convert(members, func(i *instance) activityView {
		if i.DetachedAt = r.operationEnd(); len(g.balancers()) > 0 {
			i.DetachedAt = r.now.Add(r.deregistrationDelay())
		}
		return r.viewActivity(activityOf{g, r.record(g, activity{
			Description: "Detaching EC2 instance: " + i.ID, Zone: i.Zone, End: i.DetachedAt,
			Cause: "instance " + i.ID + " was detached in response to a user request",
		})})
	})
	return &activitiesOutput{Activities: views}, nil
}

// attachMembers adds running instances to a group, and raises its desired capacity by their capacity.
func (r *region) attachMembers(in membersInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	instances, err := r.findInstances(in.InstanceIDs)
	if err != nil || len(instances) < 1 || len(instances) > 20 {
		return none{}, validationError("A request must name between 1 and 20 instances that exist.")
	}
	for _, i := range instances {
		if !slices.Contains(r.Loose, i) {
			return none{}, validationError("The instance %s is already part of an Auto Scaling group.", i.ID)
		} else if !i.alive() || !slices.Contains(g.Zones, i.Zone) {
			return none{}, validationError("The instance %s is not running in a zone of Auto Scaling group %s.", i.ID, g.Name)
		}
	}
	if g.Desired+capacity(instances) > g.Max {
		return none{}, validationError("Attaching the instances would take the desired capacity of %s above its max size of %d.", g.Name, g.Max)
	}
	for _, i := range instances {
		i.Group, i.Tags[groupNameTag], i.DetachedAt = g.Name, g.Name, time.Time{}
		r.record(g, activity{Description: "Attaching an existing EC2 instance: " + i.ID, Cause: "an instance was added in response to user request", Zone: i.Zone, End: r.now})
	}
	r.Loose = where(r.Loose, func(i *instance) bool { return !slices.Contains(instances, i) })
	g.Members = append(g.Members, instances...)
	g.setDesired(g.Desired + capacity(instances))
	return none{}, nil
}

func (r *region) protectMembers(in membersInput) (none, error) {
	_, members, err := r.membersToChange(in, 50)
	if err != nil {
		return none{}, err
	}
	for _, i := range members {
		// Guess: a pending instance is refused like a leaving one.
		if i.lifecycleState(r.now) != "InService" {
			return none{}, validationError("The instance %s is not in InService or EnteringStandby or Standby.", i.ID)
		}
	}
	for _, i := range members {
		i.Protected = in.ProtectedFromScaleIn
	}
	return none{}, nil
}
