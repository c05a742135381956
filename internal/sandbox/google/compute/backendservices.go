package compute

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// backendService models only two effects of a backend service: it sends traffic to groups, and it blocks their deletion.
type backendService struct {
	record
	Spec backendServiceSpec `json:"spec"`
	// Revision counts changes to Spec.
	Revision int `json:"revision,omitempty"`
	// Joined holds when each group became a backend, by its link.
	Joined map[string]time.Time `json:"joined,omitempty"`
}

type backendServiceDoc struct {
	identity
	backendServiceSpec
	Fingerprint string `json:"fingerprint,omitempty"`
}

type backendServiceSpec struct {
	Description         string              `json:"description,omitempty"`
	Backends            []backend           `json:"backends,omitempty"`
	ConnectionDraining  *connectionDraining `json:"connectionDraining,omitempty"`
	HealthChecks        wire.Opaque         `json:"healthChecks,omitempty"`
	LoadBalancingScheme wire.Opaque         `json:"loadBalancingScheme,omitempty"`
	Network             wire.Opaque         `json:"network,omitempty"`
	PortName            wire.Opaque         `json:"portName,omitempty"`
	Protocol            wire.Opaque         `json:"protocol,omitempty"`
	SessionAffinity     wire.Opaque         `json:"sessionAffinity,omitempty"`
	TimeoutSec          wire.Opaque         `json:"timeoutSec,omitempty"`
}

type connectionDraining struct {
	DrainingTimeoutSec int `json:"drainingTimeoutSec"`
}

type backend struct {
	Group                     string      `json:"group"`
	BalancingMode             wire.Opaque `json:"balancingMode,omitempty"`
	CapacityScaler            *float64    `json:"capacityScaler,omitempty"`
	Description               wire.Opaque `json:"description,omitempty"`
	Failover                  wire.Opaque `json:"failover,omitempty"`
	MaxConnections            wire.Opaque `json:"maxConnections,omitempty"`
	MaxConnectionsPerInstance wire.Opaque `json:"maxConnectionsPerInstance,omitempty"`
	MaxRate                   wire.Opaque `json:"maxRate,omitempty"`
	MaxRatePerInstance        wire.Opaque `json:"maxRatePerInstance,omitempty"`
	MaxUtilization            wire.Opaque `json:"maxUtilization,omitempty"`
}

func (b *backendService) render() backendServiceDoc {
	return backendServiceDoc{identity: b.identity("backendService"), backendServiceSpec: b.Spec, Fingerprint: b.fingerprint()}
}

func (b *backendService) fingerprint() string {
	return fingerprint([2]int64{int64(b.ID), int64(b.Revision)})
}

const sampleService = "sample-web"

// addSample gives a project the backend service that the examples join.
func (s *Service) addSample(project string) {
	r := ref{project: project, scope: "global", kind: kindBackendService, name: sampleService}
	if _, exists := s.backends.get(r); !exists {
		s.backends.put(&backendService{record: record{Ref: r, ID: 1}, Spec: backendServiceSpec{PortName: wire.Opaque(`"http"`), Protocol: wire.Opaque(`"HTTP"`)}})
	}
}

func (s *Service) getBackendService(req request) (wire.Reply, error) {
	s.addSample(req.ref.project)
	b, err := s.backends.find(req.ref)
	if err != nil {
		return nil, err
	}
	return b.render(), nil
}

func (s *Service) listBackendServices(req request) (wire.Reply, error) {
	s.addSample(req.ref.project)
	return list(s, req, listing[*backendService, backendServiceDoc]{table: &s.backends, kind: "backendService", render: (*backendService).render})
}

func (s *Service) insertBackendService(req request) (outcome, error) {
	doc, err := wire.Decode[backendServiceDoc](req.body)
	r := req.ref.named(doc.Name)
	if err := firstError(err, s.backends.checkFree(r), s.completeBackends(r, doc.Backends, nil)); err != nil {
		return outcome{}, err
	}
	b := &backendService{record: s.newRecord(r)}
	s.setBackends(b, doc.backendServiceSpec)
	s.backends.put(b)
	return outcome{target: b.record}, nil
}

