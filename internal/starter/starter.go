// Package starter holds the fleet files that drover init writes.
package starter

import (
	"embed"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// SchemaFile lies beside a starter. It is hidden so that -f FOLDER does not take it for a fleet.
const SchemaFile = ".drover.schema.json"

// SchemaLine points editors at SchemaFile.
const SchemaLine = "# yaml-language-server: $schema=./" + SchemaFile + "\n"

//go:embed *.yaml
var files embed.FS

// Fleet returns a platform's starter, and whether there is one.
func Fleet(platform fleet.Platform) (string, bool) {
	text, err := files.ReadFile(string(platform) + ".yaml")
	return string(text), err == nil
}

// WithAccount pins a starter on AWS to the account, unless that is "".
func WithAccount(text, account string) string {
	if account == "" {
		return text
	}
	text = strings.Replace(text, `# account: "123456789012" # drover then refuses`, `account: "123456789012" # drover refuses`, 1)
	return strings.ReplaceAll(text, "123456789012", account)
}
