package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/suggest"
)

// evacuation is what --evacuate names.
type evacuation []string

func (e *evacuation) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar((*[]string)(e), "evacuate", nil, "move each group's machines out of this `zone`, into its other zones; may repeat")
}

// applyTo adds the zones to the fleets that use them. A typing error must not pass for an evacuation, or for its end.
func (e evacuation) applyTo(cmd *cobra.Command, fleets []*fleet.Fleet) error {
	if cmd.Flags().Changed("evacuate") && len(e) == 0 {
		return errors.New("--evacuate needs a zone")
	}
	var known []string
	for _, f := range fleets {
		for _, g := range f.Groups {
			known = append(known, g.Zones...)
		}
	}
	for _, zone := range e {
		if zone = strings.ToLower(strings.TrimSpace(zone)); !slices.Contains(known, zone) {
			return fmt.Errorf("--evacuate: no group is in zone %q%s", zone, suggest.Hint(zone, known))
		}
		for _, f := range slicesx.Filter(fleets, func(f *fleet.Fleet) bool { return f.UsesZone(zone) }) {
			f.Evacuate = append(f.Evacuate, zone)
		}
	}
	return nil
}
