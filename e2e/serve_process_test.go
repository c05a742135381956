package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// served is a run of `drover serve`.
type served struct {
	*process
	w       *world
	logFile string
}

func (w *world) startServe(args ...string) *served {
	w.t.Helper()
	log, err := os.CreateTemp(w.dir, "serve-*.log")
	must(w.t, err)
	defer log.Close() //nolint:errcheck // the program has its own descriptor
	common := []string{"serve", "-o", "json", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--refresh-interval", "300ms"}
	s := &served{process: w.command(append(common, args...)...), w: w, logFile: log.Name()}
	s.Stderr, s.Cancel = log, nil // It outlives the time that one command may take.
	must(w.t, s.Start())
	w.t.Cleanup(func() {
		_, _ = s.Process.Kill(), s.Wait() // both fail only to say that it has ended
		if w.t.Failed() {
			w.t.Log(s.log())
		}
	})
	return s
}

func (s *served) log() string {
	text, err := os.ReadFile(s.logFile)
	must(s.w.t, err)
	return string(text)
}

// await waits for a line of the log, and returns the address that it names.
func (s *served) await(message string) (address string) {
	s.w.t.Helper()
	s.w.eventually("the log to say "+message, func() bool {
		for line := range strings.Lines(s.log()) {
			var entry struct{ Msg, Address string }
			if json.Unmarshal([]byte(line), &entry) == nil && strings.HasPrefix(entry.Msg, message) {
				address = entry.Address
				return true
			}
		}
		return false
	})
	return address
}

// client makes a connection of its own. A nil config means plaintext.
func (s *served) client(config *tls.Config) autoscaler.Client {
	s.w.t.Helper()
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+s.await("serving the autoscaler"), grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	must(s.w.t, err)
	s.w.t.Cleanup(func() { _ = conn.Close() })
	return autoscaler.Client{Call: autoscaler.Over(conn), Timeout: time.Minute}
}

// get returns the body of a page that is served with success, and else "".
func (s *served) get(path string) string {
	s.w.t.Helper()
	response, err := http.Get("http://" + s.await("serving health") + path)
	must(s.w.t, err)
	defer response.Body.Close() //nolint:errcheck // only read
	body, err := io.ReadAll(response.Body)
	if must(s.w.t, err); response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (s *served) stop() {
	s.w.t.Helper()
	must(s.w.t, s.Process.Signal(syscall.SIGTERM))
	if code := s.finish(); code != 0 {
		s.w.t.Fatalf("serve exited with %d", code)
	}
}

// loop returns the groups whose id holds the text.
func loop(t testing.TB, client autoscaler.Client, text string) []autoscaler.Group {
	t.Helper()
	groups, err := client.Loop()
	must(t, err)
	return slices.DeleteFunc(groups, func(g autoscaler.Group) bool { return !strings.Contains(g.ID, text) })
}

// authority is a CA of a test's own.
type authority struct {
	t testing.TB
	tls.Certificate
}

func newAuthority(t testing.TB) *authority {
	a := &authority{t: t}
	a.Certificate = a.issue(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(time.Hour)})
	return a
}

func (a *authority) issue(template *x509.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(a.t, err)
	template.Subject.CommonName = rand.Text()
	parent, signer := a.Leaf, a.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(a.t, err)
	leaf, err := x509.ParseCertificate(der)
	must(a.t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// install writes a server's files, which admit the authority's clients.
func (a *authority) install(dir string) {
	server := a.issue(&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)})
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	must(a.t, err)
	for name, block := range map[string]*pem.Block{
		"tls.crt": {Type: "CERTIFICATE", Bytes: server.Leaf.Raw}, "tls.key": {Type: "PRIVATE KEY", Bytes: key}, "ca.crt": {Type: "CERTIFICATE", Bytes: a.Leaf.Raw},
	} {
		must(a.t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
}

// trusting returns a client's settings: it trusts the authority, and shows a certificate of the issuer's if there is one.
func (a *authority) trusting(issuer *authority, validFor time.Duration) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.Leaf)
	if issuer != nil {
		own := issuer.issue(&x509.Certificate{NotAfter: time.Now().Add(validFor)})
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
	}
	return config
}
