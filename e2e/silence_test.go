package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
)

// silentServer accepts requests and never finishes a reply. It returns its address.
func silentServer(t *testing.T, startsReply bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if startsReply {
			_, _ = io.WriteString(w, " ") // a failure shows in the client
			w.(http.Flusher).Flush()
		}
		<-t.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startUntil starts a process and returns once its output has the text.
func (w *world) startUntil(p *process, text string) {
	w.t.Helper()
	var (
		mu  sync.Mutex
		all bytes.Buffer
	)
	seen := writerFunc(func(more []byte) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		return all.Write(more)
	})
	p.Stdout, p.Stderr = io.MultiWriter(&p.stdout, seen), io.MultiWriter(&p.stderr, seen)
	must(w.t, p.Start())
	w.eventually(text, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(all.String(), text)
	})
}

func TestTheTimeoutEndsASilence(t *testing.T) {
	t.Parallel()
	const computeAt = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=http://HOST/"
	for name, c := range map[string]struct {
		subject, env string
		startsReply  bool
		want         string
	}{
		"sandbox":            {"gce", "DROVER_SANDBOX=http://HOST", false, "no reply from HOST"},
		"google":             {"gce", "GOOGLE_OAUTH_ACCESS_TOKEN=x " + computeAt, false, "no reply from HOST"},
		"google, stalling":   {"gce", "GOOGLE_OAUTH_ACCESS_TOKEN=x " + computeAt, true, "no reply from HOST"},
		"google credentials": {"gce", "GOOGLE_APPLICATION_CREDENTIALS=user.json", false, "no credentials came"},
		"aws":                {"aws", "AWS_ACCESS_KEY_ID=x AWS_SECRET_ACCESS_KEY=x AWS_ENDPOINT_URL=http://HOST", false, "no reply from HOST"},
		"aws, stalling":      {"aws", "AWS_ACCESS_KEY_ID=x AWS_SECRET_ACCESS_KEY=x AWS_ENDPOINT_URL=http://HOST", true, "no reply from HOST"},
		// Of the requests that wait for these, only the first knows the host.
		"aws credentials": {"aws", "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://HOST", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, host := offlineWorld(t), silentServer(t, c.startsReply)
			w.patience, w.env = time.Minute, append(w.env, strings.Fields(strings.ReplaceAll(c.env, "HOST", host))...)
			user := fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "x", "token_uri": "http://%s"}`, host)
			must(t, os.WriteFile(filepath.Join(w.dir, "user.json"), []byte(user), 0o600))
			w.write(subjectNamed(c.subject).fleet(group("web", 1, 1)))
			wantText(t, w.run(1, "apply", "--yes", "--timeout", "3s").stderr.String(), strings.ReplaceAll(c.want, "HOST", host)+" in 3s")
		})
	}
}

func TestTheTimeoutEndsAClustersSilence(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ user, want string }{
		"server":            {"{token: x}", "no reply from"},
		"credential plugin": {"{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: /bin/sh, args: [-c, 'exec 2>&-; while echo; do sleep 0.1; done']}}", "no credentials came"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), subjectNamed("aws")
			w.apply(s.fleet(group("web", 1, 1)))
			kubeconfig := filepath.Join(w.dir, "kubeconfig")
			must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{clusters: [{name: c, cluster: {server: "https://%s"}}],
				users: [{name: u, user: %s}], contexts: [{name: main, context: {cluster: c, user: u}}]}`, silentListener(t), c.user), 0o600))
			// With --sandbox no plugin is run, so the sandbox plays a real cloud.
			w.env = append(sealedEnv(w.dir), "PATH="+os.Getenv("PATH"), "KUBECONFIG="+kubeconfig,
				"AWS_ACCESS_KEY_ID=x", "AWS_SECRET_ACCESS_KEY=x", "AWS_ENDPOINT_URL="+w.url)
			w.write(strings.Replace(s.fleet(group("web", 1, 1, s.rolls...)), "cluster: main", "cluster: main, context: main", 1))
			p := w.run(1, "apply", "--yes", "--timeout", "3s")
			wantText(t, p.String(), c.want)
		})
	}
}

