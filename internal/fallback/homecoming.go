package fallback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// longestRest is how long a group on fallback goes unread while its counts stand still.
	longestRest = time.Minute
	// unpinEvery is how often pinned spot machines are requested anew.
	unpinEvery = 5 * time.Minute
)

// homecoming paces a group's way back to spot. Only bringBack touches it.
type homecoming struct {
	// counts are those of the read after which there was nothing to do before restUntil.
	counts    []int
	restUntil time.Time
	unpinAt   time.Time
	drains    drains
}

// bringBack takes one step toward a group that is all spot.
func (t *tender) bringBack(ctx context.Context, g Group) error {
	counts := g.counts()
	away := slices.ContainsFunc(g.Units, func(u *cloud.Unit) bool { return IsTwin(u) && u.Target > 0 || u.Failed+u.Surplus > 0 })
	if !away {
		t.unpinAt = time.Time{}
	}
	if len(t.drains) == 0 && (!away || slices.Equal(counts, t.counts) && time.Now().Before(t.restUntil)) {
		return nil
	}
	t.counts = nil
	g, err := g.reread(ctx, t.Provider.Refresh)
	if err != nil {
		return err
	}
	if g, err = t.unpin(ctx, g); err != nil {
		return err
	}
	sight, err := t.look(ctx, g)
	if err != nil {
		return err
	}
	batch, next := g.Retire(sight, time.Now())
	empty, err := t.drain(ctx, g, batch, sight)
	if len(batch) == 0 && err == nil {
		if t.counts, t.restUntil = counts, time.Now().Add(longestRest); !next.IsZero() && next.Before(t.restUntil) {
			t.restUntil = next
		}
	}
	return errors.Join(err, t.remove(ctx, g, empty, sight))
}

func (g Group) counts() (counts []int) {
	for _, u := range g.Units {
		counts = append(counts, u.Target, u.Running, u.Surplus)
	}
	return counts
}

// unpin returns the group as it is afterwards. Retire then names the machines that were replaced.
func (t *tender) unpin(ctx context.Context, g Group) (Group, error) {
	roller, canSurge := t.Provider.(cloud.Roller)
	if len(g.Pinned()) == 0 || !canSurge || time.Now().Before(t.unpinAt) {
		return g, nil
	}
	// Machines that have only just failed have been tried in every zone.
	justFailed := t.unpinAt.IsZero()
	if t.unpinAt = time.Now().Add(unpinEvery); justFailed {
		return g, nil
	}
	if err := t.write(ctx, g, Unpinned, Group.Pinned, roller.Surge); err != nil {
		return g, err
	}
	return g.reread(ctx, t.Provider.Refresh)
}

// look asks for the spot machines' age only where it could let one of a twin's go.
func (t *tender) look(ctx context.Context, g Group) (Sight, error) {
	sight := Sight{Started: map[string]time.Time{}}
	dater, canDate := t.Provider.(cloud.StartTimeReader)
	for _, p := range slicesx.Filter(g.pairs(), pair.atRest) {
		spot, standing := p.spots[0], p.twins[0].Machines()
		if canDate && g.Spec.ReturnAfter() > 0 && standing > 0 && spot.Running+standing > spot.Target {
			started, err := dater.Started(ctx, spot)
			if err != nil {
				return sight, err
			}
			maps.Copy(sight.Started, started)
		}
	}
	var ids []string
	for _, u := range g.Units {
		for _, m := range slicesx.Filter(u.Members, cloud.Machine.Exists) {
			ids = append(ids, m.ProviderID)
		}
	}
	var err error
	switch context := ptr.Deref(g.Spec.Fleet.Kubernetes).Context; {
	case len(ids) == 0 || context == "" || g.Spec.Role == fleet.Bastion:
	case t.Cluster == nil:
		err = fmt.Errorf("machines stay on fallback, because context %s cannot be contacted to drain them", context)
	default:
		sight.Nodes, err = t.Cluster.Nodes(ctx, ids)
	}
	return sight, err
}

// remove ends those of the machines that a fresh read still lets go.
func (t *tender) remove(ctx context.Context, g Group, empty []Leaver, sight Sight) error {
	if len(empty) == 0 {
		return nil
	}
	return t.write(ctx, g, Removed, func(fresh Group) []Leaver {
		batch, _ := fresh.Retire(sight, time.Now())
		return slicesx.Filter(batch, func(l Leaver) bool { return has(empty, l.Name) })
	}, t.Provider.Remove)
}

// write reads the group, and sends one order to each unit that choose names machines of.
func (t *tender) write(ctx context.Context, g Group, action Action, choose func(Group) []Leaver, send func(context.Context, cloud.Order) error) error {
	release, err := t.hold(ctx, alone)
	if err != nil {
		return err
	}
	defer release()
	if g, err = g.reread(ctx, t.Provider.Refresh); err != nil {
		return err
	}
	chosen := choose(g)
	return errors.Join(each(g.Units, func(u *cloud.Unit) error {
		order := cloud.Order{Have: u, Token: uuid.NewString()}
		for _, l := range slicesx.Filter(chosen, func(l Leaver) bool { return l.Unit == u }) {
			order.Machines = append(order.Machines, l.Machine)
		}
		if len(order.Machines) == 0 {
			return nil
		}
		err := send(ctx, order)
		if err == nil {
			t.emit(Event{Action: action, Unit: u.Resource, Machines: len(order.Machines)})
		}
		return err
	})...)
}

func has(leavers []Leaver, name string) bool {
	return slices.ContainsFunc(leavers, func(l Leaver) bool { return l.Name == name })
}
