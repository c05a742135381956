package gce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

// randomSuffix is the length of the random end of a new machine's name: 30 bits.
const randomSuffix = 6

type watcher struct {
	*Provider
	hardware cloud.Memo[cloud.Hardware]
}

// Watch returns the watcher of a fleet's region. It makes no request.
func Watch(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Watcher, error) {
	p, err := Open(ctx, f, options)
	if err != nil {
		return nil, err
	}
	return &watcher{Provider: p.(*Provider)}, nil
}

// List leaves the templates out: they are large, and never change.
func (w *watcher) List(ctx context.Context) ([]cloud.WatchedUnit, error) {
	migs, partial := google.ListMIGs(ctx, w.api, w.options.Pace, w.project, w.region)
	if partial != nil && cloud.KindOf(partial) != cloud.Partial {
		return nil, partial
	}
	// A partial list will do, because Inspect fetches any autoscaler that is missing from it.
	scalers, err := w.listScalers(ctx)
	if err != nil && cloud.KindOf(err) != cloud.Partial {
		return nil, err
	}
	elsewhere := func(link string) bool { return !google.InRegion(w.link(link).Scope, w.region) }
	byTarget := w.rememberScalers(slices.DeleteFunc(scalers, func(s *compute.Autoscaler) bool { return elsewhere(s.SelfLink) }))
	var listed []cloud.WatchedUnit
	for _, mig := range migs {
		if !elsewhere(mig.SelfLink) {
			listed = append(listed, w.sight(&record{mig: mig, scaler: byTarget[w.resource(kindMIG, mig.SelfLink)]}))
		}
	}
	if partial == nil {
		w.keepTemplatesOf(migs)
	}
	return listed, partial
}

// keepTemplatesOf forgets the templates that none of the MIGs starts machines from.
func (w *watcher) keepTemplatesOf(migs []*compute.InstanceGroupManager) {
	used := map[google.Link]bool{}
	for _, mig := range migs {
		used[w.link(currentTemplate(mig))] = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.templates, func(link google.Link, _ *template) bool { return !used[link] })
	// Only a plan looks templates up by group.
	clear(w.byGroup)
}

func (w *watcher) sight(r *record) cloud.WatchedUnit {
	u, mig := w.unitOf(r), r.mig
	s := cloud.WatchedUnit{Unit: u, ID: path.Join("gce", w.project, cmp.Or(u.Zone, w.region), u.Name), NamePrefix: namePrefixOf(mig)}
	if s.BackingID = s.ID; google.Steady(mig) {
		s.Fingerprint = fmt.Sprint(mig.Id, mig.Fingerprint, mig.TargetSize, u.Revision, u.Scaler, google.Settled(mig))
	}
	return s
}

func namePrefixOf(mig *compute.InstanceGroupManager) string {
	// A base name such as vm-### has the MIG number its machines.
	base, _, _ := strings.Cut(cmp.Or(mig.BaseInstanceName, mig.Name), "-#")
	base += "-"
	return base[:min(len(base), 63-1-google.ReplacementSuffix)]
}

func (w *watcher) Inspect(ctx context.Context, listed cloud.WatchedUnit) (cloud.WatchedUnit, error) {
	r := *recordOf(listed.Unit)
	r.template = w.knownTemplate(currentTemplate(r.mig))
	if err := w.completeRecord(ctx, &r); err != nil {
		return listed, err
	}
	s := w.sight(&r)
	return s, w.inspect(ctx, s.Unit)
}

func (w *watcher) Look(ctx context.Context, unit cloud.WatchedUnit) (cloud.WatchedUnit, error) {
	mig, err := w.migs().Get(ctx, unit.Resource)
	if mig == nil {
		return unit, cmp.Or[error](err, &cloud.Error{Kind: cloud.NotFound, Call: "read " + unit.String(), Cause: errors.New("it has been deleted")})
	}
	return w.Inspect(ctx, w.sight(&record{mig: mig}))
}

// Resize starts machines by name, which adds to the MIG's size even if that has changed since the read.
// A MIG that redistributes or updates its machines by itself refuses that, so it is given an absolute size.
func (w *watcher) Resize(ctx context.Context, have *cloud.Unit, delta int) error {
	mig, what := recordOf(have).mig, "resize "+have.String()
	if delta < 0 {
		// With a smaller size, the MIG might delete a running machine.
		return google.Conflict(what, errors.New("the MIG does not list its pending machines yet, and a smaller size could delete a running one"))
	}
	if redistributes(mig) || proactive(mig) || delta > google.MaxPerCall {
		return w.mutate(ctx, what, w.resizeMIG(have.Resource, int64(have.Target+have.Surplus+delta), uuid.NewString()))
	}
	names := make([]string, delta)
	for i := range names {
		names[i] = namePrefixOf(mig) + strings.ToLower(rand.Text()[:randomSuffix])
	}
	return w.migs().StartMachines(ctx, have.Resource, names)
}

func (w *watcher) Release(ctx context.Context, have *cloud.Unit, machines []cloud.Machine) error {
	return w.migs().DeleteMachines(ctx, have.Resource, google.Staying(cloud.Order{Have: have, Machines: machines}))
}
