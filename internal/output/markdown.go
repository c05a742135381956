package output

import (
	"cmp"
	"strings"

	"github.com/drover-project/drover/internal/plan"
)

// Markdown returns the plans for a pull request. notes are the fleet files' warnings.
func (plans Plans) Markdown(notes []string) string {
	var out page
	for _, p := range plans {
		out.line("### Fleet %s (%s, %s)\n", escape(p.Fleet.Name), p.Fleet.Platform(), escape(p.Fleet.Scope()))
		groups, hidden := worthShowing(p.Groups, isQuiet)
		if len(groups) > 0 {
			out.line("| Group | Now | After | Replaced | Lost | Outdated |\n| --- | ---: | ---: | ---: | ---: | ---: |")
			for _, g := range groups {
				f := g.MachineCounts()
				out.line("| %s | %d | %d | %d | %d | %d |", escape(g.Name), f.Now, f.After, f.Replaced, f.Lost, f.Outdated)
			}
			out.line("")
		}
		if hidden > 0 {
			out.line("%s with no changes.\n", Count(hidden, "group"))
		}
		out.stepTable(allSteps(p))
	}
	for _, warning := range append(plans.warnings(), notes...) {
		out.line("> **Warning:** %s\n", escape(warning))
	}
	strong := func(text string) string { return "**" + text + "**" }
	out.line("%s %s", strong(plans.headline()), machinesLine(plannedMachines(plans.MachineCounts()), strong))
	return out.String()
}

func (p *page) stepTable(steps []plan.Step) {
	if len(steps) == 0 {
		return
	}
	p.line("| Group | Action | Resource | Changes | Why |\n| --- | --- | --- | --- | --- |")
	for _, step := range steps {
		changes := make([]string, len(step.Changes))
		for i, c := range step.Changes {
			changes[i] = escape(c.Field) + ": " + code(describeChange(step, c))
		}
		p.line("| %s | %s | %s | %s | %s |", escape(step.Group), actionOf(step), code(step.Resource.String()), strings.Join(changes, "<br>"), escape(step.Why))
	}
	p.line("")
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;",
)

func escape(text string) string { return markdownEscaper.Replace(Plain(text)) }

// code keeps a value from being read as a link or a mention. A code span
// cannot hold a table's own delimiters, so such a value is escaped in HTML.
func code(text string) string {
	if strings.ContainsAny(text, "`|\\") {
		return "<code>" + escape(text) + "</code>"
	}
	return "`" + Plain(cmp.Or(text, " ")) + "`"
}
