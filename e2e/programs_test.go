//go:build integration

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"
)

// mustBeInstalled is must, but outside CI it skips the test for a missing program.
func mustBeInstalled(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("%v; `make integration` installs it", err)
	}
	must(t, err)
}
