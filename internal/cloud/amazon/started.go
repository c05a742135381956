package amazon

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Started returns when a group's machines were launched, by id. Auto Scaling does not say.
func (a *API) Started(ctx context.Context, group string) (map[string]time.Time, error) {
	instances, err := a.instances(ctx, "list the machines of asg/"+group, tagFilter(memberOfTag, group))
	started := make(map[string]time.Time, len(instances))
	for _, i := range instances {
		started[aws.ToString(i.InstanceId)] = aws.ToTime(i.LaunchTime)
	}
	return started, err
}
