package discover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Bounds are the least and the greatest size of a group.
type Bounds struct{ Min, Max int }

// Group is an Auto Scaling group or a MIG, as its cloud lists it.
type Group struct {
	Name string
	// Size is the number of machines that the group aims for.
	Size int

	// Bounds, Tags and Deleting are read only for Auto Scaling groups.
	Bounds   Bounds
	Tags     Tags
	Deleting bool

	// Project and Location are set only for MIGs. Location is a region if Regional is true, and otherwise a zone.
	Project, Location  string
	Regional, RunByGKE bool
}

// String returns the group's name. For a MIG it adds the location, since MIGs in different zones may share a name.
func (g Group) String() string {
	if g.Location == "" {
		return g.Name
	}
	return g.Name + " (" + g.Location + ")"
}

// Match is a group that at least one selector matches. A MIG gets the bounds of the last selector that matches it.
type Match struct {
	Group
	MatchedBy []string
	// FoundByStock is whether cluster-autoscaler finds the group with the same flags.
	FoundByStock bool
	// boundsDisputed means that the selectors of a MIG give different bounds.
	boundsDisputed bool
}

// NodesFlag returns the --nodes flag that gives the group to cluster-autoscaler. It returns false for a regional MIG, which
// cluster-autoscaler cannot scale.
func (m Match) NodesFlag() (string, bool) {
	if m.Regional {
		return "", false
	}
	name := m.Name
	if m.Location != "" {
		name = fmt.Sprintf("https://www.googleapis.com/compute/v1/projects/%s/zones/%s/instanceGroups/%s", m.Project, m.Location, m.Name)
	}
	return fmt.Sprintf("--nodes=%d:%d:%s", m.Bounds.Min, m.Bounds.Max, name), true
}

// Result is what a query finds.
type Result struct {
	// Selectors lists the query's selectors in the order given, without duplicates.
	Selectors []string
	// Matches hold each group once, in name order.
	Matches  []Match
	Warnings []string
}

// Find returns the union of what the selectors pick among the groups.
func (q Query) Find(groups []Group) Result {
	order := func(a, b Group) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Location, b.Location)) }
	// A paged listing can repeat a group if other groups are created between two pages.
	groups = slices.CompactFunc(slices.SortedStableFunc(slices.Values(groups), order), func(a, b Group) bool { return order(a, b) == 0 })

	var result Result
	// cluster-autoscaler merges all asg: flags into one rule, in which a later value wins.
	stock := tagRule{}
	for _, s := range q.selectors {
		result.Selectors = appendNew(result.Selectors, s.text)
		maps.Copy(stock, s.tags)
	}
	for _, g := range groups {
		if m := q.match(g); len(m.MatchedBy) > 0 {
			m.FoundByStock = !g.Regional && stock.matches(g.Tags)
			result.Matches = append(result.Matches, m)
		}
	}
	result.Warnings = q.warnings(result.Matches)
	return result
}

func (q Query) match(g Group) Match {
	m := Match{Group: g}
	for _, s := range q.selectors {
		if !s.matches(g) {
			continue
		}
		if s.kind == MIG {
			m.boundsDisputed = m.boundsDisputed || len(m.MatchedBy) > 0 && m.Bounds != s.name.bounds
			m.Bounds = s.name.bounds
		}
		m.MatchedBy = appendNew(m.MatchedBy, s.text)
	}
	return m
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
