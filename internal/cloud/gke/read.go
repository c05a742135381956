package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// concurrency bounds the requests that one Read has in flight.
const concurrency = 16

// A pool's states, as far as they matter here.
const (
	statusProvisioning = "PROVISIONING"
	statusRunning      = "RUNNING"
	statusReconciling  = "RECONCILING"
	statusStopping     = "STOPPING"
	statusError        = "ERROR"
)

// migsByPlace holds zonal MIGs, keyed by what migAt returns.
type migsByPlace map[cloud.Resource]*compute.InstanceGroupManager

func migAt(url string) cloud.Resource {
	link, _ := google.ParseLink(url) // an empty link matches no MIG
	return cloud.Resource{Kind: "mig", Name: link.Name, Zone: link.Zone()}
}

var errMissingMIG = errors.New("its size cannot be told")

// Read lists the backend services, the pools, and then the project's MIGs, which hold the pools' sizes.
// A pool of the fleet costs further requests only if its machines are changing, or it has a backend service or a request note.
func (p *Provider) Read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	if purpose == cloud.ForPlan && p.clusterFacts.cluster.Load() == nil {
		if err := p.readCluster(ctx); err != nil {
			return nil, err
		}
	}
	services, err := p.services.List(ctx)
	if err != nil {
		return nil, err
	}
	records, err := p.listPools(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := google.ListMIGs(ctx, p.migs.API, p.pace, p.migs.Project, p.migs.Region)
	unread, err := google.UnreadZones(err)
	if err != nil {
		return nil, err
	}
	if purpose != cloud.ForListing {
		p.migs.Outage.Set(unread)
	}
	migs := migsByPlace{}
	for _, mig := range listed {
		migs[migAt(mig.SelfLink)] = mig
	}
	units := make([]*cloud.Unit, len(records))
	reads, ctx := crash.WithContext(ctx)
	reads.SetLimit(concurrency)
	for i, r := range records {
		reads.Go(func() (err error) {
			units[i] = unitOf(r)
			if err = p.measure(ctx, units[i], migs, unread, services, false); errors.Is(err, errMissingMIG) {
				// The pool may have changed between the two lists.
				units[i], err = p.Refresh(ctx, units[i].Resource)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	units = slices.DeleteFunc(units, func(u *cloud.Unit) bool { return u == nil })
	slices.SortFunc(units, func(a, b *cloud.Unit) int { return strings.Compare(a.Name, b.Name) })
	p.newZones.remember(p.owner, units)
	return &cloud.Snapshot{Units: units, Unread: unread}, nil
}

// Refresh reads one pool with its MIGs.
func (p *Provider) Refresh(ctx context.Context, unit cloud.Resource) (*cloud.Unit, error) {
	u, err := p.readUnit(ctx, unit.Name)
	if errors.Is(err, errMissingMIG) {
		// A deletion or a change of zones may have begun after the pool was read.
		return p.readUnit(ctx, unit.Name)
	}
	return u, err
}

func (p *Provider) readUnit(ctx context.Context, name string) (*cloud.Unit, error) {
	services, err := p.services.List(ctx)
	if err != nil {
		return nil, err
	}
	r, err := p.getPool(ctx, name)
	if r == nil || err != nil {
		return nil, err
	}
	migs := migsByPlace{}
	for _, url := range r.pool.InstanceGroupUrls {
		if p.migs.Outage.Has(migAt(url).Zone) {
			continue
		}
		if migs[migAt(url)], err = p.migs.Get(ctx, migAt(url)); err != nil {
			return nil, err
		}
	}
	u := unitOf(r)
	if err := p.measure(ctx, u, migs, p.migs.Outage.Zones(), services, true); err != nil {
		return nil, err
	}
	return u, nil
}

// unitOf describes a pool without its machines, which measure adds.
func unitOf(r *record) *cloud.Unit {
	pool := r.pool
	u := &cloud.Unit{
		Resource: cloud.Resource{Kind: kindPool, Name: pool.Name},
		Zones:    slices.Sorted(slices.Values(pool.Locations)),
		Mark:     markOf(ptr.Deref(pool.Config).ResourceLabels),
		Revision: revisionOf(r.document),
		Deleting: pool.Status == statusStopping,
		Busy:     slices.Contains([]string{statusProvisioning, statusReconciling, statusStopping}, pool.Status),
		ByZone:   map[string]cloud.ZoneCount{},
		ByName:   cloud.BySurge,
		Native:   r,
	}
	if ptr.Deref(pool.Autoscaling).Autoprovisioned || ptr.Deref(pool.AutopilotConfig).Enabled {
		u.Manager = "GKE"
	}
	if scaling := scalingOf(pool); scaling.on {
		u.Bounds = new(scaling.total(len(u.Zones)))
		u.ResizeOverridden = "GKE's autoscaler will move the size again as the load asks; to hold a size, change the bounds and apply"
	}
	return u
}

// measure adds up the machines of a pool's MIGs. There is one MIG in each zone, or two during a blue-green upgrade.
// It lists the machines if list is set.
// For a pool of the fleet, it also lists them if they are changing, or if the pool has a backend service or a request note.
func (p *Provider) measure(ctx context.Context, u *cloud.Unit, migs migsByPlace, unread []string, services []*google.Service, list bool) error {
	r, owned := recordOf(u), p.owner.GroupOf(u) != ""
	r.targets, r.migOf, r.services = map[string]int{}, map[string]cloud.Resource{}, map[cloud.Resource][]*google.Service{}
	for _, url := range r.pool.InstanceGroupUrls {
		r.services[migAt(url)] = p.services.Having(services, migAt(url))
		hasRequest := migs[migAt(url)] != nil && google.NoteOn(migs[migAt(url)], cloud.OfRequest) != ""
		list = list || owned && (len(r.services[migAt(url)]) > 0 || hasRequest)
	}
	for _, url := range r.pool.InstanceGroupUrls {
		at := migAt(url)
		mig := migs[at]
		if slices.Contains(unread, at.Zone) {
			continue
		} else if mig == nil && owned && !u.Busy {
			cause := fmt.Errorf("its instance group %s in %s does not exist, so %w", at.Name, at.Zone, errMissingMIG)
			return &cloud.Error{Kind: cloud.Partial, Call: "read " + u.String(), Cause: cause}
		} else if mig == nil {
			continue // an operation is creating or deleting the MIG, or the fleet does not own the pool
		}
		r.migs = migs
		if lags := ptr.Deref(mig.Status).VersionTarget; owned && r.pool.Status == statusRunning && lags != nil && !lags.IsReached {
			var err error
			if r.rollUnfinished, err = p.rollIsUnfinished(ctx, r.pool); err != nil {
				return err
			}
		}
		if note := google.NoteOn(mig, cloud.OfHandover); note != "" || r.noteMIG == nil {
			u.HandoverNote, r.noteMIG = note, mig
		}
		// Every MIG has these notes. If the copies differ, the newer one sorts last.
		u.MoveNote, u.RequestNote = max(u.MoveNote, google.NoteOn(mig, cloud.OfMove)), max(u.RequestNote, google.NoteOn(mig, cloud.OfRequest))
		target := int(mig.TargetSize)
		u.Target, r.targets[at.Zone] = u.Target+target, r.targets[at.Zone]+target
		if list || r.rollUnfinished || owned && (r.pool.Status != statusRunning && !google.Settled(mig) || !google.Steady(mig)) {
			if err := p.inspect(ctx, u, at, mig); err != nil {
				return err
			}
			continue
		}
		running, count := min(target, int(ptr.Deref(mig.CurrentActions).None)), u.ByZone[at.Zone]
		u.Running += running
		u.ByZone[at.Zone] = cloud.ZoneCount{Machines: count.Machines + target, Running: count.Running + running}
	}
	u.Unread, u.ZoneTargets = slicesx.Within(u.Zones, unread), r.targets
	if google.SortMembers(u); !list {
		u.Members = nil // the members of the MIGs that were not listed would be missing
	}
	u.Rolling = u.Outdated > 0 && u.Failed > 0
	// GKE's error status can outlast its cause by days, so it counts only while machines are missing.
	if u.Problem == nil && (u.Running < u.Target || len(r.targets) == 0) {
		u.Problem = verdictOn(r)
	}
	if !list {
		return nil
	}
	return p.verdicts.Judge(ctx, u, slicesx.Filter(backendsOf(u), func(b google.Backend) bool { return !slices.Contains(unread, b.MIG.Zone) }), nil)
}

// inspect lists a MIG's machines and adds them to the unit.
func (p *Provider) inspect(ctx context.Context, u *cloud.Unit, at cloud.Resource, mig *compute.InstanceGroupManager) error {
	machines, err := p.migs.Machines(ctx, at)
	// An update in place also changes the template. So an old template makes a node outdated only during an unfinished roll.
	rolling := recordOf(u).pool.Status != statusRunning || recordOf(u).rollUnfinished
	for _, m := range machines {
		template := ptr.Deref(m.Version).InstanceTemplate
		p.migs.AddMember(u, m, rolling && template != "" && !google.SameLink(template, mig.InstanceTemplate))
		recordOf(u).migOf[u.Members[len(u.Members)-1].ProviderID] = at
	}
	// The MIG was read before its machines were listed.
	// Its size may therefore miss a replacement, or include a node that was removed since.
	pairs, staying := google.PairUp(u.Members[len(u.Members)-len(machines):])
	if gone := int(mig.TargetSize) - staying; pairs > 0 || !rolling && gone > 0 && gone <= len(machines)-staying {
		extra := gone + pairs
		u.Target, u.Surplus, u.Surge, u.Spare = u.Target-extra, u.Surplus+pairs, u.Surge+pairs, u.Spare+pairs
		recordOf(u).targets[at.Zone] -= extra
	}
	return err
}

// verdictOn returns the reason for a pool's error status, or nil if it has no such status.
func verdictOn(r *record) *cloud.Problem {
	if r.pool.Status != statusError && r.pool.Status != "RUNNING_WITH_ERROR" {
		return nil
	}
	message := cmp.Or(r.pool.StatusMessage, messagesOf(r.pool.Conditions), "GKE gives no reason")
	return &cloud.Problem{Kind: shortageIn(message, r.pool.Conditions), Message: message}
}
