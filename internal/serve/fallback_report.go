package serve

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/drover-project/drover/internal/fallback"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

var fallbackMessages = map[fallback.Action]string{
	fallback.Covered:   "on-demand machines requested for spot",
	fallback.Withdrawn: "request for on-demand machines withdrawn",
	fallback.Drained:   "node drained",
	fallback.Removed:   "machines removed that others stand in for",
	fallback.Replaced:  "spot machines requested for those that have an interruption notice",
	fallback.Unpinned:  "failed spot machines requested anew, in any zone",
}

func (s *Server) noteFallback(source string, event fallback.Event) {
	log := s.Log.With("source", source, "group", event.Group)
	if event.Action == fallback.Failed {
		s.metrics.fallback.errors.WithLabelValues(source, event.Group).Inc()
		log.Error("fallback failed; it is tried again at the next refresh", "error", event.Err)
		return
	}
	if event.Action == fallback.Held {
		log.Warn("machines stay on fallback", "reason", event.Err)
		return
	}
	if event.Why != nil {
		log = log.With("reason", event.Why.String())
	}
	s.metrics.fallback.actions.WithLabelValues(source, event.Group, string(event.Action)).Add(float64(event.Machines))
	log.Info(fallbackMessages[event.Action], "unit", event.Unit.Name, "machines", event.Machines)
}

type fallbackMetrics struct {
	server          *Server
	actions, errors *prometheus.CounterVec
}

var onFallbackDesc = prometheus.NewDesc("drover_fallback_machines", "On-demand machines that stand in for spot, running or starting.", []string{"source", "group"}, nil)

func newFallbackMetrics(s *Server, registry *prometheus.Registry) fallbackMetrics {
	m := fallbackMetrics{
		server: s,
		actions: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "drover_fallback_actions_total", Help: "Machines that spot fallback has acted on."},
			[]string{"source", "group", "action"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "drover_fallback_errors_total", Help: "Steps of spot fallback that failed."},
			[]string{"source", "group"}),
	}
	registry.MustRegister(m, m.actions, m.errors)
	return m
}

func (fallbackMetrics) Describe(out chan<- *prometheus.Desc) { out <- onFallbackDesc }

func (m fallbackMetrics) Collect(out chan<- prometheus.Metric) {
	for _, src := range m.server.currentSources() {
		m.server.mu.Lock()
		groups := src.fallbackGroups()
		m.server.mu.Unlock()
		for _, g := range slicesx.Filter(groups, spot.Group.HasTwins) {
			machines := 0
			for _, u := range g.Units {
				if spot.IsTwin(u) {
					machines += u.Machines()
				}
			}
			out <- prometheus.MustNewConstMetric(onFallbackDesc, prometheus.GaugeValue, float64(machines), src.name, g.Spec.Name)
		}
	}
}
