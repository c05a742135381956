package aws

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

// groupSettings are the fields that have the same form in create requests, update requests and describe replies.
type groupSettings struct {
	DefaultCooldown, HealthCheckGracePeriod               *int               `json:",omitempty"`
	DefaultInstanceWarmup, MaxInstanceLifetime            *int               `json:",omitempty"`
	CapacityRebalance, NewInstancesProtectedFromScaleIn   *bool              `json:",omitempty"`
	PlacementGroup                                        *string            `json:",omitempty"`
	HealthCheckType, DeletionProtection                   string             `json:",omitempty"`
	DesiredCapacityType, ServiceLinkedRoleARN, Context    string             `json:",omitempty"`
	TerminationPolicies                                   []string           `json:",omitempty"`
	InstanceMaintenancePolicy                             *maintenancePolicy `json:",omitempty"`
	AvailabilityZoneDistribution, InstanceLifecyclePolicy *query.Tree        `json:",omitempty"`
	AvailabilityZoneImpairmentPolicy                      *query.Tree        `json:",omitempty"`
	CapacityReservationSpecification                      *query.Tree        `json:",omitempty"`
}

type maintenancePolicy struct{ MinHealthyPercentage, MaxHealthyPercentage int }

func defaultSettings() groupSettings {
	setting := func(name, value string) *query.Tree {
		return &query.Tree{Fields: map[string]*query.Tree{name: {Value: value}}}
	}
	return groupSettings{
		DefaultCooldown: new(300), HealthCheckGracePeriod: new(0), HealthCheckType: "EC2",
		NewInstancesProtectedFromScaleIn: new(false), TerminationPolicies: []string{"Default"},
		ServiceLinkedRoleARN:             "arn:aws:iam::" + accountID + ":role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
		AvailabilityZoneDistribution:     setting("CapacityDistributionStrategy", "balanced-best-effort"),
		CapacityReservationSpecification: setting("CapacityReservationPreference", "default"),
	}
}

// patched returns the settings with the fields that p sets applied. Some fields have a sentinel value, such as -1, that clears them.
func (s groupSettings) patched(p groupSettings) (groupSettings, error) {
	s.DefaultCooldown = cmp.Or(p.DefaultCooldown, s.DefaultCooldown)
	s.HealthCheckGracePeriod = cmp.Or(p.HealthCheckGracePeriod, s.HealthCheckGracePeriod)
	s.DefaultInstanceWarmup = clearedBy(-1, cmp.Or(p.DefaultInstanceWarmup, s.DefaultInstanceWarmup))
	s.MaxInstanceLifetime = clearedBy(0, cmp.Or(p.MaxInstanceLifetime, s.MaxInstanceLifetime))
	s.CapacityRebalance = cmp.Or(p.CapacityRebalance, s.CapacityRebalance)
	s.NewInstancesProtectedFromScaleIn = cmp.Or(p.NewInstancesProtectedFromScaleIn, s.NewInstancesProtectedFromScaleIn)
	s.PlacementGroup = clearedBy("", cmp.Or(p.PlacementGroup, s.PlacementGroup))
	s.HealthCheckType = cmp.Or(p.HealthCheckType, s.HealthCheckType)
	s.DeletionProtection = cmp.Or(p.DeletionProtection, s.DeletionProtection)
	s.DesiredCapacityType = cmp.Or(p.DesiredCapacityType, s.DesiredCapacityType)
	s.ServiceLinkedRoleARN = cmp.Or(p.ServiceLinkedRoleARN, s.ServiceLinkedRoleARN)
	s.Context = cmp.Or(p.Context, s.Context)
	s.InstanceMaintenancePolicy = clearedBy(maintenancePolicy{-1, -1}, cmp.Or(p.InstanceMaintenancePolicy, s.InstanceMaintenancePolicy))
	s.AvailabilityZoneDistribution = cmp.Or(p.AvailabilityZoneDistribution, s.AvailabilityZoneDistribution)
	s.InstanceLifecyclePolicy = cmp.Or(p.InstanceLifecyclePolicy, s.InstanceLifecyclePolicy)
	s.AvailabilityZoneImpairmentPolicy = cmp.Or(p.AvailabilityZoneImpairmentPolicy, s.AvailabilityZoneImpairmentPolicy)
	s.CapacityReservationSpecification = cmp.Or(p.CapacityReservationSpecification, s.CapacityReservationSpecification)
	if len(p.TerminationPolicies) > 0 {
		s.TerminationPolicies = p.TerminationPolicies
	}
	switch {
	case valueOr(s.MaxInstanceLifetime, 86400) < 86400:
		return s, validationError("maxInstanceLifetime must be equal to 0 or at least 86400 seconds.")
	case *s.DefaultCooldown < 0 || *s.HealthCheckGracePeriod < 0 || valueOr(s.DefaultInstanceWarmup, 0) < 0:
		return s, validationError("The cooldown, grace period and warmup cannot be negative.")
	case !slices.Contains([]string{"", "none", "prevent-force-deletion", "prevent-all-deletion"}, s.DeletionProtection):
		return s, validationError("'%s' is not a valid DeletionProtection.", s.DeletionProtection)
	}
	return s, nil
}

func clearedBy[T comparable](sentinel T, value *T) *T {
	if value != nil && *value == sentinel {
		return nil
	}
	return value
}
