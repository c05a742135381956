package terraform

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/drover-project/drover/internal/fleet"
)

// providerVersions are the oldest providers that the output is tested with.
var providerVersions = map[string]string{"google": ">= 7.33", "aws": ">= 6.46"}

// module gathers the top-level blocks of all fleets.
type module struct {
	report               *fleet.Report
	variables, resources []topLevel
	providers            map[string]bool
	addresses            map[string]bool
	standIns             standIns
}

// topLevel is a block, and the place in a fleet file that it comes from.
type topLevel struct {
	*block
	source fleet.Source
}

func newModule(r *fleet.Report) *module {
	return &module{report: r, providers: map[string]bool{}, addresses: map[string]bool{}}
}

// resource adds a resource. Its label is the name, made valid and unique.
func (m *module) resource(at fleet.Source, kind, name string) *block {
	b := m.declare(at, "resource", kind, name, kind)
	if b.labels[1] != identifier(name) {
		m.report.Warnf(at, "%s is numbered because its name is taken, and Terraform would replace it if the numbers shifted; "+
			"rename a fleet or a group, or render each fleet into a module of its own", b.address)
	}
	return b
}

// data adds a data source. Its label is the name, made valid and unique.
func (m *module) data(at fleet.Source, kind, name string) *block {
	return m.declare(at, "data", kind, name, "data."+kind)
}

func (m *module) declare(at fleet.Source, keyword, kind, name, prefix string) *block {
	provider, _, _ := strings.Cut(kind, "_")
	m.providers[provider] = true
	label := m.label(prefix, name)
	b := &block{kind: keyword, labels: []string{kind, label}, address: prefix + "." + label}
	m.resources = append(m.resources, topLevel{b, at})
	return b
}

// variable declares a required variable for a value that the file does not give, warns about it, and returns a reference to it.
// typ is a type such as "list(string)". what is a noun phrase such as `the image of group "web"`.
func (m *module) variable(at fleet.Source, name, typ, what string) expr {
	label := m.label("var", name)
	b := &block{kind: "variable", labels: []string{label}, address: "var." + label}
	b.set("description", text(strings.ToUpper(what[:1])+what[1:]+"."))
	b.set("type", code(typ))
	m.variables = append(m.variables, topLevel{b, at})
	m.report.Warnf(at, "the file does not give %s; set the Terraform variable %s", what, label)
	return b.ref()
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

func identifier(name string) string {
	id := notInLabel.ReplaceAllString(strings.ToLower(name), "_")
	if id == "" || id[0] <= '9' {
		return "_" + id
	}
	return id
}

// label turns a user's name into an identifier that is unique among the addresses with this prefix.
func (m *module) label(prefix, name string) string {
	base := identifier(name)
	label := base
	for n := 2; m.addresses[prefix+"."+label]; n++ {
		label = fmt.Sprintf("%s_%d", base, n)
	}
	m.addresses[prefix+"."+label] = true
	return label
}

func (m *module) requirements() *block {
	settings := &block{kind: "terraform"}
	required := settings.block("required_providers")
	for _, name := range slices.Sorted(maps.Keys(m.providers)) {
		// The source includes the registry's host, so that Terraform and OpenTofu resolve it to the same provider.
		required.set(name, object(
			field{"source", text("registry.terraform.io/hashicorp/" + name)},
			field{"version", text(providerVersions[name])},
		))
	}
	return settings
}

// String writes the module, and reports text that Terraform would change.
func (m *module) String() string {
	var out strings.Builder
	out.WriteString("# Written by `drover render terraform`.\n")
	for _, b := range slices.Concat([]topLevel{{block: m.requirements()}}, m.variables, m.resources) {
		file := hclwrite.NewEmptyFile()
		b.write(file.Body(), place{report: m.report, source: b.source})
		out.WriteString("\n")
		// The block is formatted from its text, as `tofu fmt` does, because lexing gives other tokens for a heredoc than those
		// built here. BuildTokens avoids the extra formatting pass of file.Bytes.
		out.Write(hclwrite.Format(file.BuildTokens(nil).Bytes()))
	}
	return m.standIns.fill(out.String())
}
