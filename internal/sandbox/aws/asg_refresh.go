package aws

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

const (
	refreshPending     = "Pending"
	refreshInProgress  = "InProgress"
	refreshCancelling  = "Cancelling"
	refreshRollingBack = "RollbackInProgress"
)

// refresh is an instance refresh. It runs until End is set.
type refresh struct {
	ID, Status, Reason string
	Serial             int
	Preferences        refreshPreferences
	Desired            *launchConfig `json:",omitempty"`
	Total, Left        int
	Start              time.Time
	// Moved is when the refresh last made progress.
	Moved time.Time
	End   time.Time `json:",omitzero"`
}

type refreshPreferences struct {
	MinHealthyPercentage, MaxHealthyPercentage  *int
	SkipMatching, AutoRollback                  bool
	ScaleInProtectedInstances, StandbyInstances string
	InstanceWarmup, CheckpointDelay, BakeTime   *int        `json:",omitempty"`
	CheckpointPercentages, AlarmSpecification   *query.Tree `json:",omitempty"`
}

func (g *group) runningRefresh() *refresh {
	if n := len(g.Refreshes); n > 0 && g.Refreshes[n-1].End.IsZero() {
		return g.Refreshes[n-1]
	}
	return nil
}

type startRefreshInput struct {
	AutoScalingGroupName, Strategy string
	DesiredConfiguration           *launchConfig
	Preferences                    refreshPreferences
}

type refreshIDOutput struct{ InstanceRefreshID string }

func (r *region) startRefresh(in startRefreshInput) (*refreshIDOutput, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return nil, err
	case g.runningRefresh() != nil:
		return nil, badRequest("InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
	case cmp.Or(in.Strategy, "Rolling") != "Rolling":
		return nil, validationError("The sandbox serves only the Rolling strategy.")
	}
	started := &refresh{Status: refreshPending, Start: r.now, Moved: r.now}
	if started.Preferences, err = in.Preferences.completed(g.Settings); err != nil {
		return nil, err
	}
	if in.DesiredConfiguration != nil {
		desired, err := r.patchLaunchConfig(g.Launch, *in.DesiredConfiguration)
		if err != nil {
			return nil, err
		}
		started.Desired = &desired
	}
	floatingVersion, floatingImage := r.floats(g.Launch)
	if floatingImage && (in.Preferences.SkipMatching || started.Desired != nil) {
		return nil, validationError("A launch template that names a Systems Manager parameter rules out skip matching and a desired configuration.")
	}
	if in.Preferences.SkipMatching && g.Launch.hasRequirements() {
		return nil, validationError("Skip matching is not supported for a group with instance requirements.")
	}
	if in.Preferences.AutoRollback && (started.Desired == nil || floatingVersion) {
		return nil, validationError("AutoRollback needs a desired configuration, and a group with a numbered template version.")
	}
	started.ID = r.newUUID()
	started.Serial = r.Serial
	g.Refreshes = append(g.Refreshes, started)
	return &refreshIDOutput{started.ID}, nil
}

func (p refreshPreferences) completed(s groupSettings) (refreshPreferences, error) {
	if p.MaxHealthyPercentage != nil && p.MinHealthyPercentage == nil {
		return p, validationError("MinHealthyPercentage is required with MaxHealthyPercentage.")
	}
	usual := valueOr(s.InstanceMaintenancePolicy, maintenancePolicy{90, 100})
	least, most := valueOr(p.MinHealthyPercentage, usual.MinHealthyPercentage), valueOr(p.MaxHealthyPercentage, usual.MaxHealthyPercentage)
	if least < 0 || least > 100 || most < 100 || most-least > 100 {
		return p, validationError("MinHealthyPercentage must be between 0 and 100, MaxHealthyPercentage between 100 and 200, and the two at most 100 apart.")
	}
	p.MinHealthyPercentage, p.MaxHealthyPercentage = &least, &most
	p.InstanceWarmup = cmp.Or(p.InstanceWarmup, s.DefaultInstanceWarmup, s.HealthCheckGracePeriod)
	p.ScaleInProtectedInstances, p.StandbyInstances = cmp.Or(p.ScaleInProtectedInstances, "Wait"), cmp.Or(p.StandbyInstances, "Wait")
	if !slices.Contains([]string{"Wait", "Ignore", "Refresh"}, p.ScaleInProtectedInstances) {
		return p, validationError("'%s' is not a valid ScaleInProtectedInstances.", p.ScaleInProtectedInstances)
	}
	return p, nil
}

func (r *region) cancelRefresh(in struct{ AutoScalingGroupName string }) (*refreshIDOutput, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	running := g.runningRefresh()
	if running == nil {
		return nil, badRequest("ActiveInstanceRefreshNotFound", "No in progress or pending Instance Refresh found for Auto Scaling group %s", g.Name)
	}
	running.Status, running.Moved = refreshCancelling, r.now
	return &refreshIDOutput{running.ID}, nil
}

type describeRefreshesInput struct {
	autoScalingPage
	AutoScalingGroupName string
	InstanceRefreshIDs   []string
}

type refreshView struct {
	InstanceRefreshID, AutoScalingGroupName, Status, StatusReason, Strategy string
	StartTime, EndTime                                                      time.Time
	InstancesToUpdate, PercentageComplete                                   int
	Preferences                                                             refreshPreferences
	DesiredConfiguration                                                    *launchConfig
}

type refreshesOutput struct {
	InstanceRefreshes []refreshView
	NextToken         string
}

func (r *region) describeRefreshes(in describeRefreshesInput) (*refreshesOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	refreshes := where(g.Refreshes, func(f *refresh) bool { return selected(in.InstanceRefreshIDs, f.ID) })
	key := func(f *refresh) string { return newestFirst(f.Start, f.Serial) }
	refreshes, next, err := paginate(r, refreshes, key, in.page(), pageSizes{1, 50, 100})
	views := convert(refreshes, func(f *refresh) refreshView {
		done := 100 * (f.Total - f.Left) / max(f.Total, 1)
		if f.Status == "Successful" {
			done = 100
		}
		return refreshView{f.ID, g.Name, f.Status, f.Reason, "Rolling", f.Start, f.End, f.Left, done, f.Preferences, f.Desired}
	})
	return &refreshesOutput{views, next}, err
}

// floats reports whether what c launches can change while c stays the same. version is true for $Latest or $Default, or if
// the template version is missing. image is true if the image comes from an SSM parameter.
func (r *region) floats(c launchConfig) (version, image bool) {
	ref := c.LaunchTemplate
	if ref == nil {
		ref = c.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	}
	t := r.lookupTemplate(ref.templateKey)
	if t == nil {
		return true, false
	}
	v, err := t.findVersion(ref.Version)
	return err != nil || strings.HasPrefix(ref.Version, "$"), err == nil && strings.HasPrefix(v.data().ImageID, "resolve:ssm:")
}
