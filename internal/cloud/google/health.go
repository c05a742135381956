package google

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/ptr"
)

// mostHealthReads bounds the requests about load balancers that are in flight.
const mostHealthReads = 16

// Verdicts asks load balancers which machines pass their health checks.
type Verdicts struct {
	Services *Services
	// Ignore turns the checks off, so that no load balancer is asked.
	Ignore bool

	// checking holds the balancers that have reported the health of at least one machine. Only those can make a machine NotReady.
	// A balancer without a forwarding rule never reports any, and must not block a rollout.
	checking sync.Map
	// passed holds, by target pool and machine, when the pool last reported the machine healthy.
	passed cloud.Recent[time.Time]
}

// verdicts say, by machine name, whether a balancer finds the machine healthy on every port.
type verdicts map[string]bool

func (v verdicts) add(statuses []*compute.HealthStatus) {
	for _, status := range statuses {
		link, _ := ParseLink(status.Instance) // it comes from the server
		soFar, seen := v[link.Name]
		v[link.Name] = (soFar || !seen) && (status.HealthState == "HEALTHY" || status.HealthState == "" && status.Ipv6HealthState == "HEALTHY")
	}
}

// Judge makes a unit's member NotReady if one of the unit's backend services or target pools does not report it healthy.
// It also sets the unit's Senders and Balanced.
func (v *Verdicts) Judge(ctx context.Context, u *cloud.Unit, own []Backend, pools []string) error {
	services := servicesOf(own)
	u.Senders = v.Services.Senders(own, nil, pools)
	if u.Balanced = len(services) > 0; v.Ignore || v.Services.putOff {
		return nil
	}
	for _, service := range services {
		found := verdicts{}
		for _, backend := range own {
			if u.Running == 0 || !backend.isIn(service) {
				continue
			}
			if err := v.askService(ctx, service, backend, found); err != nil {
				return err
			}
		}
		v.withhold(u, "backend service "+service.Name, service.SelfLink, found)
	}
	for _, name := range pools {
		pool, err := Find(ctx, v.Services.Pace, "target pool "+name, Sender(v.Services.API.TargetPools.Get(v.Services.Project, v.Services.Region, name)))
		if err != nil {
			return err
		} else if len(ptr.Deref(pool).HealthChecks) == 0 {
			continue
		}
		found, err := v.askPool(ctx, name, u)
		if err != nil {
			return err
		}
		u.Balanced = true
		v.withhold(u, "target pool "+name, name, found)
	}
	return nil
}

func (v *Verdicts) withhold(u *cloud.Unit, balancer, key string, found verdicts) {
	if len(found) > 0 {
		v.checking.Store(key, true)
	}
	if _, checks := v.checking.Load(key); !checks {
		return
	}
	u.Withhold(func(m cloud.Machine) string {
		if found[m.Name] {
			return ""
		}
		return balancer + " does not pass " + m.Name
	})
}

func (v *Verdicts) askService(ctx context.Context, service *Service, backend Backend, found verdicts) error {
	s := v.Services
	group := &compute.ResourceGroupReference{Group: s.group(backend.MIG)}
	health, err := Read(ctx, s.Pace, "get the health of "+service.resource().String(), func(ctx context.Context) Call[*compute.BackendServiceGroupHealth] {
		if service.Region != "" {
			return s.API.RegionBackendServices.GetHealth(s.Project, s.Region, service.Name, group).Context(ctx)
		}
		return s.API.BackendServices.GetHealth(s.Project, service.Name, group).Context(ctx)
	})
	if hasChanged(err) {
		v.checking.Store(service.SelfLink, true) // no machine passes until the services are listed again
		return nil
	}
	found.add(ptr.Deref(health).HealthStatus)
	return err
}

// hasChanged reports whether the error means that the balancer is gone, or no longer has the group or machine in question.
func hasChanged(err error) bool {
	return slices.Contains([]cloud.Kind{cloud.NotFound, cloud.Invalid}, cloud.KindOf(err))
}

// askPool asks a target pool about each healthy member. That takes one request for each machine, so in a large unit a healthy
// answer is cached for a short while. A roll's replacement machine is always asked about afresh.
func (v *Verdicts) askPool(ctx context.Context, pool string, u *cloud.Unit) (verdicts, error) {
	s, found := v.Services, verdicts{}
	var mu sync.Mutex
	reads, ctx := crash.WithContext(ctx)
	reads.SetLimit(mostHealthReads)
	for _, m := range u.Members {
		if m.State != cloud.Healthy {
			continue
		}
		key := pool + " " + cmp.Or(m.ID, m.Name)
		reads.Go(func() error {
			at, _ := v.passed.Load(key)
			statuses := []*compute.HealthStatus{{Instance: s.Links([]cloud.Machine{m})[0], HealthState: "HEALTHY"}}
			isRecent := len(u.Members) > mostHealthReads && m.Replaces == "" && time.Since(at) < 10*s.Pace.FreshFor
			if !isRecent {
				request := s.API.TargetPools.GetHealth(s.Project, s.Region, pool, &compute.InstanceReference{Instance: statuses[0].Instance})
				health, err := Read(ctx, s.Pace, "get the health of target pool "+pool, Sender(request))
				if err != nil && !hasChanged(err) {
					return err
				}
				statuses = ptr.Deref(health).HealthStatus
			}
			mu.Lock()
			defer mu.Unlock()
			if found.add(statuses); found[m.Name] && !isRecent {
				v.passed.Store(key, time.Now())
			}
			return nil
		})
	}
	return found, reads.Wait()
}
