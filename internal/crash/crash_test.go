package crash

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

func bug() { panic("a bug") }

func TestACrashShowsItsStackAndNeverExits2(t *testing.T) {
	const variable, bySignal = "CRASH_CASE", -1
	cases := map[string]struct {
		crash func()
		code  int
	}{
		"deferred":          {func() { defer Exit(); bug() }, 1},
		"Go":                {func() { Go(bug) }, 1},
		"WaitGroup":         {func() { new(WaitGroup).Go(bug) }, 1},
		"Group":             {func() { NewGroup().Go(func() error { bug(); return nil }) }, 1},
		"another goroutine": {func() { go bug() }, bySignal},
		"fatal error":       {func() { defer Exit(); new(sync.Mutex).Unlock() }, bySignal},
	}
	if name := os.Getenv(variable); name != "" {
		AbortOtherwise()
		cases[name].crash()
		time.Sleep(time.Minute)
		return
	}
	for name, c := range cases {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = []string{variable + "=" + name}
		out, err := child.CombinedOutput()
		if child.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), "crash_test.go") {
			t.Errorf("%s: want exit %d and a stack, got %v:\n%s", name, c.code, err, out)
		}
	}
}
