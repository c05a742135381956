package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/discover/inventory"
	"github.com/drover-project/drover/internal/output"
)

const formatFlags = "flags"

func (a *app) discoverCommand() *cobra.Command {
	var (
		specs []string
		given discover.Place
	)
	cmd := &cobra.Command{
		Use: "discover", Short: "List the groups that cluster-autoscaler's discovery flags match",
		Long: "List the groups that cluster-autoscaler's discovery flags match.\n\n" +
			"A group is listed if any one flag matches it. The list shows which groups the stock\n" +
			"autoscaler would miss. With -o flags, drover prints a --nodes flag for each group, so that\n" +
			"the autoscaler misses none.\n\n" +
			"A selector is " + discover.ASGForm + " or " + discover.MIGForm + ".",
		Example: "  drover discover --region us-east-1 \\\n" +
			"    --node-group-auto-discovery asg:tag=team=a --node-group-auto-discovery asg:tag=team=b",
		Annotations: map[string]string{extraFormats: formatFlags},
		Args: func(cmd *cobra.Command, args []string) error {
			if _, err := discover.Parse(args); err == nil {
				return errors.New("put --node-group-auto-discovery before each selector")
			}
			return arguments()(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			query, err := discover.Parse(specs)
			if err != nil {
				return err
			}
			return a.withCloud(cmd.Context(), func(options cloud.Options) error {
				place, err := a.discoveryPlace(cmd, query.Kind, given, options)
				if err != nil {
					return err
				}
				groups, err := inventory.List(cmd.Context(), query.Kind, place, options)
				if err != nil {
					return err
				}
				return a.showDiscovery(output.Discovery{Result: query.Find(groups), Place: place})
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&specs, "node-group-auto-discovery", nil, "`selector`, as cluster-autoscaler takes it; may repeat")
	flags.StringVar(&given.Region, "region", "", "`region` to look in (default: from the environment or the fleet file; failing that, mig: selectors search the whole project)")
	flags.StringVar(&given.Project, "project", "", "Google Cloud `project` of mig: selectors (default: CLOUDSDK_CORE_PROJECT, GOOGLE_CLOUD_PROJECT or the fleet file's)")
	flags.StringVar(&given.Zone, "zone", "", "`zone` to look in, for mig: selectors")
	return cmd
}

// discoveryPlace decides where to look for groups. The flags win over the environment. The fleet files are read only if those
// two leave the region (on AWS) or the project (on Google) unknown.
func (a *app) discoveryPlace(cmd *cobra.Command, kind discover.Kind, given discover.Place, options cloud.Options) (discover.Place, error) {
	ambient, err := inventory.AmbientPlace(cmd.Context(), kind, options)
	if err != nil {
		return given, err
	}
	place := given.Or(ambient)
	if err := place.Check(kind); err != nil || place.Known(kind) {
		return place, err
	}
	if !cmd.Flags().Changed("file") {
		if _, err := os.Stat(a.files[0]); errors.Is(err, fs.ErrNotExist) {
			return place.OrFleets(kind, nil)
		}
	}
	fleets, _, err := a.load()
	if err != nil {
		return place, err
	}
	return place.OrFleets(kind, fleets)
}

func (a *app) showDiscovery(found output.Discovery) error {
	switch a.format {
	case formatJSON:
		return writeJSON(a, found.JSON())
	case formatFlags:
		flags, warnings := found.Flags()
		a.note(warnings)
		return a.print(flags)
	}
	return a.print(found.Text())
}
