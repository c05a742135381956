package inventory

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/ptr"
)

func listMIGs(ctx context.Context, place discover.Place, options cloud.Options) ([]discover.Group, error) {
	service, err := google.NewCompute(ctx, options)
	if err != nil {
		return nil, err
	}
	migs, err := google.ListMIGs(ctx, service, options.Pace, place.Project, place.GoogleRegion())
	if err != nil {
		return nil, err
	}
	var groups []discover.Group
	for _, mig := range migs {
		link, _ := google.ParseLink(mig.SelfLink) // Compute's own links always parse
		if liesIn(place, mig, link) {
			groups = append(groups, discover.Group{
				Name: mig.Name, Size: int(mig.TargetSize),
				Project: place.Project, Location: path.Base(link.Scope), Regional: link.Zone() == "", RunByGKE: google.NamedByGKE(mig.Name),
			})
		}
	}
	return groups, nil
}

// liesIn reports whether the MIG is in the place. A regional MIG is in each of its zones.
func liesIn(place discover.Place, mig *compute.InstanceGroupManager, link google.Link) bool {
	if place.Zone == "" {
		return place.Region == "" || google.InRegion(link.Scope, place.Region)
	}
	return link.Zone() == place.Zone || slices.ContainsFunc(ptr.Deref(mig.DistributionPolicy).Zones,
		func(z *compute.DistributionPolicyZoneConfiguration) bool { return path.Base(z.Zone) == place.Zone })
}
