package aws

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// configChange is the body of UpdateNodegroupConfig.
type configChange struct {
	ScalingConfig *scalingConfig `json:"scalingConfig,omitempty"`
	Labels        struct {
		Put    labels   `json:"addOrUpdateLabels,omitempty"`
		Remove []string `json:"removeLabels,omitempty"`
	} `json:"labels"`
	Taints struct {
		Put    []taint `json:"addOrUpdateTaints,omitempty"`
		Remove []taint `json:"removeTaints,omitempty"`
	} `json:"taints"`
	UpdateConfig       *updateConfig   `json:"updateConfig,omitempty"`
	NodeRepairConfig   json.RawMessage `json:"nodeRepairConfig,omitempty"`
	WarmPoolConfig     json.RawMessage `json:"warmPoolConfig,omitempty"`
	ClientRequestToken string          `json:"clientRequestToken,omitempty"`
}

func (r *region) updateNodegroupConfig(request jsonRequest, in configChange) (*updateOutput, error) {
	return r.startUpdate(request, receiptFor(in.ClientRequestToken, in), func(n *nodegroup, g *group) (*update, error) {
		params := in.params()
		if err := in.check(n.Spec); err != nil {
			return nil, err
		}
		if len(params) == 0 {
			return nil, invalidParameter("No changes needed for the nodegroup config provided.")
		}
		// Guess: an update of the bounds also writes desiredSize to the Auto Scaling group, even if desiredSize is out of date.
		if recorded := *n.Spec.ScalingConfig.Desired; in.ScalingConfig != nil && recorded != g.Desired {
			in.ScalingConfig.Desired = cmp.Or(in.ScalingConfig.Desired, &recorded)
		}
		return &update{Type: "ConfigUpdate", Params: params, Config: &in}, nil
	})
}

func (c configChange) check(spec nodegroupSpec) error {
	if sizes := c.ScalingConfig; sizes != nil {
		if *sizes == (scalingConfig{}) {
			return invalidParameter("A scalingConfig needs at least one of minSize, maxSize and desiredSize.")
		}
		if err := spec.ScalingConfig.patched(*sizes).check(); err != nil {
			return err
		}
	}
	if c.UpdateConfig != nil {
		// Guess: maxSize is checked against maxUnavailable only if the request includes an updateConfig.
		sizes := spec.ScalingConfig.patched(valueOr(c.ScalingConfig, scalingConfig{}))
		if err := c.UpdateConfig.complete(*sizes.Max); err != nil {
			return err
		}
	}
	// Guess: one request may not both set and remove the same thing.
	for _, key := range c.Labels.Remove {
		if _, put := c.Labels.Put[key]; put {
			return invalidParameter("The label '%s' cannot be both updated and removed.", key)
		}
	}
	for _, t := range c.Taints.Remove {
		if slices.ContainsFunc(c.Taints.Put, t.sameSlot) {
			return invalidParameter("The taint '%s' cannot be both updated and removed.", t.Key)
		}
	}
	return cmp.Or(c.Labels.Put.check(), checkTaints(c.taintsAfter(spec.Taints)))
}

func (c scalingConfig) patched(p scalingConfig) scalingConfig {
	return scalingConfig{cmp.Or(p.Min, c.Min), cmp.Or(p.Max, c.Max), cmp.Or(p.Desired, c.Desired)}
}

// sameSlot reports whether a node could carry only one of the two taints.
func (t taint) sameSlot(other taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

func (c configChange) taintsAfter(before []taint) []taint {
	kept := where(before, func(t taint) bool {
		return !slices.ContainsFunc(c.Taints.Remove, t.sameSlot) && !slices.ContainsFunc(c.Taints.Put, t.sameSlot)
	})
	return append(kept, c.Taints.Put...)
}

func (c configChange) params() []updateParam {
	var params []updateParam
	number := func(name string, n *int) {
		if n != nil {
			params = append(params, updateParam{name, strconv.Itoa(*n)})
		}
	}
	document := func(name string, size int, value any) {
		if size > 0 {
			encoded, _ := json.Marshal(value) // It came from JSON.
			params = append(params, updateParam{name, string(encoded)})
		}
	}
	sizes, pace := valueOr(c.ScalingConfig, scalingConfig{}), valueOr(c.UpdateConfig, updateConfig{})
	number("MinSize", sizes.Min)
	number("MaxSize", sizes.Max)
	number("DesiredSize", sizes.Desired)
	number("MaxUnavailable", pace.MaxUnavailable)
	number("MaxUnavailablePercentage", pace.MaxUnavailablePercentage)
	if pace.UpdateStrategy != "" {
		params = append(params, updateParam{"UpdateStrategy", pace.UpdateStrategy})
	}
	document("LabelsToAdd", len(c.Labels.Put), c.Labels.Put)
	document("LabelsToRemove", len(c.Labels.Remove), c.Labels.Remove)
	document("TaintsToAdd", len(c.Taints.Put), c.Taints.Put)
	document("TaintsToRemove", len(c.Taints.Remove), c.Taints.Remove)
	document("NodeRepairConfig", len(c.NodeRepairConfig), c.NodeRepairConfig)
	document("WarmPoolConfig", len(c.WarmPoolConfig), c.WarmPoolConfig)
	return params
}

func (c configChange) apply(n *nodegroup, g *group) {
	spec := &n.Spec
	if c.ScalingConfig != nil {
		sizes := spec.ScalingConfig.patched(*c.ScalingConfig)
		g.Min, g.Max = *sizes.Min, *sizes.Max
		g.setDesired(min(max(valueOr(c.ScalingConfig.Desired, g.Desired), g.Min), g.Max))
		spec.ScalingConfig = &scalingConfig{sizes.Min, sizes.Max, new(g.Desired)}
	}
	maps.Copy(spec.Labels, c.Labels.Put)
	for _, key := range c.Labels.Remove {
		delete(spec.Labels, key)
	}
	spec.Taints = c.taintsAfter(spec.Taints)
	spec.UpdateConfig = cmp.Or(c.UpdateConfig, spec.UpdateConfig)
	if c.NodeRepairConfig != nil {
		spec.NodeRepairConfig = c.NodeRepairConfig
	}
	if c.WarmPoolConfig != nil {
		spec.WarmPoolConfig = c.WarmPoolConfig
	}
}
