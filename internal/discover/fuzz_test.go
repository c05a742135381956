package discover

import (
	"slices"
	"strings"
	"testing"
)

// The groups are made from the selectors' own words, so that some match.
func groupsFor(specs ...string) []Group {
	groups := []Group{{Name: "web-a"}, {Name: "job-a", Tags: Tags{"a": "1", "b": "2"}}}
	for i, spec := range specs {
		g := Group{Name: strings.Repeat("x", i+1), Tags: Tags{}}
		for item := range strings.SplitSeq(strings.TrimPrefix(spec, "asg:tag="), ",") {
			key, value, _ := strings.Cut(item, "=")
			g.Tags[key] = value
		}
		groups = append(groups, g)
	}
	return groups
}

func namesFound(q Query, groups []Group) (names []string) {
	for _, m := range q.Find(groups).Matches {
		names = append(names, m.Name)
	}
	return names
}

func FuzzSelectors(f *testing.F) {
	f.Add("asg:tag=a=1,b", "asg:tag=k8s.io/cluster-autoscaler/enabled,kubernetes.io/cluster/c=owned")
	f.Add("asg:tag=a=1,a=2, b,", "asg:tag=eks:cluster-name=x=y")
	f.Add("mig:namePrefix=(web|job)-,min=1,max=3", "mig:max=2,namePrefix=web|x")
	f.Add("mig:namePrefix=a,max=1", "asg:tag=a")
	f.Fuzz(func(t *testing.T, a, b string) {
		first, firstErr := Parse([]string{a})
		second, secondErr := Parse([]string{b})
		both, err := Parse([]string{a, b})
		if sound := firstErr == nil && secondErr == nil && first.Kind == second.Kind; sound != (err == nil) {
			t.Fatalf("alone %v and %v, but together %v", firstErr, secondErr, err)
		} else if !sound {
			return
		}
		groups := groupsFor(a, b)
		union := distinct(append(namesFound(first, groups), namesFound(second, groups)...))
		if got := namesFound(both, append(groups, groups...)); !slices.Equal(got, union) {
			t.Errorf("%q is not the union %q", got, union)
		}
		if both.Kind == ASG && (!slices.Contains(union, "x") || !slices.Contains(union, "xx")) {
			t.Errorf("a group with a selector's own tags is not among %q", union)
		}
		for _, m := range first.Find(groups).Matches {
			if !m.FoundByStock {
				t.Errorf("with one selector, cluster-autoscaler finds %s too", m)
			}
			if b := m.Bounds; both.Kind == MIG && (b.Min < 0 || b.Min > b.Max || b.Max < 1) {
				t.Errorf("%s has the bounds %v", m, b)
			}
		}
	})
}
