package fleet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/suggest"
)

// GroupLabel is the node label that new units add.
const GroupLabel = "drover/group"

// The placeholders that user data may hold.
const (
	LabelsPlaceholder = "{{drover.labels}}"
	TaintsPlaceholder = "{{drover.taints}}"
	GroupPlaceholder  = "{{drover.group}}"
)

// TodoPlaceholder marks imported user data as unfinished. It is a gap, and is never filled in.
const TodoPlaceholder = "{{drover.todo}}"

// UserDataUnfinished reports whether the user data still holds TodoPlaceholder.
func (g *Group) UserDataUnfinished() bool {
	return g.UserData != nil && strings.Contains(*g.UserData, TodoPlaceholder)
}

var placeholder = regexp.MustCompile(`\{\{ *(?i:drover)\.\w* *\}\}`)

func checkNodes(g *Group, r *Report) {
	if g.Fleet.Platform().InCluster() && g.Role != Node {
		r.Errorf(g.Source.At("role"), "%s runs only groups of role node", g.Fleet.Platform())
	}
	for _, key := range g.Labels.Keys() {
		if key == GroupLabel || !isLabelKey(key) || !isLabelValue(g.Labels[key]) {
			reportLabel("label", key, g.Labels[key], g.Source.At("labels", key), r)
		}
	}
	seen := map[Taint]bool{}
	for i, t := range g.Taints {
		at := g.Source.At("taints").Index(i)
		if t.Effect == "" {
			continue // already reported
		}
		if !isLabelKey(t.Key) || !isLabelValue(t.Value) {
			reportLabel("taint", t.Key, t.Value, at, r)
		}
		identity := Taint{Key: t.Key, Effect: t.Effect}
		if seen[identity] {
			r.Errorf(at, "taint %s:%s is repeated", t.Key, t.Effect)
		}
		seen[identity] = true
	}
}

func reportLabel(kind, key, value string, at Source, r *Report) {
	const rule = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	switch {
	case !isLabelKey(key):
		r.Errorf(at.Key(), "%s key %q is not valid in Kubernetes: an optional DNS prefix and '/', then %s", kind, suggest.Clip(key), rule)
	case !isLabelValue(value):
		r.Errorf(at, "%s value %q is not valid in Kubernetes: %s", kind, suggest.Clip(value), rule)
	default:
		r.Errorf(at.Key(), "drover sets the label %s itself", key)
	}
}

// savedOnWindows reports whether the data starts with a UTF-8 or UTF-16 byte-order mark, or has a carriage return in its #! line.
func savedOnWindows(data string) bool {
	first, _, _ := strings.Cut(data, "\n")
	return strings.HasPrefix(first, "#!") && strings.Contains(first, "\r") ||
		slices.ContainsFunc([]string{"\ufeff", "\xff\xfe", "\xfe\xff"}, func(mark string) bool { return strings.HasPrefix(first, mark) })
}

func checkUserData(g *Group, r *Report) {
	if g.Source.Has("userData") && g.Source.Has("userDataFile") {
		r.Errorf(g.Source.At("userDataFile"), "give userData or userDataFile, not both")
	}
	var data string
	if g.UserData != nil {
		data = *g.UserData
	}
	known := []string{LabelsPlaceholder, TaintsPlaceholder, GroupPlaceholder}
	if strings.Contains(data, "{{") {
		for _, found := range placeholder.FindAllString(data, -1) {
			if !slices.Contains(known, found) && found != TodoPlaceholder {
				r.Errorf(g.UserDataSource(), "unknown placeholder %s; there are %s", suggest.Clip(found), strings.Join(known, ", "))
			}
		}
	}
	if g.UserDataUnfinished() {
		r.Openf(g.UserDataSource(), "the user data of group %q is unfinished; before plan, do what its %s line says and remove that line", g.Name, TodoPlaceholder)
		return
	}
	if savedOnWindows(data) {
		r.Warnf(g.UserDataSource(), "the user data has a byte-order mark or CRLF line ends; it is passed as it is, and Linux will not run it")
	}
	if g.Bootstrap() != "" {
		data += LabelsPlaceholder + TaintsPlaceholder // drover hands them to the kubelet
	}
	if g.Fleet.Platform().InCluster() || (len(g.Adopt) > 0 || g.Kops.Imported) && g.UserData == nil {
		return
	}
	if len(g.Labels) > 0 && !strings.Contains(data, LabelsPlaceholder) {
		r.BootWarnf(g.Source.At("labels"), "labels never reach the kubelet of group %q: its user data has no %s", g.Name, LabelsPlaceholder)
	}
	for key := range g.Labels {
		if KubeletRefuses(key) && strings.Contains(data, LabelsPlaceholder) {
			r.Warnf(g.Source.At("labels", key).Key(), "a kubelet does not start with the label %s in --node-labels", key)
		}
	}
	if len(g.Taints) > 0 && !strings.Contains(data, TaintsPlaceholder) {
		r.BootWarnf(g.Source.At("taints"), "taints never reach the kubelet of group %q: its user data has no %s", g.Name, TaintsPlaceholder)
	}
}
