package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/suggest"
)

// declared are a MIG's backends that gce.backendServices names. They are by their service's key, and
// each has the field member, so that joining and leaving are settings like the others.
var declared = doc.Settings{Name: "backends"}

const member = "member"

var backendDefaults = doc.Defaults{"capacityScaler": "1"}

func (s *Service) key() string { return path.Join(s.resource().Zone, s.Name) }

// BackendChange is an edit of a backend that the MIG has already.
type BackendChange struct {
	Edit cloud.Edit
	// patch is nil if it leaves the service.
	patch *doc.Node
}

// BackendSettings returns what the file gives of a backend, as the API spells it.
func BackendSettings(s fleet.BackendService) *doc.Node {
	settings := doc.Obj(doc.Fields{
		"balancingMode": doc.Text(string(s.BalancingMode)), "maxUtilization": doc.Float(s.MaxUtilization),
		"maxRatePerInstance": doc.Float(s.MaxRatePerInstance), "maxConnectionsPerInstance": doc.Int(s.MaxConnectionsPerInstance),
	})
	if s.CapacityScaler != nil {
		settings.Set(cmp.Or(doc.Float(*s.CapacityScaler), doc.Count(0)), "capacityScaler")
	}
	return settings
}

// CheckBackendServices reports what Google would refuse of a group's.
func CheckBackendServices(g *fleet.Group, r *fleet.Report) {
	for i, s := range g.GCE.BackendServices {
		link := Resolve(s.Name, Link{Project: g.Fleet.GCE.Project, Scope: "global", Kind: "backendServices"})
		switch at := g.Source.At("gce", "backendServices").Index(i); {
		case !IsName(link.Name) || link.Kind != "backendServices" || link.Project != g.Fleet.GCE.Project:
			r.Errorf(at, "this must be a lower-case name, or a link to a backend service of the fleet's project")
		case slices.ContainsFunc(g.GCE.BackendServices[max(0, i-100):i], func(other fleet.BackendService) bool { return other.Name == s.Name }):
			r.Errorf(at, "backend service %s is repeated", s.Name)
		case s.BalancingMode == "RATE" && s.MaxRatePerInstance == 0 && len(g.Adopt) == 0:
			r.Errorf(at, "balancingMode RATE needs maxRatePerInstance")
		case s.BalancingMode == "RATE" && s.MaxConnectionsPerInstance > 0, s.BalancingMode == "CONNECTION" && s.MaxRatePerInstance > 0,
			s.MaxUtilization > 0 && s.BalancingMode != "" && s.BalancingMode != "UTILIZATION":
			r.Errorf(at, "balancingMode %s does not take one of these limits", s.BalancingMode)
		}
	}
}

// named finds a service in the last list.
func (s *Services) named(name string) (*Service, error) {
	listed, _ := s.recent(time.Time{})
	for _, scope := range []string{"global", "regions/" + s.Region} {
		link := Resolve(name, Link{Project: s.Project, Scope: scope, Kind: "backendServices"}).String()
		if i := slices.IndexFunc(listed, func(service *Service) bool { return SameLink(link, service.SelfLink) }); i >= 0 {
			return listed[i], nil
		}
	}
	if unchecked := s.Unchecked(); unchecked != "" {
		return nil, errors.New(unchecked)
	}
	return nil, fmt.Errorf("there is no backend service %s%s", name, suggest.Hint(name, slicesx.Map(listed, func(s *Service) string { return s.Name })))
}

// Declare brings a MIG's backends in line with the file. joins are those that follow from other units, and are returned with the file's.
func (s *Services) Declare(g *fleet.Group, own Backend, ports []*compute.NamedPort, joins []Join, originals *doc.Originals) ([]Join, []BackendChange, error) {
	live, wanted, services := doc.Obj(nil), doc.Obj(nil), map[string]*Service{}
	for _, service := range own.Services {
		live.Set(doc.Patch(s.entryOf(service.entries, own.MIG), doc.Obj(doc.Fields{member: doc.Bool(true)})), service.key())
		services[service.key()] = service
	}
	for i, entry := range g.GCE.BackendServices {
		service, err := s.named(entry.Name)
		if err == nil {
			err = checkPort(service, ports)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", g.Source.At("gce", "backendServices").Index(i), err)
		}
		wanted.Set(doc.Patch(BackendSettings(entry), doc.Obj(doc.Fields{member: doc.Bool(true)})), service.key())
		services[service.key()] = service
	}
	live = backendDefaults.Live(live)
	layer := declared.Lay(originals, live, backendDefaults.Drop(wanted))
	var changes []BackendChange
	for _, key := range layer.Patch.Names() {
		service, patch := services[key], layer.Patch.Get(key)
		switch isMember := live.Get(key) != nil; {
		case service == nil:
		case !isMember:
			joins = withJoin(joins, service, own.MIG, layer.Whole.Get(key))
		default:
			changes = append(changes, changeOf(service, own.MIG.Name, live.Get(key), patch))
		}
	}
	return joins, changes, nil
}

