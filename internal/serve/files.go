package serve

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Changes returns a function that reports whether any of the files, or any file in one of the folders, has changed since its previous
// call. Its first call compares with the state at the call of Changes. It follows symbolic links, because Kubernetes updates a mounted
// ConfigMap or Secret by swapping a link.
func Changes(paths ...string) func() bool {
	last := stamp(paths)
	return func() bool {
		before := last
		last = stamp(paths)
		return last != before
	}
}

func stamp(paths []string) string {
	var text strings.Builder
	add := func(path string) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			fmt.Fprintln(&text, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	for _, path := range paths {
		add(path)
		entries, _ := os.ReadDir(path) // a file has none
		for _, entry := range entries {
			add(filepath.Join(path, entry.Name()))
		}
	}
	return text.String()
}

// TLSFiles are PEM files.
type TLSFiles struct{ Cert, Key, ClientCA string }

// MutualTLS returns a configuration that admits only clients that ClientCA has signed. Each handshake reloads the files if they have
// changed. If the new files do not load, the last good ones stay in use.
func MutualTLS(files TLSFiles, log *slog.Logger) (*tls.Config, error) {
	changed := Changes(files.Cert, files.Key, files.ClientCA)
	current, err := files.load()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		if !changed() {
			return current, nil
		}
		if next, err := files.load(); err != nil {
			log.Error("certificates refused; the last good ones stay", "error", err)
		} else {
			current = next
			log.Info("certificates reloaded")
		}
		return current, nil
	}}, nil
}

func (f TLSFiles) load() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("the server's certificate and key: %w", err)
	}
	authorities, err := os.ReadFile(f.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("the clients' CA: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("the clients' CA: %s holds no PEM certificate", f.ClientCA)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
	}, nil
}
