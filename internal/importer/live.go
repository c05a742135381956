package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
	"github.com/drover-project/drover/internal/suggest"
)

// Live imports the units of one region or cluster. It only reads.
type Live struct {
	// Place is a fleet without groups, which Cloud was opened for.
	Place *fleet.Fleet
	Cloud cloud.Importer
	// Load reads a fleet file as validate does.
	Load func(file string) ([]*fleet.Fleet, *fleet.Report)

	// Name, if set, is the name of the fleet. Units that are marked as another fleet's are then left out.
	Name string
	// Units, if any, are the names or patterns of the only units to import.
	Units []string
	// Secrets puts user data and metadata in the file.
	Secrets bool

	result   Result
	snapshot *cloud.Snapshot
}

// found is a unit and its description as a group.
type found struct {
	*cloud.Unit
	description *cloud.Description
}

// Import returns a fleet for each fleet name that appears in the units' marks. Unmarked units go into one fleet per cluster.
func (l *Live) Import(ctx context.Context) (result *Result, err error) {
	if l.snapshot, err = l.Cloud.Read(ctx, cloud.ForInventory); err != nil {
		return nil, err
	}
	if unread := l.snapshot.Unread; len(unread) > 0 {
		return nil, fmt.Errorf("no answer from %s, so the file would lack its units; import once it answers", strings.Join(unread, ", "))
	}
	units, err := l.selected()
	if err != nil {
		return nil, err
	}
	if units, err = l.survey(ctx, units); err != nil {
		return nil, err
	}
	var described []found
	for _, u := range units {
		if d, err := l.Cloud.Describe(u, cloud.Wording{Secrets: l.Secrets}); err != nil {
			l.leaveOut(err, u)
		} else {
			described = append(described, found{u, d})
		}
	}
	byFleet := l.sortIntoFleets(described)
	for _, name := range slices.Sorted(maps.Keys(byFleet)) {
		l.importFleet(name, byFleet[name])
	}
	slices.SortStableFunc(l.result.LeftOut, func(a, b LeftOut) int { return strings.Compare(a.Name, b.Name) })
	return &l.result, l.verify()
}

// selected returns the units that match l.Units. If a unit of a group that drover made matches, all of that group's units are
// selected, because a file with only some of them would plan to delete the others.
func (l *Live) selected() ([]*cloud.Unit, error) {
	units := slices.Clone(l.snapshot.Units)
	if len(l.Units) == 0 {
		return units, nil
	}
	named, groups := map[*cloud.Unit]bool{}, map[cloud.Mark]bool{}
	groupOf := func(u *cloud.Unit) cloud.Mark { return cloud.Mark{Fleet: u.Mark.Fleet, Group: u.Mark.Group} }
	for _, pattern := range l.Units {
		var others []string
		for _, u := range units {
			// A name that is malformed as a pattern can still match literally.
			if matches, _ := path.Match(pattern, u.Name); matches || pattern == u.Name {
				named[u], groups[groupOf(u)] = true, u.Mark.Fleet != ""
			} else {
				others = append(others, u.Name)
			}
		}
		if len(others) == len(units) {
			return nil, fmt.Errorf("no unit in %s is named %q%s", l.Place.Scope(), pattern, suggest.Hint(pattern, others))
		}
	}
	return slices.DeleteFunc(units, func(u *cloud.Unit) bool { return !named[u] && !groups[groupOf(u)] }), nil
}

// survey drops the units that cannot be imported, and reads the others in full. To do that, it gives the provider a temporary
// fleet with one group that adopts them all.
func (l *Live) survey(ctx context.Context, units []*cloud.Unit) ([]*cloud.Unit, error) {
	units = slices.DeleteFunc(units, l.refuses)
	if len(units) == 0 {
		return nil, nil
	}
	all := *l.Place
	g := &fleet.Group{Name: "all", Fleet: &all}
	for _, u := range units {
		g.Adopt, g.Zones = append(g.Adopt, u.Name), append(g.Zones, u.Zones...)
	}
	all.Groups, g.Zones = []*fleet.Group{g}, slicesx.SortedSet(g.Zones)
	l.Cloud.SetFleet(&all)
	if err := l.Cloud.Survey(ctx, units); err != nil {
		return nil, err
	}
	// The full read may have revealed that another tool manages a unit.
	return slices.DeleteFunc(units, l.refuses), nil
}

// refuses reports whether a unit cannot be imported. If so, it records the reason in the result.
func (l *Live) refuses(u *cloud.Unit) bool {
	var reason error
	switch {
	case u.Manager != "" && u.Mark.Fleet == "":
		reason = fmt.Errorf("%s runs it", u.Manager)
	case u.Deleting:
		reason = errors.New("it is being deleted")
	case l.Name != "" && u.Mark.Fleet != "" && u.Mark.Fleet != l.Name:
		reason = fmt.Errorf("it belongs to fleet %s", u.Mark.Fleet)
	default:
		return false
	}
	l.leaveOut(reason, u)
	return true
}

func (l *Live) leaveOut(reason error, units ...*cloud.Unit) {
	for _, u := range units {
		name := u.Name
		if u.Zone != "" && !strings.Contains(name, u.Zone) {
			name += " (" + u.Zone + ")"
		}
		l.result.LeftOut = append(l.result.LeftOut, LeftOut{Name: name, Reason: reason.Error()})
	}
}

// sortIntoFleets assigns each unit to a fleet, by name. A marked unit goes to the fleet in its mark. Unmarked units are split
// by cluster, with a separate fleet for those that are not nodes, because a fleet has one cluster for all its groups.
func (l *Live) sortIntoFleets(units []found) map[string][]found {
	byFleet, unmarked := map[string][]found{}, map[string][]found{}
	for _, u := range units {
		if u.Mark.Fleet != "" {
			byFleet[u.Mark.Fleet] = append(byFleet[u.Mark.Fleet], u)
			continue
		}
		cluster := l.Place.Cluster()
		if k := u.description.Kubernetes; k != nil {
			cluster = cmp.Or(k.Cluster, "nodes")
		}
		unmarked[cluster] = append(unmarked[cluster], u)
	}
	for _, cluster := range slices.Sorted(maps.Keys(unmarked)) {
		name := cmp.Or(l.Name, cluster, "imported")
		if l.Name != "" && cluster != "" && len(unmarked) > 1 {
			name += "-" + cluster
		}
		byFleet[Name(name)] = append(byFleet[Name(name)], unmarked[cluster]...)
	}
	return byFleet
}
