package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

func TestNamesAreValidAndDistinct(t *testing.T) {
	got := Names([]string{"Web", "web", "web", "my_ASG (prod)", "9s", "日本", strings.Repeat("x", 70)})
	want := []string{"web-2", "web", "web-3", "my-asg-prod", "g-9s", "group"}
	if !slices.Equal(got[:6], want) || len(got[6]) != maxName {
		t.Error(got)
	}
}

func TestBaseName(t *testing.T) {
	for name, want := range map[string]string{
		"web-us-east-1a": "web", "Web_1A": "Web", "web-a": "web", "us-east-1a-web": "web", "web-useast1a-v2": "web-v2",
		"web-b": "web-b", "data": "data", "a": "a",
	} {
		if got := BaseName(name, "us-east-1a"); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestFoldKeepsEachUnitsBounds(t *testing.T) {
	part := func(zone string, low, high int, edits ...func(*Part)) Part {
		p := Part{Name: "web-" + zone, BaseName: "web", Settings: fleet.Settings{Zones: []string{zone}, Size: &fleet.Size{Min: low, Max: high}}}
		for _, edit := range edits {
			edit(&p)
		}
		return p
	}
	base := func(n int) func(*Part) {
		return func(p *Part) { p.Settings.Spot = &fleet.Spot{Enabled: true, OnDemandBase: n} }
	}
	const apart = "web-a=1..3 web-b=1..3"
	for name, c := range map[string]struct {
		parts []Part
		want  string
	}{
		"equal":              {[]Part{part("b", 1, 3), part("a", 1, 3)}, "web=2x1..3"},
		"remainder first":    {[]Part{part("a", 2, 3), part("b", 1, 3)}, "web=3..6"},
		"remainder last":     {[]Part{part("a", 1, 3), part("b", 2, 3)}, "web-a=1..3 web-b=2..3"},
		"a zone of none":     {[]Part{part("a", 1, 1), part("b", 0, 0)}, "web-a=1 web-b=0"},
		"one zone twice":     {[]Part{part("a", 1, 3), part("a", 1, 3)}, "web-a=1..3 web-a=1..3"},
		"other image":        {[]Part{part("a", 1, 3), part("b", 1, 3, func(p *Part) { p.Settings.Image = "x" })}, apart},
		"other hidden value": {[]Part{part("a", 1, 3), part("b", 1, 3, func(p *Part) { p.Unwritten = "x" })}, apart},
		"base first":         {[]Part{part("a", 1, 3, base(1)), part("b", 1, 3, base(0))}, "web=2x1..3"},
		"base last":          {[]Part{part("a", 1, 3, base(0)), part("b", 1, 3, base(1))}, apart},
	} {
		var got []string
		for _, g := range Fold(c.parts) {
			if s := g.Settings; s.SizePerZone != nil {
				got = append(got, fmt.Sprintf("%s=%dx%s", g.Name, len(s.Zones), s.SizePerZone))
			} else {
				got = append(got, fmt.Sprintf("%s=%s", g.Name, s.Size))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
