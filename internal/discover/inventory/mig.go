package inventory

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/discover"
)

func listMIGs(ctx context.Context, place discover.Place, options cloud.Options) ([]discover.Group, error) {
	service, err := google.NewCompute(ctx, options)
	if err != nil {
		return nil, err
	}
	var migs []*compute.InstanceGroupManager
	if region := place.GoogleRegion(); region != "" {
		migs, err = google.ListMIGs(ctx, service, options.Pace, place.Project, region)
	} else {
		migs, err = listWholeProject(ctx, service, options.Pace, place.Project)
	}
	if err != nil {
		return nil, err
	}
	var groups []discover.Group
	for _, mig := range migs {
		link, _ := google.ParseLink(mig.SelfLink) // Compute's own links always parse
		if liesIn(place, mig, link) {
			groups = append(groups, discover.Group{
				Name: mig.Name, Size: int(mig.TargetSize),
				Project: place.Project, Location: path.Base(link.Scope), Regional: link.Zone() == "",
			})
		}
	}
	return groups, nil
}

// liesIn counts a regional MIG as lying in each of its zones.
func liesIn(place discover.Place, mig *compute.InstanceGroupManager, link google.Link) bool {
	if place.Zone == "" {
		return place.Region == "" || google.InRegion(link.Scope, place.Region)
	}
	return link.Zone() == place.Zone || slices.ContainsFunc(google.Value(mig.DistributionPolicy).Zones,
		func(z *compute.DistributionPolicyZoneConfiguration) bool { return path.Base(z.Zone) == place.Zone })
}

// listWholeProject fails if any scope is missing. ListAll excuses a scope that
// it can place in another region, so it is given bare names, which it cannot.
func listWholeProject(ctx context.Context, service *compute.Service, pace cloud.Pace, project string) ([]*compute.InstanceGroupManager, error) {
	return google.ListAll(ctx, pace, "list instance groups", "", func(ctx context.Context, token string) (page google.Page[*compute.InstanceGroupManager], err error) {
		list, err := service.InstanceGroupManagers.AggregatedList(project).Context(ctx).Do(google.PageToken(token)...)
		if err != nil {
			return page, err
		}
		page.Next, page.Warning = list.NextPageToken, google.Value(list.Warning).Code
		for _, scope := range list.Unreachables {
			page.Unreachables = append(page.Unreachables, path.Base(scope))
		}
		for scope, part := range list.Items {
			page.Add(path.Base(scope), part.InstanceGroupManagers, google.Value(part.Warning).Code)
		}
		return page, nil
	})
}
