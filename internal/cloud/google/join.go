package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/slicesx"
)

// Joiner is a unit that must join the backend services that other units are in.
type Joiner struct {
	Unit string
	// Own are the unit's MIGs. Models are the MIGs whose services it joins and whose settings it copies.
	Own, Models []Backend
	// Shares is not 0 if the unit replaces the models. It is the number of zonal MIGs among which the models' limits are split.
	Shares int
}

// Join adds a Joiner to one service that it is not in yet.
type Join struct {
	Edit    cloud.Edit
	Warning string
	service *Service
	// entries holds the new backend entry of each MIG that the service lacks.
	entries map[cloud.Resource]*doc.Node
}

// Joins returns the services that a unit has not joined yet. It makes no request.
func (s *Services) Joins(j Joiner) (joins []Join, err error) {
	for _, service := range servicesOf(j.Models) {
		join := Join{service: service, entries: map[cloud.Resource]*doc.Node{}}
		models := slicesx.Filter(j.Models, func(model Backend) bool { return model.isIn(service) })
		var settings []string
		for _, own := range slicesx.Filter(j.Own, func(own Backend) bool { return !own.isIn(service) }) {
			entry, err := s.entryFor(own, models, j.Shares, &join)
			if err != nil {
				return nil, fmt.Errorf("%s cannot join %s: %w", j.Unit, service.resource(), err)
			}
			join.entries[own.MIG], settings = entry, append(settings, describe(entry))
		}
		if len(settings) > 0 {
			join.Edit = joinEdit(service, j.Unit, strings.Join(slices.Compact(settings), ", or "))
			joins = append(joins, join)
		}
	}
	return joins, nil
}

func joinEdit(service *Service, unit, settings string) cloud.Edit {
	change := cloud.Change{Field: backendField(unit), To: "added, with " + settings}
	return cloud.Edit{Action: cloud.Update, Resource: service.resource(), Part: unit, JoinsBalancer: true, Changes: []cloud.Change{change}}
}

var (
	// roles are the backend settings on which all models must agree, because there is no value in between.
	roles = []string{"balancingMode", "failover", "preference"}
	// groupLimits apply to a backend's whole group. A regional MIG accepts only their PerInstance forms.
	groupLimits = []string{"maxRate", "maxConnections", "maxInFlightRequests"}
	// machineLimits apply to each machine.
	machineLimits = []string{"maxUtilization", "maxRatePerInstance", "maxConnectionsPerInstance", "maxInFlightRequestsPerInstance"}
)

// entryFor returns the settings of a new backend. It uses the models in the backend's own zone if there are any, and
// otherwise all of them. It ignores drained models unless all are drained. Of the rest it takes the highest capacity and
// per-machine limits, so that the new backend accepts no less traffic than any of them.
func (s *Services) entryFor(own Backend, models []Backend, shares int, join *Join) (*doc.Node, error) {
	entryOf := func(model Backend) *doc.Node {
		at := slices.IndexFunc(model.Services, func(other *Service) bool { return other.SelfLink == join.service.SelfLink })
		return s.entryOf(model.Services[at].entries, model.MIG)
	}
	isDrained := func(model Backend) bool { return capacityOf(entryOf(model)) == 0 }
	if inZone := slicesx.Filter(models, func(model Backend) bool { return model.MIG.Zone == own.MIG.Zone }); len(inZone) > 0 {
		models, shares = inZone, 0
	}
	if drained := slicesx.Filter(models, isDrained); len(drained) > 0 && len(drained) < len(models) {
		models = slices.DeleteFunc(slices.Clone(models), isDrained)
		if own.MIG.Zone == "" {
			join.Warning = fmt.Sprintf("%s sends no traffic to %s, but will send traffic to the machines that replace it", join.service.resource(), drained[0].MIG.Name)
		}
	}
	entries := slicesx.Map(models, entryOf)
	entry := slices.MaxFunc(entries, func(a, b *doc.Node) int { return cmp.Compare(capacityOf(a), capacityOf(b)) }).Clone()
	entry.Remove("group")
	for _, name := range roles {
		setting := func(entry *doc.Node) string { return strings.TrimSuffix(entry.Get(name).String(), "false") }
		if slices.ContainsFunc(entries, func(other *doc.Node) bool { return setting(other) != setting(entry) }) {
			return nil, errors.New("the group's existing backends differ in " + name + "; make them alike first")
		}
	}
	for _, name := range machineLimits {
		if entry.Get(name) != nil {
			entry.Set(slices.MaxFunc(entries, func(a, b *doc.Node) int { return cmp.Compare(number(a.Get(name)), number(b.Get(name))) }).Get(name), name)
		}
	}
	if shares > 0 || own.MIG.Zone == "" {
		splitLimits(entry, entries, own, models, shares)
	}
	return entry, nil
}

// splitLimits divides the models' group limits so that the new backends together accept as much traffic as the old ones.
// A regional MIG gets per-instance limits instead.
func splitLimits(entry *doc.Node, entries []*doc.Node, own Backend, models []Backend, shares int) {
	for _, name := range slicesx.Filter(groupLimits, func(name string) bool { return entry.Get(name) != nil }) {
		total, machines := 0, 0
		for i, other := range entries {
			total, machines = total+int(number(other.Get(name))), machines+models[i].Size
		}
		if own.MIG.Zone == "" {
			entry.Remove(name)
			name, shares = name+"PerInstance", max(machines, 1)
		}
		entry.Set(doc.Int((total+shares-1)/shares), name)
	}
}

func number(n *doc.Node) float64 {
	value, _ := strconv.ParseFloat(n.String(), 64) // an unset value gives 0
	return value
}

func capacityOf(entry *doc.Node) float64 {
	if scaler := entry.Get("capacityScaler"); scaler != nil {
		return number(scaler)
	}
	return 1
}

func describe(entry *doc.Node) string {
	var settings []string
	for _, name := range entry.Names() {
		if value := entry.Get(name).String(); value != "" && name != "description" {
			settings = append(settings, name+" "+value)
		}
	}
	return cmp.Or(strings.Join(settings, ", "), "the default settings")
}

// Join carries out the one of joins that is for the given service.
func (s *Services) Join(ctx context.Context, service cloud.Resource, joins []Join) error {
	at := slices.IndexFunc(joins, func(join Join) bool { return join.Edit.Resource == service })
	if at < 0 {
		return nil // a racing run has already joined it
	}
	return s.edit(ctx, service, func(entries []*doc.Node) []*doc.Node {
		for _, mig := range slices.SortedFunc(maps.Keys(joins[at].entries), func(a, b cloud.Resource) int { return strings.Compare(a.Name, b.Name) }) {
			if s.entryOf(entries, mig) == nil {
				entry := joins[at].entries[mig].Clone()
				entry.Set(doc.Text("https://www.googleapis.com/compute/v1/"+s.group(mig)), "group")
				entries = append(entries, entry)
			}
		}
		return entries
	})
}

// ModelsFor returns the models for a unit that takes its machines back in a reversed handover.
// If the unit is still in services of its own, it does not join those of the predecessors' services that a sibling is in.
func ModelsFor(own, predecessors, siblings []Backend) []Backend {
	if len(servicesOf(own)) == 0 {
		return predecessors
	}
	taken := Backend{Services: servicesOf(siblings)}
	return slicesx.Map(predecessors, func(model Backend) Backend {
		model.Services = slices.DeleteFunc(slices.Clone(model.Services), taken.isIn)
		return model
	})
}
