package sandbox

import (
	"context"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Hosts lists the running machines of every cloud.
func (r *Running) Hosts(ctx context.Context) ([]sim.Host, error) {
	s := r.sandbox
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUpAll(ctx); err != nil {
		return nil, err
	}
	return s.hosts(), nil
}

func (s *Server) hosts() []sim.Host {
	var hosts []sim.Host
	for _, c := range s.clouds {
		if lister, ok := c.Service.(sim.HostLister); ok {
			hosts = append(hosts, lister.Hosts()...)
		}
	}
	return hosts
}
