package discover

import (
	"fmt"
	"slices"
	"strings"
)

const autoscalerTagPrefix = "k8s.io/cluster-autoscaler/"

// hazards are the reasons to think twice before handing a group to an autoscaler.
var hazards = []struct {
	applies func(Match) bool
	warning string
}{
	{switchedOff, "tagged enabled=false, but matched all the same"},
	{func(m Match) bool { return m.Deleting }, "being deleted, but matched all the same"},
	{func(m Match) bool { return m.boundsDisputed },
		"matched by selectors with different bounds; drover uses the last selector's, but cluster-autoscaler may use any of them"},
	{func(m Match) bool { return m.RunByGKE }, "run by GKE, whose own autoscaler would fight a second one"},
	{func(m Match) bool { return m.Regional }, "left out of -o flags, since cluster-autoscaler can neither find nor scale a regional MIG"},
}

func switchedOff(m Match) bool {
	return strings.EqualFold(m.Tags[autoscalerTagPrefix+"enabled"], "false") || strings.EqualFold(m.Tags["enabled"], "false")
}

func (q Query) warnings(matches []Match) []string {
	var warnings []string
	for _, s := range q.selectors {
		for _, slip := range s.slips {
			warnings = appendNew(warnings, fmt.Sprintf("selector %q: %s", s.text, slip))
		}
		if !slices.ContainsFunc(matches, func(m Match) bool { return slices.Contains(m.MatchedBy, s.text) }) {
			warnings = appendNew(warnings, fmt.Sprintf("selector %q matches no group", s.text))
		}
	}
	warnings = append(warnings, q.clusterWarnings(matches)...)
	for _, hazard := range hazards {
		if names := namesOf(matches, hazard.applies); names != "" {
			warnings = append(warnings, hazard.warning+": "+names)
		}
	}
	return warnings
}

// clusterWarnings warns if the matches include groups of other Kubernetes clusters, once for each such cluster. The stock
// autoscaler requires the tags of all flags at once, and users may rely on that to keep other clusters' groups out.
func (q Query) clusterWarnings(matches []Match) []string {
	var named, foundByStock, all []string
	for _, s := range q.selectors {
		named = append(named, Tags(s.tags).Clusters()...)
	}
	for _, m := range matches {
		clusters := m.Tags.Clusters()
		if all = append(all, clusters...); m.FoundByStock {
			foundByStock = append(foundByStock, clusters...)
		}
	}
	outside := func(home string) func(Match) bool {
		return func(m Match) bool {
			clusters := m.Tags.Clusters()
			return len(clusters) > 0 && !slices.Contains(clusters, home)
		}
	}
	meant := distinct(named)
	if len(meant) == 0 {
		meant = distinct(foundByStock)
	}
	all = distinct(all)

	home, lead := "", "the groups belong to more than one cluster"
	if len(meant) == 1 {
		home, lead = meant[0], "the selectors also match groups outside cluster "+meant[0]
	} else if slices.ContainsFunc(all, func(cluster string) bool { return !slices.ContainsFunc(matches, outside(cluster)) }) {
		return nil // one cluster has all the groups, although it shares some with other clusters
	}
	var warnings []string
	for _, cluster := range all {
		names := namesOf(matches, func(m Match) bool { return outside(home)(m) && slices.Contains(m.Tags.Clusters(), cluster) })
		if names != "" {
			warnings = append(warnings, fmt.Sprintf("%s; cluster %s has %s", lead, cluster, names))
		}
	}
	return warnings
}

// Clusters returns the sorted names of the Kubernetes clusters that the tags mention.
func (t Tags) Clusters() []string {
	clusters := []string{t["eks:cluster-name"], t["KubernetesCluster"]}
	for key := range t {
		if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
			clusters = append(clusters, name)
		}
		// The enabled, disabled and node-template/ tags have this prefix too, but name no cluster.
		if name, ok := strings.CutPrefix(key, autoscalerTagPrefix); ok && name != "enabled" && name != "disabled" && !strings.Contains(name, "/") {
			clusters = append(clusters, name)
		}
	}
	return distinct(slices.DeleteFunc(clusters, func(name string) bool { return name == "" }))
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// namesOf lists the names of the chosen groups. It shortens a long list to keep it on one line.
func namesOf(matches []Match, chosen func(Match) bool) string {
	const most = 10
	var names []string
	for _, m := range matches {
		if chosen(m) {
			names = append(names, m.String())
		}
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
