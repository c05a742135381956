package eks

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// taintSlots returns the taints' values keyed by "key:Effect". A node has at most one taint for each such key.
func taintSlots(taints []fleet.Taint) fleet.Labels {
	slots := fleet.Labels{}
	for _, t := range taints {
		slots[t.Key+":"+string(t.Effect)] = t.Value
	}
	return slots
}

// taintList converts the given keys of a taintSlots map to EKS's taints.
func taintList(slots []string, values fleet.Labels) (taints []types.Taint) {
	for _, slot := range slots {
		key, effect, _ := strings.Cut(slot, ":")
		taints = append(taints, types.Taint{Key: &key, Value: ptr.NonZero(values[slot]), Effect: amazon.Effects[fleet.TaintEffect(effect)]})
	}
	return taints
}

// configPlan is what UpdateNodegroupConfig is to change.
type configPlan struct {
	// live is zero until the node group exists.
	live           types.Nodegroup
	bounds         fleet.Size
	labels, taints amazon.MapEdit
	maxUnavailable fleet.Amount
	autoRepair     bool
}

// planConfig plans the settings of node group n, which may be nil.
// Settings that the file leaves out come from base, which is n or its origin.
func planConfig(want *layout.Unit, n, base *types.Nodegroup, ledger *amazon.Ledger) configPlan {
	from := configPlan{live: *base}
	g, c := want.Group, configPlan{live: ptr.Deref(n), bounds: boundsFor(want)}
	c.labels = ledger.Map("labels", c.live.Labels, want.NodeLabels())
	c.taints = ledger.Map("taints", taintSlots(amazon.TaintsOf(c.live)), taintSlots(g.Taints))
	c.maxUnavailable = amazon.Choose(ledger, "maxUnavailable", g.Rollout.MaxUnavailable, from.liveMaxUnavailable(), oneNode)
	// EKS refuses a maxUnavailable above the max. It is capped for each unit, because a group's units may differ in their max.
	if !c.maxUnavailable.Percent && (c.maxUnavailable != c.liveMaxUnavailable() || c.setsBounds()) {
		c.maxUnavailable.N = min(c.maxUnavailable.N, c.bounds.Max)
	}
	c.autoRepair = amazon.Choose(ledger, "autoRepair", g.EKS.AutoRepair, from.liveAutoRepair(), false)
	return c
}

// oneNode is EKS's default for maxUnavailable.
var oneNode = fleet.Amount{N: 1}

func (c configPlan) liveMaxUnavailable() fleet.Amount {
	live := ptr.Deref(c.live.UpdateConfig)
	return fleet.Amount{N: amazon.Int(cmp.Or(live.MaxUnavailablePercentage, live.MaxUnavailable)), Percent: live.MaxUnavailablePercentage != nil}
}

func (c configPlan) liveAutoRepair() bool {
	return aws.ToBool(ptr.Deref(c.live.NodeRepairConfig).Enabled)
}

func (c configPlan) setsBounds() bool { return boundsOf(&c.live) != c.bounds }

// patch returns a request with the settings that differ, and the same differences as changes for the plan. It never sets desiredSize.
func (c configPlan) patch() (in eks.UpdateNodegroupConfigInput, changes cloud.Changes) {
	count := func(n int) string {
		if n == 0 && c.live.NodegroupName == nil {
			return ""
		}
		return strconv.Itoa(n)
	}
	from, sizes := boundsOf(&c.live), &types.NodegroupScalingConfig{}
	if changes.Add("min", count(from.Min), strconv.Itoa(c.bounds.Min)) {
		sizes.MinSize, in.ScalingConfig = amazon.Int32(c.bounds.Min), sizes
	}
	if changes.Add("max", count(from.Max), strconv.Itoa(c.bounds.Max)) {
		sizes.MaxSize, in.ScalingConfig = amazon.Int32(c.bounds.Max), sizes
	}
	if !c.labels.Empty() {
		in.Labels = &types.UpdateLabelsPayload{RemoveLabels: c.labels.Remove}
		if len(c.labels.Put) > 0 {
			in.Labels.AddOrUpdateLabels = c.labels.Put
		}
		changes = append(changes, c.labels.Changes("labels", c.live.Labels)...)
	}
	if live := taintSlots(amazon.TaintsOf(c.live)); !c.taints.Empty() {
		in.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: taintList(c.taints.Put.Keys(), c.taints.Put), RemoveTaints: taintList(c.taints.Remove, live)}
		changes = append(changes, c.taints.Changes("taints", live)...)
	}
	if changes.Add("rollout.maxUnavailable", cloud.Unless(c.liveMaxUnavailable().String(), "0"), cloud.Unless(c.maxUnavailable.String(), "0")) {
		in.UpdateConfig = &types.NodegroupUpdateConfig{UpdateStrategy: ptr.Deref(c.live.UpdateConfig).UpdateStrategy}
		if limit := amazon.Int32(c.maxUnavailable.N); c.maxUnavailable.Percent {
			in.UpdateConfig.MaxUnavailablePercentage = limit
		} else {
			in.UpdateConfig.MaxUnavailable = limit
		}
	}
	if changes.Add("autoRepair", strconv.FormatBool(c.liveAutoRepair()), strconv.FormatBool(c.autoRepair)) {
		in.NodeRepairConfig = &types.NodeRepairConfig{}
		if c.autoRepair {
			*in.NodeRepairConfig = ptr.Deref(c.live.NodeRepairConfig)
		}
		in.NodeRepairConfig.Enabled = &c.autoRepair
	}
	return in, changes
}

// boundsFor raises the max of an evacuated node group to 1, since EKS takes no less.
func boundsFor(want *layout.Unit) fleet.Size {
	return fleet.Size{Min: want.Size.Min, Max: max(want.Size.Max, 1)}
}
