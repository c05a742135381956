package serve_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/serve"
	"github.com/drover-project/drover/internal/serve/externalgrpc"
	"github.com/drover-project/drover/internal/testkit/accept"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

const (
	endpoint = "http://127.0.0.1:1"
	latency  = 50 * time.Millisecond
	bootTime = 40 * time.Second
	refresh  = serve.DefaultInterval + time.Second
)

// subject is a platform, with one zone unless a group says otherwise.
type subject struct{ name, header, region, zone string }

const subnets = "subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}"

var (
	gce = subject{"gce", `gce: {project: demo-project, region: us-west1}
kubernetes: {cluster: main}
defaults: {zones: [us-west1-b], machineTypes: [e2-standard-4], image: projects/demo-project/global/images/nodes-1}`, "us-west1", "us-west1-b"}
	aws = subject{"aws", `aws: {region: us-east-1, ` + subnets + `}
kubernetes: {cluster: main}
defaults: {zones: [us-east-1a], machineTypes: [m5.xlarge], image: ami-0123456789abcdef0, userData: "{{drover.labels}} {{drover.taints}}"}`, "us-east-1", "us-east-1a"}
	eks = subject{"eks", `eks: {region: us-east-1, cluster: main, nodeRole: "arn:aws:iam::123456789012:role/nodes", ` + subnets + `}
defaults: {zones: [us-east-1a], machineTypes: [m5.xlarge]}`, "us-east-1", "us-east-1a"}
)

// world is a sandbox on virtual time, at a real cloud's pace.
type world struct {
	*testing.T
	subject
	autoscaler.Client
	cloud   *sandbox.Server
	control sandbox.Client
	server  *serve.Server
	// limits, if set, holds back the server's requests.
	limits *limits.Limiter

	mu sync.Mutex
	// intercept may answer a request in the sandbox's place.
	intercept func(r *http.Request, body string) *http.Response
	calls     []sim.Call
	log       bytes.Buffer
	// next is what the server finds when it looks at its files again.
	next func() ([]*fleet.Fleet, error)
	// unreadable names a fleet whose lists are never answered.
	unreadable string
	noDrain    bool
}

type silentWatcher struct{ cloud.Watcher }

func (silentWatcher) List(ctx context.Context) ([]cloud.WatchedUnit, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func on(t *testing.T, test func(*world), subjects ...subject) {
	t.Parallel()
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fake, err := sandbox.New(sandbox.Options{BootTime: bootTime, OperationTime: time.Second})
				w := &world{T: t, subject: s, cloud: fake, control: sandbox.Client{URL: endpoint, Transport: fake}}
				w.must(err)
				test(w)
			})
		})
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v\n%s", err, w.logged())
	}
}

func (w *world) want(holds bool, format string, args ...any) {
	w.Helper()
	if !holds {
		w.must(fmt.Errorf(format, args...))
	}
}

func (w *world) wantRefusal(err error, code codes.Code, text string) {
	w.Helper()
	w.want(status.Code(err) == code && strings.Contains(err.Error(), text), "want %s with %q, got %v", code, text, err)
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *world) wantLogged(parts ...string) {
	w.Helper()
	lines := slices.DeleteFunc(strings.Split(w.logged(), "\n"), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
	w.want(len(lines) == 1, "want one line with %q, got %d", parts, len(lines))
}

// RoundTrip carries the server's requests.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // it is in memory
	}
	if time.Sleep(latency); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	w.mu.Lock()
	intercept := w.intercept
	w.mu.Unlock()
	if intercept != nil {
		if response := intercept(r, string(body)); response != nil {
			return response, nil
		}
	}
	response, call, err := w.cloud.Exchange(r, body)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
	return response, err
}

func (w *world) setIntercept(intercept func(r *http.Request, body string) *http.Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = intercept
}

// takeCalls returns the names of the server's requests since the last time: all, or the writes.
func (w *world) takeCalls(onlyWrites bool) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.calls {
		if call.Write || !onlyWrites {
			names = append(names, call.Name)
		}
	}
	w.calls = nil
	return names
}

func (w *world) fleet(groups ...string) *fleet.Fleet {
	w.Helper()
	text := "apiVersion: drover/v1\nkind: Fleet\nname: shop\n" + w.header + "\ngroups:\n  - {" + strings.Join(groups, "}\n  - {") + "}\n"
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(text))
	w.want(!report.Failed(), "%v", report.Diagnostics())
	return fleets[0]
}

// run is an apply beside the server.
func (w *world) run(f *fleet.Fleet) error {
	provider, err := platform.Open(w.Context(), f, cloud.Options{Endpoint: endpoint, Transport: w.cloud, Pace: cloud.CloudPace})
	if err != nil {
		return err
	}
	planner := &plan.Planner{Fleet: f, Differ: provider, Options: plan.Options{NoDrain: true, Prune: true}}
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
	if err != nil {
		return err
	}
	var errs []error
	for _, outcome := range (&apply.Executor{Provider: provider, Planner: planner, Pace: cloud.CloudPace}).Run(w.Context(), accept.AsPlanned(p)).Outcomes {
		errs = append(errs, outcome.Err)
	}
	return errors.Join(errs...)
}

func (w *world) apply(groups ...string) *fleet.Fleet {
	w.Helper()
	f := w.fleet(groups...)
	w.must(w.run(f))
	return f
}

