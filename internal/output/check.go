package output

import (
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/check"
	"github.com/drover-project/drover/internal/plural"
)

// Check is what check found in a Terraform plan.
type Check struct{ check.Report }

// Text returns the findings for a terminal.
func (c Check) Text() string {
	var out page
	for _, f := range c.Findings {
		label := yellow("Warning:")
		if f.Rule.Severity == check.Error {
			label = red("Error:")
		}
		out.line("%s %s  %s  %s", label, bold(Plain(f.Address)), lossOf(f), faint("("+f.Rule.ID+")"))
		out.line("    %s", f.Message)
		if f.Cause != f.Address {
			out.line("    %s %s", faint("In:"), Plain(f.Cause))
		}
		out.line("    %s %s\n", cyan("Fix:"), f.Fix)
	}
	for _, note := range c.Notes {
		out.line("%s %s\n", yellow("Note:"), Plain(note))
	}
	out.line("%s %s", bold(c.verdict()), c.tally())
	return out.String()
}

func lossOf(f check.Finding) string {
	switch n, known := f.MachinesLost(); {
	case !known:
		return "unknown number of machines lost"
	case n == 0:
		return "no machine lost"
	default:
		return plural.Of(n, "machine") + " lost"
	}
}

func (c Check) verdict() string {
	const lead = "Applying this plan would cost "
	switch n, known := c.MachinesLost(); {
	case !known && n == 0:
		return lead + "an unknown number of running machines."
	case !known:
		return lead + plural.Of(n, "running machine") + ", and an unknown number more."
	case n == 0:
		return lead + "no running machine."
	default:
		return lead + plural.Of(n, "running machine") + "."
	}
}

func (c Check) tally() string {
	return fmt.Sprintf("Checked %s: %s, %s.", plural.Of(c.Groups, "group"), plural.Of(c.Count(check.Error), "error"), plural.Of(c.Count(check.Warning), "warning"))
}

// commentBudget keeps Markdown under GitHub's 65,536 characters for a comment.
const commentBudget = 60_000

// Markdown returns the findings for a pull request.
func (c Check) Markdown() string {
	var out page
	out.line("### drover check\n\n**%s** %s", c.verdict(), c.tally())
	for _, note := range c.Notes {
		out.line("\n> **Note:** %s", prose(note))
	}
	if len(c.Findings) > 0 {
		out.line("\n| Severity | Group | Lost | Why | Fix |\n| --- | --- | ---: | --- | --- |")
	}
	for i, f := range c.Findings {
		lost, why := "unknown", prose(f.Message)
		if n, known := f.MachinesLost(); known {
			lost = fmt.Sprint(n)
		}
		if f.Cause != f.Address {
			why += "<br>In " + addressCode(f.Cause)
		}
		row := fmt.Sprintf("| %s | %s | %s | %s | %s |", f.Rule.Severity, addressCode(f.Address), lost, why, prose(f.Fix))
		if out.Len()+len(row) > commentBudget {
			out.line("\nLeft out to fit a comment: %s. `-o json` has them all.", plural.Of(len(c.Findings)-i, "finding"))
			break
		}
		out.line("%s", row)
	}
	return out.String()
}

var unlinker = strings.NewReplacer(":", `\:`, "www.", `www\.`)

// addressCode formats a resource address as code. If that needs a <code> element, it also escapes URLs, because GitHub turns
// them into links there, though not in a code span.
func addressCode(address string) string {
	text := code(address)
	if strings.HasPrefix(text, "<code>") {
		return unlinker.Replace(text)
	}
	return text
}

// prose escapes a sentence for Markdown, and keeps the parts between backquotes as code.
func prose(sentence string) string {
	parts := strings.Split(sentence, "`")
	for i, part := range parts {
		if parts[i] = escape(part); i%2 == 1 {
			parts[i] = code(part)
		}
	}
	return strings.Join(parts, "")
}

// CheckJSON is the result of check.
type CheckJSON struct {
	Header
	MachinesLost  *int          `json:"machinesLost"`
	GroupsChecked int           `json:"groupsChecked"`
	Findings      []findingJSON `json:"findings"`
	Warnings      []string      `json:"warnings"`
}

type findingJSON struct {
	Address      string         `json:"address"`
	Severity     check.Severity `json:"severity"`
	MachinesLost *int           `json:"machinesLost"`
	Rule         string         `json:"rule"`
	Cause        string         `json:"cause"`
	Attributes   []string       `json:"attributes"`
	Message      string         `json:"message"`
	Fix          string         `json:"fix"`
}

// JSON returns the findings for scripts.
func (c Check) JSON() CheckJSON {
	out := CheckJSON{
		Header: NewHeader(nil), MachinesLost: orNull(c.MachinesLost()), GroupsChecked: c.Groups,
		Findings: []findingJSON{}, Warnings: append([]string{}, c.Notes...),
	}
	for _, f := range c.Findings {
		out.Findings = append(out.Findings, findingJSON{
			Address: f.Address, Severity: f.Rule.Severity, MachinesLost: orNull(f.MachinesLost()), Rule: f.Rule.ID,
			Cause: f.Cause, Attributes: append([]string{}, f.Attributes...), Message: f.Message, Fix: f.Fix,
		})
	}
	return out
}

func orNull(n int, known bool) *int {
	if !known {
		return nil
	}
	return &n
}
