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

// selection holds the values of --group, each written as GROUP or FLEET/GROUP. An empty selection selects every group.
type selection []string

func (a *app) addGroupFlag(cmd *cobra.Command, groups *selection) {
	cmd.Flags().StringSliceVar((*[]string)(groups), "group", nil, "act only on the group of this `name`, written as GROUP or FLEET/GROUP; may repeat")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("group", a.completeGroups))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// An unset shell variable must not widen the command to every group.
		if cmd.Flags().Changed("group") && (len(*groups) == 0 || slices.ContainsFunc(*groups, func(name string) bool { return name == "" || strings.HasSuffix(name, "/") })) {
			return errors.New("--group needs a name")
		}
		return nil
	}
}

func (a *app) completeGroups(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	fleets, _ := fleet.Load(slices.DeleteFunc(a.files, func(path string) bool { return path == "-" }), nil)
	return slicesx.Filter(groupNames(fleets), func(name string) bool { return len(fleets) > 1 || !strings.Contains(name, "/") }), cobra.ShellCompDirectiveNoFileComp
}

// in returns the names of the groups that are selected in a fleet.
func (s selection) in(f *fleet.Fleet) (groups []string) {
	for _, entry := range s {
		if name := strings.TrimPrefix(entry, f.Name+"/"); !strings.Contains(name, "/") {
			groups = append(groups, name)
		}
	}
	return groups
}

// fleets returns the fleets that may contain a selected group.
func (s selection) fleets(all []*fleet.Fleet) []*fleet.Fleet {
	return slicesx.Filter(all, func(f *fleet.Fleet) bool { return len(s) == 0 || len(s.in(f)) > 0 })
}

// check refuses an entry that selects nothing.
func (s selection) check(known []string) error {
	for _, name := range s {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no group %q in the fleet files%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}

// bothNames returns the ways to select a group of a fleet.
func bothNames(f *fleet.Fleet, group string) []string { return []string{group, f.Name + "/" + group} }

func groupNames(fleets []*fleet.Fleet) (names []string) {
	for _, f := range fleets {
		for _, g := range f.Groups {
			names = append(names, bothNames(f, g.Name)...)
		}
	}
	return names
}
