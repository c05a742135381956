package terraform

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/drover-project/drover/internal/fleet"
)

// anySource is a place in a fleet file for diagnostics to point at.
func anySource() fleet.Source {
	fleets, _ := fleet.Parse("f.yaml", "{apiVersion: drover/v1, kind: Fleet, name: f, gce: {project: demo-project, region: us-west1}, groups: []}")
	return fleets[0].Source
}

// readBack writes an attribute, and evaluates it as Terraform would.
func readBack(t *testing.T, value expr) (cty.Value, *fleet.Report) {
	t.Helper()
	m := newModule(&fleet.Report{})
	m.resource(anySource(), "google_thing", "a").set("value", value)
	source := m.String()
	file, problems := hclsyntax.ParseConfig([]byte(source), "main.tf", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatalf("%v\n%s", problems, source)
	}
	encode := function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.String}}, Type: function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.StringVal(base64.StdEncoding.EncodeToString([]byte(args[0].AsString()))), nil
		},
	})
	read, problems := file.Body.(*hclsyntax.Body).Blocks[1].Body.Attributes["value"].Expr.Value(
		&hcl.EvalContext{Functions: map[string]function.Function{"base64encode": encode}})
	if problems.HasErrors() {
		t.Fatalf("%v\n%s", problems, source)
	}
	return read, m.report
}

func TestTextStaysText(t *testing.T) {
	pieces := []string{
		"$", "%", "{", "}", "${", "%{", "~", `"`, `\`, "\n", "\n", "\r", "\t", " ", "  ", "EOT", "for", "null", "a", "#", "é", "日本", "🐑",
		"\u00a0", "\u2028", "\ufeff", "\x00", "\ufffd",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		value := ""
		for range random.IntN(8) {
			value += pieces[random.IntN(len(pieces))]
		}
		value += strings.Repeat("\n", random.IntN(2))
		read, report := readBack(t, list(text(value), textMap(map[string]string{value: value}), base64Text(value)))
		want := cty.TupleVal([]cty.Value{
			cty.StringVal(value), cty.ObjectVal(map[string]cty.Value{value: cty.StringVal(value)}),
			cty.StringVal(base64.StdEncoding.EncodeToString([]byte(value))),
		})
		if !read.RawEquals(want) || len(report.Diagnostics()) > 0 {
			t.Fatalf("%q came back as %#v, with %v", value, read, report.Diagnostics())
		}
	}
}

func TestTextThatTerraformWouldChange(t *testing.T) {
	for value, want := range map[string]string{"cafe\u0301\n": "Terraform will convert value.key to Unicode normal form C", "\x1f\x8b\n": "value.key is not UTF-8"} {
		_, report := readBack(t, textMap(map[string]string{"key": value}))
		if got := report.Diagnostics(); len(got) != 1 || !strings.HasPrefix(got[0].Message, want) {
			t.Errorf("%q: got %v, want %q", value, got, want)
		}
		read, report := readBack(t, base64Text(value))
		if read.AsString() != base64.StdEncoding.EncodeToString([]byte(value)) || len(report.Diagnostics()) > 0 {
			t.Errorf("%q in base64 came back as %#v, with %v", value, read, report.Diagnostics())
		}
	}
}

func TestModuleLayout(t *testing.T) {
	m, at := newModule(&fleet.Report{}), anySource()
	first := m.resource(at, "google_thing", "1st-thing")
	first.block("unused").block("nested").set("nothing", optional(text, ""))
	first.block("wanted").keep()
	first.set("image", m.variable(at, "web-image", "string", "the image"))
	first.set("script", call("trimspace", text("if true; then\n  echo \"${HOME}\"\n\nfi\n")))
	second := m.resource(at, "google_thing", "1st.thing")
	second.comment("", "Two\nlines.")
	second.set("other", first.ref("id"))
	second.set("ratio", number(0.5))
	const want = "# Written by `drover render terraform`.\n" + `
terraform {
  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = ">= 7.33"
    }
  }
}

variable "web_image" {
  description = "The image."
  type        = string
}

resource "google_thing" "_1st_thing" {
  image = var.web_image

  script = trimspace(<<-EOT
    if true; then
      echo "$${HOME}"

    fi
  EOT
  )

  wanted {
  }
}

# Two
# lines.
resource "google_thing" "_1st_thing_2" {
  other = google_thing._1st_thing.id
  ratio = 0.5
}
`
	if got := m.String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
