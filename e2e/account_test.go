package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/account"
)

// TestRealAccount is `make conformance`.
func TestRealAccount(t *testing.T) {
	// With any of these, a skip would pass for a run or a clean-up that went well.
	if *onFlag+*projectFlag+*accountFlag+*sweepFlag == "" && !*yesFlag {
		t.Skip("runs only with -on; see docs/contributing/testing.md")
	}
	options, err := accountOptions()
	must(t, err)
	if _, limited := t.Deadline(); limited {
		t.Fatal("a test's timeout would cut the clean-up short; use `make conformance`, or -timeout 0")
	}
	// Later signals are swallowed too, and a closed pipe ends nothing: the clean-up must finish.
	interrupt, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	cloud, err := account.Open(interrupt, options)
	must(t, err)
	held, err := cloud.Resources(interrupt)
	// A clean-up goes ahead with what it can list.
	if *sweepFlag == "" || !*yesFlag || len(held) == 0 {
		must(t, err)
	}
	run := &realRun{cloud: cloud, subject: realSubject(options), interrupt: interrupt}
	if *sweepFlag == "" {
		run.announce()
	} else {
		fmt.Printf("Of run %s in %s, these are to be deleted: %v\n", cloud.Run, run.place(), held)
	}
	if !*yesFlag {
		t.Skip("nothing was changed; add -yes to go ahead")
	}
	defer context.AfterFunc(interrupt, func() { fmt.Println("Interrupted. Cleaning up, which can take minutes.") })()
	defer func() {
		if err := run.clear(); err != nil {
			t.Fatalf("RESOURCES MAY BE LEFT: %v\nTo try again:\n  %s", err, run.sweepCommand())
		}
		fmt.Printf("Nothing of run %s is left in %s.\n", cloud.Run, run.place())
	}()
	if *sweepFlag == "" {
		run.play(t)
	}
}

// realRun is the suite's stay in an account. Its worlds come one after another.
type realRun struct {
	cloud     *account.Account
	subject   subject
	interrupt context.Context
	// relay is the latest world's.
	relay *account.Relay
	// stuck is the failure of a clean-up, after which nothing more is made.
	stuck error
}

// mostMachines is the most that a case runs at once.
const mostMachines = 12

var madeOn = map[fleet.Platform]string{
	fleet.GCE: "instance templates, managed instance groups and autoscalers",
	fleet.GKE: "node pools",
	fleet.AWS: "launch templates and Auto Scaling groups",
	fleet.EKS: "launch templates and node groups",
}

// fixedTokens hold credentials that often last an hour, which a run can outlast.
var fixedTokens = map[fleet.Platform]string{
	fleet.GCE: "GOOGLE_OAUTH_ACCESS_TOKEN", fleet.GKE: "GOOGLE_OAUTH_ACCESS_TOKEN",
	fleet.AWS: "AWS_SESSION_TOKEN", fleet.EKS: "AWS_SESSION_TOKEN",
}

func (r *realRun) place() string {
	if r.cloud.Platform.InCluster() {
		return fmt.Sprintf("cluster %s of %s, %s", r.cloud.Cluster, r.cloud.ID, r.cloud.Location)
	}
	return r.cloud.ID + ", " + r.cloud.Region
}

func (r *realRun) announce() {
	fmt.Printf("Run %[1]s creates and deletes %[2]s in %[3]s.\nEach has %[1]s in its name, and nothing else is written to.\n",
		r.cloud.Run, madeOn[r.cloud.Platform], r.place())
	fmt.Printf("You pay for up to %d machines at a time, of type %s, in %s.\n",
		mostMachines, smallest[r.cloud.Platform], strings.Join(r.subject.zones[:], " and "))
	if token := fixedTokens[r.cloud.Platform]; os.Getenv(token) != "" {
		fmt.Printf("Warning: %s cannot be renewed. If it expires, machines stay until you run -sweep with a new one.\n", token)
	}
	for _, c := range chosenCases() {
		if reason := r.whyNot(c.name); reason != "" {
			fmt.Printf("  skips %s: %s\n", c.name, reason)
		} else {
			fmt.Printf("  runs  %s\n", c.name)
		}
	}
	if *yesFlag {
		fmt.Printf("If this process is killed, clean up with:\n  %s\n", r.sweepCommand())
	}
}

