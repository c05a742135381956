package gke

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/slicesx"
)

// newZones tracks the zones that are added to a group, whose MIGs must join the backend services of the group's other MIGs.
// GKE creates a new zone's MIG, so drover cannot create it with a join note. The note goes on a sibling MIG instead.
type newZones struct {
	mu sync.Mutex
	// byGroup holds each group's MIGs that are in a service, as of the last complete read.
	byGroup map[string][]google.Backend
	// noted holds the join notes that the last complete read found, updated by this process's own writes.
	noted map[groupZone]bool
}

type groupZone struct{ group, zone string }

const notePrefix = google.JoinNote + "-"

func (z *newZones) remember(owner cloud.Owner, units []*cloud.Unit) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.byGroup, z.noted = map[string][]google.Backend{}, map[groupZone]bool{}
	for _, u := range units {
		group := owner.GroupOf(u)
		z.byGroup[group] = slices.Clip(z.byGroup[group]) // create the entry that hasPools looks for
		for _, backend := range slicesx.Filter(backendsOf(u), func(b google.Backend) bool { return len(b.Services) > 0 }) {
			z.byGroup[group] = append(z.byGroup[group], backend)
			for _, port := range slicesx.Filter(backend.Ports, google.IsJoinNote) {
				z.noted[groupZone{group, strings.TrimPrefix(port.Name, notePrefix)}] = true
			}
		}
	}
}

func (z *newZones) hasPools(group string) bool {
	z.mu.Lock()
	defer z.mu.Unlock()
	_, has := z.byGroup[group]
	return has
}

func (z *newZones) note(group string, zones []string, noted bool) {
	z.mu.Lock()
	defer z.mu.Unlock()
	for _, zone := range zones {
		z.noted[groupZone{group, zone}] = noted
	}
}

// of returns the MIGs in own that must still join, and the sibling MIGs whose services they join.
func (z *newZones) of(group string, own []google.Backend) (due, siblings []google.Backend) {
	z.mu.Lock()
	defer z.mu.Unlock()
	siblings = z.byGroup[group]
	return slicesx.Filter(own, func(b google.Backend) bool {
		return len(siblings) > 0 && (b.MIG.Name == "" || z.noted[groupZone{group, b.MIG.Zone}])
	}), siblings
}

// noteNewZones writes the join notes for a pool's new zones. It must be called before the write that creates their MIGs.
// With done set, it removes the notes.
func (p *Provider) noteNewZones(ctx context.Context, job cloud.Job, done bool) error {
	plan, err := p.planJoins(job.Want, job.Have, job.Predecessors)
	if err != nil || len(plan.newZones) == 0 {
		return err
	}
	notes := slicesx.Map(plan.newZones, func(zone string) string { return notePrefix + zone })
	for _, sibling := range plan.Models {
		mig, err := p.migs.Get(ctx, sibling.MIG)
		if err != nil {
			return err
		} else if mig == nil {
			continue
		}
		ports := slices.DeleteFunc(slices.Clone(mig.NamedPorts), func(port *compute.NamedPort) bool { return slices.Contains(notes, port.Name) })
		if !done {
			ports = append(ports, slicesx.Map(notes, func(note string) *compute.NamedPort { return &compute.NamedPort{Name: note, Port: google.NotePort} })...)
		}
		if len(ports) != len(mig.NamedPorts) {
			err = p.migs.SetNamedPorts(cloud.FreshUntil(ctx, time.Time{}), "note new zones on "+sibling.MIG.String(), sibling.MIG, mig.NamedPorts, ports)
		}
		if err != nil {
			return err
		} else if !done {
			break // one sibling will do
		}
	}
	p.newZones.note(job.Want.Group.Name, plan.newZones, !done)
	return nil
}
