package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// BenchmarkServe makes the reads of the autoscaler's loop, over mutual TLS, while
// the server refreshes 500 groups of 30 machines.
func BenchmarkServe(b *testing.B) {
	const groups, machines = 500, 30
	for _, platform := range []string{"gce", "aws"} {
		b.Run(platform, func(b *testing.B) {
			w := offlineWorld(b)
			cloud, err := sandbox.New(sandbox.Options{BootTime: time.Millisecond, OperationTime: time.Millisecond})
			must(b, err)
			w.serve(cloud, cloud)
			specs := make([]string, groups)
			for i := range specs {
				specs[i] = group(fmt.Sprint("g", i), machines, 2*machines)
			}
			w.apply(nodeFleet(platform, specs...))
			ca := newAuthority(b)
			ca.install(w.dir)
			s := w.startServe("--refresh-interval", "10s", "--tls-cert", "tls.crt", "--tls-key", "tls.key", "--tls-client-ca", "ca.crt")
			client := s.client(ca.trusting(ca, time.Hour))

			nextRefresh := func() {
				count := s.metric("drover_refresh_duration_seconds_count")
				w.eventually("a refresh", func() bool {
					time.Sleep(200 * time.Millisecond)
					return s.metric("drover_refresh_duration_seconds_count") > count
				})
			}
			nextRefresh()
			nextRefresh()
			w.tap.take()
			nextRefresh()
			requests := len(w.tap.take())

			var times []time.Duration
			client.Call = autoscaler.Timed(client.Call, func(took time.Duration) { times = append(times, took) })
			for b.Loop() {
				found := 0
				for _, g := range loop(b, client, "") {
					for _, id := range g.IDs(autoscaler.Running) {
						if owner, err := client.GroupOf(id); err == nil && owner == g.ID {
							found++
						}
					}
				}
				if found != groups*machines {
					b.Fatalf("found %d machines", found)
				}
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(requests), "requests/refresh")
			b.ReportMetric(s.peakMB(), "peak-MB")
		})
	}
}

func (s *served) metric(name string) float64 {
	found := regexp.MustCompile(`(?m)^` + name + `\S*(?: .*)? (\S+)$`).FindStringSubmatch(s.get("/metrics"))
	if found == nil {
		return 0
	}
	value, err := strconv.ParseFloat(found[1], 64)
	must(s.w.t, err)
	return value
}

// peakMB asks Linux about the running process, which leaves out its parent's size at the fork.
func (s *served) peakMB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	if err != nil {
		s.w.t.Skipf("no peak memory on this system: %v", err)
	}
	kB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(s.w.t, err)
	return kB * 1024 / 1e6
}
