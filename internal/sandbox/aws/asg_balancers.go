package aws

import (
	"slices"
	"strings"
)

type balancersInput struct {
	AutoScalingGroupName               string
	LoadBalancerNames, TargetGroupARNs []string
	TrafficSources                     []trafficSource
}

func validLoadBalancer(name string) bool { return name != "" && !strings.Contains(name, ":") }

func validTargetGroup(arn string) bool {
	return strings.HasPrefix(arn, "arn:") && strings.Contains(arn, ":targetgroup/")
}

func checkBalancerBatch(batch []string) error {
	if len(batch) < 1 || len(batch) > 10 {
		return validationError("A request must name between 1 and 10 load balancers or target groups.")
	}
	return nil
}

func attach(attached *[]string, added []string, valid func(string) bool) error {
	for _, name := range added {
		if !valid(name) {
			return validationError("'%s' was not found. Validating load balancer configuration failed.", name)
		}
	}
	all := sortedSet(slices.Concat(*attached, added))
	if len(all) > 50 {
		return validationError("A group may have at most 50 load balancers and 50 target groups.")
	}
	*attached = all
	return nil
}

func attachBatch(attached *[]string, batch []string, valid func(string) bool) error {
	if err := checkBalancerBatch(batch); err != nil {
		return err
	}
	return attach(attached, batch, valid)
}

func detachBatch(attached *[]string, batch []string) error {
	if err := checkBalancerBatch(batch); err != nil {
		return err
	}
	for _, name := range batch {
		// Guess: detaching twice is an error.
		if !slices.Contains(*attached, name) {
			return validationError("Trying to remove '%s', which is not part of the group.", name)
		}
	}
	*attached = where(*attached, func(name string) bool { return !slices.Contains(batch, name) })
	return nil
}

// onBalancers turns a function that attaches or detaches load balancers into an API action, which also records when they changed.
func onBalancers(change func(*group, balancersInput) error) queryAction {
	return fromForm(func(r *region, in balancersInput) (none, error) {
		g, err := r.groupToChange(in.AutoScalingGroupName)
		if err != nil {
			return none{}, err
		}
		defer r.noteBalancers(g, g.balancers())
		return none{}, change(g, in)
	})
}

func (g *group) attachLoadBalancers(in balancersInput) error {
	return attachBatch(&g.LoadBalancers, in.LoadBalancerNames, validLoadBalancer)
}

func (g *group) detachLoadBalancers(in balancersInput) error {
	return detachBatch(&g.LoadBalancers, in.LoadBalancerNames)
}

func (g *group) attachTargetGroups(in balancersInput) error {
	return attachBatch(&g.TargetGroups, in.TargetGroupARNs, validTargetGroup)
}

func (g *group) detachTargetGroups(in balancersInput) error {
	for _, arn := range in.TargetGroupARNs {
		if slices.Contains(g.TrafficSources, arn) {
			// Guess: the error code and message.
			return validationError("'%s' was attached with AttachTrafficSources.", arn)
		}
	}
	return detachBatch(&g.TargetGroups, in.TargetGroupARNs)
}

func (in balancersInput) identifiers() []string {
	return convert(in.TrafficSources, func(s trafficSource) string { return s.Identifier })
}

// attachTrafficSources supports only target groups.
func (g *group) attachTrafficSources(in balancersInput) error {
	err := attachBatch(&g.TargetGroups, in.identifiers(), validTargetGroup)
	if err == nil {
		g.TrafficSources = sortedSet(append(g.TrafficSources, in.identifiers()...))
	}
	return err
}

func (g *group) detachTrafficSources(in balancersInput) error {
	err := detachBatch(&g.TargetGroups, in.identifiers())
	g.TrafficSources = where(g.TrafficSources, func(arn string) bool { return slices.Contains(g.TargetGroups, arn) })
	return err
}

type describeBalancersInput struct {
	autoScalingPage
	AutoScalingGroupName string
}

// attachment has the name of a classic load balancer or the ARN of a target group.
type attachment struct{ LoadBalancerName, LoadBalancerTargetGroupARN, State string }

type loadBalancersOutput struct {
	LoadBalancers []attachment
	NextToken     string
}

type targetGroupsOutput struct {
	LoadBalancerTargetGroups []attachment
	NextToken                string
}

func (r *region) attachments(g *group, in describeBalancersInput, attached []attachment) ([]attachment, string, error) {
	for i := range attached {
		if attached[i].State = "Added"; len(g.inService(r.now)) > 0 {
			attached[i].State = "InService"
		}
	}
	return paginate(r, attached, func(a attachment) string { return a.LoadBalancerName + a.LoadBalancerTargetGroupARN }, in.page(), pageSizes{1, 100, 100})
}

func (r *region) describeLoadBalancers(in describeBalancersInput) (*loadBalancersOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	page, next, err := r.attachments(g, in, convert(g.LoadBalancers, func(name string) attachment { return attachment{LoadBalancerName: name} }))
	return &loadBalancersOutput{page, next}, err
}

func (r *region) describeTargetGroups(in describeBalancersInput) (*targetGroupsOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	page, next, err := r.attachments(g, in, convert(g.TargetGroups, func(arn string) attachment { return attachment{LoadBalancerTargetGroupARN: arn} }))
	return &targetGroupsOutput{page, next}, err
}
