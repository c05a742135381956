package gce

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// inspect lists a MIG's machines, sets the unit's Members, and corrects its counts.
func (p *Provider) inspect(ctx context.Context, u *cloud.Unit) error {
	machines, err := p.migs().Machines(ctx, u.Resource)
	if err != nil {
		return err
	}
	r := recordOf(u)
	r.machines, u.Members = nil, make([]cloud.Machine, 0, len(machines))
	u.Problem, u.Running, u.ByZone, u.MachinesUse = nil, 0, map[string]cloud.ZoneCount{}, nil
	current := recipeOf(r.template, settingsOf(r.mig), p.templatesOf(r.mig))
	for _, m := range machines {
		template := cloud.Resource{Kind: kindTemplate, Name: templateOf(m)}
		if !slices.Contains(u.MachinesUse, template) {
			u.MachinesUse = append(u.MachinesUse, template)
		}
		if m.CurrentAction == "DELETING" {
			u.Leaving++
		}
		if !onStandby(m) {
			r.machines = append(r.machines, m)
			p.migs().AddMember(u, m, current.outdates(m))
		}
	}
	google.SortMembers(u)
	pairUp(u)
	if len(p.outage.Zones()) > 0 {
		u.Withhold(func(m cloud.Machine) string {
			return either(p.outage.Has(m.Zone), "the zone of machine "+m.Name+" does not answer", "")
		})
	}
	u.Surge = surgeOf(u)
	u.Spare += u.Surge
	if err := p.readConfigs(ctx, u); err != nil {
		return err
	}
	if stateful(r) || u.Target >= sizeLimit(u.Resource) {
		u.ByName = cloud.ByRecreation
	}
	u.SurgesSimply = u.ByName == cloud.BySurge && u.Scaler == cloud.NoScaler && !redistributes(r.mig)
	if u.Problem == nil && r.scaler != nil {
		u.Problem = scalerProblem(r.scaler, u)
	}
	return nil
}

// onStandby reports whether the MIG keeps the machine stopped or suspended. Such a machine does not count toward its size.
func onStandby(m *compute.ManagedInstance) bool {
	return m.TargetStatus == "STOPPED" || m.TargetStatus == "SUSPENDED"
}

// surgeOf counts the machines beyond its target that a roll has started in a unit.
func surgeOf(u *cloud.Unit) int {
	if u.Surplus == 0 && !proactive(recordOf(u).mig) {
		return 0
	}
	return max(len(slicesx.Filter(u.Members, cloud.Machine.Exists))-u.Target, 0)
}

// pairUp finds the replacements among a unit's members, and subtracts them from its target.
func pairUp(u *cloud.Unit) {
	var staying int
	u.Surplus, staying = google.PairUp(u.Members)
	// The MIG was read before its machines were listed.
	// Its size may therefore miss a surge, or include machines that were removed since.
	leaving := len(u.Members) - staying
	if gone := u.Target - staying; u.Surplus > 0 || gone > 0 && gone <= leaving && !proactive(recordOf(u).mig) {
		u.Target = staying - u.Surplus
	}
}

func templateOf(m *compute.ManagedInstance) string {
	if link := ptr.Deref(m.Version).InstanceTemplate; link != "" {
		return path.Base(link)
	}
	return ""
}

// recipe is what a MIG makes its machines from.
type recipe struct {
	templates    []cloud.Resource
	machineTypes []string
}

func recipeOf(t *template, settings migSettings, templates []cloud.Resource) recipe {
	if len(settings.machineTypes) == 0 {
		return recipe{templates, []string{t.properties().Get("machineType").String()}}
	}
	return recipe{templates, settings.machineTypes}
}

// outdates reports whether the machine was made from another template or machine type.
// A listing gives a machine's type only if Google picked it from several.
func (r recipe) outdates(m *compute.ManagedInstance) bool {
	name, picked := templateOf(m), ptr.Deref(m.PropertiesFromFlexibilityPolicy).MachineType
	return name != "" && !slices.Contains(r.templates, cloud.Resource{Kind: kindTemplate, Name: name}) ||
		picked != "" && !slices.Contains(r.machineTypes, path.Base(picked))
}

// outdatedBy counts the machines that are outdated once the plan is carried out. stuck counts those that fail to start, which
// the MIG retries with the template that they began with.
func outdatedBy(have *cloud.Unit, plan unitPlan) (outdated, stuck int) {
	next := recipeOf(plan.template.template, plan.to, have.Uses)
	if plan.retemplate {
		if next.templates = []cloud.Resource{plan.template.resource()}; have.Members == nil {
			return have.Machines(), 0
		}
	}
	for _, m := range recordOf(have).machines {
		switch state := google.StateOf(m); {
		case state == cloud.Leaving, !next.outdates(m):
		case state == cloud.Failed:
			stuck++
		default:
			outdated++
		}
	}
	return min(outdated, have.Target), stuck
}
