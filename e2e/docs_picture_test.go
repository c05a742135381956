package e2e

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight = 8, 19
	pictureMargin         = 16
	pictureColumns        = 124
)

// pen is how a terminal draws after an escape sequence.
type pen struct {
	fill string
	bold bool
}

var (
	plainPen = pen{fill: "#e6edf3"}
	palette  = map[string]string{"2": "#9198a1", "31": "#ff7b72", "32": "#3fb950", "33": "#e3b341", "36": "#39c5cf"}
	// Blocks are drawn as shapes, since fonts disagree on them.
	blockOpacity = map[string]string{"█": "1", "▒": "0.6", "░": "0.25"}
	screenToken  = regexp.MustCompile(`\x1b\[[0-9;]*m|[█▒░]| +|[^\x1b█▒░ ]+( [^\x1b█▒░ ]+)*`)
)

func (p pen) after(sequence string) pen {
	for code := range strings.SplitSeq(strings.Trim(sequence, "\x1b[m"), ";") {
		switch {
		case code == "1":
			p.bold = true
		case palette[code] != "":
			p.fill = palette[code]
		default:
			p = plainPen
		}
	}
	return p
}

// terminalPicture draws coloured output as an SVG. Each run of text is fitted
// to its cells, so that columns line up in any font.
func terminalPicture(screen string) string {
	var shapes strings.Builder
	current, columns := plainPen, 0
	lines := strings.Split(ansi.Wrap(strings.TrimRight(screen, "\n"), pictureColumns, ""), "\n")
	for row, line := range lines {
		column := 0
		for _, token := range screenToken.FindAllString(line, -1) {
			if token[0] == '\x1b' {
				current = current.after(token)
				continue
			}
			x, y, cells := pictureMargin+column*cellWidth, pictureMargin+row*cellHeight, utf8.RuneCountInString(token)
			if opacity, isBlock := blockOpacity[token]; isBlock {
				fmt.Fprintf(&shapes, `<rect x="%d" y="%d" width="%d" height="%d" fill=%q opacity=%q/>`+"\n", x, y+2, cellWidth-1, cellHeight-4, current.fill, opacity)
			} else if token[0] != ' ' {
				weight := "normal"
				if current.bold {
					weight = "bold"
				}
				fmt.Fprintf(&shapes, `<text x="%d" y="%d" textLength="%d" fill=%q font-weight=%q>%s</text>`+"\n",
					x, y+14, cells*cellWidth, current.fill, weight, html.EscapeString(token))
			}
			column += cells
		}
		columns = max(columns, column)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-size="13.3" font-family="Menlo, 'DejaVu Sans Mono', Consolas, monospace">
<rect width="%[1]d" height="%[2]d" rx="8" fill="#0d1117"/>
%[3]s</svg>
`, 2*pictureMargin+columns*cellWidth, 2*pictureMargin+len(lines)*cellHeight, &shapes)
}
