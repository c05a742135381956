package google

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// ReplacementSuffix is the length of the hash that ends a replacement's name: 50 bits.
const ReplacementSuffix = 10

// ReplacementName names the machine that is started to replace another.
// The name depends only on the old name, so a listing shows which machines are pairs, and a repeated request collides.
// The hash takes the place of the old name's last part, so that names do not grow.
func ReplacementName(old string) string {
	stem := old
	if last := strings.LastIndex(old, "-"); last > 0 {
		stem = old[:last]
	}
	sum := sha256.Sum256([]byte(old))
	return stem[:min(len(stem), 63-1-ReplacementSuffix)] + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:ReplacementSuffix])
}

// PairUp sets Replaces on each replacement among one MIG's members.
// It returns the number of pairs, and the number of members that are not Leaving.
func PairUp(members []cloud.Machine) (pairs, staying int) {
	byName := map[string]*cloud.Machine{}
	for i, m := range members {
		if m.State != cloud.Leaving {
			byName[m.Name] = &members[i]
		}
	}
	for name := range byName {
		if replacement := byName[ReplacementName(name)]; replacement != nil {
			replacement.Replaces = name
			pairs++
		}
	}
	return pairs, len(byName)
}

// Unordered returns the names of the replacements that an order still has to start.
// If an earlier machine with a replacement's name is still being deleted, it leaves that name out and also returns a Busy error.
func Unordered(order cloud.Order) (names []string, obstacle error) {
	states := map[string]cloud.MachineState{}
	for _, m := range order.Have.Members {
		states[m.Name] = m.State
	}
	for _, m := range Staying(order) {
		if state, taken := states[ReplacementName(m.Name)]; !taken {
			names = append(names, ReplacementName(m.Name))
		} else if state == cloud.Leaving {
			obstacle = &cloud.Error{Kind: cloud.Busy, Call: "start machines in " + order.Have.String(), Cause: fmt.Errorf("an earlier replacement of %s is still being deleted", m.Name)}
		}
	}
	return names, obstacle
}

// StartMachines adds machines with these names to a MIG. A repeated request collides on the names, so it needs no request id.
func (s MIGs) StartMachines(ctx context.Context, mig cloud.Resource, names []string) error {
	what := "start machines in " + mig.String()
	for batch := range slices.Chunk(names, MaxPerCall) {
		configs := slicesx.Map(batch, func(name string) *compute.PerInstanceConfig { return &compute.PerInstanceConfig{Name: name} })
		err := s.Mutate(ctx, what, InScope(mig,
			s.API.InstanceGroupManagers.CreateInstances(s.Project, mig.Zone, mig.Name, &compute.InstanceGroupManagersCreateInstancesRequest{Instances: configs}),
			s.API.RegionInstanceGroupManagers.CreateInstances(s.Project, s.Region, mig.Name, &compute.RegionInstanceGroupManagersCreateInstancesRequest{Instances: configs})))
		// Google does not document the error for a name that a racing run has just taken, so check whether one of the names now
		// exists.
		if kind := cloud.KindOf(err); err != nil && (kind == cloud.Invalid || kind == cloud.Other) && s.hasAny(ctx, mig, batch) {
			return Conflict(what, errors.Unwrap(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s MIGs) hasAny(ctx context.Context, mig cloud.Resource, names []string) bool {
	machines, _ := s.Machines(ctx, mig) // if this read fails, the caller returns its original error
	return slices.ContainsFunc(machines, func(m *compute.ManagedInstance) bool { return slices.Contains(names, m.Name) })
}
