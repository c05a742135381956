package eks

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Blueprint describes the node group of a new unit, so that another tool can create it.
// A field is "" if the file leaves it open, or leaves it to EKS.
type Blueprint struct {
	NodeRole, CapacityType           string
	AMIType, Version, ReleaseVersion string
	Labels                           fleet.Labels
	Taints                           []Taint
	MaxUnavailable                   fleet.Amount
	Template                         amazon.TemplateSpec
	// TypeIsInTemplate means that the template names the machine type, and the node group must not.
	TypeIsInTemplate bool
}

// Taint is a taint as EKS spells it.
type Taint struct{ Key, Value, Effect string }

// BlueprintOf returns the blueprint of a unit. It makes no request.
func BlueprintOf(u *layout.Unit) Blueprint {
	to, _ := wantedIdentity(u, identity{}, amazon.LedgerOf(u.Group.Name, nil)) // it fails only for a missing role or subnet
	config, options := planOffline(u, nil).config, u.Group.EKS
	b := Blueprint{
		NodeRole: to.role, CapacityType: string(to.capacity), Version: wantedVersion(options, to.amiType), ReleaseVersion: options.ReleaseVersion,
		Labels: config.labels.Put, MaxUnavailable: config.maxUnavailable, Template: amazon.TemplateSpec{Unit: u, RootDevice: dataDevice(to.amiType)},
		TypeIsInTemplate: to.typeIsInTemplate(),
	}
	if to.amiType != types.AMITypesCustom {
		b.AMIType = string(to.amiType)
	}
	for _, t := range taintList(config.taints.Put.Keys(), config.taints.Put) {
		b.Taints = append(b.Taints, Taint{Key: *t.Key, Value: aws.ToString(t.Value), Effect: string(t.Effect)})
	}
	return b
}
