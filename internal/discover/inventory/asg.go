package inventory

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/ptr"
)

func listASGs(ctx context.Context, region string, options cloud.Options) ([]discover.Group, error) {
	cfg, err := amazon.Config(ctx, region, options)
	if err != nil {
		return nil, err
	}
	asgs, err := amazon.NewAPI(cfg, options.Pace).Groups(ctx)
	if err != nil {
		return nil, err
	}
	var groups []discover.Group
	for _, asg := range asgs {
		groups = append(groups, discover.Group{
			Name:   asg.Name(),
			Size:   amazon.Int(asg.DesiredCapacity),
			Bounds: discover.Bounds{Min: amazon.Int(asg.MinSize), Max: amazon.Int(asg.MaxSize)},
			Tags:   discover.Tags(asg.TagValues()),
			// A group has a status only while it is being deleted.
			Deleting: ptr.Deref(asg.Status) != "",
		})
	}
	return groups, nil
}
