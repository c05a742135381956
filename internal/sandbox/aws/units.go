package aws

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Units implements sim.Service. A detached instance stays with its former group
// until it is terminated, because it still does that group's work.
func (s *Service) Units() []sim.Unit {
	var units []sim.Unit
	for _, name := range sortedKeys(s.regions) {
		r := s.regions.open(name, s.world)
		detached := map[string][]*instance{}
		for _, i := range where(r.Loose, (*instance).alive) {
			detached[i.Group] = append(detached[i.Group], i)
		}
		for _, g := range sortedValues(r.Groups) {
			unit := r.simUnit(g)
			unit.Machines = convert(append(where(g.Members, (*instance).alive), detached[g.Name]...), r.simMachine)
			units = append(units, unit)
		}
	}
	slices.SortStableFunc(units, func(a, b sim.Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units
}

func (r *region) simUnit(g *group) sim.Unit {
	unit := sim.Unit{
		Platform: "aws", Name: g.unitName(), Target: g.Desired,
		Max: g.Max, Balancers: g.balancers(), Notes: sortedKeys(g.Tags), Deleting: g.deleting(),
		Rebalances: g.runs("AZRebalance"), Hooks: convert(g.Hooks, func(h hook) string { return h.LifecycleHookName }),
	}
	if offers, err := r.offers(g.launching()); err == nil && len(offers) > 0 {
		unit.Template = offers[0].template.simName()
	}
	if g.Owner == nil {
		return unit
	}
	n := r.Clusters[g.Owner.Cluster].Nodegroups[g.Owner.Nodegroup]
	unit.Platform, unit.Notes = "eks", append(unit.Notes, sortedKeys(n.Spec.Tags)...)
	if u := n.runningUpdate(); u != nil && u.Roll != nil {
		unit.Surge = u.Roll.Surge
	}
	return unit
}

func (r *region) simMachine(i *instance) sim.Machine {
	detached := !i.DetachedAt.IsZero()
	var passes time.Time
	if g := r.Groups[i.Group]; g != nil && !detached {
		passes = r.passesAll(g, i)
	}
	return sim.Machine{
		Passes: passes,
		ID:     i.ID, Zone: i.Zone, Type: i.Type, Spot: i.Spot, Running: i.arrived(r.now),
		Name: i.ID, Template: i.Template.simName(), Since: i.ReadyAt, Extra: detached || i.Retiring,
	}
}

func (t templateRef) simName() string { return t.LaunchTemplateID + "/" + t.Version }

func (r *region) reportDeparture(i *instance, by sim.Cause) {
	if r.world.Departed == nil {
		return
	}
	name := i.Group
	if g := r.Groups[name]; g != nil {
		name = g.unitName()
	}
	r.world.Departed(sim.Departure{At: r.now, Group: name, Machine: r.simMachine(i), Cause: by})
}

func (g *group) unitName() string {
	if g.Owner != nil {
		return g.Owner.Nodegroup
	}
	return g.Name
}

// Scale implements sim.Service. It scales a node group through the Auto Scaling
// group behind it, as cluster-autoscaler does.
func (s *Service) Scale(unit string, total int) (bool, error) {
	var r *region
	var g *group
	for name, state := range s.regions {
		regionOf, _, _ := strings.Cut(name, "/") // the key of another account's region ends in that account
		for _, candidate := range state.Groups {
			spellings := []string{candidate.Name, candidate.unitName(), regionOf + "/" + candidate.unitName()}
			if candidate.Owner != nil {
				spellings = append(spellings, candidate.Owner.Cluster+"/"+candidate.unitName())
			}
			if !slices.Contains(spellings, unit) {
				continue
			}
			if g != nil {
				return true, fmt.Errorf("several regions or clusters have a unit named %s; write REGION/NAME or CLUSTER/NAME", unit)
			}
			r, g = s.regions.open(name, s.world), candidate
		}
	}
	switch {
	case g == nil:
		return false, nil
	case g.deleting():
		return true, fmt.Errorf("%s is being deleted", unit)
	case total < g.Min || total > g.Max:
		return true, fmt.Errorf("cannot scale %s to %d: its bounds are %d to %d", unit, total, g.Min, g.Max)
	}
	g.setDesired(total)
	g.wake(r.now)
	r.advance()
	return true, nil
}

// Resources implements sim.Service. It leaves out the Auto Scaling group and launch template that EKS makes for a node
// group. It lists an instance only once it is detached.
func (s *Service) Resources() []string {
	var names []string
	for _, r := range s.regions {
		for _, g := range r.Groups {
			if g.Owner == nil {
				names = append(names, "auto-scaling-group/"+g.Name)
			}
			for _, p := range g.Policies {
				names = append(names, "scaling-policy/"+g.Name+"/"+p.PolicyName)
			}
		}
		for _, t := range r.Templates {
			if !t.MadeByEKS {
				names = append(names, "launch-template/"+t.Name)
			}
		}
		for _, i := range where(r.Loose, (*instance).alive) {
			names = append(names, "instance/"+i.ID)
		}
		for _, c := range r.Clusters {
			names = append(names, "cluster/"+c.Name)
			for name := range c.Nodegroups {
				names = append(names, "nodegroup/"+name)
			}
		}
		for _, a := range r.Alarms {
			names = append(names, "alarm/"+a.AlarmName)
		}
		for name := range r.Parameters {
			names = append(names, "parameter/"+name)
		}
	}
	slices.Sort(names)
	return names
}
