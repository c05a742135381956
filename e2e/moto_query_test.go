//go:build integration

package e2e

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// correctQuery mends moto's Auto Scaling and EC2.
func (p *motoProxy) correctQuery(call motoCall, form url.Values) *motoReply {
	name := form.Get("AutoScalingGroupName")
	switch form.Get("Action") {
	case "CreateAutoScalingGroup":
		// moto overwrites a group of the same name.
		if p.hasGroup(call.Context(), name) {
			return refusal("AlreadyExists", "AutoScalingGroup by this name already exists")
		}
		p.mixedPolicies[name] = fieldsUnder(form, "MixedInstancesPolicy.")
	case "DeleteAutoScalingGroup":
		// moto crashes on a group that has gone.
		if !p.hasGroup(call.Context(), name) {
			return refusal("ValidationError", "AutoScalingGroup name not found - "+name)
		}
	case "GetSpotPlacementScores":
		// moto crashes on it.
		return refusal("InvalidAction", "not implemented")
	case "DescribeInstanceRefreshes":
		// moto has no instance refresh, so no group has had one.
		return replyOf(http.StatusOK, "<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult/></DescribeInstanceRefreshesResponse>")
	case "DescribeNotificationConfigurations":
		// Nor has it notifications.
		return replyOf(http.StatusOK, "<DescribeNotificationConfigurationsResponse><DescribeNotificationConfigurationsResult/></DescribeNotificationConfigurationsResponse>")
	case "UpdateAutoScalingGroup":
		p.noteLaunches(call.Context())
		// moto erases the mixed instances policy if an update leaves it out.
		if policy := fieldsUnder(form, "MixedInstancesPolicy."); len(policy)+len(fieldsUnder(form, "LaunchTemplate.")) > 0 {
			p.mixedPolicies[name] = policy
		}
		maps.Copy(form, p.mixedPolicies[name])
	case "CreateLaunchTemplate":
		// moto wants a size for the boot disk, where EC2 takes the image's. It
		// reads disks from the first version only, whichever one it launches.
		if disk := "LaunchTemplateData.BlockDeviceMapping.1."; form.Has(disk+"DeviceName") && !form.Has(disk+"Ebs.VolumeSize") {
			form.Set(disk+"Ebs.VolumeSize", standInDiskSize)
		}
	case "CreateLaunchTemplateVersion":
		// moto crashes on launching a later version that has user data, so that
		// is stored in a field which moto only echoes and drover never sets.
		if data, ok := form["LaunchTemplateData.UserData"]; ok {
			form.Del("LaunchTemplateData.UserData")
			form["LaunchTemplateData.RamDiskId"] = data
		}
	}
	call.body = []byte(form.Encode())
	reply := p.pass(call)
	reply.Body = bytes.NewBufferString(p.correctInstances(call.Context(), correctTemplates(form, reply.Body.String())))
	return reply
}

// correctTemplates mends a reply about launch templates.
func correctTemplates(form url.Values, reply string) string {
	switch form.Get("Action") {
	case "CreateLaunchTemplateVersion", "DescribeLaunchTemplateVersions":
		// moto copies a template's own tags into the data of its first version.
		return templateTags.ReplaceAllString(standInsUndone.Replace(reply), "")
	case "DeleteLaunchTemplate":
		// moto takes the name of a template that has gone for no name at all.
		if form.Has("LaunchTemplateName") {
			return strings.Replace(reply, "<Code>MissingParameter<", "<Code>InvalidLaunchTemplateName.NotFoundException<", 1)
		}
	}
	return reply
}

func (p *motoProxy) hasGroup(ctx context.Context, name string) bool {
	groups, err := p.account.groups(ctx)
	_, exists := groups[name]
	return !p.failed(err) && exists
}

// refusal is an error in Auto Scaling's form.
func refusal(code, message string) *motoReply {
	return replyOf(http.StatusBadRequest, "<ErrorResponse><Error><Type>Sender</Type><Code>"+code+"</Code><Message>"+message+"</Message></Error></ErrorResponse>")
}

// standInDiskSize is one that no test asks for.
const standInDiskSize = "4321"

var standInsUndone = strings.NewReplacer("ramDiskId>", "userData>", "<volumeSize>"+standInDiskSize+"</volumeSize>", "")

var templateTags = regexp.MustCompile(`<item><resourceType>launch-template</resourceType><tagSet>.*?</tagSet></item>`)

func fieldsUnder(form url.Values, prefix string) url.Values {
	fields := maps.Clone(form)
	maps.DeleteFunc(fields, func(key string, _ []string) bool { return !strings.HasPrefix(key, prefix) })
	return fields
}
