package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// manualPage is the README or a page of docs/.
type manualPage struct {
	path   string
	blocks []codeBlock
	// spans are the pieces of code in its sentences and tables.
	spans, links, anchors []string
}

// codeBlock may have a mark: a comment such as <!-- not run: REASON --> just above it.
type codeBlock struct {
	line           int
	language, text string
	mark, detail   string
}

var (
	blockMark = regexp.MustCompile(`^\s*<!-- ([a-z ]+): (\S.*) -->\s*$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func manualPages(t *testing.T) []manualPage {
	top, err := filepath.Glob("../docs/*.md")
	must(t, err)
	paths, err := filepath.Glob("../docs/*/*.md")
	must(t, err)
	var pages []manualPage
	for _, path := range slices.Concat(top, paths, []string{"../README.md"}) {
		pages = append(pages, parsePage(t, path, []byte(readFile(t, path))))
	}
	return pages
}

func (p manualPage) name() string { return strings.TrimSuffix(filepath.Base(p.path), ".md") }

func parsePage(t *testing.T, path string, source []byte) manualPage {
	page := manualPage{path: path}
	must(t, ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			page.blocks = append(page.blocks, blockOf(n, string(n.Language(source)), source))
		case *ast.CodeBlock:
			page.blocks = append(page.blocks, blockOf(n, "", source))
		case *ast.CodeSpan:
			page.spans = append(page.spans, strings.ReplaceAll(wordsOf(n, source), "\n", " "))
		case *ast.Link:
			page.links = append(page.links, string(n.Destination))
		case *ast.Image:
			page.links = append(page.links, string(n.Destination))
		case *ast.Heading:
			page.anchors = append(page.anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(wordsOf(n, source)), ""), " ", "-"))
		}
		return ast.WalkContinue, nil
	}))
	return page
}

func blockOf(n ast.Node, language string, source []byte) codeBlock {
	b := codeBlock{language: language, text: string(n.Lines().Value(source))}
	if n.Lines().Len() > 0 {
		b.line = strings.Count(string(source[:n.Lines().At(0).Start]), "\n")
	}
	if above, ok := n.PreviousSibling().(*ast.HTMLBlock); ok {
		if mark := blockMark.FindSubmatch(above.Lines().Value(source)); mark != nil {
			b.mark, b.detail = string(mark[1]), string(mark[2])
		}
	}
	return b
}

func wordsOf(n ast.Node, source []byte) string {
	if leaf, ok := n.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	words := ""
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	return words
}

// shownCommand is a command of a block, and what the page says that it prints.
type shownCommand struct{ line, output string }

// commands returns each line of an sh block, or each prompt of a console block.
func (b codeBlock) commands() ([]shownCommand, error) {
	var commands []shownCommand
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
		switch typed, prompted := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "$ "); {
		case prompted || b.language == "sh":
			commands = append(commands, shownCommand{line: typed})
		case len(commands) == 0:
			return nil, fmt.Errorf("no command prints %q", line)
		default:
			commands[len(commands)-1].output += line
		}
	}
	return commands, nil
}

func TestDocsLinkToWhatExists(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		for _, link := range page.links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page.path, link, err)
			} else if anchor != "" && !slices.Contains(parsePage(t, target, []byte(readFile(t, target))).anchors, anchor) {
				t.Errorf("%s links to %s, which has no such heading", page.path, link)
			}
		}
	}
}
