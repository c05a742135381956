package gce

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Revert implements cloud.Reverter.
func (p *Provider) Revert(ctx context.Context, have, before *cloud.Unit) error {
	r, earlier := recordOf(have), recordOf(before)
	from := settingsOf(r.mig)
	current, to := recipeOf(r.template, from, p.templatesOf(r.mig)), from
	template, machines := currentTemplate(r.mig), map[string]int{}
	if earlier.mig != nil {
		was := settingsOf(earlier.mig)
		template, to.machineTypes, to.oneRank = currentTemplate(earlier.mig), was.machineTypes, was.oneRank
	}
	// Without its cluster, drover sees no machine serve. Those that run are then the best guess.
	running := slicesx.Filter(r.machines, func(m *compute.ManagedInstance) bool {
		return google.StateOf(m) == cloud.Healthy && current.outdates(m)
	})
	if serving := slicesx.Filter(running, func(m *compute.ManagedInstance) bool { return have.Serves(m.Name) }); len(serving) > 0 {
		running = serving
	}
	for _, m := range running {
		if link := ptr.Deref(m.Version).InstanceTemplate; link != "" {
			if machines[link]++; machines[link] > machines[template] {
				template = link
			}
		}
	}
	body := patchTo(r.mig, from, to).body
	p.retemplate(body, r, template)
	return p.patch(ctx, "put back the template of "+have.String(), have.Resource, r.mig.Fingerprint, body, uuid.NewString())
}
