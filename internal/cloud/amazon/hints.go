package amazon

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
)

// systemHints returns the tags that tell cluster-autoscaler which labels and resources a node gets from its operating system.
func systemHints(u *layout.Unit) fleet.Labels {
	hints, os := fleet.Labels{}, osimage.Of(u.Group)
	if !Autoscaled(u.Group) || u.Adopted || u.Fallback {
		return hints
	}
	for key, value := range os.Labels {
		hints[labelPrefix+key] = value
	}
	for name, amount := range os.Resources {
		hints[resourcePrefix+name] = amount
	}
	return hints
}

// GroupTags returns the tags that a unit's Auto Scaling group should have. It does not add system hints to a group that
// drover made without them, so that a newer drover plans no change. It returns a warning for each such hint instead.
func (l *Ledger) GroupTags(u *layout.Unit) (tags fleet.Labels, warnings []string) {
	tags, hints := GroupTags(u), systemHints(u)
	maps.DeleteFunc(hints, func(key, _ string) bool {
		_, isGiven := u.Group.Tags[key]
		return isGiven || len(l.stored) == 0 || l.Claimed("tags."+key)
	})
	for _, key := range hints.Keys() {
		delete(tags, key)
		warnings = append(warnings, fmt.Sprintf("cluster-autoscaler cannot grow it from zero for %s pods without the tag %s: %q; add that to tags", osimage.Of(u.Group).Name, key, hints[key]))
	}
	return tags, warnings
}

// checkHints warns of cluster-autoscaler tags in the file that contradict the group's labels or taints, or that are malformed.
func checkHints(g *fleet.Group, r *fleet.Report) {
	for _, key := range g.Tags.Keys() {
		value, at := g.Tags[key], g.Source.At("tags", key)
		if label, isLabel := strings.CutPrefix(key, labelPrefix); isLabel {
			if real, has := g.Labels[label]; has && real != value {
				r.Warnf(at, "this tag disagrees with the label %s=%s, so cluster-autoscaler imagines nodes that the group does not make; leave it out", label, real)
			}
		}
		name, isTaint := strings.CutPrefix(key, taintPrefix)
		hint, readable := fleet.ParseTaint(name + "=" + value)
		switch i := slices.IndexFunc(g.Taints, func(t fleet.Taint) bool { return t.Key == name }); {
		case !isTaint:
		case i >= 0 && !slices.ContainsFunc(g.Taints, func(t fleet.Taint) bool { return t.Key == name && value == t.Value+":"+string(t.Effect) }):
			r.Warnf(at, "this tag disagrees with the taint %s, so cluster-autoscaler imagines nodes that the group does not make; leave it out", g.Taints[i])
		case !readable || !strings.HasSuffix(value, ":"+string(hint.Effect)):
			r.Warnf(at, "cluster-autoscaler reads a taint's tag as VALUE:NoSchedule, VALUE:PreferNoSchedule or VALUE:NoExecute, and ignores this one")
		}
	}
}
