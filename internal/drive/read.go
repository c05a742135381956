package drive

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// reading is a View, with what was asked of it and when its first request was sent.
type reading struct {
	reads rollout.Reads
	view  rollout.View
	began time.Time
}

// covers reports whether the reading can be reused for reads, which must be Reusable and ask for nothing that it lacks.
func (r *reading) covers(reads rollout.Reads) bool {
	within := func(some, all []cloud.Resource) bool {
		return !slices.ContainsFunc(some, func(unit cloud.Resource) bool { return !slices.Contains(all, unit) })
	}
	sameWarmups := within(slices.Collect(maps.Keys(reads.Warmups)), slices.Collect(maps.Keys(r.reads.Warmups)))
	return reads.Reusable && sameWarmups && within(reads.Units, r.reads.Units) && within(reads.NodesOf, r.reads.NodesOf)
}

// reader makes Views.
type reader struct{ *Driver }

func (r reader) read(ctx context.Context, reads rollout.Reads) (*reading, error) {
	one := reads.Units
	if len(reads.Peers) <= mostReads {
		one = slices.Concat(one, slicesx.Filter(reads.Peers, func(peer cloud.Resource) bool { return !slices.Contains(one, peer) }))
	}
	room := int64(min(len(one), mostReads))
	if err := r.reads.Acquire(ctx, room); err != nil {
		return nil, err
	}
	defer r.reads.Release(room)

	out := &reading{reads: reads, began: time.Now(), view: rollout.View{ReadLag: r.Pace.ReadLag}}
	v := &out.view
	err := r.readUnits(ctx, v, one, reads.SizesOnly)
	for _, more := range []func(context.Context, *rollout.View, rollout.Reads) error{r.readLists, r.readStartTimes} {
		if err == nil {
			err = more(ctx, v, reads)
		}
	}
	if err != nil {
		// The adapter has already retried. The wrapper hides the error's kind, so that the task does not retry again.
		return nil, &cloud.Error{Call: "read", Cause: err}
	}
	v.WithholdNoticed()
	r.readNodes(ctx, v, reads.NodesOf)
	if reads.Schedule && v.ClusterErr == nil && r.Cluster != nil {
		if v.Schedule, err = r.Cluster.Schedule(ctx); err != nil {
			v.ClusterErr = &rollout.ClusterError{Cause: err}
		}
	}
	v.Now = time.Now()
	for unit, warmup := range reads.Warmups {
		if v.Units[unit] != nil {
			v.WithholdCold(unit, warmup)
		}
	}
	return out, ctx.Err()
}

// readUnits reads the units concurrently, so that the results are as close together in time as possible.
func (r reader) readUnits(ctx context.Context, v *rollout.View, units []cloud.Resource, sizesOnly bool) error {
	read := r.Provider.Refresh
	if sizesOnly && r.ReadSizes != nil {
		read = r.ReadSizes
	}
	found := make([]*cloud.Unit, len(units))
	workers := crash.NewGroup()
	workers.SetLimit(mostReads)
	for i, unit := range units {
		workers.Go(func() (err error) {
			found[i], err = read(labelled(ctx, "unit", unit), unit)
			return err
		})
	}
	err := workers.Wait()
	v.Units = make(map[cloud.Resource]*cloud.Unit, len(units))
	for i, unit := range units {
		v.Units[unit] = found[i]
	}
	return err
}

// readStartTimes reads the start times that Reads asks for, including those needed for warm-ups. It also reads them for
// units with a request note, because a request covers machines by their start times.
func (r reader) readStartTimes(ctx context.Context, v *rollout.View, reads rollout.Reads) error {
	provider, can := r.Provider.(cloud.Describer)
	v.StartTimes = map[string]time.Time{}
	warming := slices.SortedFunc(maps.Keys(reads.Warmups), func(a, b cloud.Resource) int { return strings.Compare(a.Name, b.Name) })
	requested := slicesx.Filter(reads.Units, func(unit cloud.Resource) bool { return v.Units[unit].Note(cloud.OfRequest) != "" && !reads.SizesOnly })
	asked := slices.Concat(reads.StartTimesOf, warming)
	for _, u := range staying(v, slices.Concat(asked, slicesx.Without(requested, asked))) {
		if !can {
			break
		}
		facts, err := provider.Facts(ctx, u)
		if err != nil {
			return err
		}
		for name, fact := range facts {
			v.StartTimes[name] = fact.Started
		}
		v.Units[u.Resource] = u.WithFacts(facts)
	}
	return nil
}

func (r reader) readLists(ctx context.Context, v *rollout.View, reads rollout.Reads) (err error) {
	if reads.Snapshot != nil {
		v.Snapshot, err = r.readAll(ctx, *reads.Snapshot)
		return err
	}
	manyPeers := len(reads.Peers) > mostReads
	if reads.Group == "" && !manyPeers {
		return nil
	}
	list, err := r.listing.get(ctx, r.Driver)
	if err != nil {
		return err
	}
	v.GroupUnits = list.byGroup[reads.Group]
	for _, peer := range reads.Peers {
		if _, read := v.Units[peer]; !read {
			v.Units[peer] = list.units[peer]
		}
	}
	return nil
}

func (r reader) readNodes(ctx context.Context, v *rollout.View, units []cloud.Resource) {
	var ids []string
	for _, unit := range units {
		for _, m := range ptr.Deref(v.Units[unit]).Members {
			ids = append(ids, m.ProviderID)
		}
	}
	if len(ids) == 0 {
		return
	}
	err := errors.New("the cluster cannot be contacted")
	if r.Cluster != nil {
		v.Nodes, err = r.Cluster.Nodes(ctx, ids)
	}
	if err != nil {
		v.Nodes, v.ClusterErr = nil, &rollout.ClusterError{Cause: err}
	}
	for _, unit := range units {
		if have := v.Units[unit]; have != nil {
			v.Units[unit] = rollout.WithReadiness(have, v.Nodes)
		}
	}
}

func staying(v *rollout.View, units []cloud.Resource) []*cloud.Unit {
	return slicesx.Filter(slicesx.Map(units, v.Staying), func(u *cloud.Unit) bool { return u != nil })
}
