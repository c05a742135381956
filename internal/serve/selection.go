package serve

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/fleet"
)

// Named is a group that a --nodes flag names.
type Named struct {
	Kind   discover.Kind
	Bounds fleet.Size
	Name   string
	// Place is where a MIG is, taken from its URL. It is zero for an Auto Scaling group.
	Place discover.Place
}

var migURL = regexp.MustCompile(`^(?:https://[^/]+/compute/[^/]+/)?projects/([^/]+)/(?:zones/([^/]+)|regions/([^/]+))/instanceGroup(?:Manager)?s/([^/]+)$`)

// ParseNodes reads the value of a --nodes flag.
func ParseNodes(text string) (Named, error) {
	fail := func(why string) (Named, error) { return Named{}, fmt.Errorf("--nodes %q: %s", text, why) }
	parts := strings.SplitN(text, ":", 3)
	if len(parts) < 3 || parts[2] == "" {
		return fail("want MIN:MAX:NAME, with an Auto Scaling group's name or a MIG's URL")
	}
	least, minErr := strconv.ParseInt(parts[0], 10, 32)
	most, maxErr := strconv.ParseInt(parts[1], 10, 32)
	if errors.Join(minErr, maxErr) != nil || least < 0 || least > most {
		return fail("MIN and MAX are whole numbers, with 0 <= MIN <= MAX")
	}
	n := Named{Kind: discover.ASG, Bounds: fleet.Size{Min: int(least), Max: int(most)}, Name: parts[2]}
	if url := migURL.FindStringSubmatch(n.Name); url != nil {
		n.Kind, n.Name, n.Place = discover.MIG, url[4], discover.Place{Project: url[1], Zone: url[2], Region: url[3]}
		if err := n.Place.Check(discover.MIG); err != nil {
			return fail("its URL has no valid zone or region")
		}
	} else if strings.Contains(n.Name, "://") {
		return fail("a MIG's URL ends in projects/P/zones/Z/instanceGroups/NAME, or has regions/R in place of the zone")
	}
	return n, nil
}

// Selection is what the flags ask for in one region.
type Selection struct {
	kind discover.Kind
	// place may narrow the query to a zone.
	place discover.Place
	query *discover.Query
	named []Named
}

// Select groups the flags into one Selection for each region. query may be nil. place applies to the query, and to the
// Auto Scaling groups in named.
func Select(query *discover.Query, place discover.Place, named []Named) (selections []*Selection, err error) {
	if query != nil {
		if query.Kind == discover.MIG && place.GoogleRegion() == "" {
			return nil, errors.New("mig: selectors need --region or --zone, since a cluster lies in one region")
		}
		selections = append(selections, &Selection{kind: query.Kind, place: place, query: query})
	}
	for _, n := range named {
		next := &Selection{kind: n.Kind, place: cmp.Or(n.Place, place)}
		if len(selections) > 0 && selections[0].kind != n.Kind {
			return nil, fmt.Errorf("--nodes %s: an autoscaler serves one cloud; a MIG is named by its URL, and an Auto Scaling group by its name", n.Name)
		}
		i := slices.IndexFunc(selections, func(s *Selection) bool { return s.fleet().Scope() == next.fleet().Scope() })
		if i < 0 {
			i, selections = len(selections), append(selections, next)
		}
		selections[i].named = append(selections[i].named, n)
	}
	return selections, nil
}

// fleet returns a fleet in the selection's region that owns nothing.
func (s *Selection) fleet() *fleet.Fleet {
	if s.kind == discover.MIG {
		return &fleet.Fleet{GCE: &fleet.GCEFleet{Project: s.place.Project, Region: s.place.GoogleRegion()}}
	}
	return &fleet.Fleet{AWS: &fleet.AWSFleet{Region: s.place.Region}}
}

// groupOf describes a unit for discovery. It leaves out the size and other changing values, so that discovery's warnings keep the same
// text from one refresh to the next and are logged once.
func (s *Selection) groupOf(seen cloud.WatchedUnit) discover.Group {
	g := discover.Group{Name: seen.Name, Tags: discover.Tags(seen.Tags)}
	if s.kind == discover.MIG {
		g.Location = cmp.Or(seen.Zone, s.place.GoogleRegion())
	} else {
		g.Bounds.Max = math.MaxInt32 // the group's own bounds apply
	}
	return g
}

func (c *choice) addSelection(s *Selection, listed []cloud.WatchedUnit, claimed map[string]bool) {
	byName, bounds := map[string]cloud.WatchedUnit{}, map[string]fleet.Size{}
	var candidates []discover.Group
	for _, seen := range listed {
		g := s.groupOf(seen)
		if byName[g.String()] = seen; s.place.Zone == "" || slices.Contains(seen.Zones, s.place.Zone) {
			candidates = append(candidates, g)
		}
	}
	if s.query != nil {
		found := s.query.Find(candidates)
		for _, warning := range found.Warnings {
			c.remarks = append(c.remarks, remark{warning: true, message: "discovery", reason: warning})
		}
		for _, m := range found.Matches {
			seen := byName[m.String()]
			bounds[seen.ID] = fleet.Size(m.Bounds)
			if why := whyStockMisses(m, seen); why != "" && !claimed[seen.BackingID] {
				c.remarks = append(c.remarks, remark{warning: true, message: "group that the stock autoscaler would not have matched", id: seen.ID, reason: why})
			}
		}
	}
	for _, n := range s.named {
		name := discover.Group{Name: n.Name, Location: cmp.Or(n.Place.Zone, n.Place.Region)}.String()
		if seen, exists := byName[name]; exists {
			bounds[seen.ID] = n.Bounds
		} else {
			c.remarks = append(c.remarks, remark{warning: true, message: "group not offered", id: name, reason: "--nodes names it, and it does not exist"})
		}
	}
	for _, seen := range listed {
		size, wanted := bounds[seen.ID]
		switch reason := cmp.Or(againstTwin(seen), againstUnit(seen)); {
		case !wanted:
		case claimed[seen.BackingID]:
			c.remarks = append(c.remarks, remark{message: "group left to its fleet file", id: seen.ID})
		case reason != "":
			c.decline(seen.ID, reason)
		default:
			c.offer(offer{id: seen.ID, bounds: size})
		}
	}
}

// whyStockMisses returns why cluster-autoscaler's built-in provider would not have found the group, or "" if it would.
func whyStockMisses(m discover.Match, seen cloud.WatchedUnit) string {
	switch {
	case m.Location != "" && seen.Zone == "":
		return "it is a regional MIG"
	case !m.FoundByStock:
		return "it matches " + strings.Join(m.MatchedBy, " and ") + ", but not all selectors at once"
	}
	return ""
}
