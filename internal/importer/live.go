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

	// Name, if set, names the fleet, and leaves out units that another has marked.
	Name string
	// Units, if any, are the names or patterns of the only units to import.
	Units []string
	// Secrets puts user data and metadata in the file.
	Secrets bool

	result   Result
	snapshot *cloud.Snapshot
}

// found is a unit with its description for a group that adopts it.
type found struct {
	*cloud.Unit
	description *cloud.Description
}

// Import returns a fleet for the units that nobody has marked, and one for each that has marked some.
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

// selected takes a group that drover made whole, as a part of it would ask to delete the rest.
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
			// A malformed pattern may still be a name.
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

// survey returns the units that a fleet may have, read in full.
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
	// The closer look may have shown who runs a unit.
	return slices.DeleteFunc(units, l.refuses), nil
}

// refuses leaves out a unit that is not to be had.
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

// sortIntoFleets keeps the nodes of each cluster apart, and from machines that
// are no nodes, because a fleet says that for all its groups.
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
