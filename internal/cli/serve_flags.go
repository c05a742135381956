package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/kube"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/serve"
)

// none is the value of --listen or --http-listen that turns the listener off.
const none = "none"

type serveFlags struct {
	selectors, nodes []string
	place            discover.Place
	interval         time.Duration

	listen, httpListen string
	insecure           bool
	noDrain, evictAll  bool
	certificates       serve.TLSFiles

	lease, kubeContext string
	inCluster          bool
	leaseDuration      time.Duration
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.selectors, "node-group-auto-discovery", nil, "`selector`, as cluster-autoscaler takes it; a group need match only one; may repeat")
	flags.StringArrayVar(&f.nodes, "nodes", nil, "a group to serve, as `MIN:MAX:NAME`, where NAME is an Auto Scaling group's name or a MIG's URL; may repeat")
	flags.StringVar(&f.place.Region, "region", "", "`region` of the selectors and of named Auto Scaling groups (default: from the environment)")
	flags.StringVar(&f.place.Project, "project", "", "Google Cloud `project` of mig: selectors (default: from the environment)")
	flags.StringVar(&f.place.Zone, "zone", "", "`zone` to look in, for mig: selectors")
	flags.DurationVar(&f.interval, "refresh-interval", serve.DefaultInterval, "how often to read the cloud and the fleet files")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8086", "`address` for the autoscaler, or none")
	flags.StringVar(&f.httpListen, "http-listen", none, "`address` of /healthz, /readyz and /metrics, or none")
	flags.StringVar(&f.certificates.Cert, "tls-cert", "", "PEM `file` of the server's certificate")
	flags.StringVar(&f.certificates.Key, "tls-key", "", "PEM `file` of the server's private key")
	flags.StringVar(&f.certificates.ClientCA, "tls-client-ca", "", "PEM `file` of the CA that signs the autoscaler's certificate")
	flags.BoolVar(&f.insecure, "insecure", false, "serve without TLS, to any caller")
	flags.BoolVar(&f.noDrain, "no-drain", false, "if a fleet has no kubernetes.context, remove its fallback nodes without draining them")
	flags.BoolVar(&f.evictAll, "evict-all", false, evictAllUsage)
	flags.StringVar(&f.lease, "lease", "", "the Lease, as `NAMESPACE/NAME`, that replicas use to elect a leader; only the leader writes")
	flags.DurationVar(&f.leaseDuration, "lease-duration", 15*time.Second, "how long a leader keeps the Lease without renewing it")
	flags.StringVar(&f.kubeContext, "context", "", "kubeconfig `context` of the cluster that holds the Lease")
	flags.BoolVar(&f.inCluster, "in-cluster", false, "use the cluster that this pod runs in")
}

func (f *serveFlags) check() error {
	for flag, address := range map[string]string{"--listen": f.listen, "--http-listen": f.httpListen} {
		if _, _, err := net.SplitHostPort(address); err != nil && address != none {
			return fmt.Errorf("%s %q: want HOST:PORT, :PORT or none", flag, address)
		}
	}
	files := f.certificates
	namespace, name, _ := strings.Cut(f.lease, "/")
	switch {
	case f.insecure && files != serve.TLSFiles{}:
		return errors.New("give --insecure or the --tls- flags, not both")
	case f.listen != none && !f.insecure && (files.Cert == "" || files.Key == "" || files.ClientCA == ""):
		return errors.New("any caller can delete machines, so serve needs --tls-cert, --tls-key and --tls-client-ca; " +
			"or give --insecure, or --listen none for spot fallback alone")
	case f.listen == none && len(f.selectors)+len(f.nodes) > 0:
		return errors.New("--node-group-auto-discovery and --nodes cannot be used with --listen none, because no autoscaler could connect")
	case f.interval < 100*time.Millisecond:
		return errors.New("--refresh-interval is at least 100ms")
	case f.leaseDuration < time.Second || f.leaseDuration > time.Hour:
		return errors.New("--lease-duration lies between 1s and 1h")
	case f.inCluster && f.kubeContext != "":
		return errors.New("give --in-cluster or --context, not both")
	case f.lease == "":
	case len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("--lease %q: want NAMESPACE/NAME, in lower case", f.lease)
	case !f.inCluster && f.kubeContext == "":
		return errors.New("--lease needs --in-cluster or --context; drover never uses kubeconfig's current context")
	}
	return nil
}

