package aws

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	autoScalingVersion = "2011-01-01"
	ec2Version         = "2016-11-15"
)

var autoScalingActions = map[string]queryAction{
	"AttachInstances":                     fromForm((*region).attachMembers),
	"AttachLoadBalancerTargetGroups":      onBalancers((*group).attachTargetGroups),
	"AttachLoadBalancers":                 onBalancers((*group).attachLoadBalancers),
	"AttachTrafficSources":                onBalancers((*group).attachTrafficSources),
	"CancelInstanceRefresh":               fromForm((*region).cancelRefresh),
	"CompleteLifecycleAction":             fromForm((*region).completeAction),
	"CreateAutoScalingGroup":              fromForm((*region).createGroup),
	"CreateOrUpdateTags":                  fromForm((*region).putGroupTags),
	"LaunchInstances":                     fromForm((*region).launchInstances),
	"DeleteAutoScalingGroup":              fromForm((*region).deleteGroup),
	"DeleteLifecycleHook":                 fromForm((*region).deleteHook),
	"DeletePolicy":                        fromForm((*region).deletePolicy),
	"DeleteScheduledAction":               fromForm((*region).deleteSchedule),
	"DeleteTags":                          fromForm((*region).deleteGroupTags),
	"DeleteWarmPool":                      fromForm((*region).deleteWarmPool),
	"DescribeAutoScalingGroups":           fromForm((*region).describeGroups),
	"DescribeAutoScalingInstances":        fromForm((*region).describeMembers),
	"DescribeInstanceRefreshes":           fromForm((*region).describeRefreshes),
	"DescribeLifecycleHooks":              fromForm((*region).describeHooks),
	"DescribeLoadBalancerTargetGroups":    fromForm((*region).describeTargetGroups),
	"DescribeLoadBalancers":               fromForm((*region).describeLoadBalancers),
	"DescribeNotificationConfigurations":  fromForm((*region).describeNotifications),
	"DescribePolicies":                    fromForm((*region).describePolicies),
	"DescribeScalingActivities":           fromForm((*region).describeActivities),
	"DescribeScheduledActions":            fromForm((*region).describeSchedules),
	"DescribeTags":                        fromForm((*region).describeGroupTags),
	"DescribeWarmPool":                    fromForm((*region).describeWarmPool),
	"DetachInstances":                     fromForm((*region).detachMembers),
	"DetachLoadBalancerTargetGroups":      onBalancers((*group).detachTargetGroups),
	"DetachLoadBalancers":                 onBalancers((*group).detachLoadBalancers),
	"DetachTrafficSources":                onBalancers((*group).detachTrafficSources),
	"DisableMetricsCollection":            fromForm((*region).disableMetrics),
	"EnableMetricsCollection":             fromForm((*region).enableMetrics),
	"PutLifecycleHook":                    fromForm((*region).putHook),
	"PutNotificationConfiguration":        fromForm((*region).putNotifications),
	"PutScalingPolicy":                    fromForm((*region).putPolicy),
	"PutScheduledUpdateGroupAction":       fromForm((*region).putSchedule),
	"PutWarmPool":                         fromForm((*region).putWarmPool),
	"ResumeProcesses":                     fromForm((*region).resumeProcesses),
	"SetDesiredCapacity":                  fromForm((*region).setDesiredCapacity),
	"SetInstanceProtection":               fromForm((*region).protectMembers),
	"StartInstanceRefresh":                fromForm((*region).startRefresh),
	"SuspendProcesses":                    fromForm((*region).suspendProcesses),
	"TerminateInstanceInAutoScalingGroup": fromForm((*region).terminateMembers),
	"UpdateAutoScalingGroup":              fromForm((*region).updateGroup),
}

