package traffic

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
)

var (
	quota  = limits.Limit{Name: "quota", Burst: 100}
	bucket = limits.Limit{Name: "bucket", Burst: 50, Refill: 5}
)

func many(count int, r Request) Trace { return slices.Repeat(Trace{r}, count) }

func at(second int64, limit limits.Limit) Request {
	return Request{At: time.Unix(second, 0), Limit: limit}
}

func TestPeak(t *testing.T) {
	for name, c := range map[string]struct {
		trace Trace
		limit string
		share float64
	}{
		"no limit":            {many(500, Request{}), "", 0},
		"within one minute":   {slices.Concat(many(80, at(30, quota)), many(40, at(89, quota))), "quota", 1.2},
		"a minute apart":      {slices.Concat(many(80, at(30, quota)), many(40, at(90, quota))), "quota", 0.8},
		"a bucket refills":    {slices.Concat(many(40, at(0, bucket)), many(40, at(4, bucket))), "bucket", 1.2},
		"but only until full": {slices.Concat(many(10, at(0, bucket)), many(45, at(600, bucket))), "bucket", 0.9},
		"the closest of two":  {slices.Concat(many(60, at(0, quota)), many(40, at(0, bucket))), "bucket", 0.8},
	} {
		if limit, share := c.trace.Peak(); limit != c.limit || math.Abs(share-c.share) > 1e-9 {
			t.Errorf("%s: %v of %q", name, share, limit)
		}
	}
}

func TestFloor(t *testing.T) {
	const latency = 50 * time.Millisecond
	list := func(call string, pages int) Trace {
		return append(Trace{{Call: call}}, many(pages-1, Request{Call: call, LaterPage: true})...)
	}
	writes := func(count int, limit limits.Limit) Trace { return many(count, Request{Write: true, Limit: limit}) }
	for name, c := range map[string]struct {
		trace  Trace
		groups int
		want   time.Duration
	}{
		"the longest list":        {slices.Concat(list("a", 2), list("b", 5), list("a", 2)), 0, 5 * latency},
		"then one group's writes": {slices.Concat(list("a", 1), writes(30, quota), list("a", 4)), 10, 4 * latency},
		"a full quota":            {writes(100, quota), 100, latency},
		"past two quotas":         {writes(201, quota), 201, 2 * time.Minute},
		"past a bucket":           {slices.Concat(writes(500, bucket), writes(500, limits.Limit{})), 500, 90 * time.Second},
	} {
		if got := c.trace.Floor(c.groups, latency); got != c.want {
			t.Errorf("%s: %v, not %v", name, got, c.want)
		}
	}
}
