package account

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Relay forwards drover's requests to the cloud, and refuses any write to a resource that does not belong to the run. The
// relay adds the real credentials, so drover never holds them.
type Relay struct {
	account *Account
	report  func(error)
	// key keeps other programs on the machine from using the credentials.
	key string

	// open is read-locked during each write, so that Close can wait for the writes to finish.
	open   sync.RWMutex
	closed bool
}

// Relay returns a relay, which reports each write that it refuses.
func (a *Account) Relay(report func(error)) *Relay {
	return &Relay{account: a, report: report, key: rand.Text()}
}

// Env returns the environment variables that point drover at the relay, which is served at url.
func (r *Relay) Env(url string) []string {
	return []string{
		"GOOGLE_OAUTH_ACCESS_TOKEN=" + r.key,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=" + url + computePath,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=" + url + "/",
		"AWS_ACCESS_KEY_ID=" + r.key, "AWS_SECRET_ACCESS_KEY=unused", "AWS_ENDPOINT_URL=" + url,
	}
}

// Close waits for the writes under way, and refuses later ones.
func (r *Relay) Close() {
	r.open.Lock()
	defer r.open.Unlock()
	r.closed = true
}

const writeTimeout = 2 * time.Minute

func (r *Relay) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(in.Body)
	if err != nil || !strings.Contains(in.Header.Get("Authorization"), r.key) {
		http.Error(w, "this relay serves one conformance run", http.StatusUnauthorized)
		return
	}
	ctx := in.Context()
	if targets, write := r.account.vendor.targets(in, body); write {
		// A write lands even if drover is killed, as it would without a relay.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
		defer cancel()
		r.open.RLock()
		defer r.open.RUnlock()
		if r.closed {
			http.Error(w, "the case is over", http.StatusForbidden)
			return
		}
		if err := r.account.vouchFor(ctx, targets); err != nil {
			r.report(fmt.Errorf("the relay refused to forward %s %s: %w", in.Method, in.URL.Path, err))
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
	}
	out := in.Clone(ctx)
	out.RequestURI, out.Host, out.Body = "", "", http.NoBody
	if out.ContentLength = int64(len(body)); len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	// Without this header the transport decompresses replies, so that a test can read them.
	out.Header.Del("Accept-Encoding")
	reply, err := r.account.vendor.RoundTrip(out)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.StatusCode)
	_, _ = io.Copy(w, reply.Body) // a failure shows in the client
}

// vouchFor returns an error unless there is at least one target and every target belongs to the run. Before it refuses an
// unknown id, it lists the run's resources a few times, since a new one may not show at once.
func (a *Account) vouchFor(ctx context.Context, targets []string) error {
	if len(targets) == 0 {
		return fmt.Errorf("it names nothing of run %s", a.Run)
	}
	for _, target := range targets {
		for look := 0; !a.knows(target); look++ {
			if look == emptyLooks {
				return fmt.Errorf("%s does not belong to run %s", target, a.Run)
			} else if look > 0 {
				a.pause(ctx)
			}
			held, err := persist(ctx, a, a.vendor.holdings)
			if err != nil {
				return err
			}
			for _, h := range held {
				for _, id := range h.ids {
					a.ids.Store(id, true)
				}
			}
		}
	}
	return nil
}

func (a *Account) knows(target string) bool {
	_, seen := a.ids.Load(target)
	return seen || a.Run.owns(target)
}
