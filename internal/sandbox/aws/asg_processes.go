package aws

import (
	"slices"
)

var allProcesses = []string{
	"AZRebalance", "AddToLoadBalancer", "AlarmNotification", "HealthCheck", "InstanceRefresh",
	"Launch", "ReplaceUnhealthy", "ScheduledActions", "Terminate",
}

type processesInput struct {
	AutoScalingGroupName string
	ScalingProcesses     []string
}

// processesOf returns the group and the processes that a request names. An empty list means all processes.
func (r *region) processesOf(in processesInput) (*group, []string, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil || len(in.ScalingProcesses) == 0 {
		return g, allProcesses, err
	}
	for _, process := range in.ScalingProcesses {
		if !slices.Contains(allProcesses, process) {
			return nil, nil, validationError("'%s' is not a valid scaling process.", process)
		}
	}
	return g, in.ScalingProcesses, nil
}

func (r *region) suspendProcesses(in processesInput) (none, error) {
	g, processes, err := r.processesOf(in)
	if err == nil {
		g.Suspended = sortedSet(append(g.Suspended, processes...))
	}
	return none{}, err
}

func (r *region) resumeProcesses(in processesInput) (none, error) {
	g, processes, err := r.processesOf(in)
	if err == nil {
		g.Suspended = where(g.Suspended, func(process string) bool { return !slices.Contains(processes, process) })
	}
	return none{}, err
}
