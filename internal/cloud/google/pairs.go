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

// ReplacementName names the machine that is started to replace another. It follows from
// the old name alone, so a listing shows the pairs and a second request collides.
// The hash takes the place of the old name's last part, so that names do not grow.
func ReplacementName(old string) string {
	stem := old
	if last := strings.LastIndex(old, "-"); last > 0 {
		stem = old[:last]
	}
	sum := sha256.Sum256([]byte(old))
	return stem[:min(len(stem), 63-1-ReplacementSuffix)] + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:ReplacementSuffix])
}

// PairUp finds the replacements among one MIG's members. It returns how many there are, and how many members are not on their way out.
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

// Unordered returns the names of the replacements that an order has yet to start. If one of those is still being deleted, it also returns an error.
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

// StartMachines adds machines of these names to a MIG. A name makes a repeat collide, so the request needs no id.
func (s MIGs) StartMachines(ctx context.Context, mig cloud.Resource, names []string) error {
	what := "start machines in " + mig.String()
	for batch := range slices.Chunk(names, MaxPerCall) {
		configs := slicesx.Map(batch, func(name string) *compute.PerInstanceConfig { return &compute.PerInstanceConfig{Name: name} })
		err := s.Mutate(ctx, what, InScope(mig,
			s.API.InstanceGroupManagers.CreateInstances(s.Project, mig.Zone, mig.Name, &compute.InstanceGroupManagersCreateInstancesRequest{Instances: configs}),
			s.API.RegionInstanceGroupManagers.CreateInstances(s.Project, s.Region, mig.Name, &compute.RegionInstanceGroupManagersCreateInstancesRequest{Instances: configs})))
		// Google does not say how it refuses a name that a racing run has just taken.
		if kind := cloud.KindOf(err); err != nil && (kind == cloud.Invalid || kind == cloud.Other) && s.hasAny(ctx, mig, batch) {
			return Conflict(what, errors.Unwrap(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s MIGs) hasAny(ctx context.Context, mig cloud.Resource, names []string) bool {
	machines, _ := s.Machines(ctx, mig) // it only explains an error that stands without it
	return slices.ContainsFunc(machines, func(m *compute.ManagedInstance) bool { return slices.Contains(names, m.Name) })
}
