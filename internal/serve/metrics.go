package serve

import (
	"context"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/slicesx"
)

type metrics struct {
	registry           *prometheus.Registry
	calls, failures    *prometheus.CounterVec
	callTime, readTime *prometheus.HistogramVec
	filesValid         prometheus.Gauge
	fallback           fallbackMetrics
}

func newMetrics(s *Server) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), stateCollector{s})
	with := promauto.With(m.registry)
	m.calls = with.NewCounterVec(prometheus.CounterOpts{Name: "drover_rpc_total", Help: "Calls from the autoscaler."}, []string{"method", "code"})
	m.callTime = with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "drover_rpc_duration_seconds", Help: "Time to answer a call.", Buckets: []float64{.001, .005, .025, .1, .5, 1, 2.5, 5, 15},
	}, []string{"method"})
	m.failures = with.NewCounterVec(prometheus.CounterOpts{Name: "drover_refresh_errors_total", Help: "Lists and reads of single groups that failed."}, []string{"source"})
	m.readTime = with.NewHistogramVec(prometheus.HistogramOpts{Name: "drover_refresh_duration_seconds", Help: "Time to refresh a source."}, []string{"source"})
	m.filesValid = with.NewGauge(prometheus.GaugeOpts{Name: "drover_fleet_files_valid", Help: "0 while the fleet files are refused, and older ones are served."})
	m.filesValid.Set(1)
	m.fallback = newFallbackMetrics(s, m.registry)
	return m
}

func (m *metrics) refreshFailed(source string) { m.failures.WithLabelValues(source).Inc() }

func (m *metrics) refreshed(source string, took time.Duration) {
	m.readTime.WithLabelValues(source).Observe(took.Seconds())
}

func (m *metrics) reloaded(err error) { m.filesValid.Set(oneIf(err == nil)) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// observe counts each call, and logs those that fail.
func (s *Server) observe(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	defer crash.Exit() // gRPC starts this goroutine
	began, method := time.Now(), path.Base(info.FullMethod)
	response, err := handler(ctx, request)
	s.metrics.calls.WithLabelValues(method, status.Code(err).String()).Inc()
	s.metrics.callTime.WithLabelValues(method).Observe(time.Since(began).Seconds())
	// The autoscaler asks for a missing template in every loop, and the refresh has already logged why it is missing.
	if err != nil && method != "NodeGroupTemplateNodeInfo" {
		s.Log.Warn("call failed", "method", method, "code", status.Code(err).String(), "error", status.Convert(err).Message())
	}
	return response, err
}

// stateCollector reads the cache at each scrape, so that a group that has gone leaves no series.
type stateCollector struct{ *Server }

var (
	leaderDesc   = prometheus.NewDesc("drover_leader", "1 on the replica that writes.", nil, nil)
	listedDesc   = prometheus.NewDesc("drover_refresh_timestamp_seconds", "When a source was last listed.", []string{"source"}, nil)
	sizeDesc     = prometheus.NewDesc("drover_node_group_size", "A group's min, max and target, as the autoscaler sees them.", []string{"group", "size"}, nil)
	runningDesc  = prometheus.NewDesc("drover_node_group_running", "A group's healthy machines.", []string{"group"}, nil)
	shortageDesc = prometheus.NewDesc("drover_node_group_failed", "Machines that the cloud has failed to start.", []string{"group", "code"}, nil)
)

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{leaderDesc, listedDesc, sizeDesc, runningDesc, shortageDesc} {
		out <- desc
	}
}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(leaderDesc, oneIf(c.term.Load() != nil))
	for _, src := range c.currentSources() {
		c.mu.Lock()
		listed := src.listed
		c.mu.Unlock()
		gauge(listedDesc, float64(max(listed.Unix(), 0)), src.name)
	}
	for _, g := range c.view.Load().groups {
		gauge(sizeDesc, float64(g.summary.GetMinSize()), g.id, "min")
		gauge(sizeDesc, float64(g.summary.GetMaxSize()), g.id, "max")
		gauge(sizeDesc, float64(g.size), g.id, "target")
		gauge(runningDesc, float64(slicesx.Count(g.state.Members, func(m cloud.Machine) bool { return m.State == cloud.Healthy })), g.id)
		if problem := g.state.Problem; problem != nil {
			gauge(shortageDesc, float64(g.state.Failed), g.id, failures[problem.Kind].code)
		}
	}
}
