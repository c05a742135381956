package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

const costUsage = "show what each group's machines cost a month, at list prices"

// priceCache returns the folder for cached prices, or "" if the user has no cache directory.
func priceCache() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "drover", "prices")
}

func priceNote(options cloud.Options) string {
	if options.Endpoint != "" {
		return "The sandbox's prices are made up. Disks, traffic, licences and discounts are left out."
	}
	return "List prices in US dollars. Disks, traffic, licences and discounts are left out."
}

// pricedUnit pairs a unit to price with its state in the cloud, from which costsOf fills in Machines.
type pricedUnit struct {
	price.Unit
	have *cloud.Unit
}

// costsOf returns the monthly cost of each group. A cost that cannot be read is marked unknown, and warning says why.
func costsOf(ctx context.Context, f *fleet.Fleet, provider cloud.Provider, options cloud.Options, groups map[string][]*pricedUnit) (costs map[string]*price.Monthly, warning string) {
	reads := crash.NewGroup()
	reads.SetLimit(16)
	for _, units := range groups {
		for _, u := range units {
			reads.Go(func() (err error) {
				u.Machines, err = machineKinds(ctx, provider, u.have)
				return err
			})
		}
	}
	readErr := reads.Wait()

	byGroup := map[string][]price.Unit{}
	var kinds []cloud.MachineKind
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		byGroup[name] = slicesx.Map(groups[name], func(u *pricedUnit) price.Unit { return u.Unit })
		kinds = append(kinds, price.Kinds(byGroup[name])...)
	}
	var list price.List
	market, err := platform.OpenMarket(ctx, f, options)
	if err == nil {
		list, err = price.Fetch(ctx, market, priceCache(), kinds)
	}
	costs = map[string]*price.Monthly{}
	for name, units := range byGroup {
		costs[name] = list.Cost(units)
	}
	if err = cmp.Or(err, readErr); err != nil {
		warning = "some costs are unknown: " + err.Error()
	}
	return costs, warning
}

// machineKinds returns the kind of each machine that the unit pays for. Even with an error it returns one entry per machine,
// and leaves a kind empty if it could not be read.
func machineKinds(ctx context.Context, provider cloud.Provider, have *cloud.Unit) (kinds []cloud.MachineKind, err error) {
	unread := make([]cloud.MachineKind, have.Machines())
	if len(unread) > 0 && have.Members == nil {
		if have, err = provider.Refresh(ctx, have.Resource); err != nil {
			return unread, err
		}
	}
	machines := slicesx.Filter(rollout.Existing(have), func(m cloud.Machine) bool { return m.ID != "" })
	describer, can := provider.(cloud.Describer)
	if len(machines) == 0 || !can {
		return make([]cloud.MachineKind, len(machines)), nil
	}
	facts, err := describer.Facts(ctx, have)
	return slicesx.Map(machines, func(m cloud.Machine) cloud.MachineKind { return facts[m.Name].MachineKind }), err
}

// addPlanCosts adds each group's monthly cost to the plan. A failure becomes a warning and never fails the plan.
func addPlanCosts(ctx context.Context, j job, options cloud.Options) {
	groups := map[string][]*pricedUnit{}
	for _, g := range j.plan.Groups {
		groups[g.Name] = slicesx.Map(g.Units, func(u *plan.Unit) *pricedUnit {
			return &pricedUnit{price.Unit{Want: u.Want, After: u.After, Kept: u.Kept(), IsTwin: u.IsTwin()}, u.Have}
		})
	}
	costs, warning := costsOf(ctx, j.plan.Fleet, j.executor.Provider, options, groups)
	for _, g := range j.plan.Groups {
		if g.MonthlyCost = costs[g.Name]; len(g.Unknown) > 0 {
			g.MonthlyCost.Now.Unknown, g.MonthlyCost.After.Unknown = true, true
		}
	}
	if j.plan.PriceNote = priceNote(options); warning != "" {
		j.plan.Warnings = append(j.plan.Warnings, warning)
	}
}

// addStatusCosts adds each group's monthly cost to the status. The "after" cost assumes that each unit runs
// at its target, with no machine on fallback.
func addStatusCosts(ctx context.Context, status *output.FleetStatus, provider cloud.Provider, options cloud.Options) {
	groups := map[string][]*pricedUnit{}
	for _, g := range status.Groups {
		groups[g.Name] = slicesx.Map(g.Matches, func(m plan.Match) *pricedUnit {
			u := &pricedUnit{price.Unit{Want: m.Want, Kept: m.Have.Machines(), IsTwin: m.IsTwin()}, m.Have}
			if !m.IsTwin() {
				u.After = ptr.Deref(m.Have).Target
			}
			return u
		})
	}
	status.Costs, status.CostWarning = costsOf(ctx, status.Fleet, provider, options, groups)
	for _, g := range status.Groups {
		if len(g.Unread) > 0 {
			status.Costs[g.Name].Now.Unknown, status.Costs[g.Name].After.Unknown = true, true
		}
	}
	status.PriceNote = priceNote(options)
}
