package kubeapi

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/drover-project/drover/internal/suggest"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that kubectl still has
)

// Source says where a cluster's address and credentials come from.
type Source struct {
	// File is a kubeconfig; empty means KUBECONFIG, or else the default file.
	File string
	// Context is the context to use. It may be empty only if File is not, and
	// then means that file's current one.
	Context string
	// LoopbackOnly refuses whatever could reach another computer: a remote server, a proxy or a credential plugin.
	LoopbackOnly bool
	// InCluster takes the pod's service account in place of a kubeconfig.
	InCluster bool
}

// load returns the client configuration. Unlike kubectl, it never falls back from a kubeconfig to the in-cluster configuration.
func (s Source) load() (*rest.Config, error) {
	if s.InCluster && s.LoopbackOnly {
		return nil, errors.New("the sandbox contacts nothing but loopback, so it takes a kubeconfig context and not the pod's own cluster")
	} else if s.InCluster {
		return rest.InClusterConfig()
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = s.File, nil
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	name := s.Context
	if name == "" && s.File != "" {
		name = file.CurrentContext
	}
	chosen := file.Contexts[name]
	if name == "" || chosen == nil {
		return nil, missingContext(name, file, rules.GetLoadingPrecedence())
	}
	err = s.check(file.Clusters[chosen.Cluster], file.AuthInfos[chosen.AuthInfo])
	var config *rest.Config
	if err == nil {
		config, err = clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig context %q: %w", name, err)
	}
	if s.LoopbackOnly {
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
		config.Dial = (&net.Dialer{Control: refuseAllButLoopback}).DialContext
	}
	return config, nil
}

func missingContext(name string, file *clientcmdapi.Config, paths []string) error {
	where := strings.Join(paths, ", ")
	if name == "" {
		return fmt.Errorf("no context of the kubeconfig (%s) is chosen", where)
	}
	problem := fmt.Sprintf("the kubeconfig (%s) has no context %q", where, suggest.Clip(name))
	if len(file.Contexts) == 0 {
		return errors.New(problem + ", nor any other; set KUBECONFIG to the file that has it")
	}
	nearest, _ := suggest.Nearest(name, slices.Sorted(maps.Keys(file.Contexts)))
	return fmt.Errorf("%s; the nearest is %q", problem, nearest)
}

// check validates a context's cluster and user. It runs before client-go's own checks, whose errors quote URLs with their passwords.
func (s Source) check(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	if cluster == nil || cluster.Server == "" {
		return errors.New("its cluster is missing or has no server")
	}
	server, _, err := rest.DefaultServerURL(cluster.Server, "", coreVersion, true)
	if err != nil {
		return errors.New("its server is not a URL")
	}
	if cluster.ProxyURL != "" {
		proxy, err := url.Parse(cluster.ProxyURL)
		if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return errors.New("its proxy-url is not an http, https or socks5 URL")
		}
	}
	const rule = "the sandbox contacts nothing but loopback"
	switch {
	case !s.LoopbackOnly:
		return nil
	case !isLoopback(server.Hostname()):
		return fmt.Errorf("%s, and this cluster is at %s", rule, server.Host)
	case cluster.ProxyURL != "":
		return errors.New(rule + ", and this cluster has a proxy-url")
	case user != nil && (user.Exec != nil || user.AuthProvider != nil):
		return errors.New(rule + ", so it runs no exec or auth-provider plugin; use a token or a client certificate")
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// refuseAllButLoopback checks each address as it is dialled, so it also covers redirects.
func refuseAllButLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return fmt.Errorf("%s is not on loopback", address)
	}
	return nil
}