func (r *realRun) sweepCommand() string {
	var args []string
	flag.Visit(func(f *flag.Flag) {
		if slices.Contains([]string{"on", "project", "account", "zones", "subnets", "cluster", "location", "node-role"}, f.Name) {
			args = append(args, "-"+f.Name, strings.Join(commaList(f.Value.String()), ","))
		}
	})
	return fmt.Sprintf("make conformance ARGS='%s -sweep %s -yes'", strings.Join(args, " "), r.cloud.Run)
}

func chosenCases() []conformanceCase {
	return slices.DeleteFunc(slices.Clone(conformance), func(c conformanceCase) bool {
		return *casesFlag != "" && !slices.Contains(commaList(*casesFlag), c.name)
	})
}

// whyNot says why a case would prove nothing on a real account, or returns "".
func (r *realRun) whyNot(name string) string {
	staysAtItsMinimum := slices.Contains([]string{"create", "raised-min", "prune", "destroy", "killed-creating", "killed-destroying"}, name)
	switch s := r.subject; {
	case name == "stockout":
		return "a real zone cannot be emptied"
	case name == "stranger" && strings.Contains(r.cloud.ID+r.cloud.Cluster+*nodeRoleFlag+*subnetsFlag, string(ours)):
		return fmt.Sprintf("it hides the word %q from the cloud, and one of your names has it", ours)
	case strings.Contains(s.extra, "autoscaler") && !staysAtItsMinimum && (name != "scale" || !s.unscalable):
		return "it needs growth, which only load gets from a GCE autoscaler"
	case s.name == "gke" && strings.HasPrefix(name, "growth-kept") && *casesFlag == "":
		return "GKE may remove the idle nodes before it ends; name it in -cases to try"
	}
	return ""
}

func (r *realRun) play(t *testing.T) {
	for _, c := range chosenCases() {
		if r.interrupt.Err() != nil || r.stuck != nil {
			t.Fatalf("stopped before %s", c.name)
		}
		t.Run(c.name, func(t *testing.T) {
			if reason := r.whyNot(c.name); reason != "" {
				t.Skip(reason)
			}
			// This comes before the world's own clean-up, so no write outlives its test.
			defer func() {
				// A panic would end the process without the run's clean-up.
				if cause := recover(); cause != nil {
					t.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
				if r.relay != nil {
					r.relay.Close()
				}
			}()
			c.run(func() *world { return r.world(t) }, r.subject)
		})
	}
}

// clear ends the latest world, and deletes all that the run holds.
func (r *realRun) clear() error {
	if r.relay != nil {
		r.relay.Close()
	}
	r.stuck = r.cloud.Sweep(context.Background(), os.Stdout)
	return r.stuck
}

// world empties the run's part of the account. drover reaches it through a tap,
// a sandbox that only injects faults, and the relay.
func (r *realRun) world(t *testing.T) *world {
	t.Helper()
	must(t, r.clear())
	faults, err := sandbox.New(sandbox.Options{})
	must(t, err)
	ctx, stop := context.WithCancel(r.interrupt)
	t.Cleanup(stop)
	r.relay = r.cloud.Relay(func(err error) {
		t.Error(err)
		stop()
	})
	w := offlineWorld(t)
	w.serve(faults, faults.Front(r.relay))
	w.cloud, w.env = r.cloud, append(sealedEnv(w.dir), r.relay.Env(w.url)...)
	w.interrupt, w.poll, w.patience = ctx, r.cloud.Poll, r.cloud.Timeout
	return w
}
