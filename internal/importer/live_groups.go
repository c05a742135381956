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

// adoptedSuffix renames a group so that it no longer answers for what drover set under the old name.
const adoptedSuffix = "-adopted"

// draft is a group in the making.
type draft struct {
	fleet.Group
	units   []found
	twins   []found
	remarks []fleet.Comment
}

// importFleet gives each group that drover made its own name again if that
// changes nothing, and has all other units adopted.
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
			d.remark("", "drover made its units as group %s; it adopts them under a new name, because under the old one %v", group, err)
			adopters = append(adopters, d)
		}
	}
	done = append(done, l.adoptAll(&head, adopters)...)
	if len(done) > 0 {
		slices.SortFunc(done, func(a, b *draft) int { return strings.Compare(a.Name, b.Name) })
		l.addFleet(assemble(&head, done...), done)
	}
}

// reclaim describes a group that drover made as its own file would.
func (l *Live) reclaim(head *fleet.Fleet, units, twins []found) (own *draft, err error) {
	units = slices.Clone(units)
	for i, u := range units {
		if units[i].description, err = l.Cloud.Describe(u.Unit, cloud.Wording{Own: true, Secrets: l.Secrets}); err != nil {
			return nil, err
		}
	}
	drafts := gather(head, units)
	if len(drafts) > 1 {
		return nil, errors.New("they would have to be alike")
	}
	own = drafts[0]
	own.addTwins(twins)
	if err = l.try(head, own); err != nil && len(own.withheld()) > 0 {
		err = errors.New("apply would remove the secrets that are left out")
	}
	return own, err
}

// adoptAll names the groups and keeps those that can be made to plan as empty.
func (l *Live) adoptAll(head *fleet.Fleet, drafts []*draft) (done []*draft) {
	// No group may take the name of one that has marked a unit, imported or not.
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

// addFleet puts a fleet in the result, with all that is to be said of its groups.
func (l *Live) addFleet(f *fleet.Fleet, drafts []*draft) {
	l.result.Fleets = append(l.result.Fleets, f)
	for _, d := range drafts {
		remarks := d.remarks
		for _, u := range d.units {
			remarks = append(remarks, u.description.Remarks...)
		}
		for i, remark := range remarks {
			// A control plane's size is its number of members, whatever was said of each one's.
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
