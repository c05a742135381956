// Package e2e tests the real drover binary from outside, against a cloud on
// loopback. Scripts are in testdata; script_test.go lists their commands.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// binary is the drover that the tests run.
var binary string

var droverFlag = flag.String("drover", "", "test this `binary`, in place of one built from the checkout")

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (int, error) {
	if os.Getenv(measureVariable) != "" {
		return measure()
	}
	if flag.Parse(); *droverFlag != "" {
		var err error
		if binary, err = filepath.Abs(*droverFlag); err != nil {
			return 0, err
		}
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "drover-e2e")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
	binary = filepath.Join(dir, "drover")
	if out, err := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "../cmd/drover").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building drover: %w\n%s", err, out)
	}
	return m.Run(), nil
}

// sealedEnv is a whole environment in which no SDK finds a credential, a
// metadata server or any endpoint off loopback.
func sealedEnv(home string) []string {
	const nowhere = "127.0.0.1:1"
	return []string{
		"HOME=" + home,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=http://" + nowhere,
		"GCE_METADATA_HOST=" + nowhere,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=http://" + nowhere + "/compute/v1/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=http://" + nowhere + "/",
	}
}

// sharedPath returns a file of the inputs that lie beside the checkout, or skips.
func sharedPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", "shared", name))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("%s is absent", name)
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
