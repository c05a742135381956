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

// declared are the settings of the backends that gce.backendServices gives a MIG, keyed by Service.key.
// Each has a synthetic field, member, so that joining or leaving a service is tracked like any other setting.
var declared = doc.Settings{Name: "backends"}

const member = "member"

var backendDefaults = doc.Defaults{"capacityScaler": "1"}

func (s *Service) key() string { return path.Join(s.resource().Zone, s.Name) }

// BackendChange is an edit of a backend that the MIG has already.
type BackendChange struct {
	Edit cloud.Edit
	// patch is nil if the MIG leaves the service.
	patch *doc.Node
}

// BackendSettings returns the settings that the file gives a backend, in the API's form.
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

// CheckBackendServices reports the entries of a group's gce.backendServices that Google would refuse.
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

// Declare computes the changes that bring a MIG's backends in line with the file. joins are the services that the MIG joins because
// other units are in them. Declare returns those together with the joins that the file asks for, and the changes to existing backends.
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

// checkPort returns an error if the service sends to a named port that is not among ports. A passthrough service uses no named port.
func checkPort(service *Service, ports []*compute.NamedPort) error {
	isPassthrough := service.LoadBalancingScheme == "INTERNAL" || service.LoadBalancingScheme == "EXTERNAL" && service.Region != ""
	if service.PortName == "" || isPassthrough || slices.ContainsFunc(ports, func(port *compute.NamedPort) bool { return port.Name == service.PortName }) {
		return nil
	}
	return fmt.Errorf("backend service %s sends to the named port %s; add that to gce.namedPorts", service.Name, service.PortName)
}

// withJoin adds a join with the file's settings.
// If the MIG already joins that service to follow other units, the file's settings are laid over those of that join.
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

// patched returns a backend entry with the patch applied.
// It also drops the limits that conflict with a new balancing mode or with a per-instance limit.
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
		if capacityOf(live) != 0 {
			change.Edit.CutsConnections = fmt.Sprintf("Google does not drain the connections of %s when it leaves backend service %s, unless an earlier apply has set its capacityScaler to 0", unit, service.Name)
		}
		return change
	}
	change.patch = patch
	for _, name := range patch.Names() {
		change.Edit.Changes = append(change.Edit.Changes, cloud.Change{Field: backendField(unit) + "." + name, From: live.Get(name).String(), To: patch.Get(name).String()})
	}
	return change
}

// Change carries out a BackendChange.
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

// WithoutDeclared returns the backend without the services that it is about to leave.
// Those are the services that it joined only because the file named them, and that the file no longer names.
func (s *Services) WithoutDeclared(g *fleet.Group, b Backend, originals *doc.Originals) Backend {
	b.Services = slicesx.Filter(b.Services, func(service *Service) bool {
		return !declared.WasAbsent(originals, service.key(), member) || slices.ContainsFunc(g.GCE.BackendServices, func(entry fleet.BackendService) bool {
			named, _ := s.named(entry.Name) // Declare reports a missing service
			return named != nil && named.SelfLink == service.SelfLink
		})
	})
	return b
}

// Describe turns a MIG's backends into entries of gce.backendServices.
// A capacityScaler of 0 is taken to be a temporary drain, and is left out.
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
