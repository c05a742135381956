package e2e

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/drover-project/drover/internal/sandbox"
)

// startHolding starts an apply, and returns once it has its lock. Its other writes wait for goOn.
func (w *world) startHolding(fleet string) (p *process, goOn func()) {
	w.write(fleet)
	holds, gate := make(chan struct{}), make(chan struct{})
	hasLock := sync.OnceFunc(func() { close(holds) })
	w.tap.setHook(func(r request, pass func()) {
		if r.write && !r.isForLock() && !strings.Contains(r.body, "DeleteLaunchTemplate") {
			hasLock()
			<-gate
		}
		pass()
	})
	goOn = sync.OnceFunc(func() { close(gate) })
	w.t.Cleanup(goOn)
	p = w.start("apply", "--yes", "--no-drain")
	<-holds
	return p, goOn
}

func TestASecondApplyWaitsForTheLockAndWinsWhole(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		w.apply(s.fleet(group("web", 1, 4)))
		first, goOn := w.startHolding(s.fleet(group("web", 1, 4, "disk: {sizeGB: 50}")))

		// It would change nothing now, but it is the later one.
		w.write(s.fleet(group("web", 1, 4)))
		w.run(0, "plan")
		w.run(0, "status")
		for _, args := range [][]string{{"apply", "--yes"}, {"scale", "web", "4"}, {"destroy", "--yes", "--allow-loss"}} {
			wantText(t, w.run(1, append(args, "--lock-timeout", "0")...).stderr.String(), "fleet shop is locked by", "for `drover apply`, since 20", "drover unlock", "--lock=false")
		}
		second := w.command("apply", "--yes", "--no-drain")
		w.startUntil(second, "waiting for the lock of fleet shop")
		if goOn(); first.finish() != 0 || second.finish() != 0 {
			t.Fatalf("want both to succeed:\n%v\n%v", first, second)
		}
		w.wantEmptyPlan()

		w.run(0, "destroy", "--yes", "--allow-loss", "--no-drain")
		w.wantNoResources("lock")
	})
}

func TestTheLockOfARunThatIsGoneIsTakenAtOnce(t *testing.T) {
	inEachSubject(t, func(t *testing.T, s subject) {
		w := newWorld(t, quick)
		first, goOn := w.startHolding(s.fleet(group("web", 1, 4)))
		must(t, first.Process.Kill())
		first.finish()
		goOn()
		w.run(0, "apply", "--yes", "--lock-timeout", "0")
	})
}

func TestUnlockStopsTheHolder(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gce", "aws"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, quick)
			first, goOn := w.startHolding(subjectNamed(name).fleet(group("web", 1, 4)))
			wantText(t, w.run(0, "unlock").stdout.String(), "Fleet shop is unlocked. It was held by")
			wantText(t, w.run(0, "unlock").stdout.String(), "is not locked")
			if first.finish() != 1 {
				t.Errorf("want exit 1 from %v", first)
			}
			wantText(t, first.stderr.String(), "has lost its lock", "someone has unlocked it")
			goOn()
			w.run(0, "apply", "--yes", "--lock-timeout", "0")
		})
	}
}

func TestOneRefusalAtThePromptUnlocksNoFleet(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t, quick), subjectNamed("gce")
	other.fleetName = "blog"
	w.startHolding(subjectNamed("gce").fleet(group("web", 1, 4)))
	w.startHolding(other.fleet(group("web", 1, 4)))
	w.write(subjectNamed("gce").fleet(group("web", 1, 4)) + "---\n" + other.fleet(group("web", 1, 4)))

	keyboard, terminal, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(keyboard.Close(), terminal.Close())) })
	_, err = keyboard.WriteString("yes\nno\n")
	must(t, err)
	p := w.command("unlock")
	p.Stdin = terminal
	must(t, p.Start())
	wantEqual(t, "exit code", 1, p.finish())
	wantText(t, w.run(0, "unlock").stdout.String(), "Fleet shop is unlocked", "Fleet blog is unlocked")
}

func TestAMissingPermissionForTheLockIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ call, permission string }{
		"gce": {"instanceGroups.", "compute.instanceGroups.get, .create"}, "aws": {"CreateLaunchTemplate", "ec2:CreateLaunchTemplate"},
	} {
		w, s := newWorld(t, quick), subjectNamed(name)
		w.apply(s.fleet(group("web", 1, 4)))
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: c.call})
		w.run(0, "apply", "--yes")
		w.write(s.fleet(group("web", 2, 4)))
		wantText(t, w.run(1, "apply", "--yes").stderr.String(), c.permission, "--lock=false")
		w.run(0, "apply", "--yes", "--lock=false")
	}
}
