package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
)

type watcher struct {
	*Provider
	*amazon.Watch
}

// Watch returns the watcher of a fleet's region. It makes no request beyond those of amazon.Connect.
func Watch(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Watcher, error) {
	p, err := open(ctx, f, options)
	if err != nil {
		return nil, err
	}
	return &watcher{p, amazon.NewWatch(p.templates, p.notices, groupOf)}, nil
}

func (w *watcher) List(ctx context.Context) ([]cloud.WatchedUnit, error) {
	if err := w.VerifyAccount(ctx); err != nil {
		return nil, err
	}
	groups, err := w.Groups(ctx)
	if err != nil {
		return nil, err
	}
	return w.sight(ctx, groups, "")
}

// sight turns groups into watched units, including the machines that a roll has detached from them.
// only, if set, limits the search for detached machines to that unit.
func (w *watcher) sight(ctx context.Context, groups []*amazon.Group, only string) ([]cloud.WatchedUnit, error) {
	if err := w.readSurges(ctx, groups); err != nil {
		return nil, err
	}
	listed, units := make([]cloud.WatchedUnit, len(groups)), make([]*cloud.Unit, len(groups))
	for i, g := range groups {
		units[i] = w.unitOf(g)
		listed[i] = w.Watched(groupOf(units[i]), units[i])
	}
	if !slices.ContainsFunc(units, func(u *cloud.Unit) bool { return w.owner.GroupOf(u) != "" }) {
		return listed, nil
	}
	detached, err := w.readDetached(ctx, only)
	w.addDetached(units, detached)
	return listed, err
}

func (w *watcher) Look(ctx context.Context, unit cloud.WatchedUnit) (cloud.WatchedUnit, error) {
	g, err := w.Group(ctx, unit.Name)
	if err != nil {
		return unit, err
	}
	listed, err := w.sight(ctx, []*amazon.Group{g}, unit.Name)
	if err != nil {
		return unit, err
	}
	return w.Inspect(ctx, listed[0])
}

// Resize keeps a roll's extra machines on top of the new target.
func (w *watcher) Resize(ctx context.Context, have *cloud.Unit, delta int) error {
	return w.api.SetTarget(ctx, recordOf(have).surge, have, have.Target+delta)
}

// Release updates a roll's surge note before it terminates the machines.
func (w *watcher) Release(ctx context.Context, have *cloud.Unit, machines []cloud.Machine) error {
	if err := w.api.PrepareRemoval(ctx, recordOf(have).surge, cloud.Order{Have: have, Machines: machines}); err != nil {
		return err
	}
	return w.Watch.Release(ctx, have, machines)
}

// Surge detaches the machines, and never raises the size. Detaching would skip termination hooks, and a listing does not show those.
// So Surge reads the hooks first, and refuses if the group has any.
func (w *watcher) Surge(ctx context.Context, order cloud.Order) error {
	if err := w.ReadHooks(ctx, order.Have); err != nil {
		return err
	}
	if w.surgesByRaising(groupOf(order.Have)) {
		return &cloud.Error{Kind: cloud.Stale, Call: "detach machines from " + order.Have.String(), Cause: errors.New("it has termination hooks")}
	}
	return w.Provider.Surge(ctx, order)
}
