package aws

import "slices"

// hook is a lifecycle hook. It is stored, and holds no instance up.
type hook struct {
	AutoScalingGroupName, LifecycleHookName, LifecycleTransition string
	DefaultResult, NotificationTargetARN, RoleARN                string `json:",omitempty"`
	HeartbeatTimeout                                             *int   `json:",omitempty"`
}

func (r *region) putHook(in hook) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	transitions := []string{"autoscaling:EC2_INSTANCE_LAUNCHING", "autoscaling:EC2_INSTANCE_TERMINATING"}
	if in.LifecycleHookName == "" || !slices.Contains(transitions, in.LifecycleTransition) {
		return none{}, validationError("A lifecycle hook needs a name, and one of the transitions %v.", transitions)
	}
	g.Hooks = append(where(g.Hooks, func(h hook) bool { return h.LifecycleHookName != in.LifecycleHookName }), in)
	return none{}, nil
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

// notification is one kind of event for one topic. It is stored, and never sent.
type notification struct{ AutoScalingGroupName, TopicARN, NotificationType string }

type putNotificationsInput struct {
	AutoScalingGroupName, TopicARN string
	NotificationTypes              []string
}

func (r *region) putNotifications(in putNotificationsInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	if in.TopicARN == "" || len(in.NotificationTypes) == 0 {
		return none{}, validationError("TopicARN and NotificationTypes are required.")
	}
	g.Notifications = where(g.Notifications, func(n notification) bool { return n.TopicARN != in.TopicARN })
	for _, kind := range sortedSet(in.NotificationTypes) {
		g.Notifications = append(g.Notifications, notification{g.Name, in.TopicARN, kind})
	}
	return none{}, nil
}

type describeNotificationsInput struct {
	autoScalingPage
	AutoScalingGroupNames []string
}

type notificationsOutput struct {
	NotificationConfigurations []notification
	NextToken                  string
}

func (r *region) describeNotifications(in describeNotificationsInput) (*notificationsOutput, error) {
	var found []notification
	for _, g := range r.Groups {
		if selected(in.AutoScalingGroupNames, g.Name) {
			found = append(found, g.Notifications...)
		}
	}
	key := func(n notification) string {
		return n.AutoScalingGroupName + " " + n.TopicARN + " " + n.NotificationType
	}
	found, next, err := paginate(r, found, key, in.page(), pageSizes{1, 50, 100})
	return &notificationsOutput{found, next}, err
}
