package aws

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
