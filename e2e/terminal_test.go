package e2e

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/drover-project/drover/internal/sandbox"
)

var colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// onTerminal runs drover on a terminal and returns all that it wrote there.
func (w *world) onTerminal(env []string, args ...string) string {
	w.t.Helper()
	p := w.command(args...)
	p.Stdout, p.Stderr, p.Env = nil, nil, append(append([]string{"TERM=xterm-256color"}, env...), p.Env...)
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 40, Cols: 120})
	must(w.t, err)
	screen, err := io.ReadAll(terminal)
	if !errors.Is(err, syscall.EIO) { // how Linux says that the other end has closed
		must(w.t, err)
	}
	must(w.t, terminal.Close())
	if p.finish() != 0 {
		w.t.Fatalf("%v\n%s", p, screen)
	}
	return string(screen)
}

func TestTerminalShowsLiveRowsAndHonoursNoColor(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, sandbox.Options{BootTime: time.Second}), subjectNamed("gce")
	w.write(s.fleet(group("web", 2, 4)))
	screen := w.onTerminal(nil, "apply", "--yes")
	wantText(t, screen, "░░░", "waiting: 0 of 2 running", "\x1b[32m")

	w.write(s.fleet(group("web", 3, 4)))
	screen = w.onTerminal([]string{"NO_COLOR=1"}, "apply", "--yes")
	wantText(t, screen, "waiting: 2 of 3 running", "shop-web-us-west1-b  done: 3 running")
	if colour.MatchString(screen) {
		t.Fatalf("colour despite NO_COLOR: %q", screen)
	}
}

func TestInterruptSaysWhereThingsStand(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce-autoscaled")
	w.write(s.fleet(group("web", 1, 4, "zones: [us-west1-b]")))
	reached, release := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(reached) })
	w.tap.setHook(func(r request, pass func()) {
		if r.write && strings.Contains(r.url, "/autoscalers") {
			stall()
			<-release
			return
		}
		pass()
	})
	p := w.start("apply", "--yes")
	<-reached
	must(t, p.Process.Signal(os.Interrupt))
	code := p.finish()
	close(release)
	if code != 1 {
		t.Fatalf("want exit 1 from %v", p)
	}
	wantText(t, p.stdout.String(), "Stopped. Machines:")
	wantText(t, p.stderr.String(), "2 steps done; not confirmed: create autoscaler/shop-web-us-west1-b", "run the same command again")

	w.tap.setHook(nil)
	wantText(t, w.run(0, "apply", "--yes").stdout.String(), "Plan: 1 step.")
}
