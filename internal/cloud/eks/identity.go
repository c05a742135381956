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
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// identity is what EKS fixes when it makes a node group.
type identity struct {
	zones, subnets, machineTypes []string
	role                         string
	capacity                     types.CapacityTypes
	amiType                      types.AMITypes
}

func (i identity) changes(to identity) (changes cloud.Changes) {
	changes.Add("zones", amazon.Join(i.zones), amazon.Join(to.zones))
	changes.Add("subnets", amazon.Join(amazon.Sorted(i.subnets)), amazon.Join(amazon.Sorted(to.subnets)))
	changes.Add("machineTypes", amazon.Join(i.machineTypes), amazon.Join(to.machineTypes))
	changes.Add("spot", strconv.FormatBool(i.capacity == types.CapacityTypesSpot), strconv.FormatBool(to.capacity == types.CapacityTypesSpot))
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
	if len(i.machineTypes) == 0 && r.version.MachineType() != "" {
		i.machineTypes = []string{r.version.MachineType()}
	}
	return i
}

func wantedIdentity(want *layout.Unit, from identity) (to identity, err error) {
	g := want.Group
	to, to.zones = from, want.Zones
	if len(g.MachineTypes) > 0 {
		to.machineTypes = g.MachineTypes
	}
	if want.Spot {
		to.capacity = types.CapacityTypesSpot
	} else if g.Spot != nil || !want.Adopted {
		to.capacity = types.CapacityTypesOnDemand
	}
	// The default type may change with drover, and must not strand a unit.
	if from.amiType == "" || g.Image != "" || g.EKS.AMIType != "" || from.amiType == types.AMITypesCustom && !want.Adopted {
		to.amiType = amiTypeOf(g)
	}
	if to.role = cmp.Or(g.EKS.NodeRole, g.Fleet.EKS.NodeRole, from.role); want.Adopted {
		to.role = cmp.Or(g.EKS.NodeRole, from.role)
	}
	if to.subnets, err = amazon.Subnets(want, from.zones, from.subnets); to.role == "" {
		err = errors.Join(err, fmt.Errorf("%s: it needs eks.nodeRole, the ARN of the nodes' IAM role", g.Fleet.Source.At("eks")))
	}
	return to, err
}
