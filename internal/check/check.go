// Package check works out how many running machines a Terraform or OpenTofu plan would cost. A plan may hold secrets, so
// findings quote only its addresses, attribute names and sizes.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says whether applying the plan loses machines or their traffic.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Rule is a kind of finding.
type Rule struct {
	ID       string
	Severity Severity
	Summary  string
}

var (
	groupDestroyed = Rule{"group-destroyed", Error, "A group with running machines is destroyed"}
	groupReplaced  = Rule{"group-replaced", Error, "A group is destroyed before its replacement exists"}
	successorSmall = Rule{"successor-starts-small", Error, "A group's successor starts with fewer machines"}
	sizeReset      = Rule{"size-reset", Error, "A configured size undoes an autoscaler's growth"}
	maxLowered     = Rule{"max-lowered", Error, "A maximum drops below the running size"}
	zoneRemoved    = Rule{"zone-removed", Error, "An autoscaled node pool loses a zone"}
	backendRemoved = Rule{"backend-removed", Error, "A backend service stops sending to a group that has machines"}
	backendGone    = Rule{"backend-gone", Error, "A backend service is pointed at a group that is gone"}
	applyRefused   = Rule{"apply-refused", Warning, "The cloud or the provider will refuse the change"}
	successorReady = Rule{"successor-as-large", Warning, "A group gives way to a successor that is at least as large"}
	machinesRolled = Rule{"machines-rolled", Warning, "An in-place change replaces running machines"}
	aboveMax       = Rule{"above-max", Warning, "A node pool is left above its new maximum"}
	sizePinned     = Rule{"size-pinned", Warning, "The configuration sets a size that an autoscaler owns"}
)

// Rules lists every rule, the most severe first.
var Rules = []Rule{
	groupDestroyed, groupReplaced, successorSmall, sizeReset, maxLowered, zoneRemoved, backendRemoved, backendGone,
	applyRefused, successorReady, machinesRolled, aboveMax, sizePinned,
}

// Finding is everything that is wrong with one group. Rule is the most severe of the rules that it breaks.
type Finding struct {
	Rule    Rule
	Address string
	// Attributes lists the attributes at fault, if any. They belong to the resource at Cause, which is the group itself, its
	// autoscaler or its cluster.
	Attributes []string
	Cause      string
	// Message and Fix never quote the user's text. They put code between backquotes.
	Message, Fix string

	lost count
}

// MachinesLost returns how many machines the finding costs. known is false if the plan does not tell.
func (f Finding) MachinesLost() (n int, known bool) { return f.lost.n, f.lost.known }

// Report is the result of a check.
type Report struct {
	// Findings has the errors first.
	Findings []Finding
	// Groups is how many groups the plan covers.
	Groups int
	// Notes say what the plan leaves out. They may hold addresses.
	Notes []string
}

// Count returns the number of findings of one severity.
func (r Report) Count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Rule.Severity == severity {
			n++
		}
	}
	return n
}

// MachinesLost returns the sum of the known losses, and whether that is all of them.
func (r Report) MachinesLost() (n int, known bool) {
	known = true
	for _, f := range r.Findings {
		if known = known && f.lost.known; f.lost.known {
			n += f.lost.n
		}
	}
	return n, known
}

// Check checks every group in the plan. roots are the folders that may hold the root module. Check reads their files only for
// ignore_changes, which can suppress a size-pinned warning.
func (p *Plan) Check(roots ...string) (Report, error) {
	inv, err := p.inventory()
	if err != nil {
		return Report{}, err
	}
	groups := slices.Concat(migGroups(inv), gkeGroups(inv), awsGroups(inv))
	found, sources := slices.Concat(removals(groups), eksClusters(inv, groups), backends(inv, groups)), p.Sources()
	ignores := func(g *group) (ignored, found bool) { return sources.ignores(g.Address, g.size, roots) }
	for _, g := range groups {
		if g.kept() {
			found = append(found, g.updates(ignores)...)
		}
	}
	report := Report{Findings: merge(found), Notes: slices.Concat(sparsePools(groups), strayAutoscalers(inv, groups))}
	unplanned := 0
	for _, r := range inv.of(groupTypes...) {
		if r.unplanned {
			unplanned++
		} else {
			report.Groups++
		}
	}
	if unplanned > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("The plan leaves out %d of the state's groups, as `-target` and `-refresh-only` do.", unplanned))
	} else if p.Complete != nil && !*p.Complete {
		report.Notes = append(report.Notes, "The plan is marked incomplete; check the one that follows it too.")
	}
	return report, nil
}

// note returns one note that lists the first few addresses, or nil if there are none.
func note(text string, addresses []string) []string {
	const shown = 5
	if addresses = slices.Compact(addresses); len(addresses) == 0 {
		return nil
	}
	if more := len(addresses) - shown; more > 0 {
		addresses = append(addresses[:shown], fmt.Sprintf("and %d more", more))
	}
	return []string{text + ": " + strings.Join(addresses, ", ") + "."}
}

// merge combines the findings of each address into one. Their losses can be added, since no two findings count the same machines.
func merge(found []Finding) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), slices.Index(Rules, a.Rule)-slices.Index(Rules, b.Rule))
	})
	var merged []Finding
	for _, f := range found {
		if len(merged) == 0 || merged[len(merged)-1].Address != f.Address {
			merged = append(merged, f)
			continue
		}
		lead := &merged[len(merged)-1]
		lead.lost = lead.lost.plus(f.lost)
		lead.Message, lead.Fix = appendSentence(lead.Message, f.Message), appendSentence(lead.Fix, f.Fix)
	}
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(a.Rule.Severity, b.Rule.Severity) })
	return merged
}

func appendSentence(text, sentence string) string {
	if strings.Contains(text, sentence) {
		return text
	}
	return text + " " + sentence
}