// checkPort refuses a service that would find no port to send to. A passthrough one uses none.
func checkPort(service *Service, ports []*compute.NamedPort) error {
	isPassthrough := service.LoadBalancingScheme == "INTERNAL" || service.LoadBalancingScheme == "EXTERNAL" && service.Region != ""
	if service.PortName == "" || isPassthrough || slices.ContainsFunc(ports, func(port *compute.NamedPort) bool { return port.Name == service.PortName }) {
		return nil
	}
	return fmt.Errorf("backend service %s sends to the named port %s; add that to gce.namedPorts", service.Name, service.PortName)
}

// withJoin lays the file's settings over those that the MIG would take from its group's other backends.
func withJoin(joins []Join, service *Service, mig cloud.Resource, settings *doc.Node) []Join {
	entry := doc.Obj(nil)
	if i := slices.IndexFunc(joins, func(join Join) bool { return join.service.SelfLink == service.SelfLink }); i >= 0 {
		entry, joins = joins[i].entries[mig], slices.Delete(joins, i, i+1)
	}
	settings.Remove(member)
	join := Join{service: service, entries: map[cloud.Resource]*doc.Node{mig: patched(entry, settings)}}
	join.Edit = joinEdit(service, mig.Name, describe(join.entries[mig]))
	return append(joins, join)
}

// patched also drops the limits that a new balancing mode, or a limit for each machine, rules out.
func patched(entry, patch *doc.Node) *doc.Node {
	entry = entry.Clone()
	if mode := patch.Get("balancingMode"); mode != nil && mode.String() != entry.Get("balancingMode").String() && mode.String() != "" && mode.String() != "UTILIZATION" {
		entry.Remove("maxUtilization")
	}
	for _, limit := range groupLimits {
		if patch.Get(limit+"PerInstance").String() != "" {
			entry.Remove(limit)
		}
	}
	return doc.Defaults{}.Live(doc.Patch(entry, patch))
}

func changeOf(service *Service, unit string, live, patch *doc.Node) BackendChange {
	change := BackendChange{Edit: cloud.Edit{Action: cloud.Update, Resource: service.resource(), Part: unit}}
	if patch.Get(member) != nil {
		change.Edit.LeavesBalancer, change.Edit.Changes = true, []cloud.Change{{Field: backendField(unit), From: "present", To: "removed"}}
		return change
	}
	change.patch = patch
	for _, name := range patch.Names() {
		change.Edit.Changes = append(change.Edit.Changes, cloud.Change{Field: backendField(unit) + "." + name, From: live.Get(name).String(), To: patch.Get(name).String()})
	}
	return change
}

// Change carries one out.
func (s *Services) Change(ctx context.Context, mig cloud.Resource, change BackendChange) error {
	if change.patch == nil {
		return s.Leave(ctx, change.Edit.Resource, []Backend{{MIG: mig}})
	}
	return s.edit(ctx, change.Edit.Resource, func(entries []*doc.Node) []*doc.Node {
		if i := slices.Index(entries, s.entryOf(entries, mig)); i >= 0 {
			entries[i] = patched(entries[i], change.patch)
		}
		return entries
	})
}

// WithoutDeclared returns a backend without the services that it has joined only for a key which has left the file.
func (s *Services) WithoutDeclared(g *fleet.Group, b Backend, originals *doc.Originals) Backend {
	b.Services = slicesx.Filter(b.Services, func(service *Service) bool {
		return !declared.WasAbsent(originals, service.key(), member) || slices.ContainsFunc(g.GCE.BackendServices, func(entry fleet.BackendService) bool {
			named, _ := s.named(entry.Name) // Declare reports one that is missing
			return named != nil && named.SelfLink == service.SelfLink
		})
	})
	return b
}

// Describe words a MIG's backends. A capacityScaler of 0 is someone's passing drain, and stays out of the file.
func (s *Services) Describe(b Backend) []fleet.BackendService {
	return slicesx.Map(b.Services, func(service *Service) fleet.BackendService {
		entry := s.entryOf(service.entries, b.MIG)
		out := fleet.BackendService{
			Name: service.Name, BalancingMode: fleet.BalancingMode(entry.Get("balancingMode").String()), MaxUtilization: number(entry.Get("maxUtilization")),
			MaxRatePerInstance: number(entry.Get("maxRatePerInstance")), MaxConnectionsPerInstance: entry.Get("maxConnectionsPerInstance").Number(),
			CapacityScaler: ptr.NonZero(cloud.Unless(capacityOf(entry), 1)),
		}
		if named, _ := s.named(service.Name); named != service && service.Region != "" {
			out.Name = "regions/" + s.Region + "/backendServices/" + service.Name
		}
		if !slices.Contains([]fleet.BalancingMode{"UTILIZATION", "RATE", "CONNECTION"}, out.BalancingMode) {
			out.BalancingMode = ""
		}
		return out
	})
}
