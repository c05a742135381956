package asg

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// balancerGrace gives a machine time to boot. With AWS's default of 0, a load balancer's health check would get every new machine replaced.
const balancerGrace = 5 * time.Minute

const scheduledActions = "ScheduledActions"

var defaultTermination = []string{"Default"}

// settings are the plain fields of UpdateAutoScalingGroup that drover sets.
type settings struct {
	bounds              fleet.Size
	healthCheck         fleet.HealthCheck
	grace               time.Duration
	capacityRebalance   bool
	terminationPolicies []string
}

// settingsOf returns AWS's defaults for a nil group.
func settingsOf(live *amazon.Group) settings {
	g := ptr.Deref(live)
	s := settings{
		bounds:      fleet.Size{Min: amazon.Int(g.MinSize), Max: amazon.Int(g.MaxSize)},
		healthCheck: cmp.Or(fleet.HealthCheck(aws.ToString(g.HealthCheckType)), fleet.HealthEC2),
		grace:       time.Duration(amazon.Int(g.HealthCheckGracePeriod)) * time.Second,

		capacityRebalance: aws.ToBool(g.CapacityRebalance), terminationPolicies: g.TerminationPolicies,
	}
	if len(s.terminationPolicies) == 0 {
		s.terminationPolicies = defaultTermination
	}
	return s
}

func wantedSettings(want *layout.Unit, from settings, ledger *amazon.Ledger) settings {
	options := want.Group.AWS
	var (
		grace       *time.Duration
		termination *[]string
	)
	if options.HealthCheckGrace != nil {
		grace = &options.HealthCheckGrace.Duration
	} else if options.HealthCheck == fleet.HealthELB && !want.Adopted {
		grace = new(balancerGrace)
	}
	if len(options.TerminationPolicies) > 0 {
		termination = &options.TerminationPolicies
	}
	return settings{
		bounds:              want.Size,
		healthCheck:         amazon.Choose(ledger, "healthCheck", ptr.NonZero(options.HealthCheck), from.healthCheck, fleet.HealthEC2),
		grace:               amazon.Choose(ledger, "healthCheckGrace", grace, from.grace, 0),
		capacityRebalance:   amazon.Choose(ledger, "capacityRebalance", options.CapacityRebalance, from.capacityRebalance, false),
		terminationPolicies: amazon.Choose(ledger, "terminationPolicies", termination, from.terminationPolicies, defaultTermination),
	}
}

// patch returns a request with the fields that differ, and the same differences as changes for the plan.
// It never sets DesiredCapacity, which belongs to the autoscaler.
func (s settings) patch(to settings) (in autoscaling.UpdateAutoScalingGroupInput, changes cloud.Changes) {
	if changes.Add("min", strconv.Itoa(s.bounds.Min), strconv.Itoa(to.bounds.Min)) {
		in.MinSize = amazon.Int32(to.bounds.Min)
	}
	if changes.Add("max", strconv.Itoa(s.bounds.Max), strconv.Itoa(to.bounds.Max)) {
		in.MaxSize = amazon.Int32(to.bounds.Max)
	}
	if changes.Add("healthCheck", string(s.healthCheck), string(to.healthCheck)) {
		in.HealthCheckType = aws.String(string(to.healthCheck))
	}
	if changes.Add("healthCheckGrace", s.grace.String(), to.grace.String()) {
		in.HealthCheckGracePeriod = amazon.Int32(int(to.grace.Seconds()))
	}
	if changes.Add("capacityRebalance", strconv.FormatBool(s.capacityRebalance), strconv.FormatBool(to.capacityRebalance)) {
		in.CapacityRebalance = &to.capacityRebalance
	}
	if changes.Add("terminationPolicies", amazon.Join(s.terminationPolicies), amazon.Join(to.terminationPolicies)) {
		in.TerminationPolicies = to.terminationPolicies
	}
	return in, changes
}

// placement is where a group starts machines.
type placement struct{ zones, subnets []string }

func placementOf(live *amazon.Group) placement {
	g := ptr.Deref(live)
	subnets := strings.FieldsFunc(aws.ToString(g.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' })
	return placement{zones: slicesx.SortedSet(g.AvailabilityZones), subnets: subnets}
}

func (p placement) changes(to placement) (changes cloud.Changes) {
	changes.Add("zones", amazon.Join(p.zones), amazon.Join(to.zones))
	changes.Add("subnets", amazon.Join(slicesx.SortedSet(p.subnets)), amazon.Join(slicesx.SortedSet(to.subnets)))
	return changes
}

// request returns the zones as well as the subnets, so that AWS refuses a subnet that the file lists under the wrong zone.
func (p placement) request() (zones []string, subnets *string) {
	return p.zones, aws.String(strings.Join(p.subnets, ","))
}

func wantedSuspensions(l amazon.Lineage) (names []string) {
	g := l.Want.Group
	if g.AWS.SuspendProcesses != nil {
		names = []string{}
	}
	for _, process := range g.AWS.SuspendProcesses {
		names = append(names, string(process))
	}
	// AZRebalance would undo cluster-autoscaler's choice of zone, and it terminates nodes without draining them.
	if !g.Source.Has("aws", "suspendProcesses") && (l.Inherits || !l.Want.Adopted) && g.IsWorker() && (len(l.Want.Zones) > 1 || l.Want.Narrowed) {
		names = append(names, string(fleet.AZRebalance))
	}
	// In an evacuated unit, a schedule would raise the bounds again.
	if l.Want.Evacuated && !slices.Contains(names, scheduledActions) {
		names = append(names, scheduledActions)
	}
	return names
}
