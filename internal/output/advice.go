package output

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/drover-project/drover/internal/advise"
	"github.com/drover-project/drover/internal/slicesx"
)

// AdviceJSON is the result of advise.
type AdviceJSON struct {
	Header
	Fleet      string             `json:"fleet"`
	Group      string             `json:"group"`
	Candidates []advise.Candidate `json:"candidates"`
	Zones      []advise.Zone      `json:"zones"`
	Remarks    []string           `json:"remarks"`
	Warnings   []string           `json:"warnings"`
	// Paste holds the lines for the group, as YAML.
	Paste string `json:"paste"`
}

// Advice is the result of advise, ready to print. PriceNote says where its prices come from.
type Advice struct {
	*advise.Advice
	PriceNote string
}

// JSON returns the advice for programs.
func (a Advice) JSON() AdviceJSON {
	return AdviceJSON{
		Header: NewHeader(nil), Fleet: a.Group.Fleet.Name, Group: a.Group.Name, Candidates: append([]advise.Candidate{}, a.Candidates...), Zones: a.Zones,
		Remarks: append([]string{}, a.Remarks...), Warnings: append([]string{}, a.Warnings...), Paste: strings.Join(a.paste(), "\n") + "\n",
	}
}

// paste returns the YAML lines for the user to paste into the group. The values need no quoting, since the names of zones and
// machine types hold only letters, digits, dots and dashes.
func (a Advice) paste() []string {
	return []string{"layout: regional", "zones: [" + strings.Join(a.ZoneNames, ", ") + "]", "machineTypes: [" + strings.Join(a.MachineTypes, ", ") + "]"}
}

// Text returns the advice for a terminal. It ends with the lines to paste.
func (a Advice) Text() string {
	var out page
	figure := func(format string, value *float64) string {
		if value == nil {
			return "unknown"
		}
		return fmt.Sprintf(format, *value)
	}
	star := map[bool]string{true: "*", false: " "}
	out.line("%s: machine types like %s, best first (* is in use)\n", bold(Plain(a.Group.Name)), Plain(a.Like))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(slicesx.Map(cells, Plain), "\t")) } // a page write cannot fail
	row("  type", "spot, an hour", "score", "zones")
	for _, c := range a.Candidates {
		row(star[c.InUse]+" "+c.Type, figure("$%.4f", c.SpotPrice), figure("%.1f", c.Score), strings.Join(c.Zones, ", "))
	}
	row()
	row("  zone", "score")
	for _, zone := range a.Zones {
		row(star[zone.InUse]+" "+zone.Name, figure("%.1f", zone.Score))
	}
	_ = table.Flush()
	out.line("\nA score is the cloud's own, from 0 to 1, for the group's max. %s\n", a.PriceNote)
	for _, remark := range a.Remarks {
		out.line("%s %s", yellow("!"), remark)
	}
	out.warnings(a.Warnings)
	out.line("\nPaste these lines into the group, and see what `drover plan` makes of them:\n")
	for _, line := range a.paste() {
		out.line("    %s", Plain(line))
	}
	return out.String()
}
