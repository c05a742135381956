//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

// providerSource is how modules name the providers that the mirror holds.
const providerSource = "registry.terraform.io/hashicorp/"

// providerBlocks point each provider at a sandbox, whose URL is the argument.
// google has no project, so that a resource without one fails.
var providerBlocks = map[string]string{
	"google": `provider "google" {
  access_token              = "dummy"
  poll_interval             = "50ms"
  compute_custom_endpoint   = "%[1]s/compute/v1/"
  container_custom_endpoint = "%[1]s/container/v1/"
}
`,
	"aws": `provider "aws" {
  region                      = "us-east-1"
  access_key                  = "dummy"
  secret_key                  = "dummy"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true

  endpoints {
    autoscaling = "%[1]s"
    ec2         = "%[1]s"
    eks         = "%[1]s"
    ssm         = "%[1]s"
  }
}
`,
}

// tofuWorld is a world whose folder is also an OpenTofu module, with the real
// providers as clients of its sandbox.
type tofuWorld struct {
	*world
	program, mirror string
	tofuEnv         []string
}

func newTofuWorld(t *testing.T) *tofuWorld {
	t.Helper()
	program, err := exec.LookPath("tofu")
	mustBeInstalled(t, err)
	// Pages have their real size, since the providers read only the first of some lists.
	cloud, err := sandbox.New(sandbox.Options{BootTime: quick.BootTime, OperationTime: quick.OperationTime})
	must(t, err)
	w := &tofuWorld{world: offlineWorld(t), program: program, mirror: filepath.Join(filepath.Dir(program), "..", "plugins")}
	w.serve(cloud, apicheck.Witness(t, cloud))
	w.tofuEnv = append(sealedEnv(w.dir),
		"TF_CLI_CONFIG_FILE="+filepath.Join(w.dir, "tofurc"), "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		// The google provider asks a fixed address who it is. The sandbox refuses at once.
		"HTTPS_PROXY="+w.url,
	)
	// Overrides need no init, and spare every command the checksum of a gigabyte.
	overrides := ""
	for name := range providerBlocks {
		found, err := filepath.Glob(filepath.Join(w.mirror, providerSource+name, "*", runtime.GOOS+"_"+runtime.GOARCH))
		if must(t, err); len(found) != 1 {
			t.Fatalf("want one %s provider in %s, found %q; `make integration` installs it", name, w.mirror, found)
		}
		overrides += fmt.Sprintf("    %q = %q\n", providerSource+name, found[0])
	}
	w.file("tofurc", "provider_installation {\n  dev_overrides {\n"+overrides+"  }\n}\n")
	return w
}

// file writes a file in the world's folder.
func (w *tofuWorld) file(name, content string) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// module writes main.tf, and configures the providers that it requires.
func (w *tofuWorld) module(source string) {
	w.t.Helper()
	w.file("main.tf", source)
	for name, block := range providerBlocks {
		if strings.Contains(source, `"`+providerSource+name+`"`) {
			w.file(name+"_provider.tf", fmt.Sprintf(block, w.url))
		}
	}
}

// render makes the module from drover.yaml, or from the files that the arguments name.
func (w *tofuWorld) render(args ...string) *process {
	w.t.Helper()
	p := w.run(0, append([]string{"render", "terraform"}, args...)...)
	w.module(p.stdout.String())
	return p
}

// tofu runs OpenTofu, wants it to exit with the code, and returns its standard output.
func (w *tofuWorld) tofu(code int, args ...string) string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	p := &process{Cmd: exec.CommandContext(ctx, w.program, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, w.tofuEnv, &p.stdout, &p.stderr
	// Asked first, so that it stops its providers.
	p.Cancel, p.WaitDelay = func() error { return p.Process.Signal(os.Interrupt) }, 10*time.Second
	if must(w.t, p.Start()); p.finish() != code {
		w.t.Fatalf("want exit %d from tofu %s: %v\n%s%s", code, strings.Join(args, " "), p.ProcessState, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

func (w *tofuWorld) tofuApply(args ...string) {
	w.t.Helper()
	w.tofu(0, append([]string{"apply", "-auto-approve"}, args...)...)
}

func (w *tofuWorld) wantEmptyTofuPlan(args ...string) {
	w.t.Helper()
	w.tofu(0, append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// tofuPlan saves a plan as plan.bin and plan.json, and returns the latter's name.
func (w *tofuWorld) tofuPlan(args ...string) string {
	w.t.Helper()
	w.tofu(0, append([]string{"plan", "-out=plan.bin"}, args...)...)
	w.file("plan.json", w.tofu(0, "show", "-json", "plan.bin"))
	return "plan.json"
}

// tofuInit installs the providers from the mirror, as a user's init does. That
// checks required_providers and finds child modules, and makes later commands slower.
func (w *tofuWorld) tofuInit() {
	w.t.Helper()
	w.file("tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", w.mirror))
	w.tofu(0, "init")
}
