package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// adoptedSuffix is added to a group's name when the old name would not plan as empty. Under the old name, apply would remove
// any setting that drover once wrote and that the imported file lacks.
const adoptedSuffix = "-adopted"

// draft is a group that is being imported, with its units and the remarks about it.
type draft struct {
	fleet.Group
	units   []found
	twins   []found
	remarks []fleet.Comment
}

// importFleet imports the units of one fleet. A group that drover made keeps its name, provided that its plan is then empty.
// All other units go into groups that adopt them.
func (l *Live) importFleet(name string, units []found) {
	head := *l.Place
	head.Name = name
	marked := map[string][]found{}
	for _, u := range units {
		marked[u.Mark.Group] = append(marked[u.Mark.Group], u)
		if k := u.description.Kubernetes; k != nil && ptr.Deref(head.Kubernetes).Cluster == "" {
			head.Kubernetes = k
		}
	}
	var done, adopters []*draft
	for _, group := range slices.Sorted(maps.Keys(marked)) {
		if group == "" {
			adopters = append(adopters, gather(&head, marked[group])...)
			continue
		}
		units, twins := partTwins(marked[group])
		if len(units) == 0 {
			l.leaveOutTwins(twins)
			continue
		}
		own, err := l.reclaim(&head, units, twins)
		if err == nil {
			done = append(done, own)
			continue
		}
		l.leaveOutTwins(twins)
		for _, d := range gather(&head, units) {
			d.Name += adoptedSuffix
			d.remark("", "drover created these units as group %s. This file adopts them under a new name, because the old name does not give an empty plan: %v", group, err)
			adopters = append(adopters, d)
		}
	}
	done = append(done, l.adoptAll(&head, adopters)...)
	if len(done) > 0 {
		slices.SortFunc(done, func(a, b *draft) int { return strings.Compare(a.Name, b.Name) })
		l.addFleet(assemble(&head, done...), done)
	}
}

// reclaim returns the group that drover made the units for, as its original file would describe it. It fails if the units do
// not fit into one group, or if that group does not plan as empty.
func (l *Live) reclaim(head *fleet.Fleet, units, twins []found) (own *draft, err error) {
	units = slices.Clone(units)
	for i, u := range units {
		if units[i].description, err = l.Cloud.Describe(u.Unit, cloud.Wording{Own: true, Secrets: l.Secrets}); err != nil {
			return nil, err
		}
	}
	drafts := gather(head, units)
	if len(drafts) > 1 {
		return nil, errors.New("the units differ too much to form one group")
	}
	own = drafts[0]
	own.addTwins(twins)
	if err = l.try(head, own); err != nil && len(own.withheld()) > 0 {
		err = errors.New("apply would remove the secrets that are left out")
	}
	return own, err
}

// adoptAll gives each draft a unique name and its adopt list. It returns the drafts that can be made to plan as empty, and
// records the units of the others as left out.
func (l *Live) adoptAll(head *fleet.Fleet, drafts []*draft) (done []*draft) {
	// Reserve every group name that appears in this fleet's marks, even on units that are not being imported.
	var names []string
	for _, u := range l.snapshot.Units {
		if u.Mark.Fleet == head.Name {
			names = append(names, u.Mark.Group)
		}
	}
	names = slicesx.SortedSet(names)
	reserved := len(names)
	for _, d := range drafts {
		names = append(names, d.Name)
	}
	names = GroupNames(names)
	owner, namesakes := cloud.NewOwner(head), map[string]int{}
	for _, u := range l.snapshot.Units {
		namesakes[u.Name]++
	}
	for i, d := range drafts {
		d.Name = names[reserved+i]
		for _, u := range d.units {
			if namesakes[u.Name] > 1 {
				d.Adopt = append(d.Adopt, owner.FullName(u.Resource))
			} else {
				d.Adopt = append(d.Adopt, u.Name)
			}
		}
		err := l.settle(head, d, names)
		for _, u := range d.units {
			if err != nil {
				l.leaveOut(err, u.Unit)
			}
		}
		if err == nil {
			done = append(done, d)
		}
	}
	return done
}

func (d *draft) remark(field, format string, args ...any) {
	d.remarks = append(d.remarks, fleet.Comment{Field: field, Text: fmt.Sprintf(format, args...)})
}

func (d *draft) withheld() (fields []string) {
	for _, u := range d.units {
		fields = append(fields, u.description.Withheld...)
	}
	return slicesx.SortedSet(fields)
}

// addFleet adds a fleet to the result, with the notes about its groups.
func (l *Live) addFleet(f *fleet.Fleet, drafts []*draft) {
	l.result.Fleets = append(l.result.Fleets, f)
	for _, d := range drafts {
		remarks := d.remarks
		for _, u := range d.units {
			remarks = append(remarks, u.description.Remarks...)
		}
		for i, remark := range remarks {
			// Skip duplicates, and remarks about a member's size: a control plane's size is its number of members.
			if slices.Index(remarks, remark) == i && (remark.Field != "size" || d.Role != fleet.ControlPlane) {
				if remark.Field == "size" && d.SizePerZone != nil {
					remark.Field = "sizePerZone"
				}
				l.result.Notef(f, d.Name, remark.Field, "%s", remark.Text)
			}
		}
		if fields := d.withheld(); len(fields) > 0 {
			l.result.Notef(f, d.Name, "", "not printed, as it may be secret: %s; the units keep it, and --include-secrets prints it", strings.Join(fields, ", "))
		}
	}
}