// silentListener returns an address at which connections open, and nothing is ever read.
func silentListener(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return listener.Addr().String()
}

func TestASilenceIsMentioned(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"plan", "sandbox reset", "serve --listen none"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w, host := offlineWorld(t), silentServer(t, false)
			w.write(subjectNamed("gce").fleet(group("web", 1, 1)))
			p := w.command(append(strings.Fields(command), "--sandbox=http://"+host)...)
			w.startUntil(p, "waiting for a reply from "+host)
			must(t, p.Process.Signal(syscall.SIGTERM))
			if p.finish() != 1 {
				t.Fatalf("want a failure from %v", p)
			}
		})
	}
}

func TestALongPollIsToldFromASilence(t *testing.T) {
	t.Parallel()
	s := subjectNamed("gce")
	t.Run("slow operation", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, quick)
		var first sync.Once
		w.tap.setHook(func(r request, pass func()) {
			if strings.Contains(r.url, "/wait") {
				first.Do(func() { time.Sleep(6 * time.Second) })
			}
			pass()
		})
		if p := w.apply(s.fleet(group("web", 1, 1)), "--timeout", "3s"); strings.Contains(p.stderr.String(), "reply") {
			t.Fatalf("want no word of a silence from %v", p)
		}
	})
	t.Run("silent cloud", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, quick)
		w.tap.setHook(func(r request, pass func()) {
			if strings.Contains(r.url, "/operations/") {
				<-t.Context().Done()
				return
			}
			pass()
		})
		w.write(s.fleet(group("web", 1, 1, "zones: ["+s.zones[0]+"]")))
		wantText(t, w.run(1, "apply", "--yes", "--timeout", "3s").stderr.String(), "wait to ", "no reply from")
	})
}

func TestAShortTimeoutRidesOutThrottling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.apply(subjectNamed("gce").fleet(group("web", 1, 1)))
	w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled})
	p := w.command("apply", "--yes", "--timeout", "1s")
	w.startUntil(p, "retrying")
	time.Sleep(4 * time.Second)
	must(t, w.sandbox.ClearFaults(t.Context()))
	if p.finish() != 0 {
		t.Fatalf("want success from %v", p)
	}
}

func TestAHangupStopsCleanly(t *testing.T) {
	t.Parallel()
	for command, c := range map[string]struct {
		ready string
		code  int
	}{
		"apply":                              {"Type yes", 1},
		"serve --listen none -o json":        {"httpAddress", 0},
		"sandbox serve --listen 127.0.0.1:0": {"listening", 0},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, quick)
			w.write(subjectNamed("gce").fleet(group("web", 1, 1, "spot: {fallback: true}")))
			p := w.command(strings.Fields(command)...)
			_, err := p.StdinPipe()
			must(t, err)
			w.startUntil(p, c.ready)
			must(t, p.Process.Signal(syscall.SIGHUP))
			if p.finish() != c.code {
				t.Fatalf("want exit %d from %v", c.code, p)
			}
		})
	}
}

func TestNohupIsRespected(t *testing.T) {
	t.Parallel()
	nohup, err := exec.LookPath("nohup")
	if err != nil {
		t.Skip(err)
	}
	w := newWorld(t, quick)
	w.write(subjectNamed("gce").fleet(group("web", 1, 1)))
	p := w.command("apply")
	p.Path, p.Args = nohup, append([]string{"nohup"}, p.Args...)
	stdin, err := p.StdinPipe()
	must(t, err)
	w.startUntil(p, "Type yes")
	must(t, p.Process.Signal(syscall.SIGHUP))
	_, err = io.WriteString(stdin, "yes\n")
	if must(t, err); p.finish() != 0 {
		t.Fatalf("want success from %v", p)
	}
}
