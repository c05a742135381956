package google

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
)

// namesPerFilter keeps a request's URL short.
const namesPerFilter = 50

// Started returns when the machines last started, by name. A MIG's own listing does not say.
func (s MIGs) Started(ctx context.Context, machines []cloud.Machine) (map[string]time.Time, error) {
	started, byZone := map[string]time.Time{}, map[string][]string{}
	var zones []string
	for _, m := range machines {
		zones, byZone[m.Zone] = append(zones, m.Zone), append(byZone[m.Zone], m.Name)
	}
	note := func(page *compute.InstanceList) error {
		for _, i := range page.Items {
			for _, stamp := range []string{i.CreationTimestamp, i.LastStartTimestamp} {
				if at, err := time.Parse(time.RFC3339, stamp); err == nil && at.After(started[i.Name]) {
					started[i.Name] = at
				}
			}
		}
		return nil
	}
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(zones))) {
		for names := range slices.Chunk(byZone[zone], namesPerFilter) {
			// Compute's names hold nothing that a pattern would misread.
			call := s.API.Instances.List(s.Project, zone).Filter(`name eq "(`+strings.Join(names, "|")+`)"`).
				Fields("items(name,creationTimestamp,lastStartTimestamp)", "nextPageToken")
			what := "list machines in " + zone
			_, err := cloud.Ask(ctx, s.Pace, what, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, Wrap(what, call.Pages(ctx, note))
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return started, nil
}
