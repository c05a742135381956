package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

var (
	// droverCall finds drover's arguments wherever a command can start.
	droverCall = regexp.MustCompile(`(?m)(?:^|^\$|[|;&(]|run:)\s*(?:bin/)?drover ([^|>#&;)\n]+)`)
	// bareCall is a command that a sentence gives without "drover", as in `apply --no-roll`.
	bareCall = regexp.MustCompile(`^([a-z]+)( [a-z]+)? --`)
	flagWord = regexp.MustCompile(`^\[?(--?[a-z][a-z-]*)`)
	// commandList is a heading of help with commands under it.
	commandList = regexp.MustCompile(`(?m)^[A-Z][A-Za-z ]+:(\n  [a-z]+  +[A-Z].*)+`)
	commandWord = regexp.MustCompile(`^[a-z]+$`)
)

// usage holds commands against drover's own help, for those that no test can run.
type usage struct {
	*world
	helps map[string]string
}

func (u usage) help(command []string) string {
	key := strings.Join(command, " ")
	if u.helps[key] == "" {
		u.helps[key] = u.run(0, append([]string{"help"}, command...)...).stdout.String()
	}
	return u.helps[key]
}

func (u usage) subcommands(command []string) string {
	return strings.Join(commandList.FindAllString(u.help(command), -1), "")
}

func (u usage) check(code string) error {
	if bare := bareCall.FindStringSubmatch(code); bare != nil && strings.Contains(u.subcommands(nil), "\n  "+bare[1]+" ") {
		code = "drover " + code
	}
	var faults []error
	for _, call := range droverCall.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", ""), -1) {
		if err := u.checkWords(strings.Fields(call[1])); err != nil {
			faults = append(faults, fmt.Errorf("drover %s: %w", call[1], err))
		}
	}
	return errors.Join(faults...)
}

func (u usage) checkWords(words []string) error {
	var command []string
	for ; len(words) > 0 && commandWord.MatchString(words[0]) && u.subcommands(command) != ""; words = words[1:] {
		if !strings.Contains(u.subcommands(command), "\n  "+words[0]+" ") {
			return fmt.Errorf("no command %s", words[0])
		}
		command = append(command, words[0])
	}
	for _, word := range words {
		flag := flagWord.FindStringSubmatch(word)
		if flag != nil && !regexp.MustCompile(`(?m)^ +(-\w, )?`+flag[1]+`[ ,]`).MatchString(u.help(command)) {
			return fmt.Errorf("no flag %s", flag[1])
		}
	}
	return nil
}

func TestDocsNameRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	u := usage{world: offlineWorld(t), helps: map[string]string{}}
	for _, page := range manualPages(t) {
		code := page.spans
		for _, b := range page.blocks {
			code = append(code, b.text)
		}
		for _, text := range code {
			if err := u.check(text); err != nil {
				t.Errorf("%s: %v", page.path, err)
			}
		}
	}
	for _, wrong := range []string{
		"drover aply", "$ bin/drover import azure", "cat a | drover plan \\\n --yes", "  run: drover check -x",
		"drover sandbox serve [--latenc 50ms]", "status --prune",
	} {
		if u.check(wrong) == nil {
			t.Errorf("%q passed", wrong)
		}
	}
}
