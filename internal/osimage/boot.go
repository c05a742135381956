package osimage

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/drover-project/drover/internal/fleet"
)

var (
	settingsTable = regexp.MustCompile(`\A(\s*#([^!].*)?\n)*\s*\[?settings[.\]]`)
	windowsTags   = regexp.MustCompile(`(?i)\A\x{feff}?\s*<(powershell|script|persist|runAsLocalSystem|detach)`)
	// launchTasks matches the YAML that EC2Launch takes in place of a script.
	launchTasks = regexp.MustCompile(`(?m)^tasks:`)
	forLinux    = regexp.MustCompile(`\A\s*(#!|#cloud-|(?i:content-type:|mime-version:))`)
)

// Fill replaces the placeholders in boot data, in the system's own syntax.
func (os *OS) Fill(data, group string, labels fleet.Labels, taints []fleet.Taint) string {
	if os.Format == TOML {
		data = fillTOML(fillTOML(data, fleet.LabelsPlaceholder, labelPairs(labels)), fleet.TaintsPlaceholder, taintPairs(taints))
	}
	return strings.NewReplacer(
		fleet.LabelsPlaceholder, labels.String(), fleet.TaintsPlaceholder, fleet.JoinTaints(taints), fleet.GroupPlaceholder, group,
	).Replace(data)
}

// fillTOML replaces a placeholder with TOML pairs. A placeholder on a line of its own becomes one line for each pair. A placeholder that
// is a key's value becomes an inline table.
func fillTOML(data, placeholder string, pairs []string) string {
	lines := strings.SplitAfter(data, "\n")
	for i, line := range lines {
		before, after, found := strings.Cut(line, placeholder)
		if rest := strings.TrimSpace(after); !found || rest != "" && rest[0] != '#' {
			continue
		}
		switch key := strings.TrimSpace(before); {
		case key == "":
			lines[i] = before + strings.Join(pairs, "\n"+before) + after
		case strings.HasSuffix(key, "="):
			lines[i] = before + "{" + strings.Join(pairs, ", ") + "}" + after
		}
	}
	return strings.Join(lines, "")
}

// labelPairs returns the labels as TOML pairs. %q gives valid TOML, because Kubernetes' keys and values are plain ASCII.
func labelPairs(labels fleet.Labels) (pairs []string) {
	for _, key := range labels.Keys() {
		pairs = append(pairs, fmt.Sprintf("%q = %q", key, labels[key]))
	}
	return pairs
}

func taintPairs(taints []fleet.Taint) (pairs []string) {
	byKey := fleet.Labels{}
	for _, t := range taints {
		byKey[t.Key] = strings.TrimPrefix(byKey[t.Key]+", "+strconv.Quote(t.Value+":"+string(t.Effect)), ", ")
	}
	for _, key := range byKey.Keys() {
		pairs = append(pairs, fmt.Sprintf("%q = [%s]", key, byKey[key]))
	}
	return pairs
}

// CheckBootData returns an error if the system would not run the data. The error never quotes the data, which may hold secrets.
func (os *OS) CheckBootData(data string, platform fleet.Platform) error {
	const gzip = "\x1f\x8b"
	switch {
	case data == "" || os == Unknown || strings.HasPrefix(data, gzip):
	case os.Format == TOML:
		var document struct{}
		if failure, failed := errors.AsType[*toml.DecodeError](toml.Unmarshal([]byte(data), &document)); failed {
			line, _ := failure.Position()
			return fmt.Errorf("%s takes TOML as user data, and line %d of this is not; if it has %s or %s, give each a line of its own in its table",
				os.Name, line, fleet.LabelsPlaceholder, fleet.TaintsPlaceholder)
		}
	case os.Format == PowerShell && platform == fleet.GCE:
		if forLinux.MatchString(data) || windowsTags.MatchString(data) {
			return errors.New("on GCE, Windows takes a plain PowerShell script as user data")
		}
	case os.Format == PowerShell:
		opens, closes := strings.Contains(strings.ToLower(data), "<powershell>"), strings.Contains(strings.ToLower(data), "</powershell>")
		if opens != closes || !opens && !windowsTags.MatchString(data) && !launchTasks.MatchString(data) {
			return errors.New("on EC2, Windows takes user data between <powershell> and </powershell>")
		}
	case windowsTags.MatchString(data):
		return fmt.Errorf("this is user data for Windows, and the image is %s", os.Name)
	case settingsTable.MatchString(data):
		return fmt.Errorf("this is user data for Bottlerocket, and the image is %s", os.Name)
	}
	return nil
}
