package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	pb "github.com/drover-project/drover/internal/serve/externalgrpc"
)

// Answer serves the autoscaler until ctx ends, and lets the calls under way finish. A nil config means plaintext.
func (s *Server) Answer(ctx context.Context, listener net.Listener, config *tls.Config) error {
	options := []grpc.ServerOption{grpc.UnaryInterceptor(s.observe), grpc.ConnectionTimeout(10 * time.Second)}
	if config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	pb.RegisterCloudProviderServer(server, s.Provider())
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(gracePeriod, server.Stop).Stop()
		server.GracefulStop()
	})()
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Handler serves /healthz, /readyz and /metrics. A standby reports ready too, so that a rolling update of the replicas can finish.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !s.Ready() {
			http.Error(w, "the cloud has not been read yet", http.StatusServiceUnavailable)
			return
		}
		ok(w, r)
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	return mux
}
