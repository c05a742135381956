package compute

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

type healthStatus struct {
	Instance    string `json:"instance"`
	HealthState string `json:"healthState"`
}

type healthReply struct {
	Kind         string         `json:"kind"`
	HealthStatus []healthStatus `json:"healthStatus,omitempty"`
}

// passes reports whether a load balancer considers the machine healthy. joined is when the machine's group was added to it.
func (s *Service) passes(m *machine, joined time.Time) bool {
	stays := m.Status == statusRunning && !m.isLeaving() && m.Action != actionRecreating
	return stays && !m.NeverServes && !s.world.IsDown(m.zone()) && !s.now.Before(s.world.PassesAt(m.Since, joined))
}

func (s *Service) health(m *machine, joined time.Time) healthStatus {
	if s.passes(m, joined) {
		return healthStatus{m.Ref.link(), "HEALTHY"}
	}
	return healthStatus{m.Ref.link(), "UNHEALTHY"}
}

// receives reports whether a backend service or a target pool sends the machine new requests.
func (s *Service) receives(m *machine) bool {
	if m.group == nil {
		return false
	}
	return len(m.group.Spec.TargetPools) > 0 && s.passes(m, time.Time{}) || slices.ContainsFunc(s.servicesOf(m.group), func(b *backendService) bool {
		return !b.isDrained(m.group) && s.passes(m, b.joined(m.group))
	})
}

// drainingTime returns how long a MIG waits for a machine's connections to end: the longest draining timeout among its backend services.
func (s *Service) drainingTime(m *machine) (longest time.Duration) {
	if m.Status != statusRunning {
		return 0
	}
	for _, b := range s.servicesOf(m.group) {
		longest = max(longest, time.Duration(wire.Value(b.Spec.ConnectionDraining).DrainingTimeoutSec)*time.Second)
	}
	return longest
}

func (s *Service) getBackendHealth(req request) (wire.Reply, error) {
	b, findErr := s.backends.find(req.ref)
	body, err := wire.Decode[struct {
		Group string `json:"group"`
	}](req.body)
	if err := firstError(findErr, err); err != nil {
		return nil, err
	}
	twin, err := req.ref.resolve("resource.group", body.Group, kindInstanceGroup)
	if err != nil {
		return nil, err
	}
	if !hasBackend(b.Spec.Backends, twin) {
		return nil, invalid("resource.group", body.Group, "The group is not a backend of the service.")
	}
	g, err := s.groupOfTwin(twin)
	if err != nil {
		return nil, err
	}
	reply := healthReply{Kind: "compute#backendServiceGroupHealth"}
	for _, m := range g.Machines {
		if m.exists() {
			reply.HealthStatus = append(reply.HealthStatus, s.health(m, b.joined(g)))
		}
	}
	return reply, nil
}

// targetPool is a target pool that a client has inserted. Any other name also resolves, to a pool with no health check.
type targetPool struct {
	record
	Spec targetPoolSpec `json:"spec"`
}

type targetPoolSpec struct {
	Description     string   `json:"description,omitempty"`
	HealthChecks    []string `json:"healthChecks,omitempty"`
	SessionAffinity string   `json:"sessionAffinity,omitempty"`
}

type targetPoolDoc struct {
	identity
	targetPoolSpec
}

func (s *Service) insertTargetPool(req request) (outcome, error) {
	doc, err := wire.Decode[targetPoolDoc](req.body)
	r := req.ref.named(doc.Name)
	if err := firstError(err, s.pools.checkFree(r)); err != nil {
		return outcome{}, err
	}
	if len(doc.HealthChecks) > 1 {
		return outcome{}, invalid("resource.healthChecks", len(doc.HealthChecks), "Only one health check may be specified.")
	}
	pool := &targetPool{record: s.newRecord(r), Spec: doc.targetPoolSpec}
	s.pools.put(pool)
	return outcome{target: pool.record}, nil
}

func (s *Service) getTargetPool(req request) (wire.Reply, error) {
	if pool, ok := s.pools.get(req.ref); ok {
		return targetPoolDoc{identity: pool.identity("targetPool"), targetPoolSpec: pool.Spec}, nil
	}
	return s.getMentioned(req)
}

func (s *Service) getPoolHealth(req request) (wire.Reply, error) {
	body, err := wire.Decode[struct {
		Instance string `json:"instance"`
	}](req.body)
	if err != nil {
		return nil, err
	}
	r, err := req.ref.resolve("resource.instance", body.Instance, kindInstance)
	if err != nil {
		return nil, err
	}
	m, err := s.instances.find(r)
	if err != nil {
		return nil, err
	}
	if m.group == nil || !slices.Contains(m.group.Spec.TargetPools, req.ref.link()) {
		return nil, invalid("resource.instance", body.Instance, "The instance is not in the target pool.")
	}
	return healthReply{Kind: "compute#targetPoolInstanceHealth", HealthStatus: []healthStatus{s.health(m, time.Time{})}}, nil
}
