package gce

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

var _ cloud.Roller = (*Provider)(nil)

// replacement picks the way to replace a MIG's outdated machines once the plan is carried out.
func (p *Provider) replacement(want *layout.Unit, have *cloud.Unit, plan unitPlan) (cloud.Replacement, []string) {
	r := recordOf(have)
	// Google's updater does not ask load balancers, and does not stop after a canary.
	joins := len(plan.joins.joins)+len(lacking(plan.from.targetPools, plan.to.targetPools)) > 0
	heedsBalancers := (have.Balanced || joins) && !p.options.IgnoreBalancers
	isFull := have.Target >= sizeLimit(have.Resource)
	switch needsUpdater := plan.scaler.active() || plan.to.redistribute; {
	case rollsItself(r), want.Adopted && !plan.retemplate && !have.CloudUpdaterActive && !p.hasRetemplated(have):
		return cloud.NotByDrover, nil
	case stateful(r):
		return cloud.ByRecreation, []string{fmt.Sprintf("%s is stateful, so each machine stops before it is made anew with its disks and addresses", have.Name)}
	case needsUpdater && (heedsBalancers || want.Group.Soaks()) && !plan.to.redistribute && plan.scaler.sizing != cloud.Foreign:
		if isFull {
			return cloud.BySuccessor, nil
		}
		return cloud.BySurge, nil
	case needsUpdater && (len(plan.to.machineTypes) > 0 || heedsBalancers && plan.to.redistribute):
		return cloud.BySuccessor, nil
	case needsUpdater:
		return cloud.ByUpdater, nil
	case isFull:
		return cloud.ByRecreation, []string{fmt.Sprintf("%s has as many machines as Google allows, so each stops before it is made anew", have.Name)}
	}
	return cloud.BySurge, nil
}

// hasRetemplated reports whether drover has changed an adopted MIG's template, and so must replace its outdated machines.
// That is so if the MIG, or after a rollback any of its machines, has a template that drover made.
// For a marked MIG it is also so if a machine has a newer template than the MIG, since drover has then undone a hand edit.
func (p *Provider) hasRetemplated(u *cloud.Unit) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.ContainsFunc(append(p.templatesInUse(u), recordOf(u).template), func(t *template) bool {
		return t.group == p.owner.GroupOf(u) || u.WasAdopted && t.isNewerThan(recordOf(u).template)
	})
}

func sizeLimit(mig cloud.Resource) int {
	if mig.Zone != "" {
		return maxZonalSize
	}
	return maxRegionalSize
}

// Surge starts each machine's replacement, as far as the MIG has room.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	have, what := order.Have, "start machines in "+order.Have.String()
	names, obstacle := google.Unordered(order)
	// A full MIG that has pairs is no error: it will have room once their old machines are removed.
	if room := sizeLimit(have.Resource) - have.Target - have.Surplus; room <= 0 && len(names) > 0 && have.Surplus == 0 {
		return &cloud.Error{Kind: cloud.Invalid, Call: what, Cause: errors.New("it has as many machines as Google allows")}
	} else if names = slicesx.First(names, room); len(names) == 0 {
		return obstacle
	}
	if mig := recordOf(have).mig; redistributes(mig) && settingsOf(mig).shape == fleet.ShapeAny {
		// With shape ANY, redistribution moves no machine, but Compute still refuses to start machines by name while it is on.
		off := &compute.InstanceGroupManager{UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{InstanceRedistributionType: "NONE"}}
		if err := p.patch(ctx, what, have.Resource, mig.Fingerprint, off, uuid.NewString()); err != nil {
			return err
		}
	}
	return p.migs().StartMachines(ctx, have.Resource, names)
}

// Recreate rebuilds the machines from the current template. They keep their names.
func (p *Provider) Recreate(ctx context.Context, order cloud.Order) error {
	what := "recreate machines of " + order.Have.String()
	for batch := range slices.Chunk(google.Staying(order), google.MaxPerCall) {
		links := p.migs().Links(batch)
		err := p.mutate(ctx, what, p.recreateMachines(order.Have.Resource, links, google.RequestID(order.Token, links...)))
		if kind := cloud.KindOf(err); kind == cloud.Invalid || kind == cloud.NotFound {
			// One machine that has gone since the read fails the whole request.
			if now, _ := p.Refresh(ctx, order.Have.Resource); now != nil && len(google.Staying(cloud.Order{Have: now, Machines: batch})) < len(batch) {
				return google.Conflict(what, errors.Unwrap(err))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the machines by name, which lowers the MIG's size by as many.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	have, machines := order.Have, google.Staying(order)
	if len(machines) == 0 {
		return nil
	}
	// Lower the autoscaler's min first, or it would replace the machines that are removed.
	if left := max(have.Target+have.Surplus-len(machines), 0); have.Scaler != cloud.NoScaler && have.Scaler != cloud.Paused && policyOf(recordOf(have).scaler).bounds.Min > left {
		if err := p.moveMinimum(ctx, have, fleet.Size{Min: left}); err != nil {
			return err
		}
	}
	return p.migs().DeleteMachines(ctx, have.Resource, machines)
}
