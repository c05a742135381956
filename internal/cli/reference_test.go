package cli

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/internal/fleet"
)

const generated = "<!-- Written by `make reference` from %s. Edit those, not this page. -->\n\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, want := range map[string]string{"keys": keysPage(t), "commands": commandsPage()} {
		path := "../../docs/reference/" + name + ".md"
		if os.Getenv("UPDATE_SCRIPTS") != "" {
			if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date (%v); run `make reference`", path, err)
		}
	}
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ", "<", `\<`, "*", `\*`)

func commandsPage() string {
	var page strings.Builder
	root := new(app).root()
	fmt.Fprintf(&page, generated+"# Commands\n\n[Output and exit codes](output.md) says what they print. Every command takes these flags:\n\n", "the commands in internal/cli")
	writeFlags(&page, root.PersistentFlags())
	var describe func(*cobra.Command)
	describe = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if !cmd.IsAvailableCommand() {
				continue
			}
			fmt.Fprintf(&page, "\n## %s\n\n`%s`\n\n%s.\n", strings.TrimPrefix(cmd.CommandPath(), "drover "), cmd.UseLine(), cmd.Short)
			if cmd.Long != "" {
				fmt.Fprintf(&page, "\n%s\n", cell.Replace(strings.Join(strings.Fields(strings.TrimPrefix(cmd.Long, cmd.Short+".")), " ")))
			}
			if cmd.HasAvailableLocalFlags() {
				page.WriteString("\n")
				writeFlags(&page, cmd.LocalFlags())
			}
			describe(cmd)
		}
	}
	describe(root)
	return page.String()
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	page.WriteString("| Flag | Meaning | Default |\n| --- | --- | --- |\n")
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name, usual := strings.TrimSpace("--"+f.Name+" "+value), ""
		if value != "" && f.NoOptDefVal != "" {
			// An optional value must follow an equals sign.
			name = "--" + f.Name + "[=" + value + "]"
		}
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			usual = "`" + f.DefValue + "`"
		}
		if !f.Hidden {
			fmt.Fprintf(page, "| `%s` | %s | %s |\n", strings.ReplaceAll(name, "|", `\|`), cell.Replace(usage), usual)
		}
	})
}

// keysPage follows the JSON Schema, which the types' tags make.
func keysPage(t *testing.T) string {
	schema := fleet.Schema()
	tables := keyTables{T: t, definitions: schema.Definitions}
	fmt.Fprintf(&tables.page, generated+"# Keys\n\nEvery key of a [fleet file](fleet-file.md). `[]` marks the items of a list. `defaults` takes every key of a group but `name`, `adopt` and `enabled`.\n",
		"the types in internal/fleet")
	blocks := []string{"gce", "gke", "aws", "eks", "kops"}
	tables.write("The fleet", "", schema, "defaults", "groups")
	group := schema.Definitions[reflect.TypeFor[fleet.Group]().Name()]
	tables.write("A group", "", group, blocks...)
	for _, block := range blocks {
		tables.write("A group's "+block+" block", block+".", tables.forms(group.Properties.Value(block))[0])
	}
	return tables.page.String()
}

type keyTables struct {
	*testing.T
	definitions jsonschema.Definitions
	page        strings.Builder
}

// write does not go into the keys that are closed.
func (k *keyTables) write(heading, prefix string, object *jsonschema.Schema, closed ...string) {
	fmt.Fprintf(&k.page, "\n## %s\n\n| Key | Value | Meaning |\n| --- | --- | --- |\n", heading)
	k.rows(prefix, object, closed)
}

func (k *keyTables) rows(prefix string, object *jsonschema.Schema, closed []string) {
	for pair := object.Properties.Oldest(); pair != nil; pair = pair.Next() {
		key, meaning := prefix+pair.Key, pair.Value.Description
		if meaning == "" {
			k.Errorf("%s has no doc tag", key)
		}
		if slices.Contains(object.Required, pair.Key) {
			meaning += " Required."
		}
		fmt.Fprintf(&k.page, "| `%s` | %s | %s |\n", key, k.kind(pair.Value), cell.Replace(meaning))
		for _, form := range k.forms(pair.Value) {
			inner := []*jsonschema.Schema{form}
			if form.Items != nil {
				key, inner = key+"[]", k.forms(form.Items)
			}
			for _, nested := range inner {
				if nested.Properties.Len() > 0 && !slices.Contains(closed, pair.Key) {
					k.rows(key+".", nested, nil)
				}
			}
		}
	}
}

// forms returns the ways in which a value may be written, but for null.
func (k *keyTables) forms(s *jsonschema.Schema) (forms []*jsonschema.Schema) {
	switch alternatives := slices.Concat(s.AnyOf, s.OneOf); {
	case s.Ref != "":
		return k.forms(k.definitions[strings.TrimPrefix(s.Ref, "#/$defs/")])
	case len(alternatives) > 0:
		for _, alternative := range alternatives {
			forms = append(forms, k.forms(alternative)...)
		}
	case s.Type != "null":
		forms = append(forms, s)
	}
	return forms
}

func (k *keyTables) kind(s *jsonschema.Schema) string {
	words := map[string]string{"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false", "object": "map", "array": "list"}
	var kinds []string
	for _, form := range k.forms(s) {
		switch {
		case len(form.Enum) > 0:
			for _, choice := range form.Enum {
				kinds = append(kinds, fmt.Sprintf("`%v`", choice))
			}
		case strings.Contains(form.Pattern, "|ms|"):
			kinds = append(kinds, "duration")
		case strings.Contains(form.Pattern, "%"):
			kinds = append(kinds, "percentage")
		default:
			kinds = append(kinds, words[form.Type])
		}
	}
	return strings.Join(kinds, ", ")
}
