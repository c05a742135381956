package compute

import (
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	zonalSizeLimit    = 1000
	regionalSizeLimit = 2000
)

// group is a managed instance group.
type group struct {
	record
	Spec groupSpec `json:"spec"`
	// Revision counts changes to Spec, and ConfigRevision those to its allInstancesConfig.
	Revision       int `json:"revision,omitempty"`
	ConfigRevision int `json:"configRevision,omitempty"`
	// HeldUntil is the end of the group's latest operation. Steps of machines that begin earlier are timed from it.
	HeldUntil time.Time `json:"heldUntil,omitzero"`
	// RebalanceAt is when to retry a redistribution that a stockout blocked.
	RebalanceAt time.Time    `json:"rebalanceAt,omitzero"`
	Deleting    bool         `json:"deleting,omitempty"`
	Machines    []*machine   `json:"machines,omitempty"`
	Errors      []groupError `json:"errors,omitempty"`
	// Backing marks a group that belongs to a node pool. Roll is the budget of the pool's roll, while one is under way.
	// NodeTemplates are the templates that the pool made for this group.
	Backing       bool    `json:"backing,omitempty"`
	Roll          *Budget `json:"roll,omitempty"`
	NodeTemplates []ref   `json:"nodeTemplates,omitempty"`

	// wakeAt is when the group is next reconciled. Its agenda entries for any other time are stale, and do nothing.
	wakeAt time.Time
}

func (g *group) targetSize() int { return wire.Value(g.Spec.TargetSize) }

func (g *group) sizeLimit() int {
	if g.Ref.isRegional() {
		return regionalSizeLimit
	}
	return zonalSizeLimit
}

func (g *group) checkSize(field string, size int) error {
	if size < 0 || size > g.sizeLimit() {
		return invalid(field, size, "Must be between 0 and "+strconv.Itoa(g.sizeLimit())+".")
	}
	return nil
}

// zones returns the group's zones in name order.
func (g *group) zones() []string {
	if g.Ref.isZonal() {
		return []string{g.Ref.location()}
	}
	return zoneNames(wire.Value(g.Spec.DistributionPolicy).Zones)
}

func zoneNames(entries []zoneEntry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = path.Base(e.Zone)
	}
	slices.Sort(names)
	return names
}

func (g *group) fingerprint() string { return fingerprint([2]int64{int64(g.ID), int64(g.Revision)}) }

func (g *group) hasVersionOf(template ref) bool {
	link := template.link()
	return slices.ContainsFunc(g.Spec.Versions, func(v version) bool { return v.InstanceTemplate == link })
}

func (spec *groupSpec) shape() string { return wire.Value(spec.DistributionPolicy).TargetShape }

func (spec *groupSpec) healthCheck() string {
	if len(spec.AutoHealingPolicies) == 0 {
		return ""
	}
	return spec.AutoHealingPolicies[0].HealthCheck
}

func (s *Service) setSpec(g *group, spec groupSpec) {
	if g.Revision > 0 && !wire.Same(g.Spec.AllInstancesConfig, spec.AllInstancesConfig) {
		g.ConfigRevision++
	}
	g.Spec = spec
	for _, v := range spec.Versions {
		s.noteTemplateUser(linked(v.InstanceTemplate), g)
	}
	s.setTargetSize(g, g.targetSize())
}

func (s *Service) setTargetSize(g *group, size int) {
	g.Spec.TargetSize = &size
	g.Revision++
	if a := s.autoscalerOf[g.Ref]; a != nil {
		s.wakeAutoscaler(a)
	}
}
