package google

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// countHealthy counts the backends' machines that pass a service's check on every port.
func (b *Balancers) countHealthy(ctx context.Context, service *compute.BackendService, backends []Backend) (int, error) {
	passes := map[string]bool{}
	for _, backend := range backends {
		group := &compute.ResourceGroupReference{Group: b.group(backend)}
		health, err := Read(ctx, b.Pace, "get the health of backend service "+service.Name, func(ctx context.Context) Call[*compute.BackendServiceGroupHealth] {
			if service.Region != "" {
				return b.API.RegionBackendServices.GetHealth(b.Project, b.Region, service.Name, group).Context(ctx)
			}
			return b.API.BackendServices.GetHealth(b.Project, service.Name, group).Context(ctx)
		})
		if kind := cloud.KindOf(err); kind == cloud.NotFound || kind == cloud.Invalid {
			// The service or the group has changed since the list.
			return 0, Conflict("check backend service "+service.Name, err)
		} else if err != nil {
			return 0, err
		}
		for _, status := range health.HealthStatus {
			soFar, seen := passes[status.Instance]
			passes[status.Instance] = (soFar || !seen) && isHealthy(status)
		}
	}
	count := 0
	for _, ok := range passes {
		if ok {
			count++
		}
	}
	return count, nil
}

func isHealthy(status *compute.HealthStatus) bool {
	return status.HealthState == "HEALTHY" || status.HealthState == "" && status.Ipv6HealthState == "HEALTHY"
}

// CheckPool says how a target pool falls short, or returns "" if it finds all of a MIG's
// machines healthy, or checks none. Each machine takes a request, so it stops at
// the first that fails, and does not ask again about one that has passed.
func (b *Balancers) CheckPool(ctx context.Context, name string, old []*cloud.Unit, next *cloud.Unit) (string, error) {
	pool, err := Read(ctx, b.Pace, "get target pool "+name, Sender(b.API.TargetPools.Get(b.Project, b.Region, name)))
	if err != nil || len(pool.HealthChecks) == 0 {
		return "", err
	}
	machines, err := b.Machines(ctx, next.Resource)
	if err != nil {
		return "", err
	}
	for _, m := range machines {
		key := fmt.Sprint(name, " ", m.Instance, " ", m.Id)
		if _, passed := b.serving.Load(key); passed || StateOf(m) == cloud.Leaving {
			continue
		}
		statuses, err := b.poolHealth(ctx, name, m.Instance)
		if err != nil {
			return "", err
		}
		if len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s *compute.HealthStatus) bool { return !isHealthy(s) }) {
			b.serving.Store(key, true)
			continue
		}
		if len(statuses) == 0 {
			if checks, err := b.poolChecks(ctx, pool, old); !checks || err != nil {
				return "", err
			}
		}
		return fmt.Sprintf("target pool %s does not find %s healthy", name, m.Name), nil
	}
	return "", nil
}

// poolChecks reports whether a pool has a verdict on an old machine. One that no
// forwarding rule points at has none.
func (b *Balancers) poolChecks(ctx context.Context, pool *compute.TargetPool, old []*cloud.Unit) (bool, error) {
	for _, u := range old {
		machines, err := b.Machines(ctx, u.Resource)
		if err != nil {
			return false, err
		}
		if i := slices.IndexFunc(machines, healthy); i >= 0 {
			if statuses, err := b.poolHealth(ctx, pool.Name, machines[i].Instance); len(statuses) > 0 || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// poolHealth returns nothing for a machine that is not in the pool, or not yet.
func (b *Balancers) poolHealth(ctx context.Context, pool, instance string) ([]*compute.HealthStatus, error) {
	request := b.API.TargetPools.GetHealth(b.Project, b.Region, pool, &compute.InstanceReference{Instance: instance})
	health, err := Read(ctx, b.Pace, "get the health of target pool "+pool, Sender(request))
	if kind := cloud.KindOf(err); kind == cloud.NotFound || kind == cloud.Invalid {
		return nil, nil
	}
	return ptr.Deref(health).HealthStatus, err
}
