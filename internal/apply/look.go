package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
)

// heldUp is when a read has waited out a rate limit, so that its first part may be old.
const heldUp = 10 * time.Second

// refresh reads the unit from the cloud alone.
func (r *unitRun) refresh(ctx context.Context) error {
	if err := r.reads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.reads.Release(1)
	began := time.Now()
	have, err := r.Provider.Refresh(ctx, r.Unit.Resource)
	if err == nil && time.Since(began) > heldUp {
		have, err = r.Provider.Refresh(ctx, r.Unit.Resource)
	}
	if err != nil {
		// The adapter has ridden out what it could, so the kind is dropped.
		return &cloud.Error{Call: "read " + r.Unit.Resource.String(), Cause: err}
	}
	r.Last = have
	if !r.seesNodes() {
		r.capacity.note(r.Unit, have)
	}
	return nil
}

// look reads the unit, and counts as healthy only machines whose Node is Ready.
func (r *unitRun) look(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	return r.lookAtNodes(ctx)
}

func (r *unitRun) lookAtNodes(ctx context.Context) error {
	if !r.seesNodes() {
		return nil
	}
	if r.Last != nil && len(r.Last.Members) > 0 {
		found, err := r.Cluster.Nodes(ctx, providerIDs(r.Last.Members))
		if err != nil {
			return &clusterError{err}
		}
		r.nodes, r.Last = found, withReadiness(r.Last, found)
	}
	r.capacity.note(r.Unit, r.Last)
	return nil
}

// seesNodes is false for a unit that is merely deleted with no drain, which needs no cluster.
func (r *unitRun) seesNodes() bool {
	return r.Cluster != nil && (r.spec == nil || r.spec.Role != fleet.Bastion) && (r.Unit.Want != nil || r.Unit.Drained)
}

func providerIDs(machines []cloud.Machine) []string {
	ids := make([]string, len(machines))
	for i, m := range machines {
		ids[i] = m.ProviderID
	}
	return ids
}

func withReadiness(have *cloud.Unit, found map[string]nodes.Node) *cloud.Unit {
	u := *have
	u.Members, u.ByZone = slices.Clone(u.Members), maps.Clone(u.ByZone)
	for i, m := range u.Members {
		if m.State != cloud.Healthy {
			continue
		}
		if found[m.ProviderID].Ready {
			continue
		}
		u.Members[i].State, u.Running = cloud.Starting, max(u.Running-m.Size(), 0)
		if count, ok := u.ByZone[m.Zone]; ok {
			count.Running = max(count.Running-m.Size(), 0)
			u.ByZone[m.Zone] = count
		}
	}
	return &u
}

// unready ends a sentence about missing machines with one whose Node is the cause.
func (r *unitRun) unready() string {
	i := slices.IndexFunc(r.Last.Members, func(m cloud.Machine) bool { return m.State == cloud.Starting })
	if i < 0 || !r.seesNodes() {
		return ""
	}
	return "; " + r.whyUnhealthy(r.Last.Members[i])
}

func (r *unitRun) whyUnhealthy(m cloud.Machine) string {
	node, joined := r.nodes[m.ProviderID]
	switch {
	case !r.seesNodes() || node.Ready:
		return fmt.Sprintf("machine %s is not healthy", m.Name)
	case joined:
		return fmt.Sprintf("node %s is not Ready", node.Name)
	}
	return fmt.Sprintf("machine %s has not joined the cluster", m.Name)
}

// clusterError is a failure of the cluster, as against the cloud.
type clusterError struct{ cause error }

func (e *clusterError) Error() string { return e.cause.Error() }
func (e *clusterError) Unwrap() error { return e.cause }
