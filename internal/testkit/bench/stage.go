package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// stage is a folder in which one tool runs one fleet against a sandbox.
type stage struct {
	*bench
	fleet          fleet
	tool, dir, url string
}

// env returns a tool's complete environment. It points both tools at the sandbox and at nothing else. drover treats the
// sandbox as the real cloud, so it keeps its real poll intervals and rate limits.
func (s *stage) env() []string {
	env := []string{
		"HOME=" + s.dir, "TMPDIR=" + s.dir,
		// The google provider looks up its identity at a fixed address. As the proxy, the sandbox refuses that request at once.
		"HTTPS_PROXY=" + s.url,
		"GOOGLE_OAUTH_ACCESS_TOKEN=dummy", "GCE_METADATA_HOST=127.0.0.1:1",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=" + s.url + "/compute/v1/", "GOOGLE_COMPUTE_CUSTOM_ENDPOINT=" + s.url + "/compute/v1/",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=" + s.url,
		"TF_CLI_CONFIG_FILE=" + filepath.Join(s.dir, "tofurc"), "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
	}
	if s.fleet.Kind == growth {
		env = append(env, "DROVER_RATE_FACTOR=1000")
	}
	return env
}

func (s *stage) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env()
	// Interrupt rather than kill, so that OpenTofu stops its providers.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// commandFor returns what a user runs for the job. A plan fails unless it is empty.
func (s *stage) commandFor(ctx context.Context, j job) *exec.Cmd {
	program, unasked := s.drover, "--yes"
	if s.tool == tofu {
		program, unasked = s.tofu, "-auto-approve"
	}
	if j == emptyPlan {
		return s.command(ctx, program, "plan", "--detailed-exitcode")
	}
	return s.command(ctx, program, "apply", unasked)
}

func (s *stage) write(name, content string) error {
	return os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600)
}

// describe writes the fleet in the tool's language.
func (s *stage) describe(ctx context.Context, raise int) error {
	if err := s.write("drover.yaml", s.fleet.file(raise)); err != nil || s.tool == drover {
		return err
	}
	render := s.command(ctx, s.drover, "render", "terraform")
	module, err := render.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", render, err)
	}
	return s.write("main.tf", string(module))
}

// awsProvider configures OpenTofu's AWS provider to skip its calls to STS.
const awsProvider = `provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
`

// installProvider points OpenTofu at the provider with dev_overrides, so that no command spends time on the provider's checksum.
func (s *stage) installProvider() error {
	source := "registry.terraform.io/hashicorp/google"
	if s.fleet.Kind == aws {
		source = "registry.terraform.io/hashicorp/aws"
		if err := s.write("provider.tf", awsProvider); err != nil {
			return err
		}
	}
	pattern := filepath.Join(filepath.Dir(s.tofu), "..", "plugins", source, "*", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-*")
	found, err := filepath.Glob(pattern)
	if err != nil || len(found) != 1 {
		return fmt.Errorf("want one provider at %s; `make bench` installs it", pattern)
	}
	// Read once, so that the first measurement does not wait for the disk.
	program, err := os.Open(found[0])
	if err != nil {
		return err
	}
	defer program.Close() //nolint:errcheck // it is only read
	if _, err := io.Copy(io.Discard, program); err != nil {
		return err
	}
	return s.write("tofurc", fmt.Sprintf("provider_installation {\n  dev_overrides {\n    %q = %q\n  }\n}\n", source, filepath.Dir(found[0])))
}
