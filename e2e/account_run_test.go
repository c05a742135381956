package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
)

var everyCaseFlag = flag.Bool("every-case", false, "try the run for real accounts on the sandbox with all its cases, which takes minutes")

var fourPlatforms = []string{"gce", "gke", "aws", "eks"}

func TestAccountRunPassesAndLeavesNothing(t *testing.T) {
	platforms, cases := fourPlatforms, " -cases stockout,"+cmp.Or(*casesFlag, "stranger")
	if *everyCaseFlag {
		platforms, cases = append([]string{"gce-autoscaled", "gce-regional"}, platforms...), ""
	}
	onStandIns(t, platforms, func(r *standIn) {
		var peak atomic.Int32
		r.tap.setHook(func(_ request, pass func()) {
			pass()
			if now := r.machinesOfTheRun(); now > peak.Load() {
				peak.Store(now)
			}
		})
		out := r.want(0, r.suite(r.flags()+cases+" -yes"), "creates and deletes", "--- SKIP: TestRealAccount/stockout", "--- PASS: TestRealAccount/", "Nothing of run")
		r.wantAsBefore()
		if r.t.Logf("%d machines at most\n%s", peak.Load(), out); peak.Load() < 4 || peak.Load() > mostMachines {
			r.t.Fatalf("want 4 to %d machines at the peak", mostMachines)
		}
	})
}

func TestAccountRunRefuses(t *testing.T) {
	onStandIns(t, []string{"gce", "aws"}, func(r *standIn) {
		r.want(0, r.suite(""), "runs only with -on")
		r.want(1, r.suite(places[r.on]+" -sweep conf-0123abcd -yes"), `-on "": want`)
		r.want(1, r.suite(r.flags()+" -yes -cases="), "a case after -cases")
		r.want(1, r.suite("-yes -on "+r.on), "needs -zones", ", and no -")
		r.want(1, r.suite(r.flags()+" -yes -cases craete"), "unlike craete")
		r.want(1, r.suite(r.flags()+" -yes -test.timeout 10m"), "cut the clean-up short")
		r.want(1, r.suite(r.flags()+" -yes -sweep shop"), "not the name of a run")
		r.want(1, r.suite(r.flags()+" -yes -sweep="), "a run's name after -sweep")
		if seen := r.tap.take(); len(seen) > 0 {
			r.t.Fatalf("want no request, got %v", seen)
		}

		other := r.suite(r.flags() + " -yes -account 999999999999")
		if r.on == "gce" {
			key := filepath.Join(r.dir, "key.json")
			must(r.t, os.WriteFile(key, fmt.Appendf(nil, `{"type": "service_account", "project_id": "production", "token_uri": %q}`, r.url), 0o600))
			other = r.suite(r.flags() + " -yes")
			other.Env = append(other.Env, "GOOGLE_OAUTH_ACCESS_TOKEN=", "GOOGLE_APPLICATION_CREDENTIALS="+key)
		}
		r.want(1, other, "the credentials belong to")
		r.want(0, r.suite(r.flags()), "up to 12 machines", "runs  create", "_TOKEN cannot be renewed", "add -yes")
		r.wantNoWrites()
	})
}

// withDrover returns a run of one case, with a shell script for drover.
func (r *standIn) withDrover(script string) *process {
	path := filepath.Join(r.dir, "faulty-drover")
	must(r.t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return r.suite(r.flags() + " -yes -cases destroy -drover " + path)
}

func TestAccountRunKeepsAStrayDroverFromOtherFleets(t *testing.T) {
	onStandIns(t, fourPlatforms, func(r *standIn) {
		stray := r.withDrover(fmt.Sprintf("exec %q destroy --yes --allow-loss -f %q", binary, filepath.Join(r.dir, "drover.yaml")))
		r.want(1, stray, "does not belong to run")
		r.wantNoWrites()
		r.wantAsBefore()
	})
}

func TestAccountRunCleansUpAfterAPanic(t *testing.T) {
	onStandIns(t, []string{"gce"}, func(r *standIn) {
		p := r.withDrover(fmt.Sprintf(`[ "$1" = plan ] && echo {} || exec %q "$@"`, binary))
		p.Args = append(p.Args, "-cases", "raised-min")
		r.want(1, p, "index out of range", "Nothing of run")
		r.wantAsBefore()
	})
}

func TestAccountRunCleansUpInAnOutage(t *testing.T) {
	onStandIns(t, []string{"gce"}, func(r *standIn) {
		s := subjectNamed("gce")
		s.fleetName = "conf-0123abcd"
		r.apply(s.fleet(group("web", 1, 1)))
		r.inject(sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/" + s.zones[1]})
		sweep := r.suite(r.flags() + " -sweep conf-0123abcd -yes")
		must(r.t, sweep.Start())
		r.eventually("the group in the zone that answers to go", func() bool { return len(r.units(s.fleetName)) == 1 })
		must(r.t, r.sandbox.ClearFaults(r.t.Context()))
		r.want(0, sweep, "Nothing of run")

		r.inject(sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/asia-east1-a"})
		r.want(0, r.suite(r.flags()+" -sweep conf-0123abcd -yes"), "Nothing of run")
		must(r.t, r.sandbox.ClearFaults(r.t.Context()))
		r.wantAsBefore()
	})
}

// signalled starts a run, and signals all its processes, as a terminal does, once it has machines.
func (r *standIn) signalled(s syscall.Signal) *process {
	p := r.suite(r.flags() + " -yes -cases destroy,raced")
	var struck atomic.Bool
	started := make(chan struct{})
	r.tap.setHook(func(_ request, pass func()) {
		if r.machinesOfTheRun() > 0 && struck.CompareAndSwap(false, true) {
			<-started
			_ = syscall.Kill(-p.Process.Pid, s) // if it is too late, the exit code tells
		}
		pass()
	})
	must(r.t, p.Start())
	close(started)
	return p
}

func TestAccountRunCleansUp(t *testing.T) {
	onStandIns(t, fourPlatforms, func(r *standIn) {
		r.want(1, r.withDrover(fmt.Sprintf(`%q "$@"; exit 9`, binary)), "2 added", "--- FAIL: TestRealAccount/destroy", "Nothing of run")
		r.wantAsBefore()

		r.want(1, r.signalled(syscall.SIGINT), "Interrupted", "stopped before raced", "Nothing of run")
		r.wantAsBefore()

		out := r.want(-1, r.signalled(syscall.SIGKILL), "clean up with")
		sweep := regexp.MustCompile(`ARGS='(.*) -yes'`).FindStringSubmatch(out)[1]
		r.want(0, r.suite(sweep), "to be deleted", "-web", "add -yes")
		r.inject(sandbox.Fault{Kind: sandbox.FaultDenied, WritesOnly: true})
		r.want(1, r.suite(sweep+" -yes -patience 1s"), "RESOURCES MAY BE LEFT", sweep)
		must(r.t, r.sandbox.ClearFaults(r.t.Context()))
		r.want(0, r.suite(sweep+" -yes"), "Nothing of run")
		r.wantAsBefore()
	})
}
