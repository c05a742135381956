package discover

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTagGrammar(t *testing.T) {
	for _, c := range []struct {
		spec string
		want tagRule
		slip string
	}{
		{"asg:tag=a", tagRule{"a": ""}, ""},
		{"asg:tag=a=", tagRule{"a": ""}, ""},
		{"asg:tag=a=1,B", tagRule{"a": "1", "B": ""}, ""},
		{"asg:tag=eks:cluster-name=x=y,k8s.io/z", tagRule{"eks:cluster-name": "x=y", "k8s.io/z": ""}, ""},
		{"asg:tag=cost centre=big data", tagRule{"cost centre": "big data"}, ""},
		{"asg:tag=a,tag", tagRule{"a": "", "tag": ""}, ""},
		{"asg:tag=a,", tagRule{"a": "", "": ""}, "empty key"},
		{"asg:tag==1", tagRule{"": "1"}, "empty key"},
		{"asg:tag=a,tag=b=2", tagRule{"a": "", "tag": "b=2"}, `whose key is "tag"`},
		{"asg:tag=a,asg:tag=b", tagRule{"a": "", "asg:tag": "b"}, `whose key is "asg:tag"`},
		{"asg:tag=a=1,a=2", tagRule{"a": "2"}, "repeated"},
		{"asg:tag=a, b", tagRule{"a": "", " b": ""}, "spaces"},
		{"asg:tag=a=1 ", tagRule{"a": "1 "}, "spaces"},
	} {
		s := mustParse(t, c.spec).selectors[0]
		if diff := cmp.Diff(c.want, s.tags); diff != "" {
			t.Errorf("%s: %s", c.spec, diff)
		}
		wantSlip(t, s, c.slip)
	}
}

func TestNameGrammar(t *testing.T) {
	for _, c := range []struct {
		spec, matches, spares string
		bounds                Bounds
		slip                  string
	}{
		{"mig:namePrefix=web,min=1,max=3", "web-a", "web", Bounds{1, 3}, ""},
		{"mig:max=3,namePrefix=web", "webs", "my-web-a", Bounds{0, 3}, ""},
		{"mig:namePrefix=(web|job)-,max=1", "job-a", "db-a", Bounds{0, 1}, ""},
		{"mig:namePrefix=web|job,max=1", "job-a", "web-a", Bounds{0, 1}, ""},
		{"mig:namePrefix=a,namePrefix=b,max=1", "b1", "a1", Bounds{0, 1}, "repeated"},
		{"mig:namePrefix= web,max=1", " web-a", "web-a", Bounds{0, 1}, "spaces"},
	} {
		s := mustParse(t, c.spec).selectors[0]
		if !s.name.matches(c.matches) || s.name.matches(c.spares) || s.name.bounds != c.bounds {
			t.Errorf("%s: want %q and not %q, with %v; got %+v", c.spec, c.matches, c.spares, c.bounds, s.name)
		}
		wantSlip(t, s, c.slip)
	}
}

func TestRefusedSelectors(t *testing.T) {
	for spec, want := range map[string]string{
		"":                               "want asg:tag=",
		"ASG:tag=a":                      "want asg:tag=",
		" asg:tag=a":                     "want asg:tag=",
		"label:a=b":                      "or mig:namePrefix=",
		"asg":                            "want asg:tag=",
		"asg:tag":                        "want asg:tag=",
		"asg:tag=":                       "want asg:tag=",
		"asg:tags=a":                     "want asg:tag=",
		"mig:":                           "not KEY=VALUE",
		"mig:namePrefix=a,max=1,":        "not KEY=VALUE",
		"mig:namePrefix=a=b,max=1":       "not KEY=VALUE",
		"mig:namePrefix=(?:a),max=1":     "one colon",
		"mig:namePrefix=a, max=1":        `unknown key " max"`,
		"mig:max=1":                      "namePrefix is missing",
		"mig:namePrefix=,max=1":          "namePrefix is missing or empty",
		"mig:namePrefix=(a,max=1":        "regular expression",
		"mig:namePrefix=a":               "max must be given",
		"mig:namePrefix=a,max=many":      "not a whole number",
		"mig:namePrefix=a,min=-1,max=1":  "negative",
		"mig:namePrefix=a,min=12,max=11": "min 12 is above max 11",
	} {
		if _, err := Parse([]string{spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error with %q, got %v", spec, want, err)
		}
	}
}

func TestEveryBadSelectorIsReported(t *testing.T) {
	_, err := Parse([]string{"asg:tag=a", "asg:", "mig:namePrefix=a,max=1"})
	if err == nil || !strings.Contains(err.Error(), `"asg:": want`) || !strings.Contains(err.Error(), "one cloud") {
		t.Errorf("want both errors, got %v", err)
	}
}

func mustParse(t *testing.T, specs ...string) Query {
	t.Helper()
	query, err := Parse(specs)
	if err != nil {
		t.Fatal(err)
	}
	return query
}

func wantSlip(t *testing.T, s selector, want string) {
	t.Helper()
	if got := strings.Join(s.slips, "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: want a slip with %q, got %q", s.text, want, got)
	}
}
