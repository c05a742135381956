package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// The tags by which EKS marks the Auto Scaling group behind a node group.
const (
	EKSClusterTag   = "eks:cluster-name"
	EKSNodegroupTag = "eks:nodegroup-name"
)

// Watch implements the parts of cloud.Watcher that need only the Auto Scaling group behind a unit. Each adapter adds List and Look.
type Watch struct {
	notices *Notices

	api       *API
	templates *Templates
	region    string
	groupOf   GroupOf

	hardware      cloud.Memo[cloud.Hardware]
	configuration cloud.Memo[launch]

	mu sync.Mutex
	// scaled holds the names of the groups that a scaling policy drives.
	scaled map[string]bool
	// full holds, by group, the last time that the group was seen with all its machines.
	full       map[string]time.Time
	nodegroups map[string]describedNodegroup
}

// NewWatch returns a Watch for the region of the templates' fleet. It makes no request.
func NewWatch(templates *Templates, notices *Notices, groupOf GroupOf) *Watch {
	return &Watch{
		notices: notices, api: templates.api, templates: templates, region: templates.fleet.Region(), groupOf: groupOf,
		full: map[string]time.Time{}, nodegroups: map[string]describedNodegroup{},
	}
}

// Groups lists the region's Auto Scaling groups.
// It also refreshes the launch templates, the spot notices, and the set of groups that have an enabled scaling policy.
func (w *Watch) Groups(ctx context.Context) ([]*Group, error) {
	if _, err := w.templates.List(ctx); err != nil {
		return nil, err
	}
	policies, err := w.api.Policies(ctx, "")
	if err != nil {
		return nil, err
	}
	scaled := map[string]bool{}
	for _, policy := range policies {
		if policy.Enabled == nil || *policy.Enabled {
			scaled[aws.ToString(policy.AutoScalingGroupName)] = true
		}
	}
	w.mu.Lock()
	w.scaled = scaled
	w.mu.Unlock()
	w.notices.read(ctx)
	groups, err := w.read(ctx)
	if err == nil {
		w.keepOnly(groups)
	}
	return groups, err
}

// keepOnly forgets the groups that have gone, and the template versions that no group launches from.
func (w *Watch) keepOnly(groups []*Group) {
	exists, launched := map[string]bool{}, map[TemplateRef]bool{}
	for _, g := range groups {
		exists[g.Name()], launched[w.templates.Resolve(g.Template())] = true, true
	}
	w.templates.keepVersions(launched)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.full, func(name string, _ time.Time) bool { return !exists[name] })
	maps.DeleteFunc(w.nodegroups, func(name string, _ describedNodegroup) bool { return !exists[name] })
}

func (w *Watch) read(ctx context.Context, names ...string) ([]*Group, error) {
	began := time.Now()
	groups, err := w.api.Groups(ctx, names...)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range groups {
		if len(g.Machines()) >= Int(g.DesiredCapacity) && began.After(w.full[g.Name()]) {
			w.full[g.Name()] = began
		}
	}
	return groups, err
}

// Group reads one group, and fails if it has gone.
func (w *Watch) Group(ctx context.Context, name string) (*Group, error) {
	groups, err := w.read(ctx, name)
	if len(groups) == 0 {
		return nil, cmp.Or[error](err, &cloud.Error{Kind: cloud.NotFound, Call: "read asg/" + name, Cause: errors.New("it has been deleted")})
	}
	return groups[0], nil
}

// Watched returns the WatchedUnit for a unit and the group that it was made from. It also sets the unit's Bounds and Scaler.
func (w *Watch) Watched(g *Group, u *cloud.Unit) cloud.WatchedUnit {
	id := path.Join("aws", w.region) + "/" + g.Name()
	s := cloud.WatchedUnit{Unit: u, ID: id, BackingID: id, Tags: g.TagValues(), Lag: w.api.Pace.ReadLag}
	u.Bounds = &fleet.Size{Min: Int(g.MinSize), Max: Int(g.MaxSize)}
	if cmp.Or(aws.ToString(g.DesiredCapacityType), "units") != "units" ||
		slices.ContainsFunc(g.Overrides(), func(o types.LaunchTemplateOverrides) bool {
			return cmp.Or(aws.ToString(o.WeightedCapacity), "1") != "1"
		}) {
		s.UnsupportedReason = "its size counts weights, not machines"
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.scaled[g.Name()] {
		u.Scaler = cloud.Scaling
	}
	return s
}

// Inspect sets the problem of a unit that lacks machines, if a launch has failed since the unit last had all of them.
// An older failure has nothing to do with the current scale-up.
func (w *Watch) Inspect(ctx context.Context, listed cloud.WatchedUnit) (cloud.WatchedUnit, error) {
	listed.Unit = new(*listed.Unit)
	listed.Members = slices.Clone(listed.Members)
	w.notices.markAsRead(listed.Unit)
	if !Short(listed.Unit) {
		return listed, nil
	}
	group := w.groupOf(listed.Unit).Name()
	w.mu.Lock()
	since := w.full[group].Truncate(time.Second)
	w.mu.Unlock()
	launches, _, err := w.api.finishedLaunches(ctx, group, nil)
	for _, launch := range launches {
		// One launch of a scale-up may fail while a later one succeeds, so the search goes on past a success.
		// If the group was never seen with all its machines, only the newest launch counts.
		if !aws.ToTime(launch.StartTime).Before(since) && (noteFailure(listed.Unit, launch) || since.IsZero()) {
			break
		}
	}
	return listed, err
}

// Resize moves the desired capacity by delta.
func (w *Watch) Resize(ctx context.Context, have *cloud.Unit, delta int) error {
	return w.api.Resize(ctx, w.groupOf(have).Name(), have.Target+delta)
}

// LaunchIn implements cloud.ZoneLauncher.
func (w *Watch) LaunchIn(ctx context.Context, have *cloud.Unit, zone string, machines int) error {
	call := "launch machines of " + have.String() + " in " + zone
	out, err := Send(ctx, call, w.api.AutoScaling.LaunchInstances, &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: w.groupOf(have).AutoScalingGroupName, AvailabilityZones: []string{zone}, RequestedCapacity: Int32(machines),
		ClientToken: aws.String(uuid.NewString()), RetryStrategy: types.RetryStrategyNone,
	})
	if err != nil || len(out.Errors) == 0 {
		return err
	}
	why := aws.ToString(out.Errors[0].ErrorCode) + ": " + aws.ToString(out.Errors[0].ErrorMessage)
	return &cloud.Error{Kind: ReasonIn(why), Call: call, Cause: errors.New(why)}
}

// Release terminates members with a decrement, and detached machines through EC2. It never lowers the group's minimum.
func (w *Watch) Release(ctx context.Context, have *cloud.Unit, machines []cloud.Machine) error {
	g := w.groupOf(have)
	if err := w.api.TerminateDetached(ctx, machines); err != nil || !slices.ContainsFunc(machines, func(m cloud.Machine) bool { return !m.Detached }) {
		return err
	}
	removal, err := w.api.PlanRemoval(ctx, g.Name(), machines)
	if err != nil || len(removal.Machines) == 0 {
		return err
	}
	if least := Int(removal.Group.MinSize); removal.Size < least {
		return &cloud.Error{Kind: cloud.Conflict, Call: "remove machines of asg/" + g.Name(), Cause: fmt.Errorf("its minimum is %d", least)}
	}
	return w.api.Remove(ctx, removal, cloud.Order{})
}
