package amazon

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

var reservedPrefixes = []string{"aws:", "eks:", OwnPrefix}

func checkTags(g *fleet.Group, r *fleet.Report) {
	for _, key := range g.Tags.Keys() {
		at := g.Source.At("tags", key)
		reserved := slices.IndexFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxTagKey:
			r.Errorf(at.Key(), "a tag key has 1 to %d characters", maxTagKey)
		case reserved >= 0:
			r.Errorf(at.Key(), "tag keys that start with %s are reserved", reservedPrefixes[reserved])
		case utf8.RuneCountInString(g.Tags[key]) > maxTagValue:
			r.Errorf(at, "a tag value has at most %d characters", maxTagValue)
		}
	}
	if !Autoscaled(g) {
		return
	}
	fits := func(what, prefix, key string, at fleet.Source) {
		if room := maxTagKey - len(prefix); len(key) > room {
			r.Errorf(at, "%s %q is too long for cluster-autoscaler's tag, which has room for %d characters after %s", what, suggest.Clip(key), room, prefix)
		}
	}
	for _, key := range g.Labels.Keys() {
		fits("label key", labelPrefix, key, g.Source.At("labels", key).Key())
	}
	seen := map[string]bool{}
	for i, t := range g.Taints {
		at := g.Source.At("taints").Index(i)
		if fits("taint key", taintPrefix, t.Key, at); seen[t.Key] {
			r.Warnf(at, "cluster-autoscaler's tag holds one effect for taint %s, so it scales from zero knowing only one", t.Key)
		}
		seen[t.Key] = true
	}
	if f := g.Fleet; f.Platform() == fleet.AWS {
		fits("cluster", autoscalerPrefix, f.Cluster(), f.Source.At("kubernetes", "cluster"))
		if f.Cluster() == "" {
			r.Warnf(f.Source.At("kubernetes"), "without kubernetes.cluster the groups lack the tag %sCLUSTER, by which cluster-autoscaler finds them", autoscalerPrefix)
		}
	}
}

// CheckTagCount reports a group whose units would carry too many tags.
func CheckTagCount(g *fleet.Group, total int, r *fleet.Report) {
	if total <= MaxTags {
		return
	}
	at := g.Source.At("tags")
	if len(g.Labels) > len(g.Tags) {
		at = g.Source.At("labels")
	}
	r.Errorf(at, "group %q needs %d tags, and AWS takes at most %d: %d are in tags, and the rest are drover's own and cluster-autoscaler's, with one for each label and taint",
		g.Name, total, MaxTags, len(g.Tags))
}

var metadataTagKey = regexp.MustCompile(`^[-+=.,_:@0-9a-zA-Z]+$`)

// checkMetadataTags applies when raw exposes a machine's tags through the metadata service.
// EC2 then allows fewer characters in tag keys, and one bad key fails every launch.
func checkMetadataTags(u *layout.Unit, r *fleet.Report) {
	g, patch := u.Group, canonical(RawPatch(u.Group, nil), "")
	if patch.Get("MetadataOptions", metadataTags).String() != "enabled" {
		return
	}
	at := RawSource(g, "MetadataOptions")
	if g.Fleet.Platform() == fleet.EKS {
		r.Errorf(at, "raw: %s cannot be enabled on EKS: EC2 then refuses tag keys with a slash, and EKS puts such tags on every node", metadataTags)
		return
	}
	reaching := patch.Get(tagSpecs, "instance").Names()
	if propagated, _ := SplitGroupTags(u); !u.Adopted {
		reaching = append(reaching, propagated.Keys()...)
	}
	for _, key := range reaching {
		if !metadataTagKey.MatchString(key) {
			r.Errorf(at, "raw: with %s, EC2 launches no machine that has the tag %q; a key may hold only letters, digits and + - = . , _ : @", metadataTags, suggest.Clip(key))
		}
	}
}
