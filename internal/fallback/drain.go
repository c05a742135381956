package fallback

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/slicesx"
)

// drains are those that a tender has started, by machine name.
type drains map[string]*drain

type drain struct {
	stop context.CancelFunc
	// err may be read once ended is closed.
	ended chan struct{}
	err   error
}

// drain keeps exactly the batch's nodes draining, and returns the machines that are empty.
func (t *tender) drain(ctx context.Context, g Group, batch []Leaver, sight Sight) (empty []Leaver, err error) {
	for name, d := range t.drains {
		if !has(batch, name) {
			d.stop()
			<-d.ended
			delete(t.drains, name)
		}
	}
	errs := []error{t.uncordon(ctx, g, batch, sight)}
	for _, l := range batch {
		node, joined := sight.Nodes[l.ProviderID]
		d := t.drains[l.Name]
		switch {
		case !joined:
			empty = append(empty, l)
		case d == nil:
			t.startDrain(ctx, g.Spec, l, node)
		case !d.hasEnded():
		case d.err == nil && node.Marks.Cordoned:
			empty = append(empty, l)
		default:
			// It ran out of time, or someone has let pods back on.
			errs = append(errs, d.err)
			t.startDrain(ctx, g.Spec, l, node)
		}
	}
	return empty, errors.Join(errs...)
}

func (d *drain) hasEnded() bool {
	select {
	case <-d.ended:
		return true
	default:
		return false
	}
}

func (t *tender) startDrain(ctx context.Context, spec *fleet.Group, l Leaver, node nodes.Node) {
	ctx, stop := context.WithTimeout(ctx, spec.Rollout.Timeout.Or(fleet.DefaultTimeout))
	d := &drain{stop: stop, ended: make(chan struct{})}
	if t.drains == nil {
		t.drains = drains{}
	}
	t.drains[l.Name] = d
	go func() {
		defer close(d.ended)
		defer stop()
		if err := t.Cluster.Drain(ctx, node, func([]nodes.Pod) {}); err != nil {
			d.err = fmt.Errorf("drain %s: %w", node.Name, err)
			return
		}
		t.emit(Event{Action: Drained, Unit: l.Unit.Resource, Machines: 1})
	}()
}

// uncordon gives pods back the twins' nodes that are needed after all, whoever
// began to drain them. It leaves those that apply may be draining: a roll's, which
// are marked as old, and those of a twin that the file has no room for.
func (t *tender) uncordon(ctx context.Context, g Group, batch []Leaver, sight Sight) error {
	var needed []nodes.Node
	for _, twin := range slicesx.Filter(g.Units, g.wantsTwin) {
		for _, m := range slicesx.Filter(twin.Members, cloud.Machine.Exists) {
			if node := sight.Nodes[m.ProviderID]; node.Marks.Cordoned && !node.Marks.Old && !has(batch, m.Name) {
				needed = append(needed, node)
			}
		}
	}
	return errors.Join(each(needed, func(node nodes.Node) error {
		return t.Cluster.Mark(ctx, node, nodes.Marks{Shielded: node.Marks.Shielded})
	})...)
}

func (g Group) wantsTwin(u *cloud.Unit) bool {
	return IsTwin(u) && u.Target <= g.Spec.FallbackMax() && slices.ContainsFunc(u.Zones, func(zone string) bool { return slices.Contains(g.Spec.Zones, zone) })
}
