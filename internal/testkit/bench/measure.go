package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/traffic"
)

const (
	latency = 50 * time.Millisecond
	// droverRuns is how many times drover runs each repeatable job. Short runs are noisy, so the median is reported.
	droverRuns = 5
)

// measureFleet does the jobs in turn on a new sandbox, and publishes each row as it comes.
func (b *bench) measureFleet(ctx context.Context, f fleet, tool string) (err error) {
	cloud, err := sandbox.New(sandbox.Options{})
	if err != nil {
		return err
	}
	network := &traffic.Recorder{Cloud: cloud, Latency: latency}
	server := httptest.NewServer(network)
	defer server.Close()
	s := &stage{bench: b, fleet: f, tool: tool, url: server.URL}
	if s.dir, err = os.MkdirTemp("", "drover-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	if tool == tofu {
		if err := s.installProvider(); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if f.Kind == growth && j == oneChange {
			continue
		}
		r, err := s.median(ctx, j, network)
		if err != nil {
			return fmt.Errorf("%s: %w", j, err)
		}
		fmt.Printf("%-11s %-6s %-16s %8s, CPU %8s, %6d requests, %4d MB, %s\n", f.label(), tool, j, seconds(r.Seconds), seconds(r.CPUSeconds), r.Requests, r.PeakMB, r.peakRate())
		b.results.put(r)
		if err := b.results.publish(b.docs); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) median(ctx context.Context, j job, network *traffic.Recorder) (row, error) {
	rows := make([]row, 1)
	if s.tool == drover && j != firstApply {
		rows = make([]row, droverRuns)
	}
	for i := range rows {
		raise, changed := 0, 0
		switch j {
		case firstApply:
			changed = s.fleet.Groups
		case oneChange:
			raise, changed = i+1, 1
		}
		if err := s.describe(ctx, raise); err != nil {
			return row{}, err
		}
		runtime.GC() // so that this run does not pay for the sandbox's garbage from the last one
		r, err := measureProcess(s.commandFor(ctx, j))
		if err != nil {
			return row{}, err
		}
		trace := network.Take()
		if wrote := slices.ContainsFunc(trace, func(r traffic.Request) bool { return r.Write }); wrote != (changed > 0) {
			return row{}, fmt.Errorf("expected changes to %d groups; the run sent writes: %t", changed, wrote)
		}
		r.key, r.Requests = key{s.fleet, j, s.tool}, len(trace)
		r.Limit, r.LimitShare = trace.Peak()
		r.LimitShare = math.Ceil(r.LimitShare*100) / 100
		if s.tool == drover && s.fleet.Kind != growth {
			r.FloorSeconds = inSeconds(trace.Floor(changed, latency))
		}
		rows[i] = r
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return rows[len(rows)/2], nil
}
