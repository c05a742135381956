package output

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/drover-project/drover/internal/discover"
	"github.com/drover-project/drover/internal/plural"
)

// Discovery is what discover found, and where.
type Discovery struct {
	discover.Result
	Place discover.Place
}

// Text returns the groups as a table, which refers to the selectors by number.
func (d Discovery) Text() string {
	var out page
	out.line("%s", bold("Selectors in "+Plain(d.Place.String())))
	for i, selector := range d.Selectors {
		out.line("  %d  %s", i+1, Plain(selector))
	}
	out.line("")

	rows := [][]string{{faint("GROUP"), faint("MIN"), faint("MAX"), faint("SIZE"), faint("MATCHED BY"), faint("STOCK AUTOSCALER")}}
	missed, curable := 0, false
	for _, m := range d.Matches {
		var numbers []string
		for _, selector := range m.MatchedBy {
			numbers = append(numbers, strconv.Itoa(slices.Index(d.Selectors, selector)+1))
		}
		stock := "finds it"
		if !m.FoundByStock {
			stock, missed, curable = yellow("misses it"), missed+1, curable || !m.Regional
		}
		rows = append(rows, []string{Plain(m.String()), strconv.Itoa(m.Bounds.Min), strconv.Itoa(m.Bounds.Max), strconv.Itoa(m.Size), strings.Join(numbers, ", "), stock})
	}
	if len(d.Matches) > 0 {
		out.columns(rows)
		out.line("")
	}
	out.warnings(d.Warnings)
	out.line("%s %s. The stock autoscaler finds %d and misses %d.", bold("Found"), plural.Of(len(d.Matches), "group"), len(d.Matches)-missed, missed)
	if curable {
		out.line("It finds only groups that match all selectors at once. Use -o flags to print a --nodes flag for each group.")
	}
	return out.String()
}

// columns writes the rows as aligned columns. It measures cells by their width on the screen, ignoring colour codes.
func (p *page) columns(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString("  " + cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)))
		}
		p.line("%s", line.String())
	}
}

// Flags returns the --nodes flags, one per line and quoted for a shell. It returns the warnings separately.
func (d Discovery) Flags() (flags, warnings string) {
	var out, notes page
	for _, m := range d.Matches {
		if flag, ok := m.NodesFlag(); ok {
			out.line("%s", shellWord(flag))
		}
	}
	notes.warnings(d.Warnings)
	return out.String(), notes.String()
}

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// shellWord quotes text as one word on one line.
func shellWord(text string) string {
	switch {
	case needsNoQuotes.MatchString(text):
		return text
	case Plain(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Only the $'...' form can spell a control character. Quotes are written in octal too, so that the text cannot break out of
	// its quoting in a shell that lacks this form.
	var out strings.Builder
	for _, b := range []byte(text) {
		if needsNoQuotes.Match([]byte{b}) {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return "$'" + out.String() + "'"
}

// DiscoveryJSON is the result of discover.
type DiscoveryJSON struct {
	Header
	Groups   []discoveredJSON `json:"groups"`
	Warnings []string         `json:"warnings"`
}

type discoveredJSON struct {
	Name         string   `json:"name"`
	Location     string   `json:"location,omitempty"`
	Min          int      `json:"min"`
	Max          int      `json:"max"`
	Size         int      `json:"size"`
	MatchedBy    []string `json:"matchedBy"`
	FoundByStock bool     `json:"foundByStockAutoscaler"`
	Clusters     []string `json:"clusters,omitempty"`
}

// JSON returns the groups for scripts.
func (d Discovery) JSON() DiscoveryJSON {
	out := DiscoveryJSON{Header: NewHeader(nil), Groups: []discoveredJSON{}, Warnings: append([]string{}, d.Warnings...)}
	for _, m := range d.Matches {
		out.Groups = append(out.Groups, discoveredJSON{
			Name: m.Name, Location: m.Location, Min: m.Bounds.Min, Max: m.Bounds.Max, Size: m.Size,
			MatchedBy: m.MatchedBy, FoundByStock: m.FoundByStock, Clusters: m.Tags.Clusters(),
		})
	}
	return out
}
