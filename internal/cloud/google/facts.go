package google

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// namesPerFilter keeps a request's URL short.
const namesPerFilter = 50

// Facts returns the machines' Facts by name, without Image. It skips machines that do not exist or are in a zone that does not answer.
func (s MIGs) Facts(ctx context.Context, machines []cloud.Machine) (map[string]cloud.Facts, error) {
	facts, byZone := map[string]cloud.Facts{}, map[string][]string{}
	for _, m := range machines {
		if m.Exists() && m.Zone != "" && !s.Outage.Has(m.Zone) {
			byZone[m.Zone] = append(byZone[m.Zone], m.Name)
		}
	}
	note := func(page *compute.InstanceList) error {
		for _, i := range page.Items {
			scheduling := ptr.Deref(i.Scheduling)
			fact := cloud.Facts{MachineKind: cloud.MachineKind{Type: path.Base(i.MachineType), Spot: scheduling.Preemptible || scheduling.ProvisioningModel == "SPOT"}}
			for _, gpu := range i.GuestAccelerators {
				fact.GPUs = fleet.GPUs{Type: path.Base(gpu.AcceleratorType), Count: int(gpu.AcceleratorCount)}
			}
			for _, stamp := range []string{i.CreationTimestamp, i.LastStartTimestamp} {
				if at, err := time.Parse(time.RFC3339, stamp); err == nil && at.After(fact.Started) {
					fact.Started = at
				}
			}
			facts[i.Name] = fact
		}
		return nil
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		for names := range slices.Chunk(byZone[zone], namesPerFilter) {
			// Compute's names contain no character that is special in a regular expression.
			call := s.API.Instances.List(s.Project, zone).Filter(`name eq "(`+strings.Join(names, "|")+`)"`).
				Fields("items(name,creationTimestamp,lastStartTimestamp,machineType,scheduling,guestAccelerators)", "nextPageToken")
			what := "list machines in " + zone
			_, err := cloud.Ask(ctx, s.Pace, what, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, Wrap(what, call.Pages(ctx, note))
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return facts, nil
}
