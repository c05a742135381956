package spotbench

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/serve"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/testkit/accept"
)

const (
	endpoint = "http://127.0.0.1:1"
	latency  = 50 * time.Millisecond
	// A machine answers after one and a half boot times, which makes the measure's 120 seconds.
	bootTime  = 80 * time.Second
	spotPrice = 1.0 / 3
)

// setup is the group that a history is played on.
type setup struct {
	platform, layout string
	size             int
	// fallback is the value of spot.fallback.
	fallback string
	notices  bool
}

// result has both figures as fractions: of the time in which the size serves, and of what the size costs on demand.
type result struct {
	Availability float64 `json:"availability"`
	Cost         float64 `json:"cost"`
	Days         float64 `json:"days"`
}

// notice is how long before it takes a machine back the cloud says so.
func (s setup) notice() time.Duration {
	if !s.notices {
		return 0
	}
	return map[string]time.Duration{"aws": 2 * time.Minute, "gce": 30 * time.Second}[s.platform]
}

func falls(from, to int) bool { return to != anyNumber && (from == anyNumber || to < from) }

func (s setup) zones(count int) (zones []string) {
	prefix := map[string]string{"aws": "us-east-1", "gce": "us-central1-"}[s.platform]
	for i := range count {
		zones = append(zones, prefix+string(rune('a'+i)))
	}
	return zones
}

func (s setup) file(zones []string) string {
	header := "gce: {project: demo-project, region: us-central1}\ndefaults: {machineTypes: [e2-small], image: projects/demo-project/global/images/app-1}"
	if s.platform == "aws" {
		subnets := slicesx.Map(zones, func(zone string) string { return fmt.Sprintf("%s: subnet-000000%x", zone, zone[len(zone)-1]) })
		header = "aws: {region: us-east-1, subnets: {private: {" + strings.Join(subnets, ", ") + "}}}\ndefaults: {machineTypes: [m5.large], image: ami-0123456789abcdef0}"
	}
	return fmt.Sprintf("apiVersion: drover/v1\nkind: Fleet\nname: bench\n%s\ngroups: [{name: app, zones: [%s], layout: %s, size: %d, spot: {fallback: %s}}]\n",
		header, strings.Join(zones, ", "), s.layout, s.size, s.fallback)
}

// distant gives each request to a sandbox the time that it would take.
type distant struct{ *sandbox.Server }

func (d distant) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(latency)
	return d.Server.RoundTrip(r)
}

// play starts with the group whole and all spot, whatever the first tick says.
func (s setup) play(t *testing.T, h History) (r result) {
	synctest.Test(t, func(t *testing.T) {
		fake, err := sandbox.New(sandbox.Options{BootTime: bootTime, OperationTime: time.Second})
		must(t, err)
		zones, control := s.zones(len(h.Stock)), sandbox.Client{URL: endpoint, Transport: fake}
		defer start(t, s.file(zones), cloud.Options{Endpoint: endpoint, Transport: distant{fake}, Pace: cloud.CloudPace})()
		m := meter{size: s.size}
		notice := min(s.notice(), h.Tick)
		for tick := range h.Stock[0] {
			for i, stock := range h.Stock {
				if tick == 0 || stock[tick] != stock[tick-1] {
					must(t, control.SpotStock(t.Context(), zones[i], stock[tick], 0))
				}
			}
			must(t, m.watch(t.Context(), fake, h.Tick-notice))
			// A zone that is about to take machines back starts no more.
			for i, stock := range h.Stock {
				if notice > 0 && tick+1 < len(stock) && falls(stock[tick], stock[tick+1]) {
					must(t, control.SpotStock(t.Context(), zones[i], stock[tick+1], notice))
				}
			}
			must(t, m.watch(t.Context(), fake, notice))
		}
		r = result{Availability: m.whole.Seconds() / m.all.Seconds(), Cost: m.paid / m.all.Seconds() / float64(s.size), Days: m.all.Hours() / 24}
	})
	return r
}

// start applies a fleet, and leaves serve running on it.
func start(t *testing.T, file string, options cloud.Options) (stop func()) {
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(file))
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	ctx, cancel := context.WithCancel(t.Context())
	provider, err := platform.Open(ctx, fleets[0], options)
	must(t, err)
	planner := &plan.Planner{Fleet: fleets[0], Differ: provider}
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(ctx)
	must(t, err)
	for _, outcome := range (&apply.Executor{Provider: provider, Planner: planner, Pace: options.Pace}).Run(ctx, accept.AsPlanned(p)).Outcomes {
		must(t, outcome.Err)
	}
	server, err := serve.New(ctx, serve.Config{
		Fleets: fleets, Interval: serve.DefaultInterval, Pace: options.Pace, Log: slog.New(slog.DiscardHandler),
		Watch: func(ctx context.Context, f *fleet.Fleet) (cloud.Watcher, error) {
			return platform.Watch(ctx, f, options)
		},
	})
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() { server.Run(ctx) })
	running.Go(func() {
		_ = server.Lead(ctx, ctx, func(ctx context.Context) error { <-ctx.Done(); return nil }) // it ends with the context
	})
	time.Sleep(bootTime)
	return func() {
		cancel()
		running.Wait()
		time.Sleep(time.Minute) // for the requests that are on their way
	}
}

// meter adds up what the sandbox's own machines give and cost.
type meter struct {
	size int
	// whole is the part of all the time in which the size has served, and paid is in seconds of an on-demand machine.
	all, whole time.Duration
	paid       float64
}

// watch looks each second while a machine boots, and otherwise every five.
func (m *meter) watch(ctx context.Context, fake *sandbox.Server, length time.Duration) error {
	for length > 0 {
		units, hosts, err := fake.Survey(ctx)
		if err != nil {
			return err
		}
		machines := slices.Concat(slicesx.Map(units, func(u sim.Unit) []sim.Machine { return u.Machines })...)
		serving, step := slicesx.Count(hosts, func(h sim.Host) bool { return h.Answers }), min(5*time.Second, length)
		if serving < len(machines) {
			step = time.Second
		}
		spot := slicesx.Count(machines, func(machine sim.Machine) bool { return machine.Spot })
		m.paid += (float64(spot)*spotPrice + float64(len(machines)-spot)) * step.Seconds()
		if m.all, length = m.all+step, length-step; serving >= m.size {
			m.whole += step
		}
		time.Sleep(step)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