// election returns the leader election that --lease asks for, or nil without that flag.
func (s *serving) election(options cloud.Options) (*kube.Election, error) {
	if s.lease == "" {
		return nil, nil
	}
	api, err := kubeapi.Open(kubeapi.Source{Context: s.kubeContext, InCluster: s.inCluster, LoopbackOnly: options.Endpoint != ""})
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // the random suffix keeps the identity unique even without a host name
	namespace, name, _ := strings.Cut(s.lease, "/")
	return &kube.Election{
		API: api, Namespace: namespace, Name: name, Identity: host + "_" + strings.ToLower(rand.Text()[:8]), Duration: s.leaseDuration,
		Note: func(err error) { s.log.Error("lease not reached", "error", err) },
	}, nil
}

func (s *serving) config(cmd *cobra.Command, options cloud.Options) (config serve.Config, err error) {
	config = serve.Config{
		Interval: s.interval, Pace: options.Pace, Log: s.log, NoDrain: s.noDrain,
		Watch: func(ctx context.Context, f *fleet.Fleet) (cloud.Watcher, error) {
			return platform.Watch(ctx, f, options)
		},
		Cluster: func(ctx context.Context, f *fleet.Fleet) (nodes.Cluster, error) {
			cluster, err := kube.Open(f.Kubernetes.Context, kube.Options{Pace: options.Pace, LoopbackOnly: options.Endpoint != "", InCluster: s.inCluster, EvictAll: s.evictAll})
			if err == nil {
				context.AfterFunc(ctx, cluster.Close)
			}
			return cluster, err
		},
	}
	if config.Selections, err = s.selections(cmd, options); err != nil {
		return config, err
	}
	// If flags select groups to serve, fleet files are read only when -f is given explicitly.
	if len(config.Selections) > 0 && !cmd.Flags().Changed("file") {
		return config, nil
	}
	changed := serve.Changes(s.files...)
	fleets, report := platform.Load(s.files, s.stdin, s.userDataRoots...)
	if report.Failed() {
		_, err := s.show(report)
		return config, err
	}
	if config.Fleets, err = fleets, s.logDiagnostics(report); slices.Contains(s.files, "-") {
		return config, err
	}
	includesChanged := serve.Changes(report.Included...)
	config.Reload = func() ([]*fleet.Fleet, error) {
		if own, included := changed(), includesChanged(); !own && !included {
			return nil, nil
		}
		fleets, report := platform.Load(s.files, nil, s.userDataRoots...)
		includesChanged = serve.Changes(report.Included...)
		return fleets, s.logDiagnostics(report)
	}
	return config, err
}

// logDiagnostics logs a report's warnings, and returns its errors.
func (s *serving) logDiagnostics(report *fleet.Report) error {
	var errs []error
	for _, d := range report.Diagnostics() {
		if d.Severity == fleet.Error {
			errs = append(errs, errors.New(d.String()))
		} else {
			s.log.Warn("fleet file", "warning", d.String())
		}
	}
	return errors.Join(errs...)
}

func (s *serving) selections(cmd *cobra.Command, options cloud.Options) ([]*serve.Selection, error) {
	var (
		query *discover.Query
		kind  discover.Kind
		named []serve.Named
		errs  []error
	)
	for _, text := range s.nodes {
		n, err := serve.ParseNodes(text)
		if named, errs = append(named, n), append(errs, err); n.Kind == discover.ASG {
			kind = n.Kind
		}
	}
	if len(s.selectors) > 0 {
		parsed, err := discover.Parse(s.selectors)
		query, kind, errs = &parsed, parsed.Kind, append(errs, err)
	}
	place, err := s.place, errors.Join(errs...)
	if err == nil && kind != "" {
		place, err = s.discoveryPlace(cmd, kind, place, options)
	} else if err == nil && place != (discover.Place{}) {
		err = errors.New("--region, --project and --zone apply only to selectors and to Auto Scaling groups in --nodes; fleet files and MIG URLs already give their location")
	}
	if err != nil {
		return nil, err
	}
	return serve.Select(query, place, named)
}
