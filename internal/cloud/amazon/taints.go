package amazon

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/fleet"
)

// Effects holds EKS's spelling of each effect of a taint.
var Effects = map[fleet.TaintEffect]types.TaintEffect{
	fleet.NoSchedule:       types.TaintEffectNoSchedule,
	fleet.PreferNoSchedule: types.TaintEffectPreferNoSchedule,
	fleet.NoExecute:        types.TaintEffectNoExecute,
}

// TaintsOf returns a node group's taints.
func TaintsOf(n types.Nodegroup) (taints []fleet.Taint) {
	for _, t := range n.Taints {
		for effect, spelling := range Effects {
			if spelling == t.Effect {
				taints = append(taints, fleet.Taint{Key: aws.ToString(t.Key), Value: aws.ToString(t.Value), Effect: effect})
			}
		}
	}
	return taints
}
