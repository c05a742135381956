package output

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Width returns the number of columns of w if it is a terminal, and otherwise 0.
func Width(w io.Writer) int {
	if f, isFile := w.(*os.File); isFile {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// Wrap breaks long lines between words, and indents the continuation lines. It never splits a word, so names can be copied.
// With a width of 0 it changes nothing, so that a log has one line for each message.
func Wrap(text string, width int) string {
	if width == 0 {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		line, ends := strings.CutSuffix(line, "\n")
		indent, column := len(line)-len(strings.TrimLeft(line, " "))+2, 0
		for i, word := range strings.Split(line, " ") {
			length := ansi.StringWidth(word)
			if i > 0 && length > 0 && column > indent && column+1+length > width {
				out.WriteString("\n" + strings.Repeat(" ", indent))
				column = indent
			} else if i > 0 && column < width {
				out.WriteByte(' ')
				column++
			}
			out.WriteString(word)
			column += length
		}
		if ends {
			out.WriteByte('\n')
		}
	}
	return out.String()
}
