package output

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/slicesx"
)

// Markdown returns the plans for a pull request. notes are the fleet files' warnings. If the text is too long for a comment,
// table rows are dropped. The verdict is always kept, and warnings may take up to a quarter of the space.
func (plans Plans) Markdown(notes []string) string {
	var body, warnings page
	var leftOut struct{ groups, steps, warnings int }
	for _, warning := range append(plans.warnings(), notes...) {
		if !warnings.lineWithin(commentBudget/4, "> **Warning:** "+prose(warning)+"\n") {
			leftOut.warnings++
		}
	}
	budget := commentBudget - warnings.Len()
	for _, p := range plans {
		body.lineWithin(budget, fmt.Sprintf("### Fleet %s (%s, %s)\n", escape(p.Fleet.Name), p.Fleet.Platform(), escape(placeOf(p.Fleet, p.Account))))
		groups, hidden := worthShowing(p.Groups, isQuiet)
		// Groups that lose machines go first, so that they are the last to be cut.
		groups = slices.SortedStableFunc(slices.Values(groups), func(a, b *plan.Group) int {
			return min(b.MachineCounts().Lost, 1) - min(a.MachineCounts().Lost, 1)
		})
		leftOut.groups += body.table(budget*2/3, "| Group | Now | After | Replaced | Lost | Outdated |\n| --- | ---: | ---: | ---: | ---: | ---: |", slicesx.Map(groups, groupRow))
		if hidden > 0 {
			body.lineWithin(budget, plural.Of(hidden, "group")+" with no changes.\n")
		}
		if p.PriceNote != "" {
			body.table(budget*3/4, "| A month | Now | After | At min | At max |\n| --- | ---: | ---: | ---: | ---: |", slicesx.Map(groups, costRow))
		}
		leftOut.steps += body.table(budget, "| Group | Action | Resource | Changes | Why |\n| --- | --- | --- | --- | --- |", slicesx.Map(allSteps(p), stepRow))
	}
	if order := plans.order(); len(order) > 0 {
		body.lineWithin(budget, "Order: "+escape(describeOrder(order))+"\n")
	}
	if leftOut.groups+leftOut.steps+leftOut.warnings > 0 {
		warnings.line("Left out to fit a comment: %s, %s and %s. `-o json` has them all.\n",
			plural.Of(leftOut.groups, "group"), plural.Of(leftOut.steps, "step"), plural.Of(leftOut.warnings, "warning"))
	}
	if total := plans.totalCost(); total != "" {
		warnings.line("%s\n", escape(total))
	}
	if plans.Refusal() != nil {
		warnings.line("**`apply` will refuse this plan** without the flags that the warnings name.\n")
	}
	strong := func(text string) string { return "**" + text + "**" }
	warnings.line("%s %s", strong(plans.headline()), machinesLine(plans.plannedMachines(), strong))
	return body.String() + warnings.String()
}

// lineWithin writes a line only if the page then stays within budget bytes, and reports whether it did.
func (p *page) lineWithin(budget int, text string) bool {
	fits := p.Len()+len(text) < budget
	if fits {
		p.line("%s", text)
	}
	return fits
}

// table writes as many rows as fit in the budget, and returns the number left out.
func (p *page) table(budget int, head string, rows []string) (leftOut int) {
	if len(rows) == 0 || !p.lineWithin(budget, head) {
		return len(rows)
	}
	for _, row := range rows {
		if !p.lineWithin(budget, row) {
			leftOut++
		}
	}
	p.line("")
	return leftOut
}

func groupRow(g *plan.Group) string {
	f := g.MachineCounts()
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d |", escape(g.Name), f.Now, f.After, g.CountedOnce().Replaced, f.Lost, f.Outdated)
}

func stepRow(step plan.Step) string {
	changes := slicesx.Map(step.Changes, func(c cloud.Change) string { return escape(c.Field) + ": " + code(describeChange(step, c)) })
	return fmt.Sprintf("| %s | %s | %s | %s | %s |", escape(step.Group), actionOf(step), code(step.Resource.String()), strings.Join(changes, "<br>"), escape(step.Why))
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;",
)

// live matches the words that a site such as GitHub would turn into a mention, a reference, a link or an emoji. Backslash
// escapes do not prevent that, so escape formats these words as code.
var live = regexp.MustCompile(`\S*(@|://|(?i:www)\.|#\d|(?i:\bGH)-\d|:[\w+-]+:)\S*`)

func escape(text string) string {
	var out strings.Builder
	text, end := Plain(text), 0
	for _, word := range live.FindAllStringIndex(text, -1) {
		out.WriteString(markdownEscaper.Replace(text[end:word[0]]) + code(text[word[0]:word[1]]))
		end = word[1]
	}
	return out.String() + markdownEscaper.Replace(text[end:])
}

// code formats a value as code, so that it is not read as a link or a mention. A code span in a table cannot safely hold a
// backquote, a pipe or a backslash, so a value with one of those is escaped inside a <code> element.
func code(text string) string {
	if strings.ContainsAny(text, "`|\\") {
		return "<code>" + markdownEscaper.Replace(Plain(text)) + "</code>"
	}
	return "`" + Plain(cmp.Or(text, " ")) + "`"
}
