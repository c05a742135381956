package aws

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// nodegroupSpec holds the node group fields that a client sets. Create requests and describe replies share this form.
type nodegroupSpec struct {
	NodegroupName    string          `json:"nodegroupName"`
	NodeRole         string          `json:"nodeRole"`
	Subnets          []string        `json:"subnets"`
	ScalingConfig    *scalingConfig  `json:"scalingConfig"`
	InstanceTypes    []string        `json:"instanceTypes,omitempty"`
	CapacityType     string          `json:"capacityType"`
	AMIType          string          `json:"amiType"`
	Version          string          `json:"version"`
	ReleaseVersion   string          `json:"releaseVersion"`
	DiskSize         *int            `json:"diskSize,omitempty"`
	LaunchTemplate   *nodeTemplate   `json:"launchTemplate,omitempty"`
	Labels           labels          `json:"labels"`
	Taints           []taint         `json:"taints,omitempty"`
	Tags             tags            `json:"tags"`
	UpdateConfig     *updateConfig   `json:"updateConfig"`
	RemoteAccess     json.RawMessage `json:"remoteAccess,omitempty"`
	NodeRepairConfig json.RawMessage `json:"nodeRepairConfig,omitempty"`
	WarmPoolConfig   json.RawMessage `json:"warmPoolConfig,omitempty"`
}

type scalingConfig struct {
	Min     *int `json:"minSize,omitempty"`
	Max     *int `json:"maxSize,omitempty"`
	Desired *int `json:"desiredSize,omitempty"`
}

type nodeTemplate struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// labels are Kubernetes node labels, by key.
type labels map[string]string

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

type updateConfig struct {
	MaxUnavailable           *int   `json:"maxUnavailable,omitempty"`
	MaxUnavailablePercentage *int   `json:"maxUnavailablePercentage,omitempty"`
	UpdateStrategy           string `json:"updateStrategy,omitempty"`
}

const maxNodes = 450

var validNodegroupName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]{0,62}$`) })

// complete checks a new node group's spec and fills in the server's defaults,
// apart from those that depend on its launch template.
func (s *nodegroupSpec) complete() error {
	s.ScalingConfig = cmp.Or(s.ScalingConfig, &scalingConfig{new(1), new(2), new(2)})
	s.UpdateConfig = cmp.Or(s.UpdateConfig, &updateConfig{})
	s.CapacityType = cmp.Or(s.CapacityType, "ON_DEMAND")
	if s.Labels == nil {
		s.Labels = labels{}
	}
	if s.Tags == nil {
		s.Tags = tags{}
	}
	switch {
	case !validNodegroupName().MatchString(s.NodegroupName):
		return invalidParameter("The nodegroup name '%s' must match %s", s.NodegroupName, validNodegroupName())
	case !strings.HasPrefix(s.NodeRole, "arn:") || !strings.Contains(s.NodeRole, ":role/"):
		return invalidParameter("The nodeRole '%s' is not the ARN of a role.", s.NodeRole)
	case len(s.Subnets) == 0 || len(where(s.Subnets, validSubnetID)) < len(s.Subnets):
		return invalidParameter("The subnets %v are not valid.", s.Subnets)
	case !slices.Contains([]string{"ON_DEMAND", "SPOT", "CAPACITY_BLOCK"}, s.CapacityType):
		return invalidParameter("The capacityType '%s' is not valid.", s.CapacityType)
	case len(s.InstanceTypes) > 20:
		return invalidParameter("At most 20 instance types may be specified.")
	case eksTagsFault(nil, s.Tags) != "":
		return invalidParameter("%s", eksTagsFault(nil, s.Tags))
	}
	if err := s.ScalingConfig.check(); err != nil {
		return err
	}
	return cmp.Or(s.UpdateConfig.complete(*s.ScalingConfig.Max), s.Labels.check(), checkTaints(s.Taints))
}

func (c scalingConfig) check() error {
	switch {
	case c.Min == nil || c.Max == nil || c.Desired == nil:
		return invalidParameter("A scalingConfig needs all of minSize, maxSize and desiredSize.")
	case *c.Min < 0 || *c.Max < 1:
		return invalidParameter("minSize must be at least 0 and maxSize at least 1.")
	case *c.Min > *c.Max:
		return invalidParameter("Minimum capacity %d can't be greater than maximum size %d", *c.Min, *c.Max)
	case *c.Min > *c.Desired:
		return invalidParameter("Minimum capacity %d can't be greater than desired size %d", *c.Min, *c.Desired)
	case *c.Desired > *c.Max:
		return invalidParameter("desiredSize can't be greater than maxSize")
	case *c.Max > maxNodes:
		return badRequest("ResourceLimitExceededException", "maxSize can't be greater than %d", maxNodes)
	}
	return nil
}

func (c *updateConfig) complete(maxSize int) error {
	if c.MaxUnavailable != nil && c.MaxUnavailablePercentage != nil {
		return invalidParameter("Specify either maxUnavailable or maxUnavailablePercentage, but not both.")
	}
	if c.MaxUnavailablePercentage == nil {
		c.MaxUnavailable = cmp.Or(c.MaxUnavailable, new(1))
	}
	if n := *cmp.Or(c.MaxUnavailable, c.MaxUnavailablePercentage); n < 1 || n > 100 {
		return invalidParameter("maxUnavailable and maxUnavailablePercentage must be between 1 and 100.")
	}
	if valueOr(c.MaxUnavailable, 1) > maxSize {
		return invalidParameter("max-unavailable must be within the range 1 and max size of the node group")
	}
	if !slices.Contains([]string{"", "DEFAULT", "MINIMAL"}, c.UpdateStrategy) {
		return invalidParameter("The updateStrategy '%s' is not valid.", c.UpdateStrategy)
	}
	return nil
}

// unavailable returns how many nodes a roll may take down at once, in a group of the given size.
func (c updateConfig) unavailable(nodes int) int {
	if c.MaxUnavailable != nil {
		return *c.MaxUnavailable
	}
	return max(1, percentUp(nodes, *c.MaxUnavailablePercentage))
}

func (l labels) check() error {
	for _, key := range sortedKeys(l) {
		if key == "" || len(key) > 63 || l[key] == "" || len(l[key]) > 63 {
			return invalidParameter("The label '%s' needs a key and a value of 1 to 63 characters.", key)
		}
	}
	return nil
}

func checkTaints(taints []taint) error {
	if len(taints) > 50 {
		return invalidParameter("A nodegroup may have at most 50 taints.")
	}
	for _, t := range taints {
		if t.Key == "" || len(t.Key) > 63 || len(t.Value) > 63 {
			return invalidParameter("The taint '%s' needs a key of 1 to 63 characters and a value of at most 63.", t.Key)
		}
		if !slices.Contains([]string{"NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"}, t.Effect) {
			return invalidParameter("The effect '%s' of taint '%s' is not valid.", t.Effect, t.Key)
		}
	}
	return nil
}
