// Package controlplane runs a real etcd, API server, scheduler and controller
// manager on loopback, for integration tests and for rehearsals.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The kubeconfig's contexts.
const (
	// Admin may do anything, and is the current context.
	Admin = "sandbox"
	// Restricted is the user "drover", who may do only what a role allows.
	Restricted = "restricted"
)

const (
	startTime   = 3 * time.Minute
	apiServer   = "kube-apiserver"
	controllers = "deployment,replicaset,daemonset,statefulset,job,disruption,nodelifecycle," +
		"taint-eviction-controller,podgc,garbagecollector,namespace,serviceaccount"
)

// ControlPlane is a running control plane. The methods that start and stop its programs are not safe for concurrent use.
type ControlPlane struct {
	// Address is the API server's host and port.
	Address    string
	Kubeconfig string

	programs, dir string
	client        *http.Client
	processes     []*process
}

// Start runs the executables in the folder programs, and keeps their data and logs in dir. If an executable is missing,
// the error wraps fs.ErrNotExist.
func Start(ctx context.Context, programs, dir string) (*ControlPlane, error) {
	c := &ControlPlane{programs: programs, dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context) error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	c.Address = addresses[0]
	if err := c.writeCredentials(); err != nil {
		return err
	}
	etcd, peers := "http://"+addresses[1], "http://"+addresses[2]
	_, port, _ := strings.Cut(c.Address, ":")
	err = c.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	if err != nil {
		return err
	}
	// On a machine with no default route, the API server must be given its address, and told not to publish it as an endpoint.
	err = c.run(apiServer, "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://"+c.Address, "--service-account-key-file=accounts.key",
		"--service-account-signing-key-file=accounts.key", "--disable-admission-plugins=ServiceAccount")
	if err != nil {
		return err
	}
	if err := c.await(ctx, "/readyz"); err != nil {
		return err
	}
	asClient := []string{"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"}
	if err := errors.Join(c.run("kube-scheduler", asClient...), c.run("kube-controller-manager", append(asClient, "--controllers="+controllers)...)); err != nil {
		return err
	}
	// The controller manager makes this account.
	return c.await(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
}

func freeAddresses(count int) ([]string, error) {
	var addresses []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() //nolint:errcheck // it only keeps the ports distinct
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (c *ControlPlane) writeCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	admin, restricted := rand.Text(), rand.Text()
	for name, content := range map[string][]byte{
		"server.crt": certificate, "server.key": key, "accounts.key": accountsKey,
		"tokens.csv": fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,drover,2\n", admin, restricted),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	c.client, err = rest.HTTPClientFor(&rest.Config{BearerToken: admin, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}})
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: Admin,
		Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: "https://" + c.Address, CertificateAuthorityData: certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: admin}, "drover": {Token: restricted}},
		Contexts: map[string]*clientcmdapi.Context{
			Admin:      {Cluster: "sandbox", AuthInfo: "admin"},
			Restricted: {Cluster: "sandbox", AuthInfo: "drover"},
		},
	}, c.Kubeconfig)
}

// process is one of the programs.
type process struct {
	name  string
	cmd   *exec.Cmd
	ended chan struct{}
}

func (c *ControlPlane) logOf(name string) string { return filepath.Join(c.dir, name+".log") }

func (c *ControlPlane) run(name string, args ...string) error {
	program, err := filepath.Abs(filepath.Join(c.programs, name))
	if err != nil {
		return err
	}
	log, err := os.Create(c.logOf(name))
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // the program has its own descriptor
	p := &process{name: name, cmd: exec.Command(program, args...), ended: make(chan struct{})}
	// The environment is nearly empty, so that the programs inherit no proxy or etcd settings.
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = c.dir, []string{"HOME=" + c.dir}, log, log
	p.cmd.SysProcAttr = endWithParent()
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // await reports an early end, with the log
	}()
	c.processes = append(c.processes, p)
	return nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it fails only to say that the program has ended
	<-p.ended
}

// await waits until the API server serves a path.
func (c *ControlPlane) await(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	for {
		_, err := c.Send(ctx, http.MethodGet, path, "")
		if err == nil {
			return nil
		}
		for _, p := range c.processes {
			select {
			case <-p.ended:
				log, _ := os.ReadFile(c.logOf(p.name))
				return fmt.Errorf("%s has ended: %s\n%s", p.name, p.cmd.ProcessState, log[max(0, len(log)-2000):])
			default:
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the control plane did not start (its logs are in %s): %w", c.dir, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// RestartAPIServer kills the API server, calls meanwhile, and starts it again.
func (c *ControlPlane) RestartAPIServer(ctx context.Context, meanwhile func()) error {
	i := slices.IndexFunc(c.processes, func(p *process) bool { return p.name == apiServer })
	old := c.processes[i]
	old.kill()
	c.processes = slices.Delete(c.processes, i, i+1)
	meanwhile()
	if err := c.run(apiServer, old.cmd.Args[1:]...); err != nil {
		return err
	}
	return c.await(ctx, "/readyz")
}

// Stop kills the programs. Their data is not meant to be used again.
func (c *ControlPlane) Stop() {
	for _, p := range slices.Backward(c.processes) {
		p.kill()
	}
}
