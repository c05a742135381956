package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/discover/inventory"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/platform"
)

// livePlace is where to import from.
type livePlace struct {
	platform                           fleet.Platform
	project, region, location, cluster string
}

func (a *app) liveImportCommands() []*cobra.Command {
	return []*cobra.Command{
		a.liveImportCommand(fleet.GCE, "the managed instance groups of a region", "--project demo --region us-west1"),
		a.liveImportCommand(fleet.GKE, "the node pools of a GKE cluster", "--project demo --location us-west1 --cluster main"),
		a.liveImportCommand(fleet.AWS, "the Auto Scaling groups of a region", "--region us-east-1"),
		a.liveImportCommand(fleet.EKS, "the managed node groups of an EKS cluster", "--region us-east-1 --cluster main"),
	}
}

func (a *app) liveImportCommand(on fleet.Platform, what, example string) *cobra.Command {
	live, place := &importer.Live{Load: loadText}, livePlace{platform: on}
	cmd := &cobra.Command{
		Use: string(on), Short: "Import " + what,
		Long: "Import " + what + ".\n\n" +
			"It only reads, and prints a fleet file that adopts them with no change. Units that another\n" +
			"tool manages are left out, and listed on standard error.",
		Example: "  drover import " + string(on) + " " + example + " > drover.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && !strings.HasPrefix(args[0], "http://") {
				return fmt.Errorf("to import one unit, write --unit %s", args[0])
			}
			return arguments()(nil, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withCloud(cmd.Context(), func(options cloud.Options) error {
				result, err := importLive(cmd.Context(), live, place, options)
				if err != nil {
					return err
				}
				return a.showImport(result)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&place.region, "region", "", "`region` to read (default: from the environment)")
	if place.onGoogle() {
		flags.StringVar(&place.project, "project", "", "Google Cloud `project` (default: CLOUDSDK_CORE_PROJECT or GOOGLE_CLOUD_PROJECT)")
	}
	if on == fleet.GKE {
		flags.StringVar(&place.location, "location", "", "the cluster's `region or zone`, instead of --region")
		cmd.MarkFlagsMutuallyExclusive("region", "location")
	}
	if on.InCluster() {
		flags.StringVar(&place.cluster, "cluster", "", "the cluster's `name`")
	}
	flags.StringVar(&live.Name, "name", "", "`name` of the fleet (default: the cluster's name, or \"imported\")")
	flags.StringArrayVar(&live.Units, "unit", nil, "import only units of this `name`, with * and ? as wildcards; may repeat")
	flags.BoolVar(&live.Secrets, "include-secrets", false, "put user data and metadata in the file")
	return cmd
}

func importLive(ctx context.Context, live *importer.Live, place livePlace, options cloud.Options) (_ *importer.Result, err error) {
	if live.Place, err = place.fleet(ctx, cmp.Or(live.Name, "imported"), options); err != nil {
		return nil, err
	}
	options.Importing = true
	provider, err := platform.Open(ctx, live.Place, options)
	if err != nil {
		return nil, err
	}
	if guard, can := provider.(cloud.AccountGuard); can {
		account, _ := guard.Account(ctx) // Account fails only for a fleet that already pins an account
		live.Place.PinAccount(account)
	}
	live.Cloud = provider.(cloud.Importer) // every adapter asserts this interface at compile time
	return live.Import(ctx)
}

func (p livePlace) onGoogle() bool { return p.platform == fleet.GCE || p.platform == fleet.GKE }

// fleet returns a fleet for the place, with no groups. It writes the fleet as a file and loads that, so that the flags' values
// pass the same checks as a fleet file.
func (p livePlace) fleet(ctx context.Context, name string, options cloud.Options) (*fleet.Fleet, error) {
	kind, regionVariable := discover.ASG, "AWS_REGION"
	if p.onGoogle() {
		kind, regionVariable = discover.MIG, "CLOUDSDK_COMPUTE_REGION"
	}
	ambient, err := inventory.AmbientPlace(ctx, kind, options)
	if err != nil {
		return nil, err
	}
	if p.platform == fleet.GCE {
		ambient.Region, ambient.Zone = ambient.GoogleRegion(), ""
	}
	project, region := cmp.Or(p.project, ambient.Project), cmp.Or(p.location, p.region, ambient.Region, ambient.Zone)
	var faults []error
	if p.onGoogle() && project == "" {
		faults = append(faults, errors.New("give --project, or set CLOUDSDK_CORE_PROJECT"))
	}
	if region == "" {
		faults = append(faults, errors.New("give --region, or set "+regionVariable))
	}
	if p.platform.InCluster() && p.cluster == "" {
		faults = append(faults, errors.New("give --cluster"))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	f := &fleet.Fleet{Name: name}
	switch p.platform {
	case fleet.GCE:
		f.GCE = &fleet.GCEFleet{Project: project, Region: region}
	case fleet.GKE:
		f.GKE = &fleet.GKEFleet{Project: project, Location: region, Cluster: p.cluster}
	case fleet.AWS:
		f.AWS = &fleet.AWSFleet{Region: region}
	case fleet.EKS:
		f.EKS = &fleet.EKSFleet{Region: region, Cluster: p.cluster}
	}
	file, err := fleet.Marshal(f, nil)
	if err != nil {
		return nil, err
	}
	fleets, report := loadText(string(file))
	if !report.Failed() {
		return fleets[0], nil
	}
	for _, d := range report.Diagnostics() {
		faults = append(faults, errors.New(d.Message))
	}
	return nil, errors.Join(faults...)
}

func loadText(file string) ([]*fleet.Fleet, *fleet.Report) {
	return platform.Load([]string{"-"}, strings.NewReader(file))
}
