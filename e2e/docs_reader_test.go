package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// outsidePrograms may be named in a "needs" mark. TestDocsWithOutsidePrograms supplies them.
var outsidePrograms = []string{"curl", "openssl", "terraform"}

// reader types a page's commands, with little but drover on the path.
type reader struct {
	*world
	bin string
	// redraw rewrites a picture that is out of date.
	redraw bool
}

func newReader(w *world) *reader {
	r := &reader{world: w, bin: w.t.TempDir()}
	r.install("drover", binary)
	for _, name := range []string{"cat", "cp", "sed"} {
		r.install(name, name)
	}
	return r
}

func (r *reader) install(name, program string) {
	path, err := exec.LookPath(program)
	must(r.t, err)
	must(r.t, os.Symlink(path, filepath.Join(r.bin, name)))
}

// has takes an unknown program for present, so that its block fails and is not passed over.
func (r *reader) has(program string) bool {
	_, err := os.Stat(filepath.Join(r.bin, program))
	return err == nil || !slices.Contains(outsidePrograms, program)
}

func (r *reader) shell(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	r.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin = r.dir, append(slices.Clone(r.env), "PATH="+r.bin), strings.NewReader("yes\n")
	return cmd
}

func (r *reader) typeBlock(b codeBlock) error {
	commands, err := b.commands()
	if err != nil {
		return err
	}
	absent, _, _ := strings.Cut(b.detail, ",")
	for i, c := range commands {
		switch {
		case b.mark == "without" && strings.HasPrefix(c.line, absent+" "):
		case b.mark == "picture" && i == len(commands)-1:
			err = r.comparePicture(c.line, b.detail)
		case strings.HasSuffix(c.line, " &"):
			r.leaveRunning(strings.TrimSuffix(c.line, " &"))
		default:
			err = r.typeIn(c)
		}
		if err != nil {
			return err
		}
		// It returns before its machines have booted, and no person types faster than they do.
		if strings.Contains(c.line, "sandbox scale") {
			time.Sleep(500 * time.Millisecond)
		}
	}
	return nil
}

// typeIn wants what the page shows, if it shows anything. Only a command that is shown with an error may fail.
func (r *reader) typeIn(c shownCommand) error {
	printed, err := r.shell(c.line).CombinedOutput()
	if (err != nil) != strings.Contains("\n"+c.output, "\nError: ") {
		return fmt.Errorf("%s: %v\n%s", c.line, exitText(err), printed)
	}
	if c.output != "" && !shownAs(c.output).Match(printed) {
		return fmt.Errorf("%s printed\n%s\nand the page shows\n%s", c.line, printed, c.output)
	}
	return nil
}

func exitText(err error) string {
	if err == nil {
		return "no error"
	}
	return err.Error()
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// shownAs matches the text, where a line of three dots stands for any lines and a time for any time.
func shownAs(text string) *regexp.Regexp {
	pattern := ""
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "..." {
			pattern += `(.*\n)*`
		} else {
			pattern += timestamp.ReplaceAllLiteralString(regexp.QuoteMeta(line), timestamp.String())
		}
	}
	return regexp.MustCompile(`\A` + pattern + `\z`)
}

// leaveRunning starts a server, which must last to the end of the page and then stop cleanly.
func (r *reader) leaveRunning(line string) {
	p := &process{Cmd: r.shell("exec " + line)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	must(r.t, p.Start())
	r.t.Cleanup(func() {
		if must(r.t, p.Process.Signal(os.Interrupt)); p.finish() != 0 {
			r.t.Errorf("%v", p)
		}
	})
}

// comparePicture holds an SVG to what the command prints in colour.
func (r *reader) comparePicture(line, picture string) error {
	cmd := r.shell(line)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "CLICOLOR_FORCE=1")
	printed, _ := cmd.CombinedOutput() // a failure shows in the picture
	path, drawn := filepath.Join("..", picture), terminalPicture(string(printed))
	if r.redraw {
		return os.WriteFile(path, []byte(drawn), 0o600)
	}
	if readFile(r.t, path) != drawn {
		return fmt.Errorf("%s is not what %s prints; UPDATE_SCRIPTS=1 redraws it:\n%s", picture, line, printed)
	}
	return nil
}
