package apply

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// Prepare reads the cloud and plans. Units of several zones that are to change
// get a closer look, so that the plan can show where their machines are.
func Prepare(ctx context.Context, provider cloud.Provider, planner *plan.Planner) (*plan.Plan, error) {
	snapshot, err := provider.Read(ctx, planner.Purpose())
	if err != nil {
		return nil, err
	}
	p, err := planner.Plan(snapshot)
	if err != nil {
		return nil, err
	}
	var blurred []int
	for _, g := range p.Groups {
		for _, u := range g.Units {
			if len(u.Steps) > 0 && u.Have != nil && u.Have.ByZone == nil {
				blurred = append(blurred, slices.Index(snapshot.Units, u.Have))
			}
		}
	}
	if len(blurred) == 0 {
		return p, nil
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrency)
	for _, i := range blurred {
		reads.Go(func() (err error) {
			snapshot.Units[i], err = provider.Refresh(readCtx, snapshot.Units[i].Resource)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	snapshot.Units = slices.DeleteFunc(snapshot.Units, func(u *cloud.Unit) bool { return u == nil })
	return planner.Plan(snapshot)
}
