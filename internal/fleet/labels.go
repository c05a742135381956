package fleet

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Labels are user-chosen keys and values.
type Labels map[string]string

// Keys returns the keys in order.
func (l Labels) Keys() []string { return slices.Sorted(maps.Keys(l)) }

// String returns key=value pairs in key order, joined by commas.
func (l Labels) String() string {
	pairs := l.Keys()
	for i, key := range pairs {
		pairs[i] = key + "=" + l[key]
	}
	return strings.Join(pairs, ",")
}

// With returns a copy that has one more label.
func (l Labels) With(key, value string) Labels {
	labels := Labels{}
	maps.Copy(labels, l)
	labels[key] = value
	return labels
}

// longestName is the limit of a DNS label. It applies to names and to most parts of a Kubernetes label. The patterns do not enforce it,
// because compiling a counted repetition would slow the start of every command.
const longestName = 63

// Kubernetes' own syntax. It also makes labels and taints safe in a shell line.
var (
	labelPrefix = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	labelValue  = regexp.MustCompile(`^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$`)
)

func isLabelValue(value string) bool {
	return len(value) <= longestName && labelValue.MatchString(value)
}

func isLabelKey(key string) bool {
	const longestPrefix = 253
	if prefix, name, found := strings.Cut(key, "/"); found {
		if key = name; len(prefix) > longestPrefix || !labelPrefix.MatchString(prefix) {
			return false
		}
	}
	return key != "" && isLabelValue(key)
}

var (
	kubernetesLabel = regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)
	kubeletLabel    = regexp.MustCompile(`(^|\.)(node|kubelet)\.kubernetes\.io/|^(beta\.)?kubernetes\.io/(arch|os|hostname|instance-type)$|` +
		`^(topology|failure-domain\.beta)\.kubernetes\.io/(region|zone)$`)
)

// KubeletRefuses reports whether a label lies in Kubernetes' own namespaces,
// outside the few that a kubelet may give its node.
func KubeletRefuses(key string) bool {
	return kubernetesLabel.MatchString(key) && !kubeletLabel.MatchString(key)
}
