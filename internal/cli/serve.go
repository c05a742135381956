package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/serve"
)

func (a *app) serveFleetsCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Act as cluster-autoscaler's cloud provider, and carry out spot fallback", Args: arguments(),
		Long: "Act as cluster-autoscaler's cloud provider, and carry out spot fallback.\n\n" +
			"The autoscaler connects with its externalgrpc provider. drover offers it the elastic node\n" +
			"groups in the fleet files, and any groups that the flags select. drover reads the files\n" +
			"again when they change. Logs go to standard error, as JSON with -o json.",
		Example: "  drover serve -f fleets/ --listen :8086 --tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt\n" +
			"  drover serve --insecure --region us-east-1 \\\n" +
			"    --node-group-auto-discovery asg:tag=team=a --node-group-auto-discovery asg:tag=team=b\n" +
			"  drover serve --listen none    # spot fallback alone",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.check(); err != nil {
				return err
			}
			run := &serving{app: a, serveFlags: flags, log: slog.New(slog.NewTextHandler(a.stderr, nil))}
			if a.format == formatJSON {
				run.log = slog.New(slog.NewJSONHandler(a.stderr, nil))
			}
			watchRequests(cmd, func(line string) { run.log.Warn(line) })
			return a.withCloud(cmd.Context(), func(options cloud.Options) error { return run.serve(cmd, options) })
		},
	}
	flags.addTo(cmd)
	return cmd
}

// serving is one run of serve.
type serving struct {
	*app
	serveFlags
	log    *slog.Logger
	server *serve.Server
	// tls is nil for plaintext.
	tls *tls.Config
	// httpAddress is the address of the health and metrics endpoints. It is empty until they are listening.
	httpAddress string
}

func (s *serving) serve(cmd *cobra.Command, options cloud.Options) (err error) {
	options.Pace.OnRetry = nil // the server logs a failure itself once the retries have given up
	if options.Limits != nil {
		options.Limits.OnHold = func(limit limits.Limit) { s.log.Warn("a request waits for the rate limit", "limit", limit.Name) }
	}
	if s.listen != none && !s.insecure {
		if s.tls, err = serve.MutualTLS(s.certificates, s.log); err != nil {
			return err
		}
	}
	election, err := s.election(options)
	if err != nil {
		return err
	}
	config, err := s.config(cmd, options)
	if err != nil {
		return err
	}
	// lifetime outlasts a request to stop, so that the calls under way can still use the server's cache.
	lifetime, end := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer end()
	if s.server, err = serve.New(lifetime, config); err != nil {
		return err
	}
	tasks, stop := crash.WithContext(cmd.Context())
	if s.httpListen != none {
		listener, err := net.Listen("tcp", s.httpListen)
		if err != nil {
			return fmt.Errorf("--http-listen: %w", err)
		}
		s.httpAddress = listener.Addr().String()
		s.log.Info("serving health and metrics", "address", s.httpAddress)
		health := &http.Server{Handler: s.server.Handler(), ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(lifetime, func() { _ = health.Close() })
		tasks.Go(func() error {
			if err := health.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	tasks.Go(func() error {
		s.server.Run(lifetime)
		return nil
	})
	tasks.Go(func() error {
		defer end()
		return s.lead(lifetime, stop, election)
	})
	if err := tasks.Wait(); err != nil {
		return &exitError{code: exitFailure, err: err}
	}
	s.log.Info("stopped")
	return nil
}

func (s *serving) lead(lifetime, stop context.Context, election *kube.Election) error {
	if election == nil {
		return s.server.Lead(lifetime, stop, s.answer)
	}
	s.log.Info("standing by", "lease", s.lease, "identity", election.Identity)
	// A replica that cannot read the cloud must not keep the Lease from one that can.
	s.server.AwaitReady(stop)
	return election.Run(stop, func(term context.Context) error {
		s.log.Info("elected", "lease", s.lease)
		defer s.log.Info("no longer leading", "lease", s.lease)
		s.server.TakeOver(term)
		return s.server.Lead(term, stop, s.answer)
	})
}

// answer serves the autoscaler until ctx ends. Only the leader listens, so a client that tries each replica finds the leader.
func (s *serving) answer(ctx context.Context) error {
	if s.listen == none {
		err := s.announce("")
		if err == nil {
			<-ctx.Done()
		}
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	address := listener.Addr().String()
	if host, _, _ := net.SplitHostPort(address); s.tls == nil && !isLoopback(host) {
		s.log.Warn("--insecure lets anyone who can reach this address delete machines", "address", address)
	}
	s.log.Info("serving the autoscaler", "address", address, "mutualTLS", s.tls != nil)
	if err := s.announce(address); err != nil {
		return errors.Join(err, listener.Close())
	}
	return s.server.Answer(ctx, listener, s.tls)
}

// announce writes the command's JSON result. It does so only once, when this replica first becomes the leader.
func (s *serving) announce(address string) error {
	if s.format != formatJSON || s.answered {
		return nil
	}
	return writeJSON(s.app, struct {
		output.Header
		Address     string `json:"address"`
		HTTPAddress string `json:"httpAddress"`
	}{output.NewHeader(nil), address, s.httpAddress})
}
