package gce

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

// Starting a machine by name gives it an empty per-instance configuration. Google documents that this does not make a MIG stateful.
// To be safe, drover decides by what the configurations hold, and not by the MIG's stateful flag.

func stateful(r *record) bool {
	return hasStatefulPolicy(r.mig) ||
		slices.ContainsFunc(r.machines, func(m *compute.ManagedInstance) bool { return preserves(m.PreservedStateFromConfig) }) ||
		slices.ContainsFunc(r.configs, func(c *compute.PerInstanceConfig) bool { return preserves(c.PreservedState) })
}

func hasStatefulPolicy(mig *compute.InstanceGroupManager) bool {
	policy := ptr.Deref(ptr.Deref(mig.StatefulPolicy).PreservedState)
	return len(policy.Disks)+len(policy.InternalIPs)+len(policy.ExternalIPs) > 0
}

func preserves(state *compute.PreservedState) bool {
	return state != nil && len(state.Disks)+len(state.InternalIPs)+len(state.ExternalIPs)+len(state.Metadata) > 0
}

func flaggedStateful(mig *compute.InstanceGroupManager) bool {
	return ptr.Deref(ptr.Deref(mig.Status).Stateful).HasStatefulConfig
}

// readConfigs lists the per-instance configurations of a MIG that is flagged as stateful for no visible reason.
// The list of machines is not enough, because a machine shows its configuration only after it has been applied.
func (p *Provider) readConfigs(ctx context.Context, u *cloud.Unit) (err error) {
	r := recordOf(u)
	if r.configs = nil; flaggedStateful(r.mig) && !stateful(r) {
		r.configs, err = p.listConfigs(ctx, u.Resource)
	}
	return err
}

// startedByName matches the suffix of the machine names that drover picks: for replacements, and for machines that `drover serve`
// adds.
var startedByName = regexp.MustCompile(fmt.Sprintf(`-([0-9a-v]{%d}|[2-7a-z]{%d})$`, google.ReplacementSuffix, randomSuffix))

// dropEmptyConfigs deletes the empty per-instance configurations that come from starting machines by name.
// They can flag the MIG as stateful, which rules out an autoscaler, the updater and redistribution. The machines keep running.
// Someone may use an empty configuration to keep a machine's name, so only those with drover's kind of name are deleted.
func (p *Provider) dropEmptyConfigs(ctx context.Context, have *cloud.Unit) error {
	r := recordOf(have)
	if len(r.configs) == 0 || stateful(r) || have.Mark.Generation == 0 && !have.Held {
		return nil
	}
	var names []string
	for _, config := range r.configs {
		if startedByName.MatchString(config.Name) && strings.HasPrefix(config.Name, namePrefixOf(r.mig)) {
			names = append(names, config.Name)
		}
	}
	for batch := range slices.Chunk(names, google.MaxPerCall) {
		if err := p.mutate(ctx, "drop the empty per-instance configurations of "+have.String(), p.deleteConfigs(have.Resource, batch)); err != nil {
			return err
		}
	}
	return nil
}

// freesMachines reports whether Google may move machines between zones in a way that it could not before.
func (s migSettings) freesMachines(before migSettings) bool {
	return s.redistribute && !before.redistribute || s.repairChangesZone && !before.repairChangesZone
}

// checkStateful returns an error if the MIG is stateful and the file asks for something that such a MIG cannot have.
func checkStateful(r *record, plan unitPlan) error {
	if (plan.to.freesMachines(plan.from) || plan.scaler.stays && r.scaler == nil) && stateful(r) {
		return fmt.Errorf("%s is stateful, which rules out autoscaler, gce.redistribute and gce.repairChangesZone", plan.unit.Name)
	}
	return nil
}

func checkStateless(predecessors []*cloud.Unit) error {
	if i := slices.IndexFunc(predecessors, func(u *cloud.Unit) bool { return stateful(recordOf(u)) }); i >= 0 {
		return fmt.Errorf("the change needs a new MIG, but %s is stateful, and its machines' disks and addresses would not move; "+
			"add the new settings as a group of another name, move the data, then remove this group and apply with --prune", predecessors[i].Name)
	}
	return nil
}
