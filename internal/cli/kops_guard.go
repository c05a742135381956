package cli

import (
	"slices"

	"github.com/drover-project/drover/internal/fleet"
)

// guardKopsGroups refuses to apply a group that kops runs, since apply would create a second set of its machines. For plan it
// only warns, so that the user can preview a move away from kops.
func (a *app) guardKopsGroups(fleets []*fleet.Fleet, flags planFlags) error {
	var report fleet.Report
	say := report.Warnf
	if flags.applies {
		say = report.Errorf
	}
	chosen := func(g *fleet.Group) bool {
		return g.Kops.Imported && !flags.Destroy && (len(flags.groups) == 0 || slices.Contains(flags.groups.in(g.Fleet), g.Name))
	}
	for _, f := range fleets {
		if i := slices.IndexFunc(f.Groups, chosen); i >= 0 {
			say(f.Groups[i].Source.At("kops", "imported").Key(),
				"%s, so apply refuses. Give kops what `drover render kops` prints; or, to leave kops, remove kops.imported and add userData", fleet.KopsRuns)
		}
	}
	_, err := a.show(&report)
	return err
}
