package traffic

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
)

// Trace is the requests of one run, oldest first.
type Trace []Request

func (t Trace) inOrder() Trace {
	slices.SortStableFunc(t, func(a, b Request) int { return a.At.Compare(b.At) })
	return t
}

// Peak returns the limit that the run came closest to, and how much of it was
// in use at the worst moment. Above 1, a real cloud would have throttled it.
func (t Trace) Peak() (limit string, share float64) {
	usages := map[limits.Limit]*usage{}
	for _, r := range t {
		if r.Limit.Burst == 0 {
			continue
		}
		if usages[r.Limit] == nil {
			usages[r.Limit] = &usage{}
		}
		if now := usages[r.Limit].add(r) / float64(r.Limit.Burst); now > share {
			limit, share = r.Limit.Name, now
		}
	}
	return limit, share
}

// usage tracks how much of one rate limit is in use, as the cloud would count it.
type usage struct {
	// drawn is how many tokens were missing from the bucket after the last request.
	drawn float64
	last  time.Time
	// recent holds the requests of the last minute under a quota.
	recent []time.Time
}

// add returns how much of the limit is in use once the request has come.
func (u *usage) add(r Request) float64 {
	if r.Limit.Refill > 0 {
		u.drawn, u.last = max(u.drawn-r.At.Sub(u.last).Seconds()*r.Limit.Refill, 0)+1, r.At
		return u.drawn
	}
	for u.recent = append(u.recent, r.At); r.At.Sub(u.recent[0]) >= time.Minute; {
		u.recent = u.recent[1:]
	}
	return float64(len(u.recent))
}

// Floor returns the least time in which any client could do the run's work on changedGroups groups. A client must read the
// pages of the longest list one after another, and then send one group's writes one after another. All the writes together
// must also fit within the rate limits.
func (t Trace) Floor(changedGroups int, latency time.Duration) time.Duration {
	pages, writes, limited := map[string]int{}, 0, map[limits.Limit]int{}
	inTurn := 0
	for _, r := range t {
		switch {
		case r.Write:
			writes++
			limited[r.Limit]++
		case r.LaterPage:
			pages[r.Call]++
		default:
			pages[r.Call] = 1
		}
		if writes == 0 {
			inTurn = max(inTurn, pages[r.Call])
		}
	}
	if changedGroups > 0 {
		inTurn += writes / changedGroups
	}
	floor := time.Duration(inTurn) * latency
	for limit, count := range limited {
		floor = max(floor, timeFor(limit, count))
	}
	return floor
}

// timeFor returns how long a rate limit delays the last of count requests that are sent at once.
func timeFor(limit limits.Limit, count int) time.Duration {
	switch {
	case limit.Burst == 0 || limit.Unpublished:
		return 0
	case limit.Refill > 0:
		return time.Duration(float64(count-limit.Burst) / limit.Refill * float64(time.Second))
	}
	return time.Duration((count-1)/limit.Burst) * time.Minute
}
