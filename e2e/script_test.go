package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/drover-project/drover/internal/sandbox"
)

// TestScripts runs each script against a sandbox of its own, which
// DROVER_SANDBOX names. $EXAMPLES is the examples folder.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../examples")
	must(t, err)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			w := newWorld(t, quick)
			env.Values[worldKey{}] = w
			env.Vars = append(append(env.Vars, w.env...), "EXAMPLES="+examples)
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND...: exec, for one exact exit code.
			"exits": scriptCommand(2, exits),
			// replace FILE OLD NEW: edits a file; \n in OLD and NEW is a line break.
			"replace": scriptCommand(3, replace),
			// writes: prints the writes since the last call, a line each.
			"writes": scriptCommand(0, func(ts *testscript.TestScript, w *world, _ []string) { printLines(ts, w.tap.takeFleetWrites()) }),
			// resources: prints every resource, as kind/name.
			"resources": scriptCommand(0, func(ts *testscript.TestScript, w *world, _ []string) { printLines(ts, w.resources()) }),
			// machines [TEXT]: waits for the units whose name holds TEXT to settle, and prints their machines.
			"machines": scriptCommand(0, machines),
			// api METHOD PATH [JSON]: calls the cloud as another client would, and prints the reply.
			"api": scriptCommand(2, api),
			// fault JSON|clear: injects a sandbox.Fault.
			"fault": scriptCommand(1, fault),
		},
	})
}

type worldKey struct{}

func scriptCommand(minArgs int, run func(*testscript.TestScript, *world, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("takes no ! and at least %d arguments", minArgs)
		}
		w := *ts.Value(worldKey{}).(*world)
		w.t = scriptT{TB: w.t, ts: ts}
		run(ts, &w, args)
	}
}

// scriptT fails the script rather than the test that runs all scripts.
type scriptT struct {
	testing.TB
	ts *testscript.TestScript
}

func (s scriptT) Fatal(args ...any)                 { s.ts.Fatalf("%s", fmt.Sprint(args...)) }
func (s scriptT) Fatalf(format string, args ...any) { s.ts.Fatalf(format, args...) }

func printLines[T any](ts *testscript.TestScript, lines []T) {
	out := ts.Stdout()
	for _, line := range lines {
		_, err := fmt.Fprintln(out, line)
		ts.Check(err)
	}
}

func exits(ts *testscript.TestScript, _ *world, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func replace(ts *testscript.TestScript, _ *world, args []string) {
	text, old, with := ts.ReadFile(args[0]), strings.ReplaceAll(args[1], `\n`, "\n"), strings.ReplaceAll(args[2], `\n`, "\n")
	if !strings.Contains(text, old) {
		ts.Fatalf("%s has no %q", args[0], old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, old, with, 1)), 0o600))
}

func machines(ts *testscript.TestScript, w *world, args []string) {
	name := strings.Join(args, "")
	w.machines(name)
	var lines []string
	for _, u := range w.units(name) {
		for _, m := range u.Machines {
			lines = append(lines, fmt.Sprintf("%s %s %s spot=%t %s", u.Name, m.Zone, m.Type, m.Spot, m.ID))
		}
	}
	printLines(ts, lines)
}

// api waits for a Compute operation, so that the next line sees its effect.
func api(ts *testscript.TestScript, w *world, args []string) {
	call := func(method, path, body string) []byte {
		req, err := http.NewRequestWithContext(context.Background(), method, w.url+path, strings.NewReader(body))
		ts.Check(err)
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		ts.Check(err)
		reply, err := io.ReadAll(resp.Body)
		if ts.Check(errors.Join(err, resp.Body.Close())); resp.StatusCode >= 300 {
			ts.Fatalf("%s: %s", resp.Status, reply)
		}
		return reply
	}
	body := strings.Join(args[2:], " ")
	if name, ok := strings.CutPrefix(body, "@"); ok {
		body = ts.ReadFile(name)
	}
	reply := call(args[0], args[1], body)
	w.eventually("the operation", func() bool {
		var op struct {
			Kind, Status, SelfLink string
			Error                  json.RawMessage
		}
		if json.Unmarshal(reply, &op) != nil || op.Kind != "compute#operation" {
			return true
		}
		if op.Error != nil {
			ts.Fatalf("the operation failed: %s", op.Error)
		}
		reply = call(http.MethodGet, op.SelfLink[strings.Index(op.SelfLink, "/compute/"):], "")
		return op.Status == "DONE"
	})
	printLines(ts, []string{string(reply)})
}

func fault(ts *testscript.TestScript, w *world, args []string) {
	if args[0] == "clear" {
		ts.Check(w.sandbox.ClearFaults(context.Background()))
		return
	}
	var f sandbox.Fault
	ts.Check(json.Unmarshal([]byte(args[0]), &f))
	w.inject(f)
}
