package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/saved"
	"github.com/drover-project/drover/internal/slicesx"
)

// job is one fleet, planned and ready to run.
type job struct {
	plan     *plan.Plan
	executor *apply.Executor
	images   *cloud.Resolved
	// saved is this fleet's part of the saved plan, or nil if no saved plan is being applied.
	saved *saved.Fleet
}

func plansOf(jobs []job) output.Plans {
	return slicesx.Map(jobs, func(j job) *plan.Plan { return j.plan })
}

// planning holds the fleets of one command and the flags to plan them with. A command may plan more than once, for example
// after it has taken the locks.
type planning struct {
	planFlags
	// fleets are the fleets to plan. all also includes those that --group or the saved plan leaves out.
	fleets, all []*fleet.Fleet
	// file is the saved plan that is being applied, or nil. parts maps each fleet to its part of that plan.
	file  *saved.Plan
	parts map[*fleet.Fleet]*saved.Fleet
}

// loadToPlan loads the fleet files and selects the fleets to plan. file is nil unless a saved plan is being applied.
func (a *app) loadToPlan(cmd *cobra.Command, flags planFlags, file *saved.Plan) (*planning, error) {
	all, _, err := a.load()
	if err == nil {
		err = flags.evacuate.applyTo(cmd, all)
	}
	if err != nil {
		return nil, err
	}
	p := &planning{planFlags: flags, all: all, fleets: flags.groups.fleets(all), file: file}
	if file != nil {
		if p.parts, err = file.Match(all); err != nil {
			return nil, err
		}
		p.fleets = slicesx.Filter(all, func(f *fleet.Fleet) bool { return p.parts[f] != nil })
	}
	return p, a.guardKopsGroups(p.fleets, flags)
}

// jobs plans every selected fleet. If one cannot be planned, it returns no jobs.
func (p *planning) jobs(ctx context.Context, options cloud.Options) ([]job, error) {
	options.Images, options.MarkAdopted, options.IgnoreBalancers, options.Preview = p.imageMove(), p.markAdopted, p.IgnoreBalancers, p.preview
	images := map[*fleet.Fleet]*cloud.Resolved{}
	for _, f := range p.fleets {
		if images[f] = cloud.NewResolved(nil); p.file != nil {
			images[f] = cloud.NewResolved(p.parts[f].Images)
		}
	}
	optionsOf := func(f *fleet.Fleet) cloud.Options {
		own := options
		own.Resolved = images[f]
		return own
	}
	jobs, err := eachFleet(ctx, p.fleets, optionsOf, func(ctx context.Context, f *fleet.Fleet, provider cloud.Provider) (j job, err error) {
		shaping := p.Options
		shaping.Groups = p.groups.in(f)
		j = job{executor: newExecutor(ctx, f, provider, options, shaping), images: images[f], saved: p.parts[f]}
		if j.plan, err = j.executor.Prepare(ctx); err == nil && j.saved != nil {
			err = p.hold(ctx, &j)
		}
		if err == nil {
			j.executor.Preflight(ctx, j.plan)
		}
		return j, err
	})
	if err = cmp.Or(err, p.evacuate.check(p.all)); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if moves := slices.ContainsFunc(j.plan.Steps(), func(s plan.Step) bool { return s.Action == cloud.Move }); moves && len(p.evacuate) > 0 {
			j.plan.Warnings = append(j.plan.Warnings, fmt.Sprintf("a later apply without --evacuate moves the machines back; to keep them out, add `evacuate: [%s]` to the fleet", strings.Join(p.evacuate, ", ")))
		}
	}
	plan.WarnOfLastRoles(plansOf(jobs))
	known := groupNames(p.all)
	for _, j := range jobs {
		for _, name := range groupsIn(j.plan) {
			known = append(known, bothNames(j.plan.Fleet, name)...)
		}
	}
	if plan.Stage(plansOf(jobs)); p.file != nil {
		return jobs, nil
	}
	return jobs, p.groups.check(known)
}

// groupsIn returns the name of every group that the plan mentions, including groups that have left the file.
func groupsIn(p *plan.Plan) []string {
	planned := slicesx.Map(p.Groups, func(g *plan.Group) string { return g.Name })
	return slices.Concat(planned, p.Left, slicesx.Map(p.Sweep, func(s plan.Step) string { return s.Group }))
}

// hold restricts a job to its saved plan, and fails if the fresh plan goes beyond that.
//
// A group that has steps now but had none in the saved plan is left out with a warning. The exception is a group that some
// group of the saved plan must wait for. That one stays in the fresh plan, so the final check fails.
func (p *planning) hold(ctx context.Context, j *job) (err error) {
	followed := map[*fleet.Group]bool{}
	for _, f := range p.fleets {
		for _, g := range f.Groups {
			for _, earlier := range g.After {
				followed[earlier] = followed[earlier] || p.parts[f].Touches(g.Name)
			}
		}
	}
	// A pruned group may have been renamed, so its deletion waits for every group that is in the file.
	prunes := slices.ContainsFunc(j.plan.Groups, func(g *plan.Group) bool { return g.Spec == nil && j.saved.Touches(g.Name) })
	var drifted []string
	for _, g := range j.plan.Groups {
		if len(g.Steps()) > 0 && !j.saved.Touches(g.Name) && !followed[g.Spec] && (g.Spec == nil || !prunes) {
			drifted = append(drifted, g.Name)
		}
	}
	if planner := j.executor.Planner; len(drifted) > 0 {
		// An empty list would select every group. The extra "" keeps the list non-empty, and matches no group.
		planner.Groups = append(slicesx.Filter(groupsIn(j.plan), func(name string) bool { return planner.Selects(name) && !slices.Contains(drifted, name) }), "")
		if j.plan, err = j.executor.Prepare(ctx); err != nil {
			return err
		}
	}
	for _, name := range drifted {
		j.plan.Warnings = append(j.plan.Warnings, fmt.Sprintf("group %s has changes that the saved plan does not show, so it is left as it is", name))
	}
	return p.file.Hold(j.saved, j.plan)
}
