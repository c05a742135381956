package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/kubelet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func (a *app) sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sandbox", Short: "Run the built-in fake cloud, and simulate load and failures in it",
		Long: "Run the built-in fake cloud, and simulate load and failures in it.\n\n" +
			"The commands act on the state in .drover/, or on the server that\n" +
			"--sandbox=URL or " + sandboxVariable + " names.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.serveCommand(), a.sandboxScaleCommand(), a.stockoutCommand(), a.spotCommand(), a.outageCommand(), &cobra.Command{
		Use: "reset", Short: "Forget every resource, stockout and outage", Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.steer(cmd.Context(), "The sandbox is empty.", func(ctx context.Context, c sandbox.Client) error { return c.Reset(ctx) })
		},
	})
	return cmd
}

// sandboxResult is the JSON result of the sandbox commands.
type sandboxResult struct {
	output.Header
	Message string `json:"message"`
	URL     string `json:"url,omitempty"`
}

func (a *app) tell(message, url string) error {
	if a.format == formatJSON {
		return writeJSON(a, sandboxResult{Header: output.NewHeader(nil), Message: message, URL: url})
	}
	return a.print(output.Plain(message) + "\n")
}

// steer runs an action against the chosen sandbox, or the embedded one by default, and then prints message.
func (a *app) steer(ctx context.Context, message string, act func(context.Context, sandbox.Client) error) error {
	a.sandbox = cmp.Or(a.sandbox, embedded)
	err := a.withSandbox(func(url string) error {
		return askSandbox(ctx, func(ctx context.Context) error { return act(ctx, sandbox.Client{URL: url}) })
	})
	if err != nil {
		return err
	}
	return a.tell(message, "")
}

func (a *app) serveCommand() *cobra.Command {
	var (
		listen, kubeconfig string
		options            sandbox.Options
	)
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the sandbox on a loopback port until stopped", Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if min(options.Latency, options.BootTime) < 0 || options.PageSize < 0 {
				return errors.New("--latency, --boot-time and --page-size cannot be negative")
			}
			if cmd.Flags().Changed("kubeconfig") && kubeconfig == "" {
				return errors.New("--kubeconfig needs the name of a file")
			}
			return a.serveSandbox(cmd.Context(), listen, kubeconfig, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:8080", "loopback `address`; port 0 picks a free one")
	flags.DurationVar(&options.Latency, "latency", 0, "delay of every reply")
	flags.DurationVar(&options.BootTime, "boot-time", 0, "how long a machine takes to boot (default: a fraction of a second)")
	flags.IntVar(&options.PageSize, "page-size", 0, "most items in one page of a list (default: the real services' sizes)")
	flags.StringVar(&options.StateDir, "state", "", "`folder` to keep the state in (default: memory only)")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file` of a control plane on loopback, in which the machines become nodes")
	return cmd
}

func (a *app) serveSandbox(ctx context.Context, listen, kubeconfig string, options sandbox.Options) (err error) {
	var nodes *kubelet.Kubelet
	if kubeconfig != "" {
		nodes, err = cloud.Once(ctx, "list nodes", func(ctx context.Context) (*kubelet.Kubelet, error) { return kubelet.Open(ctx, kubeconfig) })
		if err != nil {
			return err
		}
		options.Vacated = nodes.Vacated
	}
	running, err := sandbox.Start(listen, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	if err := a.tell("The sandbox is listening on "+running.URL, running.URL); err != nil {
		return err
	}
	if nodes == nil {
		<-ctx.Done()
		return nil
	}

	// Nodes belong to whatever holds their machines: the state folder if there is one, and otherwise this server. A restart
	// with the same folder then takes over the same Nodes.
	identity := running.URL
	if options.StateDir != "" {
		if identity, err = filepath.Abs(options.StateDir); err != nil {
			return err
		}
	}
	a.note(output.Plain("Its machines become nodes of the cluster at "+nodes.Server()) + "\n")
	nodes.Run(ctx, kubelet.Options{Sandbox: identity, Hosts: running.Hosts, Note: func(err error) {
		a.note(output.Plain("retrying: "+err.Error()) + "\n")
	}})
	if options.StateDir != "" {
		return nil
	}
	return nodes.Clear(context.WithoutCancel(ctx))
}

func (a *app) sandboxScaleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "scale UNIT N", Short: "Set a unit's size, as an autoscaler would", Args: arguments("UNIT", "N"),
		RunE: func(cmd *cobra.Command, args []string) error {
			total, err := parseCount(args[1])
			if err != nil {
				return err
			}
			return a.steer(cmd.Context(), fmt.Sprintf("%s now aims for %s.", args[0], plural.Of(total, "machine")), func(ctx context.Context, c sandbox.Client) error {
				return c.Scale(ctx, args[0], total)
			})
		},
	}
}

func (a *app) stockoutCommand() *cobra.Command {
	var spot, lift bool
	cmd := &cobra.Command{
		Use: "stockout ZONE", Short: "Stop a zone from starting machines, and keep those that run", Args: arguments("ZONE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			stockout, machines := sim.Stockout{Zone: strings.ToLower(args[0]), SpotOnly: spot}, "machines"
			if spot {
				machines = "spot machines"
			}
			if lift {
				return a.steer(cmd.Context(), fmt.Sprintf("%s has %s again.", stockout.Zone, machines), func(ctx context.Context, c sandbox.Client) error { return c.ClearStockout(ctx, stockout) })
			}
			return a.steer(cmd.Context(), fmt.Sprintf("%s is out of %s.", stockout.Zone, machines), func(ctx context.Context, c sandbox.Client) error { return c.Stockout(ctx, stockout) })
		},
	}
	cmd.Flags().BoolVar(&spot, "spot", false, "stop only spot machines from starting")
	cmd.Flags().BoolVar(&lift, "clear", false, "end the stockout")
	return cmd
}

func (a *app) spotCommand() *cobra.Command {
	var notice time.Duration
	cmd := &cobra.Command{
		Use: "spot ZONE N|any", Short: "Cap a zone's spot machines at N, and reclaim any above that", Args: arguments("ZONE", "N"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			zone, stock, news := strings.ToLower(args[0]), -1, "any number of spot machines"
			if args[1] != "any" {
				if stock, err = parseCount(args[1]); err != nil {
					return err
				}
				news = plural.Of(stock, "spot machine")
			}
			return a.steer(cmd.Context(), fmt.Sprintf("%s has room for %s.", zone, news), func(ctx context.Context, c sandbox.Client) error {
				return c.SpotStock(ctx, zone, stock, notice)
			})
		},
	}
	cmd.Flags().DurationVar(&notice, "notice", 0, "how long a machine runs on after its interruption notice")
	return cmd
}

func (a *app) outageCommand() *cobra.Command {
	var lift bool
	cmd := &cobra.Command{
		Use: "outage ZONE", Short: "Take a zone down: its machines stop answering, and on Google so does its API", Args: arguments("ZONE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			zone, news := strings.ToLower(args[0]), " is down."
			if lift {
				news = " is up again."
			}
			return a.steer(cmd.Context(), zone+news, func(ctx context.Context, c sandbox.Client) error { return c.Outage(ctx, zone, !lift) })
		},
	}
	cmd.Flags().BoolVar(&lift, "clear", false, "end the outage")
	return cmd
}
