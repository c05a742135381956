package drive

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drover-project/drover/internal/cloud"
)

// listing shares one list of all units among a fleet's tasks. A list is used for
// FreshFor, or in a large fleet for ten times as long as it takes to make, so that
// listing is never more than a tenth of a run.
type listing struct {
	making singleflight.Group
	// The fields below are used only inside making.Do. The durations are per page, because the list grows during a first
	// apply. fastest stays 0 until there have been two lists, because a single list may have been delayed.
	last              *list
	lastTook, fastest time.Duration
}

type list struct {
	began time.Time
	units map[cloud.Resource]*cloud.Unit
	// byGroup leaves out the units that are being deleted.
	byGroup map[string][]cloud.Resource
}

func (l *list) pages() time.Duration {
	const unitsPerPage = 500
	return time.Duration(1 + len(l.units)/unitsPerPage)
}

func (l *listing) get(ctx context.Context, d *Driver) (*list, error) {
	found, err, _ := l.making.Do("", func() (any, error) {
		// A delayed list may already be too old when it arrives. In that case, list once more.
		for range 2 {
			if l.last != nil && time.Since(l.last.began) <= max(d.Pace.FreshFor, 10*l.fastest*l.last.pages()) {
				break
			}
			made, err := makeList(ctx, d)
			if err != nil {
				return (*list)(nil), err
			}
			took := time.Since(made.began) / made.pages()
			if l.last != nil {
				l.fastest = min(cmp.Or(l.fastest, l.lastTook), took)
			}
			l.last, l.lastTook = made, took
		}
		return l.last, nil
	})
	return found.(*list), err
}

func makeList(ctx context.Context, d *Driver) (*list, error) {
	made := &list{began: time.Now(), units: map[cloud.Resource]*cloud.Unit{}, byGroup: map[string][]cloud.Resource{}}
	snapshot, err := d.Provider.Read(ctx, cloud.ForListing)
	if err != nil {
		return nil, err
	}
	for _, u := range snapshot.Units {
		if group := d.Owner.GroupOf(u); group != "" && !u.Deleting {
			made.units[u.Resource], made.byGroup[group] = u, append(made.byGroup[group], u.Resource)
		}
	}
	return made, nil
}
