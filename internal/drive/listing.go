package drive

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drover-project/drover/internal/cloud"
)

// listing shares one list of all units among a fleet's tasks.
type listing struct {
	making singleflight.Group
	// The fields below are used only inside making.Do. The durations are per page, because the list grows during a first
	// apply. fastest stays 0 until there have been two lists, because a single list may have been delayed.
	last              *list
	lastTook, fastest time.Duration
}

type list struct {
	began time.Time
	// length counts all the units that were listed, also those of other owners.
	length int
	units  map[cloud.Resource]*cloud.Unit
	// byGroup leaves out the units that are being deleted.
	byGroup map[string][]cloud.Resource
}

func (l *list) pages() time.Duration {
	const unitsPerPage = 500
	return time.Duration(1 + len(l.units)/unitsPerPage)
}

// life is how long the last list may be used. A long list is used for ten times as long as it takes to make, so that
// listing is at most a tenth of a run. A short list that was slow has only been delayed, and gets no longer life for that.
func (l *listing) life(freshFor time.Duration) time.Duration {
	const shortList = 10
	return max(freshFor, min(10*l.fastest*l.last.pages(), freshFor*time.Duration(l.last.length/shortList)))
}

func (l *listing) get(ctx context.Context, d *Driver) (*list, error) {
	found, err, _ := l.making.Do("", func() (any, error) {
		// A delayed list may already be too old when it arrives. In that case, list once more.
		for range 2 {
			if l.last != nil && time.Since(l.last.began) <= l.life(d.Pace.FreshFor) {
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
	snapshot, err := d.readAll(ctx, cloud.ForListing)
	if err != nil {
		return nil, err
	}
	made.length = len(snapshot.Units)
	for _, u := range snapshot.Units {
		if group := d.Owner.GroupOf(u); group != "" && !u.Deleting {
			made.units[u.Resource], made.byGroup[group] = u, append(made.byGroup[group], u.Resource)
		}
	}
	return made, nil
}
