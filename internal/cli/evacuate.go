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

// evacuation holds the zones given with --evacuate.
type evacuation []string

func (e *evacuation) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar((*[]string)(e), "evacuate", nil, "move each group's machines out of this `zone`, into its other zones; may repeat")
}

func (e evacuation) applyTo(cmd *cobra.Command, fleets []*fleet.Fleet) error {
	if cmd.Flags().Changed("evacuate") && len(e) == 0 {
		return errors.New("--evacuate needs a zone")
	}
	for i := range e {
		e[i] = strings.ToLower(strings.TrimSpace(e[i]))
	}
	for _, f := range fleets {
		f.Evacuate = append(f.Evacuate, slicesx.Filter(e, f.UsesZone)...)
	}
	return e.check(fleets)
}

// check refuses a zone that no group uses. Callers must call it again after opening the providers, because some groups' zones
// are known only after a look-up in the cloud.
func (e evacuation) check(fleets []*fleet.Fleet) error {
	var known []string
	for _, f := range fleets {
		for _, g := range f.Groups {
			known = append(known, g.Zones...)
		}
	}
	for _, zone := range e {
		if !slices.ContainsFunc(fleets, func(f *fleet.Fleet) bool { return f.UsesZone(zone) }) {
			return fmt.Errorf("--evacuate: no group is in zone %q%s", zone, suggest.Hint(zone, known))
		}
	}
	return nil
}
