package terraform

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// maxBaseName leaves room for the five characters that Compute adds to a machine's name.
const maxBaseName = 58

func renderGCE(m *module, f *fleet.Fleet) {
	// A control plane may have both spot and on-demand members.
	type kind struct {
		group *fleet.Group
		spot  bool
	}
	templates, migs := map[kind]*block{}, map[*fleet.Group][]*block{}
	for _, u := range layout.Units(f, nil) {
		refuseUnfinished(u.Group, m.report)
		key := kind{u.Group, u.Spot}
		if templates[key] == nil {
			templates[key] = gceTemplate(m, &u)
		}
		unit := gceUnit{Unit: &u, Blueprint: gce.BlueprintOf(&u), module: m}
		mig := unit.mig(templates[key])
		if unit.Scaling != nil {
			unit.autoscaler(mig)
		}
		unit.warn()
		migs[u.Group] = append(migs[u.Group], mig)
	}
	for _, g := range f.Groups {
		backends(m, g, migs[g])
	}
}

var (
	scalingScheduleForm = form{attributes: "schedule durationSec minRequiredReplicas timeZone disabled description"}
	signalsForm         = form{attributes: "stabilizationPeriodSec=stabilization_period", implied: "minNumReplicas maxNumReplicas coolDownPeriodSec mode", blocks: []form{
		{block: "cpuUtilization", attributes: "utilizationTarget=target predictiveMethod"},
		{block: "loadBalancingUtilization", attributes: "utilizationTarget=target"},
		{block: "customMetricUtilizations=metric", attributes: "metric=name filter utilizationTarget=target utilizationTargetType=type singleInstanceAssignment"},
		{block: "scaleInControl", attributes: "timeWindowSec", blocks: []form{{block: "maxScaledInReplicas", attributes: "fixed percent"}}},
	}}
	migRawForm = form{attributes: "listManagedInstancesResults targetStoppedSize targetSuspendedSize", blocks: []form{
		{block: "allInstancesConfig", attributes: "properties.labels properties.metadata"},
		{block: "instanceLifecyclePolicy", attributes: "defaultActionOnFailure onFailedHealthCheck"},
		{block: "standbyPolicy", attributes: "mode initialDelaySec"},
		{block: "resourcePolicies", attributes: "workloadPolicy"},
	}}
)

// backends writes a group's backends as an output for each backend service. The provider has no resource for a single backend,
// so the user must list them in the service's own resource.
func backends(m *module, g *fleet.Group, migs []*block) {
	if len(migs) == 0 {
		return
	}
	for _, service := range g.GCE.BackendServices {
		at, settings := g.Source.At("gce", "backendServices"), google.BackendSettings(service)
		name := m.label("output", g.Fleet.Name+"-"+g.Name+"-in-"+path.Base(service.Name))
		b := &block{kind: "output", labels: []string{name}}
		b.set("value", list(slicesx.Map(migs, func(mig *block) expr {
			fields := []field{{"group", mig.ref("instance_group")}}
			for _, setting := range settings.Names() {
				_, attribute := spelling(setting)
				fields = append(fields, field{attribute, documentValue(settings.Get(setting))})
			}
			return object(fields...)
		})...))
		m.resources = append(m.resources, topLevel{b, at})
		m.report.Warnf(at, "Terraform cannot add a backend to a service that it does not own; give the output %s to a dynamic backend block of %s", name, service.Name)
	}
}

// gceUnit is a MIG and its autoscaler.
type gceUnit struct {
	*layout.Unit
	gce.Blueprint
	module *module
}

// resource adds the zonal or the regional resource of a kind.
func (u gceUnit) resource(kind string) *block {
	scope, location := "region", u.Group.Fleet.Region()
	if u.Zonal() {
		scope, location = "zone", u.Zones[0]
	} else {
		kind = "region_" + kind
	}
	b := u.module.resource(u.Group.Source, "google_compute_"+kind, u.Name)
	b.set("project", text(u.Group.Fleet.GCE.Project))
	b.set(scope, text(location))
	b.set("name", text(u.Name))
	return b
}

func (u gceUnit) mig(template *block) *block {
	b := u.resource("instance_group_manager")
	b.set("base_instance_name", text(layout.Fit(u.Name, maxBaseName)))
	b.set("target_pools", texts(u.MIG.TargetPools))
	if !u.Zonal() {
		b.set("distribution_policy_zones", texts(u.Zones))
		b.set("distribution_policy_target_shape", text(u.MIG.DistributionPolicy.TargetShape))
	}
	b.block("version").set("instance_template", template.ref("self_link_unique"))
	u.flexibility(b.block("instance_flexibility_policy"))
	for _, port := range u.MIG.NamedPorts {
		named := b.block("named_port")
		named.set("name", text(port.Name))
		named.set("port", number(port.Port))
	}
	for _, policy := range u.MIG.AutoHealingPolicies {
		healing := b.block("auto_healing_policies")
		healing.set("health_check", text(policy.HealthCheck))
		healing.set("initial_delay_sec", number(policy.InitialDelaySec))
	}
	u.updatePolicy(b.block("update_policy"))
	if raw := (doc.Defaults{}).Live(gce.GroupPatch(u.Group, nil)); raw != nil {
		migRawForm.fill(b, raw)
		warnOfLeftovers(u.module.report, u.Group.Source.At("gce", "groupRaw"), "instance group manager", raw)
	}
	u.size(b)
	return b
}

