package output

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

func TestBars(t *testing.T) {
	for want, b := range map[string]bar{
		"██|▒+··": {kept: 2, replaced: 1, added: 1, bounds: &fleet.Size{Min: 2, Max: 6}},
		"██××":    {kept: 2, lost: 2, bounds: &fleet.Size{Min: 2, Max: 2}},
		"█░|·":    {kept: 1, missing: 1, bounds: &fleet.Size{Min: 2, Max: 3}},
		"████████████×···········": {kept: 499, lost: 1, bounds: &fleet.Size{Max: 1000}},
		"": {bounds: &fleet.Size{}},
	} {
		if got := strings.TrimSpace(ansi.Strip(b.draw(b.length()))); got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestAResourceThatTakesSeveralCallsIsOneStep(t *testing.T) {
	step := func(action cloud.Action, part string, reason plan.Reason) plan.Step {
		return plan.Step{Reason: reason, Edit: cloud.Edit{Action: action, Part: part, Changes: []cloud.Change{{Field: part}}}}
	}
	differs := plan.Reason{Cause: plan.CauseDiffers, Why: "the file differs"}
	unit := &plan.Unit{Steps: []plan.Step{step(cloud.Update, "min", differs), step(cloud.Resize, "size", plan.Reason{Cause: plan.CauseSize, Why: "too few"}), step(cloud.Update, "zones", differs)}}
	got := stepsOf(&plan.Group{Units: []*plan.Unit{unit}})
	if len(got) != 1 || got[0].Action != cloud.Resize || got[0].Why != "too few" || len(got[0].Changes) != 3 {
		t.Errorf("%+v", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "a|b`c`<img src=x>[d](e)\n\x1b[2J"
	step := plan.Step{Group: "g", Reason: plan.Reason{Why: "why"}, Edit: cloud.Edit{Action: cloud.Update, Changes: []cloud.Change{{Field: hostile, From: "x", To: hostile}}}}
	unit := &plan.Unit{Match: plan.Match{Have: &cloud.Unit{}}, Steps: []plan.Step{step}}
	plans := Plans{{Fleet: &fleet.Fleet{Name: "f"}, Groups: []*plan.Group{{Name: "g", Units: []*plan.Unit{unit}}}, Warnings: []string{hostile}}}

	if text := plans.Text(); strings.Contains(text, "\x1b[2J") || strings.Count(text, `[d](e)\n\x1b[2J`) != 3 {
		t.Errorf("%q", text)
	}
	const escaped = "a\\|b\\`c\\`&lt;img src=x&gt;\\[d\\](e)\\\\n\\\\x1b\\[2J"
	if markdown := plans.Markdown(nil); strings.Count(markdown, escaped) != 2 || strings.Contains(markdown, "<img") || strings.Contains(markdown, "[d](e)") {
		t.Error(markdown)
	}
}

func TestZoneRowsAddUpToTheUnit(t *testing.T) {
	have := &cloud.Unit{Zones: []string{"a", "b"}, ByZone: map[string]cloud.ZoneCount{"a": {Machines: 2, Running: 2}, "b": {Machines: 2, Running: 1}}}
	for want, figures := range map[string]plan.MachineCounts{
		"a ██ 2 b █░ 1":         {Now: 4, After: 5},
		"a ▒▒ 2 now b ▒▒ 2 now": {Now: 4, Replaced: 4},
		"a ×× 2 now b ×× 2 now": {Now: 4, Lost: 4},
		"a █× 2 now b ██ 2 now": {Now: 4, After: 3, Lost: 1},
		"a ▒× 2 now b ▒× 2 now": {Now: 4, After: 2, Replaced: 2, Lost: 2},
	} {
		var out page
		out.bars(plannedZoneBars(&plan.Unit{Match: plan.Match{Have: have}, MachineCounts: figures}))
		if got := strings.Join(strings.Fields(ansi.Strip(out.String())), " "); got != want {
			t.Errorf("%+v: want %s, got %s", figures, want, got)
		}
	}
}

func TestAHandoversRowsSayWhichUnitGoes(t *testing.T) {
	old, successor := &plan.Unit{Match: plan.Match{Have: &cloud.Unit{}}}, &plan.Unit{Match: plan.Match{Have: &cloud.Unit{}}}
	old.Handover = &plan.Handover{From: []*plan.Unit{old}, To: []*plan.Unit{successor}}
	successor.Handover = old.Handover
	if from, to := plannedBar(old).note, plannedBar(successor).note; from != "hands over" || to != "takes over" {
		t.Errorf("the old unit %q, and its successor %q", from, to)
	}
}

func TestMarkdownHasNoLiveMentionOrLink(t *testing.T) {
	for _, word := range []string{"@everyone", "tags.@org/team", "https://example.com/x", "www.example.com", "#12", "a/b#12"} {
		if got := escape("see " + word + " here"); got != "see `"+word+"` here" {
			t.Error(got)
		}
	}
}

func TestALongPlanIsCutToFitAComment(t *testing.T) {
	p := &plan.Plan{Fleet: &fleet.Fleet{Name: "f"}, Warnings: []string{"mind this"}}
	for range 2000 {
		step := plan.Step{Group: "g", Edit: cloud.Edit{Action: cloud.Update, Changes: []cloud.Change{{Field: "tags.team", To: strings.Repeat("x", 100)}}}}
		p.Groups = append(p.Groups, &plan.Group{Name: "g", Units: []*plan.Unit{{Match: plan.Match{Have: &cloud.Unit{}}, Steps: []plan.Step{step}}}})
	}
	markdown := Plans{p}.Markdown(nil)
	for _, want := range []string{"Left out to fit a comment", "mind this", "**Plan: 2"} {
		if len(markdown) > 65536 || !strings.Contains(markdown, want) {
			t.Errorf("want %q in at most 65,536 bytes; got %d", want, len(markdown))
		}
	}
}
