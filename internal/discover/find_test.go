package discover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// tagged returns a group with tags given as KEY or KEY=VALUE.
func tagged(name string, tags ...string) Group {
	g := Group{Name: name, Tags: Tags{}}
	for _, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		g.Tags[key] = value
	}
	return g
}

func TestUnionAndStockResult(t *testing.T) {
	groups := []Group{tagged("z", "a=1", "b=2"), tagged("y", "a=2"), tagged("x", "a=1"), tagged("w", "A=1"), tagged("x", "a=1")}
	for _, c := range []struct{ specs, want string }{
		{"asg:tag=a=1,b=2", "z:1:true"},
		{"asg:tag=a=1 asg:tag=b=2", "x:1:false z:2:true"},
		{"asg:tag=a=1 asg:tag=a=2", "x:1:false y:1:true z:1:false"},
		{"asg:tag=a=2 asg:tag=a", "x:1:true y:2:true z:1:true"},
		{"asg:tag=a=1 asg:tag=a=2 asg:tag=a=1", "x:1:true y:1:false z:1:true"},
		{"asg:tag=a,", ""},
		{"asg:tag=a=*", ""},
	} {
		var got []string
		for _, m := range mustParse(t, strings.Fields(c.specs)...).Find(groups).Matches {
			got = append(got, fmt.Sprintf("%s:%d:%t", m.Name, len(m.MatchedBy), m.FoundByStock))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: want %s, got %v", c.specs, c.want, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	const enabled = autoscalerTagPrefix + "enabled"
	var many []Group
	for i := range 12 {
		many = append(many, Group{Name: string(rune('a' + i)), Tags: Tags{"on": ""}, Deleting: true})
	}
	for name, c := range map[string]struct {
		specs  string
		groups []Group
		want   []string
	}{
		"one cluster, however it is tagged": {"asg:tag=on", []Group{
			tagged("a", "on", enabled+"=true", autoscalerTagPrefix+"prod", autoscalerTagPrefix+"node-template/label/x=y"),
			tagged("b", "on", "KubernetesCluster=prod", "kubernetes.io/cluster/test=shared"),
			tagged("c", "on"),
		}, nil},
		"the selectors name the cluster": {"asg:tag=on asg:tag=kubernetes.io/cluster/prod", []Group{
			tagged("a", "kubernetes.io/cluster/prod"), tagged("b", "on", "eks:cluster-name=test"), tagged("c", "on", "KubernetesCluster=dev"),
		}, []string{
			"the selectors also match groups outside cluster prod; cluster dev has c",
			"the selectors also match groups outside cluster prod; cluster test has b",
		}},
		"the stock result names the cluster": {"asg:tag=on asg:tag=team", []Group{
			tagged("a", "on", "team", autoscalerTagPrefix+"prod"), tagged("b", "on", autoscalerTagPrefix+"test"),
		}, []string{"the selectors also match groups outside cluster prod; cluster test has b"}},
		"nothing names the cluster": {"asg:tag=on", []Group{
			tagged("a", "on", "eks:cluster-name=prod"), tagged("b", "on", "eks:cluster-name=test"),
		}, []string{
			"the groups belong to more than one cluster; cluster prod has a",
			"the groups belong to more than one cluster; cluster test has b",
		}},
		"switched off": {"asg:tag=" + enabled, []Group{tagged("a", enabled+"=False"), tagged("b", enabled+"=true")},
			[]string{"tagged enabled=false, but matched all the same: a"}},
		"being deleted": {"asg:tag=on", many,
			[]string{"being deleted, but matched all the same: a, b, c, d, e, f, g, h, i, j and 2 more"}},
		"equal bounds": {"mig:namePrefix=w,max=2 mig:namePrefix=we,min=0,max=2", []Group{{Name: "web", Location: "us-west1-b"}}, nil},
		"no match":     {"asg:tag=on asg:tag=off", []Group{tagged("a", "on")}, []string{`selector "asg:tag=off" matches no group`}},
	} {
		if diff := cmp.Diff(c.want, mustParse(t, strings.Fields(c.specs)...).Find(c.groups).Warnings); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