// size sets target_size in such a way that a later apply never resets an elastic group's size.
func (u gceUnit) size(b *block) {
	switch {
	case u.Scaling != nil && u.Scaling.Mode != "OFF":
		b.comment("", "No target_size: the autoscaler owns the size.")
	case !u.Group.Elastic():
		b.set("target_size", number(u.Size.Min))
	case u.Size.Min == 0:
		b.comment("", "No target_size: it starts empty, and whatever scales it owns the size.")
	default:
		b.set("target_size", number(u.Size.Min))
		lifecycle := b.block("lifecycle")
		lifecycle.comment("ignore_changes", "Only the first size is Terraform's.")
		lifecycle.set("ignore_changes", ignoreChanges("target_size"))
	}
}

func (u gceUnit) flexibility(b *block) {
	selections := ptr.Deref(u.MIG.InstanceFlexibilityPolicy).InstanceSelections
	for _, name := range slices.SortedFunc(maps.Keys(selections), func(a, b string) int { return cmp.Compare(selections[a].Rank, selections[b].Rank) }) {
		selection := b.block("instance_selections")
		selection.set("name", text(name))
		selection.set("rank", number(selections[name].Rank))
		selection.set("machine_types", texts(selections[name].MachineTypes))
	}
}

func (u gceUnit) updatePolicy(b *block) {
	surge, unavailable := u.Group.MaxSurge(u.Size.Min), u.Group.MaxUnavailable(u.Size.Min)
	if u.Group.Role == fleet.ControlPlane {
		surge, unavailable = 0, 1
	}
	// Google requires each limit to be either 0 or at least the number of zones.
	limit := func(machines int) expr {
		if machines > 0 {
			machines = max(machines, len(u.Zones))
		}
		return number(machines)
	}
	if zones := len(u.Zones); unavailable > 0 && unavailable < zones {
		u.module.report.Warnf(u.Group.Source.At("rollout", "maxUnavailable"), "rollout.maxUnavailable is raised to %d, the least that a MIG over %[1]d zones takes", zones)
	}
	b.comment("", "A new template is for new machines; running ones stay until you roll them.")
	b.set("type", text("OPPORTUNISTIC"))
	b.set("minimal_action", text("REPLACE"))
	b.set("max_surge_fixed", limit(surge))
	b.set("max_unavailable_fixed", limit(unavailable))
	b.set("instance_redistribution_type", optional(text, ptr.Deref(u.MIG.UpdatePolicy).InstanceRedistributionType))
}

func (u gceUnit) autoscaler(mig *block) {
	b := u.resource("autoscaler")
	b.set("target", mig.ref("id"))
	policy := b.block("autoscaling_policy")
	policy.set("min_replicas", number(u.Scaling.MinNumReplicas))
	policy.set("max_replicas", number(u.Scaling.MaxNumReplicas))
	policy.set("cooldown_period", number(u.Scaling.CoolDownPeriodSec))
	policy.set("mode", text(u.Scaling.Mode))
	rest, _ := doc.From(u.Scaling) // the client's types always encode
	for _, name := range rest.Get("scalingSchedules").Names() {
		schedule := policy.block("scaling_schedules")
		schedule.set("name", text(name))
		scalingScheduleForm.fill(schedule, rest.Get("scalingSchedules", name))
	}
	signalsForm.fill(policy, rest)
	warnOfLeftovers(u.module.report, u.Group.Source.At("autoscaler", "raw"), "autoscaler", rest)
}

// warn reports the unit's settings that the Terraform module cannot express.
func (u gceUnit) warn() {
	g, r := u.Group, u.module.report
	if g.Elastic() && u.Scaling == nil {
		r.Warnf(g.SizeSource(), "a MIG without an autoscaler has nowhere to keep its bounds; `drover render autoscaler` writes them for cluster-autoscaler")
	}
	if ptr.Deref(ptr.Deref(u.MIG.InstanceLifecyclePolicy).OnRepair).AllowChangingZone == "YES" {
		at := g.Fleet.Source.At("gce") // one position, so that all groups with the default share one warning
		if g.GCE.RepairChangesZone != nil {
			at = g.Source.At("gce", "repairChangesZone")
		}
		r.Warnf(at, "gce.repairChangesZone, which is on by default for regional MIGs, is left out: the google provider has it only from 7.40")
	}
	if g.Rollout.Timeout != nil {
		r.Warnf(g.Source.At("rollout", "timeout"), "rollout.timeout is left out: the module does not wait for a MIG's machines")
	}
}
