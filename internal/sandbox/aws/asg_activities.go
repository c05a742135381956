package aws

import (
	"slices"
	"time"
)

// keptActivities bounds the saved state of a group that fails for a long time.
const keptActivities = 200

// activity is one launch, termination or detachment. It is in progress until End.
type activity struct {
	ID, Description, Cause string
	Serial                 int
	Start, End             time.Time
	Zone                   string
	Failure                string `json:",omitempty"`
}

func (r *region) record(g *group, a activity) *activity {
	a.ID = r.newUUID()
	a.Serial, a.Start = r.Serial, r.now
	a.Cause = causeAt(r.now, a.Cause)
	if g.LastUpdate != "" {
		a.Cause, g.LastUpdate = causeAt(g.LastUpdateAt, g.LastUpdate)+"  "+a.Cause, ""
	}
	g.Activities = append(g.Activities, &a)
	g.Activities = g.Activities[max(0, len(g.Activities)-keptActivities):]
	return &a
}

func causeAt(at time.Time, cause string) string {
	return "At " + at.UTC().Format(time.RFC3339) + " " + cause + "."
}

func (a *activity) status(now time.Time) string {
	switch {
	case a.Failure != "":
		return "Failed"
	case now.Before(a.End):
		return "InProgress"
	}
	return "Successful"
}

type activityView struct {
	ActivityID, AutoScalingGroupName, AutoScalingGroupARN  string
	Description, Cause, Details, StatusCode, StatusMessage string
	StartTime, EndTime                                     time.Time
	Progress                                               int
}

// activityOf is an activity together with its group.
type activityOf struct {
	group *group
	*activity
}

func (r *region) viewActivity(a activityOf) activityView {
	v := activityView{
		ActivityID: a.ID, AutoScalingGroupName: a.group.Name, AutoScalingGroupARN: a.group.ARN,
		Description: a.Description, Cause: a.Cause, Details: `{"Availability Zone":"` + a.Zone + `"}`,
		StatusCode: a.status(r.now), StatusMessage: a.Failure, StartTime: a.Start, Progress: 50,
	}
	if !r.now.Before(a.End) {
		v.EndTime, v.Progress = a.End, 100
	}
	return v
}

type describeActivitiesInput struct {
	autoScalingPage
	AutoScalingGroupName string
	ActivityIDs          []string
	Filters              []autoScalingFilter
}

type activitiesOutput struct {
	Activities []activityView
	NextToken  string
}

func (r *region) describeActivities(in describeActivitiesInput) (*activitiesOutput, error) {
	const history = 6 * 7 * 24 * time.Hour
	groups, err := r.groupsToRead(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if len(in.ActivityIDs) > 50 {
		return nil, validationError("The number of activity ids that may be passed in is limited to 50")
	}
	var activities []activityOf
	for _, g := range groups {
		for _, a := range g.Activities {
			if selected(in.ActivityIDs, a.ID) && r.now.Sub(a.Start) <= history {
				activities = append(activities, activityOf{g, a})
			}
		}
	}
	for _, filter := range in.Filters {
		keep, err := r.activityFilter(filter, in.AutoScalingGroupName != "")
		if err != nil {
			return nil, err
		}
		activities = where(activities, keep)
	}
	key := func(a activityOf) string { return newestFirst(a.Start, a.Serial) }
	activities, next, err := paginate(r, activities, key, in.page(), pageSizes{1, 100, 100})
	return &activitiesOutput{convert(activities, r.viewActivity), next}, err
}

func (r *region) activityFilter(filter autoScalingFilter, oneGroup bool) (func(activityOf) bool, error) {
	switch filter.Name {
	case "Status":
		if !oneGroup {
			return nil, validationError("The Status filter can only be used with AutoScalingGroupName.")
		}
		return func(a activityOf) bool { return slices.Contains(filter.Values, a.status(r.now)) }, nil
	case "StartTimeLowerBound":
		bound, err := filter.time()
		return func(a activityOf) bool { return !a.Start.Before(bound) }, err
	case "StartTimeUpperBound":
		bound, err := filter.time()
		return func(a activityOf) bool { return !a.Start.After(bound) }, err
	}
	return nil, validationError("Filter type %s is not correct.", filter.Name)
}

func (f autoScalingFilter) time() (time.Time, error) {
	if len(f.Values) == 1 {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
			if t, err := time.Parse(layout, f.Values[0]); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, validationError("The filter %s takes one ISO 8601 timestamp.", f.Name)
}
