package doc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

func parseJSON(t *testing.T, text string) *Node {
	t.Helper()
	if text == "" {
		return nil
	}
	n, err := Parse([]byte(strings.ReplaceAll(text, "'", `"`)))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestOverlay(t *testing.T) {
	for _, c := range []struct{ name, before, live, wanted, merged, differences string }{
		{"a new document", "", "", "{'a':{'b':1},'c':null}", "{'a':{'b':1}}", "[{a.b  1}]"},
		{"others' settings stay", "{'a':1}", "{'a':1,'m':{'x':2}}", "{'a':3}", "{'a':3,'m':{'x':2}}", "[{a 1 3}]"},
		{"what left the file goes", "{'m':{'x':1},'n':{'y':1}}", "{'m':{'x':1,'z':2},'n':{'y':1}}", "{}", "{'m':{'z':2}}", "[{m.x 1 } {n.y 1 }]"},
		{"null removes others' settings", "", "{'l':[{'k':'v'}]}", "{'l':null}", "{}", "[{l[0].k v }]"},
		{"a default that came back after null is no change", "{'a':null}", "{'a':true}", "{'a':null}", "{'a':true}", "[]"},
		{"a dropped zero is no change", "{'m':{'x':false},'s':''}", "{}", "{'m':{'x':false},'s':'','n':0}", "{'m':{'x':false},'n':0,'s':''}", "[]"},
		{"a zero in a new object is one", "", "{}", "{'m':{'x':false}}", "{'m':{'x':false}}", "[{m.x  false}]"},
		{"so is a new empty label", "", "{'m':{'a':'b'}}", "{'m':{'x':''}}", "{'m':{'a':'b','x':''}}", `[{m.x  ""}]`},
		{"an item that drover added goes whole", "{'l':[{'a':1},{'b':2}]}", "{'l':[{'a':1},{'b':2,'i':1}]}", "{'l':[{'a':1}]}", "{'l':[{'a':1}]}", "[{l[1].b 2 } {l[1].i 1 }]"},
		{"others' items stay", "", "{'l':[{'a':1},{'b':2}]}", "{'l':[{'a':3}]}", "{'l':[{'a':3},{'b':2}]}", "[{l[0].a 1 3}]"},
		{"an empty item counts", "", "{}", "{'l':[{}]}", "{'l':[{}]}", "[{l[0]  {}}]"},
		{"a list of scalars is one value", "", "{'l':['a','b']}", "{'l':['a']}", "{'l':['a']}", "[{l a, b a}]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			claims := ParseClaims(Overlay(nil, parseJSON(t, c.before), nil, Rules{}).Claims.String())
			got := Overlay(parseJSON(t, c.live), parseJSON(t, c.wanted), claims, Rules{OmitsZeros: true})
			if merged := strings.ReplaceAll(string(got.Merged.JSON()), `"`, "'"); merged != c.merged || fmt.Sprint(got.Differences) != c.differences {
				t.Errorf("got %s with %v", merged, got.Differences)
			}
			if again := Overlay(got.Merged, parseJSON(t, c.wanted), got.Claims, Rules{OmitsZeros: true}); len(again.Differences) > 0 {
				t.Errorf("a second overlay finds %v", again.Differences)
			}
		})
	}
}

func TestFalseIsAChangeWhereAbsentMeansADefault(t *testing.T) {
	got := Overlay(parseJSON(t, "{'size':1}"), parseJSON(t, "{'delete':false}"), nil, Rules{})
	if fmt.Sprint(got.Differences) != "[{delete  false}]" {
		t.Error(got.Differences)
	}
}

// Claims are stored in clouds, so their spelling must never change.
func TestClaimsAreStable(t *testing.T) {
	if got := Overlay(nil, parseJSON(t, "{'machineType':'x'}"), nil, Rules{}).Claims.String(); got != "h3lI9" {
		t.Error(got)
	}
}

func TestConformRespellsAndReports(t *testing.T) {
	type api struct {
		Size  int64 `json:"size,omitempty,string"`
		Name  string
		Flags map[string]bool `json:"flags"`
		Parts []*struct {
			Count int32 `json:"count"`
		} `json:"parts"`
	}
	conformed := func(raw string) (string, string) {
		fleets, _ := fleet.Parse("f.yaml", "gce: {}\ngroups:\n- gce:\n    raw: "+raw)
		g, report := fleets[0].Groups[0], &fleet.Report{}
		return string(Conform[api](g.GCE.Raw, g.Source.At("gce", "raw"), report).JSON()), fmt.Sprint(report.Diagnostics())
	}
	if got, faults := conformed(`{size: 10, name: 1.10, flags: {a: "True"}, parts: [{Count: "2"}]}`); got != `{"Name":"1.10","flags":{"a":true},"parts":[{"count":2}],"size":"10"}` || faults != "[]" {
		t.Error(got, faults)
	}
	want := `[f.yaml:4:11: raw: api has no field "sise"; did you mean "size"? f.yaml:4:36: raw: this must be a whole number]`
	if _, faults := conformed(`{sise: 1, parts: [{count: 3000000000}]}`); faults != want {
		t.Error(faults)
	}
}
