package eks

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// identity holds the settings of a node group that EKS cannot change after it has created it.
type identity struct {
	zones, subnets, machineTypes []string
	role                         string
	capacity                     types.CapacityTypes
	amiType                      types.AMITypes
}

func (i identity) changes(to identity) (changes cloud.Changes) {
	changes.Add("zones", amazon.Join(i.zones), amazon.Join(to.zones))
	changes.Add("subnets", amazon.Join(slicesx.SortedSet(i.subnets)), amazon.Join(slicesx.SortedSet(to.subnets)))
	changes.Add("machineTypes", amazon.Join(i.machineTypes), amazon.Join(to.machineTypes))
	changes.Add("spot", strconv.FormatBool(i.capacity == types.CapacityTypesSpot), strconv.FormatBool(to.capacity == types.CapacityTypesSpot))
	changes.Add("capacityBlock", strconv.FormatBool(i.typeIsInTemplate()), strconv.FormatBool(to.typeIsInTemplate()))
	changes.Add("amiType", string(i.amiType), string(to.amiType))
	changes.Add("nodeRole", i.role, to.role)
	return changes
}

func identityOf(have *cloud.Unit) identity {
	r := recordOf(have)
	n := ptr.Deref(r.nodegroup)
	i := identity{
		zones: ptr.Deref(have).Zones, subnets: n.Subnets, machineTypes: n.InstanceTypes,
		role: aws.ToString(n.NodeRole), capacity: n.CapacityType, amiType: n.AmiType,
	}
	if len(i.machineTypes) == 0 && r.descent.Live.MachineType() != "" {
		i.machineTypes = []string{r.descent.Live.MachineType()}
	}
	return i
}

// typeIsInTemplate reports whether the launch template must name the machine type.
// That is so for a capacity block, whose template must match its reservation.
func (i identity) typeIsInTemplate() bool { return i.capacity == types.CapacityTypesCapacityBlock }

func wantedIdentity(want *layout.Unit, from identity, ledger *amazon.Ledger) (to identity, err error) {
	g := want.Group
	to = identity{zones: want.Zones, machineTypes: amazon.MachineTypes(want, from.machineTypes, ledger)}
	var capacity types.CapacityTypes
	switch {
	case want.Spot:
		capacity = types.CapacityTypesSpot
	case amazon.UsesCapacityBlock(g):
		capacity = types.CapacityTypesCapacityBlock
	case g.Spot != nil || !want.Adopted:
		capacity = types.CapacityTypesOnDemand
	}
	to.capacity, to.role = capacity, cmp.Or(g.EKS.NodeRole, g.Fleet.EKS.NodeRole, from.role)
	if want.Adopted && from.role != "" {
		to.capacity = doc.Override(ledger.Originals, "capacity", ptr.NonZero(capacity), from.capacity)
		to.role = doc.Override(ledger.Originals, "nodeRole", ptr.NonZero(g.EKS.NodeRole), from.role)
	}
	// A newer drover may have another default image type. An existing unit keeps its type, so that an upgrade causes no handover.
	var amiType types.AMITypes
	if g.Image != "" || g.EKS.AMIType != "" {
		amiType = amiTypeOf(g)
	}
	switch standard := standardFor(to.machineTypes); {
	case !want.Adopted && amiType != "":
		ledger.Claim("amiType")
	case !want.Adopted && ledger.Claimed("amiType"):
		amiType = standard
	case !want.Adopted:
		amiType = from.amiType
	case from.amiType != "":
		given := amiType != ""
		amiType = doc.Override(ledger.Originals, "amiType", ptr.NonZero(amiType), from.amiType)
		// The original image type may not suit the machine types that the file has set since the adoption.
		if !given && amiType != from.amiType && (architectureOf(amiType) != architectureOf(standard) || driverless(amiType, to.machineTypes) != "") {
			amiType = refit(amiType, standard)
		}
	}
	if to.amiType = amiType; amiType == "" || amiType == types.AMITypesCustom && !want.Adopted {
		to.amiType = amiTypeOf(g)
	}
	if to.subnets, err = amazon.Subnets(want, from.zones, from.subnets, ledger); to.role == "" {
		err = errors.Join(err, fmt.Errorf("%s: it needs eks.nodeRole, the ARN of the nodes' IAM role", g.Fleet.Source.At("eks")))
	}
	if to.typeIsInTemplate() && len(to.machineTypes) > 1 {
		err = errors.Join(err, fmt.Errorf("%s: a capacity block is of one machine type; name it in machineTypes", g.Source))
	}
	return to, err
}
