package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	connectionDraining = 60 * time.Second
	targetGroup        = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/front/0123456789abcdef"
)

var (
	poolsInstanceGroup = regexp.MustCompile(`projects/demo-project/zones/[^/]+/instanceGroups/gke-main-web[^"]*`)
	backingGroup       = regexp.MustCompile(`eks-web[-a-z0-9]*`)
)

// addBalancer puts the units behind a load balancer. On AWS the file names the target group.
func (h *history) addBalancer(units []sim.Unit) {
	switch h.file.platform {
	case fleet.GCE:
		h.addBackendService(slicesx.Map(units, func(u sim.Unit) string {
			return "projects/demo-project" + scopeOf(u.Name) + "/instanceGroups/" + u.Name
		}))
	case fleet.GKE:
		h.addBackendService(h.find(poolsInstanceGroup, http.MethodGet, project+"/aggregated/instanceGroupManagers", ""))
	case fleet.EKS:
		for _, name := range h.find(backingGroup, http.MethodPost, "/", "Action=DescribeAutoScalingGroups&Version=2011-01-01") {
			if !h.call(http.MethodPost, "/", "Action=AttachLoadBalancerTargetGroups&Version=2011-01-01&TargetGroupARNs.member.1="+targetGroup+"&AutoScalingGroupName="+name) {
				h.t.Fatalf("the sandbox refuses a target group for %s", name)
			}
		}
	}
}

// find returns each different text that matches in the reply to a request.
func (w *world) find(pattern *regexp.Regexp, method, path, body string) []string {
	reply, _ := w.ask(method, path, body)
	return slicesx.SortedSet(pattern.FindAllString(reply, -1))
}

func (h *history) addBackendService(groups []string) {
	backends := slicesx.Map(groups, func(link string) string { return fmt.Sprintf(`{"group":%q}`, link) })
	body := fmt.Sprintf(`{"name":"front","connectionDraining":{"drainingTimeoutSec":%.0f},"backends":[%s]}`, connectionDraining.Seconds(), strings.Join(backends, ","))
	if !h.call(http.MethodPost, project+"/global/backendServices", body) {
		h.t.Fatalf("the sandbox refuses the backend service %s", body)
	}
}

func (h *history) addHooks(units []sim.Unit) {
	const hook = "&LifecycleHookName=flush&LifecycleTransition=autoscaling:EC2_INSTANCE_TERMINATING&HeartbeatTimeout=30"
	for _, u := range units {
		if !h.call(http.MethodPost, "/", "Action=PutLifecycleHook&Version=2011-01-01&AutoScalingGroupName="+u.Name+hook) {
			h.t.Fatalf("the sandbox refuses the hook %s", hook)
		}
	}
}

// addUnmarkedUnits has another tool make the units of a first group that is to adopt them, and names them in the file.
func (w *world) addUnmarkedUnits(f file) file {
	if !f.groups[0].adopts {
		return f
	}
	theirs := f
	theirs.name, theirs.groups = "legacy", f.groups[:1]
	r := w.newRun(0, theirs)
	r.network, r.pace.Poll, r.pace.MaxPoll = otherTool{r}, bootTime, bootTime
	w.must(r.finish())
	w.survey()

	f.groups = slices.Clone(f.groups)
	for _, u := range w.units {
		if g := &f.groups[0]; strings.Contains(u.Name, g.name) {
			g.adopted = append(g.adopted, u.Name)
		}
	}
	var err error
	w.unmarked, err = w.control.Resources(context.Background())
	w.must(err)
	return f
}

// otherTool is a network that shows the cloud another name for drover, so that what a run makes bears no mark.
type otherTool struct{ http.RoundTripper }

func (o otherTool) RoundTrip(out *http.Request) (response *http.Response, err error) {
	const own, other = "drover", "grazer"
	out = out.Clone(out.Context())
	if out.URL, err = url.Parse(strings.ReplaceAll(out.URL.String(), own, other)); err != nil {
		return nil, err
	}
	if out.Body, err = replaceIn(out.Body, own, other); err != nil {
		return nil, err
	}
	if response, err = o.RoundTripper.RoundTrip(out); err != nil {
		return nil, err
	}
	response.Body, err = replaceIn(response.Body, other, own)
	return response, err
}

func replaceIn(body io.ReadCloser, from, to string) (io.ReadCloser, error) {
	if body == nil {
		return http.NoBody, nil
	}
	text, err := io.ReadAll(body)
	return io.NopCloser(bytes.NewReader(bytes.ReplaceAll(text, []byte(from), []byte(to)))), err
}
