package amazon

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// SpotMachines returns the ids of a group's spot machines. Auto Scaling does not say which they are.
func (a *API) SpotMachines(ctx context.Context, group string) (ids []string, err error) {
	instances, err := a.instances(ctx, "list the machines of asg/"+group, tagFilter(memberOfTag, group))
	for _, i := range instances {
		if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	return ids, err
}

// filterEscaper keeps a name from being read as a pattern.
var filterEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)