var ec2Actions = map[string]queryAction{
	"CreateLaunchTemplate":           fromForm((*region).createTemplate),
	"CreateLaunchTemplateVersion":    fromForm((*region).createVersion),
	"CreateTags":                     fromForm((*region).createEC2Tags),
	"DeleteLaunchTemplate":           fromForm((*region).deleteTemplate),
	"DeleteLaunchTemplateVersions":   fromForm((*region).deleteVersions),
	"DeleteTags":                     fromForm((*region).deleteEC2Tags),
	"DescribeImages":                 fromForm((*region).describeImages),
	"DescribeInstanceTypeOfferings":  fromForm((*region).describeOfferings),
	"DescribeInstanceTypes":          fromForm((*region).describeInstanceTypes),
	"DescribeInstances":              fromForm((*region).describeInstances),
	"DescribeLaunchTemplateVersions": fromForm((*region).describeVersions),
	"DescribeLaunchTemplates":        fromForm((*region).describeTemplates),
	"DescribeSpotInstanceRequests":   fromForm((*region).describeSpotRequests),
	"DescribeSpotPriceHistory":       fromForm((*region).describeSpotPrices),
	"GetSpotPlacementScores":         fromForm((*region).getPlacementScores),
	"DescribeAvailabilityZones":      fromForm((*region).describeZones),
	"DescribeSecurityGroups":         fromForm((*region).describeSecurityGroups),
	"DescribeSubnets":                fromForm((*region).describeSubnets),
	"ModifyLaunchTemplate":           fromForm((*region).modifyTemplate),
	"TerminateInstances":             fromForm((*region).terminateInstances),
}

// queryAction handles one action of the query protocol. badInput is the error code for a form that does not decode.
type queryAction func(r *region, form *query.Tree, badInput string) (any, error)

func fromForm[In, Out any](handle func(*region, In) (Out, error)) queryAction {
	return func(r *region, form *query.Tree, badInput string) (any, error) {
		in, err := query.Decode[In](form)
		if err != nil {
			return nil, badRequest(badInput, "%v", err)
		}
		return handle(r, in)
	}
}

// queryExchange is a request in the query protocol, which Auto Scaling, EC2 and several other services use.
type queryExchange struct {
	service   string
	actions   map[string]queryAction
	form      url.Values
	malformed error
}

func (x queryExchange) action() string { return x.form.Get("Action") }
func (x queryExchange) isEC2() bool    { return x.service == "ec2" }
func (x queryExchange) call() sim.Call { return callOf(x.service, x.action()) }

func (x queryExchange) namespace() string {
	return "http://" + x.service + ".amazonaws.com/doc/" + x.form.Get("Version") + "/"
}

func (x queryExchange) refusals() refusals {
	if x.isEC2() {
		return ec2Refusals
	}
	return autoScalingRefusals
}

func (x queryExchange) run(r *region) (any, error) {
	action := x.actions[x.action()]
	if action == nil {
		return nil, unknownAction("InvalidAction", x.call())
	}
	if x.malformed != nil {
		return nil, badRequest("MalformedQueryString", "%v", x.malformed)
	}
	form, err := query.Parse(x.form)
	switch {
	case err != nil:
		return nil, badRequest("MalformedQueryString", "%v", err)
	case !x.isEC2():
		return action(r, form, "ValidationError")
	case form.Text("DryRun") == "true":
		return nil, &apiError{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
	}
	return action(r, form, "InvalidParameterValue")
}

func (x queryExchange) writeReply(w http.ResponseWriter, reply any) {
	if x.isEC2() {
		respond(w, http.StatusOK, "text/xml", fmt.Sprintf(
			`<%[1]sResponse xmlns=%[2]q><requestId>%[3]s</requestId>%[4]s</%[1]sResponse>`,
			x.action(), x.namespace(), requestID, query.EC2.Encode(reply)))
		return
	}
	respond(w, http.StatusOK, "text/xml", fmt.Sprintf(
		`<%[1]sResponse xmlns=%[2]q><%[1]sResult>%[4]s</%[1]sResult><ResponseMetadata><RequestId>%[3]s</RequestId></ResponseMetadata></%[1]sResponse>`,
		x.action(), x.namespace(), requestID, query.AutoScaling.Encode(reply)))
}

func (x queryExchange) writeError(w http.ResponseWriter, err *apiError) {
	// EC2's errors, unlike its replies, are spelt in upper camel case.
	detail := query.AutoScaling.Encode(struct{ Code, Message string }{err.code, err.message})
	if x.isEC2() {
		respond(w, err.status, "text/xml", fmt.Sprintf(
			`<Response><Errors><Error>%s</Error></Errors><RequestID>%s</RequestID></Response>`, detail, requestID))
		return
	}
	culprit := "Sender"
	if err.status >= http.StatusInternalServerError {
		culprit = "Receiver"
	}
	respond(w, err.status, "text/xml", fmt.Sprintf(
		`<ErrorResponse xmlns=%q><Error><Type>%s</Type>%s</Error><RequestId>%s</RequestId></ErrorResponse>`,
		x.namespace(), culprit, detail, requestID))
}