// serve starts a leader, with no file if f is nil. A flag is a selector or the value of --nodes.
func (w *world) serve(f *fleet.Fleet, flags ...string) (stop func()) {
	w.Helper()
	config := serve.Config{
		NoDrain:    w.noDrain,
		Selections: w.selections(flags), Interval: serve.DefaultInterval, Pace: cloud.CloudPace, Log: slog.New(slog.NewTextHandler(w, nil)),
		Watch: func(ctx context.Context, f *fleet.Fleet) (cloud.Watcher, error) {
			if f.Name != "" && f.Name == w.unreadable {
				return silentWatcher{}, nil
			}
			return platform.Watch(ctx, f, cloud.Options{Endpoint: endpoint, Transport: w, Pace: cloud.CloudPace, Limits: w.limits})
		},
		Reload: func() ([]*fleet.Fleet, error) {
			w.mu.Lock()
			next := w.next
			w.next = nil
			w.mu.Unlock()
			if next == nil {
				return nil, nil
			}
			return next()
		},
	}
	if f != nil {
		config.Fleets = []*fleet.Fleet{f}
	}
	ctx, cancel := context.WithCancel(w.Context())
	server, err := serve.New(ctx, config)
	w.must(err)
	var tasks sync.WaitGroup
	leading := make(chan struct{})
	tasks.Go(func() { server.Run(ctx) })
	tasks.Go(func() {
		_ = server.Lead(ctx, ctx, func(ctx context.Context) error { close(leading); <-ctx.Done(); return nil })
	})
	<-leading
	w.server, w.Call = server, autoscaler.Direct(&externalgrpc.CloudProvider_ServiceDesc, server.Provider())
	stop = func() { cancel(); tasks.Wait(); time.Sleep(time.Minute) }
	w.T.Cleanup(stop)
	return stop
}

func (w *world) selections(flags []string) []*serve.Selection {
	var (
		query *discover.Query
		named []serve.Named
		specs []string
	)
	for _, flag := range flags {
		if n, err := serve.ParseNodes(flag); err == nil {
			named = append(named, n)
		} else {
			specs = append(specs, flag)
		}
	}
	if specs != nil {
		parsed, err := discover.Parse(specs)
		w.must(err)
		query = &parsed
	}
	selections, err := serve.Select(query, discover.Place{Project: "demo-project", Region: w.region}, named)
	w.must(err)
	return selections
}

func (w *world) reload(f *fleet.Fleet, err error) {
	w.mu.Lock()
	w.next = func() ([]*fleet.Fleet, error) { return []*fleet.Fleet{f}, err }
	w.mu.Unlock()
	time.Sleep(refresh + 2*time.Second)
}

// groups makes one of the autoscaler's loops, and returns the groups whose id holds the text.
func (w *world) groups(text string) []autoscaler.Group {
	w.Helper()
	groups, err := w.Loop()
	w.must(err)
	return slices.DeleteFunc(groups, func(g autoscaler.Group) bool { return !strings.Contains(g.ID, text) })
}

// group returns the one unit whose id holds the text. The parts of a regional one are added up.
func (w *world) group(text string) autoscaler.Group {
	w.Helper()
	groups := w.groups(text)
	w.want(len(groups) > 0, "want a group with %q", text)
	slices.SortStableFunc(groups, func(a, b autoscaler.Group) int { return len(a.ID) - len(b.ID) })
	whole := groups[0]
	for _, part := range groups[1:] {
		w.want(path.Dir(path.Dir(part.ID)) == path.Dir(whole.ID) && path.Base(part.ID) == path.Base(whole.ID), "want one unit with %q, got %+v", text, groups)
		whole.Target, whole.Instances = whole.Target+part.Target, append(whole.Instances, part.Instances...)
	}
	return whole
}

func (w *world) wantOffered(names ...string) {
	w.Helper()
	var got []string
	for _, g := range w.groups("") {
		got = append(got, g.ID[strings.LastIndex(g.ID, "/")+1:])
	}
	slices.Sort(got)
	w.want(slices.Equal(got, names), "want the groups %v, got %v", names, got)
}

// truth returns the sandbox's own account of the units whose name holds the text, and the
// provider ids of the running machines that are in no other.
func (w *world) truth(text string) (target int, providerIDs []string) {
	w.Helper()
	units, hosts, err := w.cloud.Survey(context.Background())
	w.must(err)
	others := map[string]bool{}
	for _, u := range units {
		if strings.Contains(u.Name, text) {
			target += u.Target
			continue
		}
		for _, m := range u.Machines {
			others[m.ID] = true
		}
	}
	for _, host := range hosts {
		if !others[host.ID] {
			providerIDs = append(providerIDs, host.ProviderID)
		}
	}
	slices.Sort(providerIDs)
	return target, providerIDs
}

// wantTarget holds both the answer and the cloud to a size.
func (w *world) wantTarget(text string, size int) {
	w.Helper()
	live, _ := w.truth(text)
	told := w.group(text).Target
	w.want(live == size && told == size, "want a target of %d; the cloud has %d and the autoscaler is told %d", size, live, told)
}

func (w *world) settle() { time.Sleep(3*bootTime + refresh) }

func (w *world) inject(fault sandbox.Fault) { w.must(w.control.Inject(w.Context(), fault)) }
