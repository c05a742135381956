// Command rehearsal runs a control plane, and a sandbox whose machines become
// its nodes, until it is interrupted. `make rehearsal` starts it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/drover-project/drover/internal/testkit/controlplane"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the sandbox's `address`")
	flag.Parse()
	if err := rehearse(*listen); err != nil {
		fmt.Fprintln(os.Stderr, "rehearsal:", err)
		os.Exit(1)
	}
}

func rehearse(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "drover-rehearsal")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder

	fmt.Fprintln(os.Stderr, "Starting a Kubernetes control plane...")
	cluster, err := controlplane.Start(ctx, filepath.Join(".tools", "kubernetes", "bin"), dir)
	if err != nil {
		return err
	}
	defer cluster.Stop()

	fmt.Printf("In another terminal, and with `context: %s` in the fleet file:\n\n  export KUBECONFIG=%s DROVER_SANDBOX=http://%s\n\nCtrl-C ends it all and keeps nothing.\n",
		controlplane.Admin, cluster.Kubeconfig, listen)
	sandbox := exec.CommandContext(ctx, filepath.Join("bin", "drover"), "sandbox", "serve",
		"--listen", listen, "--boot-time", "2s", "--state", filepath.Join(dir, "sandbox"), "--kubeconfig", cluster.Kubeconfig)
	sandbox.Stdout, sandbox.Stderr = os.Stdout, os.Stderr
	if err := sandbox.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
