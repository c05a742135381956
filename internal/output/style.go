// Package output formats plans, results and status: as text or Markdown for people, and as JSON for scripts.
package output

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

var (
	bold   = ansi.Style{}.Bold().Styled
	faint  = ansi.Style{}.Faint().Styled
	green  = ansi.Style{}.ForegroundColor(ansi.Green).Styled
	yellow = ansi.Style{}.ForegroundColor(ansi.Yellow).Styled
	red    = ansi.Style{}.Bold().ForegroundColor(ansi.Red).Styled
	cyan   = ansi.Style{}.ForegroundColor(ansi.Cyan).Styled
)

// Styled returns a writer that strips colour unless w and the environment support it.
func Styled(w io.Writer) io.Writer {
	return &colorprofile.Writer{Forward: w, Profile: profile(w)}
}

func profile(w io.Writer) colorprofile.Profile {
	if os.Getenv("NO_COLOR") != "" {
		return colorprofile.NoTTY
	}
	return colorprofile.Detect(w, os.Environ())
}

// page gathers lines of text.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

func (p *page) warnings(warnings []string) {
	for _, warning := range warnings {
		p.line("%s %s", yellow("Warning:"), Plain(warning))
	}
	if len(warnings) > 0 {
		p.line("")
	}
}

// Plain escapes control characters, so that text from a file or a cloud cannot break a line or control the terminal.
func Plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Unstyled returns text without its colours.
func Unstyled(text string) string { return ansi.Strip(text) }
