package compute

import (
	"fmt"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// backendService is just enough of one to keep a group from being deleted.
type backendService struct {
	record
	Spec backendServiceSpec `json:"spec"`
}

type backendServiceDoc struct {
	identity
	backendServiceSpec
	Fingerprint string `json:"fingerprint,omitempty"`
}

type backendServiceSpec struct {
	Description         string      `json:"description,omitempty"`
	Backends            []backend   `json:"backends,omitempty"`
	ConnectionDraining  wire.Opaque `json:"connectionDraining,omitempty"`
	HealthChecks        wire.Opaque `json:"healthChecks,omitempty"`
	LoadBalancingScheme wire.Opaque `json:"loadBalancingScheme,omitempty"`
	Network             wire.Opaque `json:"network,omitempty"`
	PortName            wire.Opaque `json:"portName,omitempty"`
	Protocol            wire.Opaque `json:"protocol,omitempty"`
	SessionAffinity     wire.Opaque `json:"sessionAffinity,omitempty"`
	TimeoutSec          wire.Opaque `json:"timeoutSec,omitempty"`
}

type backend struct {
	Group              string      `json:"group"`
	BalancingMode      wire.Opaque `json:"balancingMode,omitempty"`
	CapacityScaler     wire.Opaque `json:"capacityScaler,omitempty"`
	Description        wire.Opaque `json:"description,omitempty"`
	Failover           wire.Opaque `json:"failover,omitempty"`
	MaxRatePerInstance wire.Opaque `json:"maxRatePerInstance,omitempty"`
	MaxUtilization     wire.Opaque `json:"maxUtilization,omitempty"`
}

func (b *backendService) render() backendServiceDoc {
	return backendServiceDoc{identity: b.identity("backendService"), backendServiceSpec: b.Spec, Fingerprint: fingerprint(b.ID)}
}

func (s *Service) getBackendService(req request) (wire.Reply, error) {
	b, err := s.backends.find(req.ref)
	if err != nil {
		return nil, err
	}
	return b.render(), nil
}

func (s *Service) listBackendServices(req request) (wire.Reply, error) {
	return list(s, req, listing[*backendService, backendServiceDoc]{table: &s.backends, kind: "backendService", render: (*backendService).render})
}

func (s *Service) insertBackendService(req request) (outcome, error) {
	doc, err := wire.Decode[backendServiceDoc](req.body)
	r := req.ref.named(doc.Name)
	if err := firstError(err, s.backends.checkFree(r)); err != nil {
		return outcome{}, err
	}
	for i, b := range doc.Backends {
		twin, err := r.resolve(fmt.Sprintf("resource.backends[%d].group", i), b.Group, kindInstanceGroup)
		if err != nil {
			return outcome{}, err
		}
		g, err := s.groupOfTwin(twin)
		if err != nil {
			return outcome{}, err
		}
		if g.Deleting {
			return outcome{}, notReady(twin)
		}
		doc.Backends[i].Group = twin.link()
	}
	b := &backendService{record: s.newRecord(r), Spec: doc.backendServiceSpec}
	s.backends.put(b)
	return outcome{target: b.record}, nil
}

func (s *Service) deleteBackendService(req request) (outcome, error) {
	b, err := findIdle(s, &s.backends, req.ref)
	if err != nil {
		return outcome{}, err
	}
	return outcome{target: b.record, deletes: true}, nil
}

func (s *Service) backendServiceOf(g *group) (ref, bool) {
	link := g.twin().Ref.link()
	for _, service := range s.backends.under("projects/"+g.Ref.project+"/", "") {
		for _, b := range service.Spec.Backends {
			if b.Group == link {
				return service.Ref, true
			}
		}
	}
	return ref{}, false
}
