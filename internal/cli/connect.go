package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/kube"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// embedded is the value of a bare --sandbox.
	embedded        = "embedded"
	sandboxVariable = "DROVER_SANDBOX"
	stateDir        = ".drover"
)

// sandboxFlag is the value of --sandbox: "" if the flag is absent, embedded, or a loopback URL. Set refuses anything else. That
// includes an empty value, so that an unset shell variable cannot select the real cloud.
type sandboxFlag string

func (s *sandboxFlag) String() string { return string(*s) }
func (*sandboxFlag) Type() string     { return "URL" }

func (s *sandboxFlag) Set(value string) error {
	if value != embedded {
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "http" || u.User != nil || !isLoopback(u.Hostname()) {
			return errors.New("the sandbox URL must be a loopback address, such as http://127.0.0.1:8080")
		}
	}
	*s = sandboxFlag(strings.TrimRight(value, "/"))
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// withSandbox calls use with the URL of the sandbox that the user chose, or
// with "" if they chose none.
func (a *app) withSandbox(use func(url string) error) error {
	if fromEnv := os.Getenv(sandboxVariable); fromEnv != "" && (a.sandbox == "" || a.sandbox == embedded) {
		if err := a.sandbox.Set(fromEnv); err != nil {
			return fmt.Errorf("%s: %w", sandboxVariable, err)
		}
	}
	switch a.sandbox {
	case "":
		return use("")
	case embedded:
		running, err := sandbox.Start("127.0.0.1:0", sandbox.Options{StateDir: stateDir})
		if err != nil {
			return err
		}
		err = use(running.URL)
		return errors.Join(err, running.Close())
	}
	return use(string(a.sandbox))
}

// withCloud calls use with the options that lead to the real cloud or the sandbox.
func (a *app) withCloud(ctx context.Context, use func(cloud.Options) error) error {
	return a.withSandbox(func(url string) error {
		limiter, err := a.rateLimits()
		if err != nil {
			return err
		}
		options := cloud.Options{Endpoint: url, Pace: cloud.CloudPace, Limits: limiter}
		if url != "" {
			if err := askSandbox(ctx, sandbox.Client{URL: url}.Ping); err != nil {
				return err
			}
			options.Pace, options.Limits, options.SandboxAccount = cloud.SandboxPace, nil, os.Getenv("DROVER_SANDBOX_ACCOUNT")
		}
		options.Pace.OnRetry = a.mentionRetry
		return use(options)
	})
}

// newExecutor connects a fleet to its cloud and, if the file names one, to its cluster.
func newExecutor(ctx context.Context, f *fleet.Fleet, provider cloud.Provider, options cloud.Options, planning plan.Options) *apply.Executor {
	executor := &apply.Executor{Provider: provider, Planner: &plan.Planner{Fleet: f, Differ: provider, Options: planning}, Pace: options.Pace}
	if f.Kubernetes == nil || f.Kubernetes.Context == "" {
		return executor
	}
	// On the sandbox, only a cluster on loopback is allowed: rehearsing a production file must not reach the production cluster.
	cluster, err := kube.Open(f.Kubernetes.Context, kube.Options{Pace: options.Pace, LoopbackOnly: options.Endpoint != "", EvictAll: planning.EvictAll})
	if executor.Planner.ClusterErr = err; err == nil {
		executor.Cluster, executor.Planner.HasCluster = cluster, true
		context.AfterFunc(ctx, cluster.Close)
	}
	return executor
}

func (a *app) mentionRetry(err error) {
	if cloud.KindOf(err) == cloud.Busy {
		a.mention("queued: " + err.Error())
	} else {
		a.mention("retrying: " + err.Error())
	}
}

// mention tells the user why things are slow, without flooding them.
func (a *app) mention(line string) { a.mentionInTurn(&a.lastRetry, line) }

// mentionInTurn prints the line, unless the Unix time in mentioned is less than ten seconds ago.
func (a *app) mentionInTurn(mentioned *atomic.Int64, line string) {
	const quietSeconds = 10
	if now, last := time.Now().Unix(), mentioned.Load(); now-last < quietSeconds || !mentioned.CompareAndSwap(last, now) {
		return
	}
	if progress := a.progress.Load(); progress != nil {
		progress.Note(line)
	} else {
		a.note(output.Plain(line) + "\n")
	}
}

// eachFleet opens every fleet's provider and calls work for the fleets concurrently. It returns the errors of all fleets. work
// must not write to the cloud, because the fleets share the results of their reads.
func eachFleet[T any](ctx context.Context, fleets []*fleet.Fleet, optionsOf func(*fleet.Fleet) cloud.Options, work func(context.Context, *fleet.Fleet, cloud.Provider) (T, error)) ([]T, error) {
	var shared cloud.SharedReads
	results, errs := make([]T, len(fleets)), make([]error, len(fleets))
	workers, names := crash.NewGroup(), output.FleetNames(fleets)
	workers.SetLimit(8)
	for i, f := range fleets {
		workers.Go(func() error {
			ctx := ctx
			if len(fleets) > 1 {
				ctx = shared.For(ctx, f)
			}
			provider, err := platform.Open(ctx, f, optionsOf(f))
			if err == nil {
				results[i], err = work(ctx, f, provider)
			}
			if errs[i] = err; err != nil && len(fleets) > 1 {
				errs[i] = inFleet(names[f], err)
			}
			return nil
		})
	}
	return results, errors.Join(append(errs, workers.Wait())...)
}

// inFleet names the fleet in each line of an error.
func inFleet(name string, err error) error {
	if joined, is := err.(interface{ Unwrap() []error }); is && strings.Contains(err.Error(), "\n") {
		return errors.Join(slicesx.Map(joined.Unwrap(), func(part error) error { return inFleet(name, part) })...)
	}
	return fmt.Errorf("fleet %s: %w", name, err)
}
