package aws

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	onLaunch      = "autoscaling:EC2_INSTANCE_LAUNCHING"
	onTermination = "autoscaling:EC2_INSTANCE_TERMINATING"

	abandon          = "ABANDON"
	defaultHeartbeat = 3600
)

// hook is a lifecycle hook. It holds an instance until a client completes the action or the hook times out. It sends no notifications.
type hook struct {
	AutoScalingGroupName, LifecycleHookName, LifecycleTransition        string
	DefaultResult, NotificationTargetARN, NotificationMetadata, RoleARN string `json:",omitempty"`
	HeartbeatTimeout                                                    *int   `json:",omitempty"`
}

// hold records that one hook is pausing one instance.
type hold struct {
	Hook  string
	Until time.Time
	// Abandons means that the result is ABANDON: a launching instance is terminated at Until.
	Abandons bool `json:",omitzero"`
}

func (r *region) putHook(in hook) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	return none{}, g.addHook(in)
}

func (g *group) addHook(h hook) error {
	h.AutoScalingGroupName, h.DefaultResult = g.Name, cmp.Or(h.DefaultResult, abandon)
	h.HeartbeatTimeout = cmp.Or(h.HeartbeatTimeout, new(defaultHeartbeat))
	switch {
	case h.LifecycleHookName == "" || h.LifecycleTransition != onLaunch && h.LifecycleTransition != onTermination:
		return validationError("A lifecycle hook needs a name, and the transition %s or %s.", onLaunch, onTermination)
	case *h.HeartbeatTimeout < 30 || *h.HeartbeatTimeout > 7200:
		return validationError("HeartbeatTimeout must be between 30 and 7200.")
	}
	g.Hooks = append(where(g.Hooks, func(other hook) bool { return other.LifecycleHookName != h.LifecycleHookName }), h)
	return nil
}

// deleteHook deletes a hook, and completes its pending actions: launches are abandoned, and terminations continue.
func (r *region) deleteHook(in struct{ AutoScalingGroupName, LifecycleHookName string }) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	at := slices.IndexFunc(g.Hooks, func(h hook) bool { return h.LifecycleHookName == in.LifecycleHookName })
	if at < 0 {
		return none{}, validationError("Lifecycle hook %s not found", in.LifecycleHookName)
	}
	result := "CONTINUE"
	if g.Hooks[at].LifecycleTransition == onLaunch {
		result = abandon
	}
	for _, i := range g.Members {
		_, _ = r.completeAction(completeActionInput{g.Name, in.LifecycleHookName, i.ID, result}) // fails if the hook does not hold i
	}
	g.Hooks = slices.Delete(g.Hooks, at, at+1)
	return none{}, nil
}

// holdsFrom returns a hold for each of the group's hooks on a transition. from is when the instance reaches that transition.
func (g *group) holdsFrom(transition string, from time.Time) []hold {
	return convert(where(g.Hooks, func(h hook) bool { return h.LifecycleTransition == transition }), func(h hook) hold {
		timeout := time.Duration(valueOr(h.HeartbeatTimeout, defaultHeartbeat)) * time.Second
		return hold{Hook: h.LifecycleHookName, Until: from.Add(timeout), Abandons: cmp.Or(h.DefaultResult, abandon) == abandon}
	})
}

// released returns when the instance's last hold ends.
func (i *instance) released() time.Time {
	at := i.HeldFrom
	for _, h := range i.Holds {
		at = later(at, h.Until)
	}
	return at
}

func (i *instance) held(now time.Time) bool {
	return !now.Before(i.HeldFrom) && now.Before(i.released())
}

type completeActionInput struct {
	AutoScalingGroupName, LifecycleHookName, InstanceID, LifecycleActionResult string
}

func (r *region) completeAction(in completeActionInput) (none, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	if in.LifecycleActionResult != abandon && in.LifecycleActionResult != "CONTINUE" {
		return none{}, validationError("LifecycleActionResult must be CONTINUE or ABANDON.")
	}
	i := cmp.Or(g.member(in.InstanceID), &instance{})
	at := slices.IndexFunc(i.Holds, func(h hold) bool { return h.Hook == in.LifecycleHookName && r.now.Before(h.Until) })
	if at < 0 || !i.held(r.now) {
		return none{}, validationError("No active Lifecycle Action found with instance ID %s", in.InstanceID)
	}
	i.Holds[at].Until, i.Holds[at].Abandons = r.now, in.LifecycleActionResult == abandon
	if i.alive() {
		i.ReadyAt = i.released()
	} else {
		i.GoneAt = i.released().Add(r.world.OperationTime)
	}
	g.wake(r.now)
	return none{}, nil
}

// abandonLaunches terminates the members whose launch hook ended with ABANDON.
func (t *turn) abandonLaunches() {
	for _, i := range t.g.active() {
		if slices.ContainsFunc(i.Holds, func(h hold) bool { return h.Abandons && t.reached(h.Until) }) {
			t.dismiss(i, sim.Ordered, "a lifecycle action was abandoned")
		}
	}
}

type describeHooksInput struct {
	AutoScalingGroupName string
	LifecycleHookNames   []string
}

type hooksOutput struct{ LifecycleHooks []hook }

func (r *region) describeHooks(in describeHooksInput) (*hooksOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	return &hooksOutput{where(g.Hooks, func(h hook) bool { return selected(in.LifecycleHookNames, h.LifecycleHookName) })}, nil
}
