package compute

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	codeStockout = "ZONE_RESOURCE_POOL_EXHAUSTED"
	codeQuota    = "QUOTA_EXCEEDED"

	// errorRepeat is how often a machine's unchanged error is logged again.
	errorRepeat = time.Second
)

// zonesByPreference orders the group's zones for a new machine. The ANY and ANY_SINGLE_ZONE shapes prefer the fullest
// zone, and the others the emptiest. load counts the machines in each zone.
func (g *group) zonesByPreference(load map[string]int) []string {
	zones := g.zones()
	spreads := g.Spec.shape() != shapeAny && g.Spec.shape() != shapeSingleZone
	slices.SortStableFunc(zones, func(a, b string) int {
		if spreads {
			return load[a] - load[b]
		}
		return load[b] - load[a]
	})
	return zones
}

// pickZone chooses a zone for one more machine, and counts it in load.
func (g *group) pickZone(load map[string]int) string {
	zone := g.zonesByPreference(load)[0]
	load[zone]++
	return zone
}

// mayChangeZone reports whether a planned machine may move to another zone during a stockout.
func (s *Service) mayChangeZone(m *machine) bool {
	g := m.group
	switch {
	case m.Pinned || g.Ref.isZonal():
		return false
	case g.Spec.shape() == shapeEven:
		return s.activeAutoscaler(g) != nil
	case g.Spec.shape() == shapeSingleZone:
		return !slices.ContainsFunc(g.Machines, (*machine).exists)
	}
	return true
}

// machineTypes returns the types that the group may build, best first.
func (g *group) machineTypes(t *template) []string {
	if g.Spec.InstanceFlexibilityPolicy == nil {
		return []string{t.Properties.MachineType}
	}
	selections := g.Spec.InstanceFlexibilityPolicy.InstanceSelections
	names := slices.SortedFunc(maps.Keys(selections), func(a, b string) int {
		return cmp.Or(wire.Value(selections[a].Rank)-wire.Value(selections[b].Rank), cmp.Compare(a, b))
	})
	var types []string
	for _, name := range names {
		types = append(types, selections[name].MachineTypes...)
	}
	return types
}

// typeInStock returns the best machine type that the zone can start.
func (s *Service) typeInStock(g *group, template ref, zone string) (string, bool) {
	t, ok := s.templates.get(template)
	if !ok || t.isSpot() && !s.world.HasSpotLeft(zone, func() int { return len(s.spotIn(zone)) }) {
		return "", false
	}
	for _, machineType := range g.machineTypes(t) {
		if s.world.InStock(zone, machineType, t.isSpot()) {
			return machineType, true
		}
	}
	return "", false
}

// attempt tries to create a planned machine. If the machine moves to another zone, attempt updates load.
func (s *Service) attempt(m *machine, load map[string]int) {
	g, region := m.group, m.Ref.region()
	if limit, capped := s.world.Quotas[region]; capped && s.machinesInRegion[region] >= limit {
		s.fail(m, codeQuota, fmt.Sprintf("Quota 'INSTANCES' exceeded. Limit: %d.0 in region %s.", limit, region))
		return
	}
	if _, ok := s.templates.get(m.Template); !ok {
		m.assign(g.mainVersion())
	}
	machineType, ok := s.typeInStock(g, m.Template, m.zone())
	if !ok {
		s.fail(m, codeStockout, fmt.Sprintf(
			"The zone '%s' does not have enough resources available to fulfill the request. Try a different zone, or try again later.", m.Ref.scopePath()))
		if machineType, ok = s.moveToStock(m, load); !ok {
			return
		}
	}
	if _, taken := s.instances.get(m.Ref); taken {
		s.fail(m, "RESOURCE_ALREADY_EXISTS", alreadyExists(m.Ref).Error())
		return
	}
	t, _ := s.templates.get(m.Template) // typeInStock has found it
	m.Type, m.Spot, m.Flexible = machineType, t.isSpot(), g.Spec.InstanceFlexibilityPolicy != nil
	s.materialise(m)
}

// moveToStock moves a planned machine to a zone that has stock, and returns the type that can start there.
func (s *Service) moveToStock(m *machine, load map[string]int) (machineType string, ok bool) {
	if !s.mayChangeZone(m) {
		return "", false
	}
	g := m.group
	for _, zone := range g.zonesByPreference(load) {
		if machineType, ok = s.typeInStock(g, m.Template, zone); !ok {
			continue
		}
		movers := []*machine{m}
		if g.Spec.shape() == shapeSingleZone {
			movers = g.Machines
		}
		for _, mover := range movers {
			load[mover.zone()]--
			load[zone]++
			mover.Ref = mover.Ref.inZone(zone)
		}
		return machineType, true
	}
	// When no zone has stock, Compute stops looking and waits for the zone that it chose first.
	m.Pinned = true
	return "", false
}

// fail records a failed attempt and schedules the next one.
func (s *Service) fail(m *machine, code, why string) {
	p := problem{Code: code, Message: fmt.Sprintf("Instance '%s' creation failed: %s", m.Ref.name, why)}
	if g := m.group; wire.Value(m.LastError) != p || s.now.Sub(m.LoggedAt) >= errorRepeat {
		g.Errors = append(g.Errors, groupError{problem: p, At: s.now, Action: m.Action, Instance: m.Ref, Template: m.Template})
		g.Errors = g.Errors[max(len(g.Errors)-maxGroupErrors, 0):]
		m.LoggedAt = s.now
	}
	m.LastError, m.Due = &p, s.retryTime()
}
