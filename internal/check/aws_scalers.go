package check

import (
	"cmp"
	"strings"
)

// scalers maps an Auto Scaling group to a description of what sets its size, such as "a scaling policy".
type scalers links[string]

// awsScalers finds the scalers on one side of the plan. side picks each resource's object from before or after the apply.
func awsScalers(inv inventory, side func(*resource) value) scalers {
	found := links[string]{}
	for _, r := range inv.of(awsPolicy, awsSchedule, awsGroupTag, awsScalingPlan, ecsProvider) {
		object := side(r)
		named := awsIdentity(object, object.at("autoscaling_group_name").text())
		switch r.Type {
		case awsPolicy:
			forecastOnly := object.at("predictive_scaling_configuration[0].mode").text() == "ForecastOnly"
			if object.at("enabled").data != false && !forecastOnly {
				found.add(named, "a scaling policy")
			}
		case awsSchedule:
			found.add(named, "a scheduled action")
		case awsGroupTag:
			if scaler := scalerInTags(object.at("tag")); scaler != "" {
				found.add(named, scaler)
			}
		case awsScalingPlan:
			for _, instruction := range object.at("scaling_instruction").items() {
				if name, ok := strings.CutPrefix(instruction.at("resource_id").text(), "autoScalingGroup/"); ok {
					found.add(awsIdentity(object, name), "a scaling plan")
				}
			}
		case ecsProvider:
			provider := object.at("auto_scaling_group_provider[0]")
			if provider.at("managed_scaling[0].status").text() == "ENABLED" {
				_, name, _ := strings.Cut(provider.at("auto_scaling_group_arn").text(), ":autoScalingGroupName/")
				found.add(awsIdentity(object, name), "an ECS capacity provider")
			}
		}
	}
	return scalers(found)
}

func (s scalers) of(id identity) string { return cmp.Or(links[string](s).to(id)...) }

func awsIdentity(object value, name string) identity {
	id := identity{location: object.at("region").text(), name: name}
	// arn:partition:service:region:account:resource
	if arn := strings.SplitN(object.at("arn").text(), ":", 6); len(arn) == 6 {
		id.location, id.account = cmp.Or(id.location, arn[3]), arn[4]
	}
	return id
}

// scalerInTags names the autoscaler that the tags point to, or returns "". tags is a map, or a list of keys and values.
func scalerInTags(tags value) string {
	var found string
	for _, tag := range tags.items() {
		found = cmp.Or(found, scalerInTag(tag.at("key").text(), tag.at("value").text()))
	}
	byKey, _ := tags.data.(map[string]any)
	for key := range byKey {
		found = max(found, scalerInTag(key, tags.child(key).text()))
	}
	return found
}

func scalerInTag(key, text string) string {
	name, ok := strings.CutPrefix(key, "k8s.io/cluster-autoscaler/")
	switch {
	case key == "AmazonECSManaged":
		return "an ECS capacity provider"
	case !ok, strings.HasPrefix(name, "node-template/"), name == "disabled", strings.EqualFold(text, "false"):
		return ""
	}
	return "cluster-autoscaler"
}