func (s *Service) patchBackendService(req request) (outcome, error) {
	s.addSample(req.ref.project)
	b, findErr := findIdle(s, &s.backends, req.ref)
	sent, err := wire.Decode[backendServiceDoc](req.body)
	if err := firstError(findErr, err); err != nil {
		return outcome{}, err
	}
	patched, err := wire.Patch(backendServiceDoc{backendServiceSpec: b.Spec}, req.body)
	if err := firstError(err, checkFingerprint(sent.Fingerprint, b.fingerprint()), s.completeBackends(b.Ref, patched.Backends, b.Spec.Backends)); err != nil {
		return outcome{}, err
	}
	s.setBackends(b, patched.backendServiceSpec)
	b.Revision++
	return outcome{target: b.record}, nil
}

// setBackends replaces a service's spec. Google does not drain the connections of a group that is removed from a service.
// So each of that group's serving machines is reported as a sim.Harm, unless its capacityScaler was already 0.
func (s *Service) setBackends(b *backendService, spec backendServiceSpec) {
	for _, old := range b.Spec.Backends {
		g, err := s.groupOfTwin(linked(old.Group))
		if err != nil || hasBackend(spec.Backends, g.twin().Ref) || b.isDrained(g) {
			continue
		}
		for _, m := range g.Machines {
			if m.Status == statusRunning && !m.NeverServes && !s.now.Before(s.world.PassesAt(m.Since, b.joined(g))) {
				s.world.ReportHarm(sim.Harm{Group: g.Ref.name, Machine: m.Ref.name, Kind: sim.Dropped})
			}
		}
	}
	joined := map[string]time.Time{}
	for _, entry := range spec.Backends {
		if joined[entry.Group] = b.Joined[entry.Group]; !hasBackend(b.Spec.Backends, linked(entry.Group)) {
			joined[entry.Group] = s.now
		}
	}
	b.Spec, b.Joined = spec, joined
}

func (b *backendService) joined(g *group) time.Time { return b.Joined[g.twin().Ref.link()] }

// isDrained reports whether the service has the group at a capacityScaler of 0.
func (b *backendService) isDrained(g *group) bool {
	return slices.ContainsFunc(b.Spec.Backends, func(entry backend) bool {
		return entry.Group == g.twin().Ref.link() && entry.CapacityScaler != nil && *entry.CapacityScaler == 0
	})
}

// completeBackends validates a service's new backends, and rewrites their group links as full URLs. It skips most checks
// for a group that is already in old.
func (s *Service) completeBackends(service ref, backends, old []backend) error {
	for i, b := range backends {
		field := fmt.Sprintf("resource.backends[%d].group", i)
		twin, err := service.resolve(field, b.Group, kindInstanceGroup)
		if err != nil {
			return err
		}
		backends[i].Group = twin.link()
		switch g, err := s.groupOfTwin(twin); {
		case hasBackend(backends[:i], twin):
			return invalid(field, b.Group, "Duplicate instance groups in backends.")
		case hasBackend(old, twin):
		case err != nil:
			return err
		case g.Deleting:
			return notReady(twin)
		case twin.isRegional() && (b.MaxRate != nil || b.MaxConnections != nil):
			return invalid(field, b.Group, "A regional instance group takes neither maxRate nor maxConnections; set the limit per instance.")
		case service.isRegional() && twin.region() != service.region():
			return invalid(field, b.Group, "A regional backend service takes only groups of its own region.")
		}
	}
	return nil
}

func hasBackend(backends []backend, twin ref) bool {
	return slices.ContainsFunc(backends, func(b backend) bool { return b.Group == twin.link() })
}

func (s *Service) deleteBackendService(req request) (outcome, error) {
	b, err := findIdle(s, &s.backends, req.ref)
	if err != nil {
		return outcome{}, err
	}
	return outcome{target: b.record, deletes: true}, nil
}

func (s *Service) servicesOf(g *group) (services []*backendService) {
	for _, service := range s.backends.under("projects/"+g.Ref.project+"/", "") {
		if hasBackend(service.Spec.Backends, g.twin().Ref) {
			services = append(services, service)
		}
	}
	return services
}
